import { roomFor, sortMembers } from './members.ts';

/** A field can be two bytes long, and takes many times that to sort. */
const MAX_FIELDS = 500_000;

const BYTES = String.fromCharCode(...Array(256).keys());
const HEX_VALUES = Int8Array.from(BYTES, (char) => '0123456789abcdef'.indexOf(char.toLowerCase()));
/** What each byte stands for, or zero where that depends on its neighbours. */
const MEANINGS = Buffer.from(BYTES.replace('+', ' ').replace(/[%&=\]]/g, '\0'), 'latin1');

/** The byte that two hex digits spell, or a negative number. */
export function hexAt(input: Buffer, at: number): number {
  if (at + 1 >= input.length) return -1;
  return ((HEX_VALUES[input[at] as number] as number) << 4) | (HEX_VALUES[input[at + 1] as number] as number);
}

/**
 * One spelling for URL-encoded fields, sorted by name, or `undefined` for a broken escape or too many. It works on
 * bytes, so that no character set is assumed: `%E9` is not `%E8`. The result is valid until the next call.
 */
export function canonicalForm(input: Buffer): Buffer | undefined {
  // Local, because a bundler makes variables of a module's constants, which the loop would read each time.
  const PERCENT = 0x25;
  const AMPERSAND = 0x26;
  const EQUALS = 0x3d;
  const OPEN_BRACKET = 0x5b;
  const CLOSE_BRACKET = 0x5d;
  const meanings = MEANINGS;
  const { length } = input;
  const room = roomFor(length);
  const { output, starts, nameEnds } = room;
  let fields = 0;
  let written = 0;

  for (let at = 0, start = 0, nameEnd = -1, inValue = false; at <= length; at += 1) {
    for (; at < length; at += 1) {
      const meaning = meanings[input[at] as number] as number;
      if (meaning === 0) break;
      output[written++] = meaning;
    }
    let byte = at < length ? (input[at] as number) : AMPERSAND;
    if (byte === AMPERSAND) {
      if (written === start) continue;
      if (fields === MAX_FIELDS) return undefined;
      starts[fields] = start;
      nameEnds[fields++] = nameEnd < 0 ? written : nameEnd;
      start = written + 1;
      nameEnd = -1;
      inValue = false;
    } else if (byte === EQUALS) {
      if (nameEnd < 0) nameEnd = written;
      inValue = true;
    } else if (byte === PERCENT) {
      byte = hexAt(input, at + 1);
      if (byte < 0) return undefined;
      at += 2;
      // Only what would read as structure stays escaped, in upper case.
      if (byte === PERCENT || byte === AMPERSAND || (byte === EQUALS && !inValue)) {
        output[written++] = PERCENT;
        output[written++] = input[at - 1] as number;
        byte = byte === EQUALS ? 0x44 : (input[at] as number);
      }
    }
    // To PHP and Rack, the order of `lines[][sku]` and `lines[][count]` decides which go together.
    if (byte === CLOSE_BRACKET && nameEnd < 0 && written > start && output[written - 1] === OPEN_BRACKET)
      nameEnd = written - 1;
    output[written++] = byte;
  }
  const end = Math.max(0, written - 1);
  sortMembers(room, 0, fields, end);
  return output.subarray(0, end);
}
