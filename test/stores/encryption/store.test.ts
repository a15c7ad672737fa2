import { inspect } from 'node:util';
import { jest } from '@jest/globals';
import { finisher, job, jobStatus, once } from '../../../src/index.ts';
import { crashTest, memoryStore, useMemoryStore } from '../../../src/testing.ts';
import { CRASH, codeOf, DAY, failingOnce, put } from '../../core/operations.ts';
import { skipSeconds, useLog } from '../../support/harness.ts';
import { NEW, OLD } from './secrets.ts';

const log = useLog();
const LARGE = 'card 4242 '.repeat(30_000);
let store;
beforeEach(() => {
  store = memoryStore();
});

/** `send(key)` calls `work` under these secrets. `send.id` is the id of the last call's record. */
function sender(encryptionSecrets, work, options) {
  const onOutcome = ({ id }) => Object.assign(send, { id });
  const send = once('bill', work, { store, key: String, encryptionSecrets, onOutcome, ...options });
  return send;
}
const overwrite = async (record) => store.replace(record, await store.read(record.id));

describe.each([
  ['a result', () => 'paid'],
  ['a result in an object', () => LARGE],
  ['a journal', (_key, { step }) => step('charge', () => 'ch_1').then(() => Promise.reject(CRASH))],
])('%s', (_what, does) => {
  test.each([
    ['another secret', [OLD], [NEW]],
    ['no option', [OLD], undefined],
    ["a list without 'none'", undefined, [NEW]],
  ])('is refused and kept under %s', async (_how, written, read) => {
    const work = jest.fn(does);
    const first = sender(written, work);
    await codeOf(first(1));
    const before = await store.read(first.id);
    const error = await sender(read, work)(1).catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: 'store_misconfigured',
      message: expect.stringContaining('encryptionSecrets'),
    });
    expect(work).toHaveBeenCalledTimes(1);
    expect(await store.read(first.id)).toBe(before);
  });

  test('is damage if any one byte is changed or the end is cut off', async () => {
    const work = jest.fn(does);
    const send = sender([OLD], work);
    await codeOf(send(1));
    const whole = await store.read(send.id);
    const message = whole.steps ?? whole.result.data;
    const flipped = Array.from(message, (byte, at) => message.with(at, byte ^ 1));
    for (const bytes of [...flipped, message.subarray(0, -1), message.subarray(0, 20), undefined]) {
      const damaged = whole.steps
        ? { ...whole, steps: bytes }
        : { ...whole, result: { ...whole.result, data: bytes } };
      await overwrite(damaged);
      expect(await codeOf(send(1))).toBe('result_unavailable');
      expect(await store.read(send.id)).toBe(damaged);
    }
    expect(work).toHaveBeenCalledTimes(1);
  });

  test('does not open under another id', async () => {
    const work = jest.fn(does);
    const send = sender([OLD], work, { fingerprint: () => 'same' });
    await codeOf(send(1));
    const theirs = await store.read(send.id);
    await codeOf(send(2));
    await overwrite({ ...theirs, id: send.id });
    expect(await codeOf(send(2))).toBe('result_unavailable');
    // A store may keep the id inside the record too, where it is copied along.
    jest.spyOn(store, 'create').mockResolvedValue({ type: 'conflict', current: theirs });
    expect([await codeOf(send(2)), work.mock.calls.length]).toEqual(['result_unavailable', 2]);
  });
});

test("a lock's message does not open as a result", async () => {
  const send = sender([OLD], (_key, { step }) => step('a', () => 'a').then(() => Promise.reject(CRASH)));
  await codeOf(send(1));
  const { steps, ...lock } = await store.read(send.id);
  const heldUntilMs = lock.expiresAtSeconds * 1000;
  await overwrite({ ...lock, heldUntilMs, state: 'completed', result: { sizeBytes: 1, data: steps } });
  expect(await codeOf(send(1))).toBe('result_unavailable');
  expect(log.join()).toContain('its encrypted data is damaged');
});

test('an object that is changed, or swapped for another, is not replayed', async () => {
  const puts = jest.spyOn(store.objects, 'put');
  const send = sender([OLD], (key) => key + LARGE);
  await send(1);
  await send(2);
  const [[name, bytes], [, other]] = puts.mock.calls;
  for (const planted of [other, bytes.with(20, bytes[20] ^ 1)]) {
    await store.objects.put(name, planted);
    expect(await codeOf(send(1))).toBe('result_unavailable');
  }
  await store.objects.put(name, bytes);
  expect(await send(1)).toBe(`1${LARGE}`);
});

