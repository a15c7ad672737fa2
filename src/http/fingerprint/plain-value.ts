import { MAX_JSON_DEPTH } from './json.ts';
import { type Cursor, copyNumber, cursorOver, writeAscii, writeUtf8 } from './json-tokens.ts';
import { roomFor, sortMembers } from './members.ts';

/** Holds one number at a time, for `copyNumber` to read. */
const digits = Buffer.alloc(32);
/** From here native calls are quicker than a loop. */
const LONG_STRING = 256;

/**
 * What `canonicalJson` makes of a value's JSON, without the text in between, which would double the time. Gives
 * `undefined` for a value that holds more than plain objects, lists and the primitives that JSON keeps as they are.
 */
export function canonicalPlainValue(value: unknown): Buffer | undefined {
  // `for…in` is much quicker than `Object.keys`, but would also list what all objects inherit.
  if (Object.keys(Object.prototype).length > 0) return undefined;
  // The size is not known beforehand. The room is kept, so only a body that is larger than all before starts again.
  for (let sizeBytes = 0; ; ) {
    const room = roomFor(sizeBytes);
    const cursor = cursorOver(digits, room);
    if (writeValue(cursor, value, 0)) return room.output.subarray(0, cursor.written);
    if (cursor.written <= room.capacity) return undefined;
    sizeBytes = cursor.written * 2;
  }
}

/** Fails for what is not plain, and for what does not fit, in which case `written` is past the room's capacity. */
function writeValue(cursor: Cursor, value: unknown, depth: number): boolean {
  if (typeof value === 'string') writeString(cursor, value);
  else if (typeof value === 'number') {
    if (!Number.isFinite(value) || Object.is(value, -0)) return false;
    writeNumber(cursor, value);
  } else if (typeof value === 'boolean' || value === null) writeAscii(cursor, String(value));
  else if (typeof value !== 'object' || depth === MAX_JSON_DEPTH || 'toJSON' in value) return false;
  else if (!(Array.isArray(value) ? writeList(cursor, value, depth) : writeObject(cursor, value, depth)))
    return false;
  return cursor.written <= cursor.room.capacity;
}

function writeList(cursor: Cursor, list: readonly unknown[], depth: number): boolean {
  writeMark(cursor, '[');
  for (let at = 0; at < list.length; at += 1) {
    if (at > 0) writeMark(cursor, ',');
    if (!writeValue(cursor, list[at], depth + 1)) return false;
  }
  writeMark(cursor, ']');
  return true;
}

function writeObject(cursor: Cursor, object: object, depth: number): boolean {
  if (Object.getPrototypeOf(object) !== Object.prototype) return false;
  const { room, members: first } = cursor;
  writeMark(cursor, '{');
  for (const name in object) {
    if (cursor.members > first) writeMark(cursor, ',');
    room.starts[cursor.members] = cursor.written;
    writeString(cursor, name);
    room.nameEnds[cursor.members++] = cursor.written;
    writeMark(cursor, ':');
    if (!writeValue(cursor, object[name as keyof object], depth + 1)) return false;
  }
  if (cursor.members > first + 1) sortMembers(room, first, cursor.members, cursor.written);
  cursor.members = first;
  writeMark(cursor, '}');
  return true;
}

function writeMark(cursor: Cursor, mark: string): void {
  cursor.output[cursor.written++] = mark.charCodeAt(0);
}

function writeString(cursor: Cursor, text: string): void {
  const { output, written: start } = cursor;
  if (text.length < LONG_STRING) {
    let written = start;
    output[written++] = 0x22;
    let at = 0;
    for (; at < text.length; at += 1) {
      const code = text.charCodeAt(at);
      if (code < 0x20 || code === 0x22 || code === 0x5c || (code & 0xf800) === 0xd800) break;
      if (code < 0x80) output[written++] = code;
      else written = writeUtf8(output, written, code);
    }
    output[written++] = 0x22;
    cursor.written = written;
    if (at === text.length) return;
  }
  const spelt = JSON.stringify(text);
  // The output has four bytes for each of its capacity, and UTF-8 takes at most three for each unit.
  const fits = start + spelt.length <= cursor.room.capacity;
  cursor.written = start + (fits ? output.write(spelt, start) : spelt.length);
}

function writeNumber(cursor: Cursor, value: number): void {
  // `String` gives the same text, but keeps each in a cache, which costs more than making it.
  cursor.read = spellShort(value) ?? spell(JSON.stringify(value));
  copyNumber(cursor);
}

/** Puts the text at the end of `digits`, and returns where it starts. */
function spell(text: string): number {
  const start = digits.length - text.length;
  for (let at = 0; at < text.length; at += 1) digits[start + at] = text.charCodeAt(at);
  return start;
}

/** The same for a count or a price, as `125000e-4`, since making text is slow. No other ten digits give this double. */
function spellShort(value: number): number | undefined {
  const scale = Number.isInteger(value) ? 1 : 1e4;
  let whole = Math.round(value * scale) & 0x7fffffff;
  if (whole / scale !== value) return undefined;
  let at = spell(scale === 1 ? '' : 'e-4');
  do {
    digits[--at] = 0x30 + (whole % 10);
    whole = (whole / 10) | 0;
  } while (whole > 0);
  return at;
}
