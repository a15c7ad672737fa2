import { hexAt } from './form.ts';
import type { Room } from './members.ts';

/** Each `copy…` function reads one token, writes its one spelling, and says whether it was valid. */
export interface Cursor {
  readonly input: Buffer;
  readonly inputWords: DataView;
  read: number;
  readonly room: Room;
  readonly output: Buffer;
  written: number;
  members: number;
}

export function cursorOver(input: Buffer, room: Room): Cursor {
  const inputWords = new DataView(input.buffer, input.byteOffset, input.length);
  return { input, inputWords, read: 0, room, output: room.output, written: 0, members: 0 };
}

export const END = -1;

const QUOTE = 0x22;
const PLUS = 0x2b;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const SLASH = 0x2f;
const BACKSLASH = 0x5c;
const LETTER_E = 0x65;
const LETTER_U = 0x75;
const LOWER_CASE = 0x20;
/** Beyond this, arithmetic on an exponent could round. */
const MAX_EXPONENT = 1e15;
/** Filled as they are needed, since most bodies have no `\u00XX`. */
const asciiSpellings: string[] = [];
const IS_ESCAPE = new Uint8Array(256);
for (const letter of Buffer.from('"\\/bfnrt')) IS_ESCAPE[letter] = 1;

export function writeAscii(cursor: Cursor, text: string): void {
  for (let at = 0; at < text.length; at += 1) cursor.output[cursor.written++] = text.charCodeAt(at);
}

export function copyLiteral(cursor: Cursor): boolean {
  const first = cursor.input[cursor.read];
  const literal = first === 0x74 ? 'true' : first === 0x66 ? 'false' : 'null';
  for (let at = 0; at < literal.length; at += 1) {
    if (cursor.input[cursor.read++] !== literal.charCodeAt(at)) return false;
  }
  writeAscii(cursor, literal);
  return true;
}

/** Spelt as `JSON.stringify` would, which is never longer than what was sent. */
export function copyString(cursor: Cursor): boolean {
  const { input, inputWords, output } = cursor;
  const { words } = cursor.room;
  const lastWord = input.length - 4;
  output[cursor.written++] = QUOTE;
  for (cursor.read += 1; cursor.read < input.length; ) {
    const shift = cursor.written - cursor.read;
    let at = cursor.read;
    for (; at <= lastWord; at += 4) {
      const word = inputWords.getInt32(at, true);
      words.setInt32(at + shift, word, true);
      // Four bytes at once. The lowest bit set is in the first control character, quote or backslash.
      const marks =
        (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080;
      if (marks === 0) continue;
      at += (31 - Math.clz32(marks & -marks)) >> 3;
      break;
    }
    const byte = input[at] ?? END;
    output[at + shift] = byte;
    cursor.read = at + 1;
    cursor.written = at + shift + 1;
    if (byte === QUOTE) return true;
    if (byte === BACKSLASH ? !copyEscape(cursor) : byte < 0x20) return false;
  }
  return false;
}

/** Its backslash has been copied. */
function copyEscape(cursor: Cursor): boolean {
  const { input, output, read } = cursor;
  const letter = input[cursor.read++] ?? 0;
  if (letter === SLASH || letter === LETTER_U) cursor.written -= 1;
  if (letter !== LETTER_U) {
    output[cursor.written++] = letter;
    return IS_ESCAPE[letter] === 1;
  }
  let code = unitAt(input, read + 1);
  if (code < 0) return false;
  const mayPair = (code & 0xfc00) === 0xd800 && input[read + 5] === BACKSLASH && input[read + 6] === LETTER_U;
  const second = mayPair ? unitAt(input, read + 7) : 0;
  if (second >= 0xdc00 && second < 0xe000) code = 0x10000 + ((code - 0xd800) << 10) + (second - 0xdc00);
  cursor.read += code > 0xffff ? 10 : 4;

  if (code < 0x80) {
    asciiSpellings[code] ??= JSON.stringify(String.fromCharCode(code)).slice(1, -1);
    writeAscii(cursor, asciiSpellings[code] as string);
  } else if (code >= 0xd800 && code < 0xe000) writeAscii(cursor, `\\u${code.toString(16)}`);
  else cursor.written = writeUtf8(output, cursor.written, code);
  return true;
}

/** Returns where a character past ASCII ends. A call to `Buffer.write` for each would be most of the time taken. */
export function writeUtf8(output: Buffer, start: number, code: number): number {
  let at = start;
  let more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  output[at++] = (0xff80 >> more) | (code >> (6 * more));
  while (more-- > 0) output[at++] = 0x80 | ((code >> (6 * more)) & 0x3f);
  return at;
}

const unitAt = (input: Buffer, at: number): number => (hexAt(input, at) << 8) | hexAt(input, at + 2);

/** Spelt as every significant digit and a power of ten: `12.50` is `125e-1`, and `300` is `3e2`. */
export function copyNumber(cursor: Cursor): boolean {
  const { input, output, read: start } = cursor;
  const wholeStart = input[start] === MINUS ? start + 1 : start;
  const wholeEnd = input[wholeStart] === ZERO ? wholeStart + 1 : endOfDigits(input, wholeStart);
  if (wholeEnd === wholeStart) return false;
  const digitsEnd = input[wholeEnd] === POINT ? endOfDigits(input, wholeEnd + 1) : wholeEnd;
  if (digitsEnd === wholeEnd + 1) return false;

  let end = digitsEnd;
  let exponent = 0;
  if (((input[end] ?? 0) | LOWER_CASE) === LETTER_E) {
    const sign = input[end + 1];
    const exponentStart = sign === MINUS || sign === PLUS ? end + 2 : end + 1;
    end = endOfDigits(input, exponentStart);
    if (end === exponentStart) return false;
    for (let at = exponentStart; at < end; at += 1) exponent = exponent * 10 + ((input[at] as number) - ZERO);
    if (sign === MINUS) exponent = -exponent;
  }
  cursor.read = end;
  if (Math.abs(exponent) >= MAX_EXPONENT) {
    cursor.written += input.copy(output, cursor.written, start, end);
    return true;
  }

  let written = cursor.written;
  if (wholeStart > start) output[written++] = MINUS;
  const firstDigit = written;
  for (let at = wholeStart; at < digitsEnd; at += 1) {
    const byte = input[at] as number;
    if (byte > ZERO || (byte === ZERO && written > firstDigit)) output[written++] = byte;
  }
  if (digitsEnd > wholeEnd) exponent -= digitsEnd - wholeEnd - 1;
  for (; written > firstDigit && output[written - 1] === ZERO; written -= 1) exponent += 1;
  cursor.written = written;
  if (written === firstDigit) output[cursor.written++] = ZERO;
  else if (exponent !== 0) {
    output[cursor.written++] = LETTER_E;
    writeAscii(cursor, String(exponent));
  }
  return true;
}

function endOfDigits(input: Buffer, start: number): number {
  let at = start;
  while (at < input.length && (input[at] as number) >= ZERO && (input[at] as number) <= ZERO + 9) at += 1;
  return at;
}