test("a user's store is given none of the data, hashes or names that it gets without secrets", async () => {
  async function seenUnder(secrets) {
    store = memoryStore();
    const spies = ['create', 'replace', 'remove', 'transact'].map((name) => jest.spyOn(store, name));
    const uploads = jest.spyOn(store.objects, 'put');
    const send = sender(secrets, async (key, { step }) => {
      if (key === 'fails') throw CRASH;
      await step('charge', () => 'card 4242', { writes: put('row') });
      return key === 'large' ? LARGE : 'card 4242';
    });
    for (const key of ['small', 'large', 'fails']) await codeOf(send(key));
    const calls = [...spies, uploads].flatMap(({ mock }) => mock.calls);
    return JSON.stringify(calls, (_name, value) =>
      value?.type === 'Buffer' ? Buffer.from(value).toString('latin1') : value,
    );
  }
  const [plain, encrypted] = [await seenUnder(), await seenUnder([OLD])];
  const hashes = Array.from(
    plain.matchAll(/"(?:fingerprint|strictFingerprint|digest)":"([\w-]{43})"/g),
    ([, hash]) => hash,
  );
  expect(new Set(hashes).size).toBeGreaterThan(4);
  for (const text of ['card 4242', 'charge', ...hashes])
    expect([text, plain.includes(text), encrypted.includes(text)]).toEqual([text, true, false]);
});

test('every try of a transaction has the same bytes, even if the first secret changes between them', async () => {
  const send = sender(jest.fn(() => [NEW, OLD]).mockReturnValueOnce([OLD]), (_key, { commit }) =>
    commit('paid', put('row')()),
  );
  await sender([NEW], () => 'other')(2);
  const transact = jest.spyOn(store, 'transact').mockImplementationOnce(async () => {
    await send(2);
    throw new Error('reset');
  });
  expect(await send(1)).toBe('paid');
  const [[first], [second]] = transact.mock.calls;
  expect(second).toEqual(first);
});

test('an object is found when the first secret changed between its upload and its record', async () => {
  const send = sender(jest.fn(() => [NEW, OLD]).mockReturnValueOnce([OLD]), () => LARGE);
  await sender([NEW], () => 'other')(2);
  const upload = store.objects.put;
  jest.spyOn(store.objects, 'put').mockImplementation((...given) => send(2).then(() => upload(...given)));
  await send(1);
  expect(await sender([NEW, OLD], () => 'ran again')(1)).toBe(LARGE);
});

test.each(['create', 'replace', 'transact'])(
  'a write by %s whose reply is lost is known as its own',
  async (method) => {
    const apply = store[method];
    jest
      .spyOn(store, method)
      .mockImplementationOnce((...given) => apply(...given).then(() => Promise.reject(new Error('reset'))));
    const charge = jest.fn(() => 'ch_1');
    const send = sender([OLD], (_key, { step }) => step('charge', charge, { writes: put('row') }));
    expect([await send(1), await send(1), charge.mock.calls.length, store.writes.length]).toEqual([
      'ch_1',
      'ch_1',
      1,
      1,
    ]);
  },
);

test("a step's write that lands after it was given up on is read by the attempt, and is not made again", async () => {
  const apply = store.transact;
  const transact = jest.spyOn(store, 'transact').mockRejectedValue(new Error('timeout'));
  const charge = jest.fn(() => 'ch_1');
  const send = sender(
    [OLD],
    (_key, { step }) =>
      step('charge', charge, { writes: put('row') }).catch(async (error) => {
        await apply(...transact.mock.lastCall);
        throw error;
      }),
    { storeTimeoutMs: 100 },
  );
  await codeOf(send(1));
  expect([await send(1), charge.mock.calls.length, store.writes.length]).toEqual(['ch_1', 1, 1]);
});

