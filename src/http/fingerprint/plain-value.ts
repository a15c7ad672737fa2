import { MAX_JSON_DEPTH } from './json.ts';
import { type Cursor, copyNumber, cursorOver, writeAscii, writeUtf8 } from './json-tokens.ts';
import { roomFor, sortMembers } from './members.ts';

/** Holds one number at a time, as JavaScript spells it. */
const digits = Buffer.alloc(32);
/** From here native calls are quicker than a loop. */
const LONG_STRING = 256;

/**
 * What `canonicalJson` makes of a value's JSON, without the text in between, which would double the time. Gives
 * `undefined` for a value that holds more than plain objects, lists and the primitives that JSON keeps as they are.
 */
export function canonicalPlainValue(value: unknown): Buffer | undefined {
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
  writeAscii(cursor, '[');
  for (let at = 0; at < list.length; at += 1) {
    if (at > 0) writeAscii(cursor, ',');
    if (!writeValue(cursor, list[at], depth + 1)) return false;
  }
  writeAscii(cursor, ']');
  return true;
}

function writeObject(cursor: Cursor, object: object, depth: number): boolean {
  if (Object.getPrototypeOf(object) !== Object.prototype) return false;
  const { room, members: first } = cursor;
  writeAscii(cursor, '{');
  for (const name of Object.keys(object)) {
    if (cursor.members > first) writeAscii(cursor, ',');
    room.starts[cursor.members] = cursor.written;
    writeString(cursor, name);
    room.nameEnds[cursor.members++] = cursor.written;
    writeAscii(cursor, ':');
    if (!writeValue(cursor, object[name as keyof object], depth + 1)) return false;
  }
  if (cursor.members > first + 1) sortMembers(room, first, cursor.members, cursor.written);
  cursor.members = first;
  writeAscii(cursor, '}');
  return true;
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
  const text = String(value);
  for (let at = 0; at < text.length; at += 1) cursor.input[at] = text.charCodeAt(at);
  cursor.input[text.length] = 0;
  cursor.read = 0;
  copyNumber(cursor);
}
