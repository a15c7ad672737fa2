/** Up to here an insertion sort is quicker than counting. */
const FEW_MEMBERS = 24;
/** Up to here a loop is quicker than a native call. */
const FEW_BYTES = 64;
const MOST_COUNTED_BITS = 13;
const counts = new Int32Array(1 << MOST_COUNTED_BITS);

/**
 * Canonical bytes, with where each member starts and where the name that it is sorted by ends. Members are
 * a form's fields, or those of the JSON objects still open. One separator byte lies between neighbours.
 */
export type Room = ReturnType<typeof newRoom>;

/** Sized for the worst case, since a page takes no memory until it is written. */
function newRoom(capacity: number) {
  // Only numbers grow, and by less than double: `1.1` becomes `11e-1`. Sorting takes as much again.
  const output = Buffer.allocUnsafeSlow(capacity * 4);
  const words = new DataView(output.buffer);
  const list = (): Int32Array => new Int32Array(capacity / 2);
  return {
    capacity,
    output,
    words,
    starts: list(),
    nameEnds: list(),
    order: list(),
    keys: list(),
    dealt: list(),
  };
}

/** Kept, because allocating several times a body's size for each request forces full garbage collections. */
let kept: Room | undefined;

export function roomFor(inputBytes: number): Room {
  const size = inputBytes + 64;
  if (!kept || size > kept.capacity) kept = newRoom(2 ** Math.ceil(Math.log2(size)));
  return kept;
}

/** Sorts members `low` up to `high`, whose bytes stop at `end`. Those with one name keep their order. */
export function sortMembers(room: Room, low: number, high: number, end: number): void {
  const { output, starts, order } = room;
  let inOrder = low + 1;
  while (inOrder < high && !isAfter(room, inOrder - 1, inOrder, 0)) inOrder += 1;
  if (inOrder >= high) return;
  for (let member = low; member < high; member += 1) order[member] = member;
  if (high - low > FEW_MEMBERS) radixSort(room, low, high);
  else insertionSort(room, low, high, 0);

  output[end] = output[(starts[low + 1] as number) - 1] as number;
  starts[high] = end + 1;
  let written = end + 1;
  for (let place = low, run = 1; place < high; place += run) {
    const member = order[place] as number;
    // Neighbours that stay neighbours move together.
    for (run = 1; place + run < high && order[place + run] === member + run; ) run += 1;
    written += move(room, written, starts[member] as number, starts[member + run] as number);
  }
  move(room, starts[low] as number, end + 1, written);
}

/** May write up to three bytes too many, which the next move covers or nothing reads. */
function move({ output, words }: Room, to: number, from: number, end: number): number {
  const size = end - from;
  if (size > FEW_BYTES) output.copyWithin(to, from, end);
  else for (let at = 0; at < size; at += 4) words.setInt32(to + at, words.getInt32(from + at, true), true);
  return size;
}

/** Orders names by their three bytes from `offset`. Its low two bits say how many of those the name has. */
function keyAt({ words, starts, nameEnds }: Room, member: number, offset: number): number {
  const at = (starts[member] as number) + offset;
  const size = Math.min(3, (nameEnds[member] as number) - at);
  return ((words.getInt32(at) & ~(-1 >>> (size << 3))) >>> 6) | size;
}

const isLast = (key: number): boolean => (key & 3) < 3;

function isAfter(room: Room, a: number, b: number, from: number): boolean {
  for (let offset = from; ; offset += 3) {
    const key = keyAt(room, a, offset);
    const difference = key - keyAt(room, b, offset);
    if (difference !== 0 || isLast(key)) return difference > 0;
  }
}

/** The names from `low` up to `high` agree before `offset`. */
function insertionSort(room: Room, low: number, high: number, offset: number): void {
  const { order, keys } = room;
  for (let next = low; next < high; next += 1) {
    const member = order[next] as number;
    const key = keyAt(room, member, offset);
    let place = next;
    for (; place > low && (keys[place - 1] as number) >= key; place -= 1) {
      const before = order[place - 1] as number;
      if (keys[place - 1] === key && (isLast(key) || !isAfter(room, before, member, offset + 3))) break;
      keys[place] = keys[place - 1] as number;
      order[place] = before;
    }
    keys[place] = key;
    order[place] = member;
  }
}

/** A few bits at a time, so that the work grows with the length of the names and no faster. */
function radixSort(room: Room, first: number, last: number): void {
  const { order, keys, dealt } = room;
  const pending = [{ low: first, high: last, offset: 0 }];
  for (let range = pending.pop(); range; range = pending.pop()) {
    const { low, high, offset } = range;
    const firstKey = keyAt(room, order[low] as number, offset);
    let differing = 0;
    for (let place = low; place < high; place += 1) {
      const key = keyAt(room, order[place] as number, offset);
      keys[place] = key;
      differing |= key ^ firstKey;
    }
    if (differing === 0 && !isLast(firstKey)) pending.push({ low, high, offset: offset + 3 });
    if (differing === 0) continue;

    // The first bits that differ, enough of them for about one value to a member.
    const width = squeeze(keys, low, high, differing);
    const shift = Math.max(0, width - Math.min(MOST_COUNTED_BITS, widthOf(high - low)));
    const values = 1 << (width - shift);
    for (let at = low; at < high; at += 1) (counts[(keys[at] as number) >> shift] as number)++;
    // Each count becomes the place where its members go.
    for (let value = 0, place = low; value < values; value += 1) {
      place += counts[value] as number;
      counts[value] = place - (counts[value] as number);
    }
    for (let at = low; at < high; at += 1)
      dealt[(counts[(keys[at] as number) >> shift] as number)++] = order[at] as number;
    for (let at = low; at < high; at += 1) order[at] = dealt[at] as number;
    // Where whole keys were counted and no name ends in them, the next three bytes decide.
    const next = shift === 0 && (differing & 3) === 0 && !isLast(firstKey) ? offset + 3 : offset;
    for (let value = 0, start = low; value < values; value += 1) {
      const end = counts[value] as number;
      counts[value] = 0;
      if (end - start > FEW_MEMBERS) pending.push({ low: start, high: end, offset: next });
      else if (end - start > 1) insertionSort(room, start, end, next);
      start = end;
    }
  }
}

const widthOf = (bits: number): number => 32 - Math.clz32(bits);

/**
 * Drops the leading bits of each byte in which the keys all agree, as digits do in four of eight. That keeps
 * their order, and one count then covers more of a name. Returns how many bits are left.
 */
function squeeze(keys: Int32Array, low: number, high: number, differing: number): number {
  const sizeBits = widthOf(differing & 3);
  const third = widthOf((differing >> 2) & 0xff);
  const second = widthOf((differing >> 10) & 0xff);
  const first = widthOf(differing >> 18);
  for (let at = low; at < high; at += 1) {
    const key = keys[at] as number;
    const two = (lowBits(key >> 18, first) << second) | lowBits(key >> 10, second);
    keys[at] = (((two << third) | lowBits(key >> 2, third)) << sizeBits) | lowBits(key, sizeBits);
  }
  return first + second + third + sizeBits;
}

const lowBits = (value: number, count: number): number => value & ((1 << count) - 1);