test('an operation keeps its steps and keys while encryption is turned on, rotated and turned off', async () => {
  const lists = [undefined, ['none', OLD], [OLD, 'none'], [OLD], [NEW, OLD], [NEW], ['none', NEW], undefined];
  const room = jest.fn(() => 'room');
  const keys = [];
  const formats = [];
  const work = async (_key, { step }) => [
    await step('room', room),
    await step('charge', (key) => (keys.push(key) < lists.length ? Promise.reject(CRASH) : 'ch_1')),
  ];
  for (const list of lists) {
    const send = sender(list, work);
    await codeOf(send(1));
    formats.push((await store.read(send.id)).format);
  }
  expect(await sender(undefined, work)(1)).toEqual(['room', 'ch_1']);
  expect([room.mock.calls.length, keys, formats]).toEqual([
    1,
    lists.map(() => keys[0]),
    [3, 3, 4, 4, 4, 4, 3, 3],
  ]);
});

test("a record of a later format in a user's store is left alone", async () => {
  const send = sender(undefined, failingOnce(CRASH));
  await codeOf(send(1));
  await send(1);
  await overwrite({ ...(await store.read(send.id)), format: 5 });
  expect(await codeOf(send(1))).toBe('store_unavailable');
});

describe('a started job', () => {
  const work = jest.fn(() => LARGE);
  const [rows, purge] = [job('rows', work), job('purge', work)];
  const under = (encryptionSecrets) => ({ store, encryptionSecrets });
  const started = (secrets, key = 1) =>
    sender(secrets, (input, { start }) => start(rows, input, { owner: 'ann' }))(key);
  beforeEach(() => work.mockClear());

  test('has its large result read after a rotation, by its owner only', async () => {
    const id = await started([OLD]);
    await finisher([rows], under([OLD]))();
    const status = jobStatus(rows, under([NEW, OLD, 'none']));
    expect([(await status(id, 'ann')).result, await status(id, 'bob')]).toEqual([LARGE, undefined]);
  });

  test.each([
    ['needs a missing secret', [OLD]],
    ['was planted as a plain record', undefined],
  ])('that %s is left alone, and the finisher goes on to the others', async (_what, secrets) => {
    const id = await started(secrets);
    const before = await store.read(`default/${id}`);
    await started([NEW], 2);
    expect(await finisher([rows], under([NEW]))()).toMatchObject({ finished: 1 });
    expect(work.mock.calls.map(([input]) => input)).toEqual([2]);
    expect(await codeOf(jobStatus(rows, under([NEW]))(id, 'ann'))).toBe('store_misconfigured');
    expect(await store.read(`default/${id}`)).toBe(before);
    expect(log.join()).toContain('encryptionSecrets');
    expect(log.join()).not.toContain('0123456789');
  });

  test('is not given to other code by a change of its name', async () => {
    const lock = await store.read(`default/${await started([OLD])}`);
    await overwrite({ ...lock, job: { ...lock.job, name: 'purge' } });
    await finisher([rows, purge], under([OLD]))();
    expect(work).not.toHaveBeenCalled();
  });

  test('needs no secret once it has expired', async () => {
    const id = await started([OLD]);
    skipSeconds(31 * DAY);
    expect(await jobStatus(rows, under([NEW]))(id, 'ann')).toBeUndefined();
  });
});

test('useMemoryStore goes beneath the encryption of a function that was made before it', async () => {
  const send = sender([OLD], jest.fn(() => 'ran again').mockReturnValueOnce(LARGE), { store: undefined });
  const memory = useMemoryStore();
  const uploads = jest.spyOn(memory.objects, 'put');
  try {
    expect([await send(1), await send(1)]).toEqual([LARGE, LARGE]);
    expect((await memory.read(send.id)).format).toBe(4);
    expect(inspect(uploads.mock.calls.map(([, bytes]) => bytes.toString()))).not.toContain('card');
    expect(uploads).toHaveBeenCalledTimes(1);
  } finally {
    memory.restore();
  }
});

test('crashTest finds the same points with secrets as without', async () => {
  async function trialsUnder(secrets) {
    let trials = 0;
    await crashTest(({ store }) => {
      const charges = new Set();
      const send = sender(secrets, (_key, { step }) => step('charge', (key) => charges.add(key).size), {
        store,
      });
      trials += 1;
      return { send: () => send(1), verify: () => expect(charges.size).toBe(1) };
    });
    return trials;
  }
  const plain = await trialsUnder();
  expect([plain > 4, await trialsUnder([OLD])]).toEqual([true, plain]);
});
