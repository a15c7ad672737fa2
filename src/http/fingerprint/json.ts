import { isUtf8 } from 'node:buffer';
import { type Cursor, copyLiteral, copyNumber, copyString, cursorOver, END } from './json-tokens.ts';
import { roomFor, sortMembers } from './members.ts';

/** Sorting moves a value once for each object around it, so the depth bounds the work for each byte. */
export const MAX_JSON_DEPTH = 128;

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/**
 * One spelling for each JSON value, or `undefined` for what is not JSON or nests too deep.
 *
 * `JSON.parse` would round numbers and drop repeated names, and so take different requests for one. This
 * reads the bytes once and builds no values. The result is valid until the next call.
 */
export function canonicalJson(input: Buffer): Buffer | undefined {
  if (!isUtf8(input)) return undefined;
  const afterByteOrderMark = input[0] === 0xef && input[1] === 0xbb && input[2] === 0xbf ? 3 : 0;
  const cursor = cursorOver(input, roomFor(input.length));
  cursor.read = afterByteOrderMark;
  const valid = copyValue(cursor, 0) && peek(cursor) === END;
  return valid ? cursor.output.subarray(0, cursor.written) : undefined;
}

/** The next byte that is not white space. */
function peek(cursor: Cursor): number {
  for (; cursor.read < cursor.input.length; cursor.read += 1) {
    const byte = cursor.input[cursor.read] as number;
    if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) return byte;
  }
  return END;
}

function copyIf(cursor: Cursor, byte: number): boolean {
  if (peek(cursor) !== byte) return false;
  cursor.read += 1;
  cursor.output[cursor.written++] = byte;
  return true;
}

function copyValue(cursor: Cursor, depth: number): boolean {
  const byte = peek(cursor);
  if (byte === QUOTE) return copyString(cursor);
  if (byte !== OPEN_OBJECT && byte !== OPEN_ARRAY)
    return byte > 0x39 ? copyLiteral(cursor) : copyNumber(cursor);
  if (depth === MAX_JSON_DEPTH) return false;
  cursor.read += 1;
  cursor.output[cursor.written++] = byte;
  const close = byte === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY;
  if (copyIf(cursor, close)) return true;
  const first = cursor.members;
  do {
    if ((byte === OPEN_OBJECT && !copyName(cursor)) || !copyValue(cursor, depth + 1)) return false;
  } while (copyIf(cursor, COMMA));
  if (cursor.members > first + 1) sortMembers(cursor.room, first, cursor.members, cursor.written);
  cursor.members = first;
  return copyIf(cursor, close);
}

function copyName(cursor: Cursor): boolean {
  cursor.room.starts[cursor.members] = cursor.written;
  if (peek(cursor) !== QUOTE || !copyString(cursor)) return false;
  cursor.room.nameEnds[cursor.members++] = cursor.written;
  return copyIf(cursor, COLON);
}
