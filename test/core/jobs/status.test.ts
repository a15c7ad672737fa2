// What a status and the finisher say when a job cannot run, or its record or result cannot be had.
import { randomBytes } from 'node:crypto';
import { jest } from '@jest/globals';
import { finisher, job, jobStatus, once } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { skipSeconds, useLog } from '../../support/harness.ts';
import { CRASH, throwing } from '../operations.ts';

const log = useLog();
const NOTHING = { finished: 0, failed: 0, stuck: 0 };

/** `ofFinisher` are the options in which the finisher differs from the route. */
function setUp(work, given, ofFinisher) {
  const events = [];
  const options = {
    store: memoryStore(),
    storeTimeoutMs: 100,
    wake: (event) => events.push(event),
    ...given,
  };
  const rows = job('rows', work);
  const statusOf = jobStatus(rows, options);
  return {
    events,
    start: once('route', (input, { start }) => start(rows, input, { owner: 'ann' }), {
      ...options,
      key: String,
    }),
    finish: finisher([rows], { ...options, ...ofFinisher }),
    statusOf: (id) => statusOf(id, 'ann'),
  };
}

describe('a finisher that differs from its route', () => {
  test('in its namespace fails at a wake-up, naming both, and the job is stuck after an hour', async () => {
    const { start, finish, statusOf, events } = setUp(
      String,
      { namespace: 'sales' },
      { namespace: undefined },
    );
    const id = await start(1);
    await expect(finish(events[0])).rejects.toMatchObject({
      code: 'store_misconfigured',
      message: expect.stringMatching(/namespace "sales".*"default"/),
    });
    skipSeconds(3500);
    expect((await statusOf(id)).state).toBe('running');
    skipSeconds(200);
    expect(await statusOf(id)).toEqual({ state: 'stuck', steps: [] });
  });

  test('in its store logs the wake-up', async () => {
    const { start, finish, events } = setUp(String, {}, { store: memoryStore() });
    await start(1);
    expect([await finish(events[0]), log]).toEqual([NOTHING, [expect.stringContaining('not in its store')]]);
  });
});

test('a job that has been tried for hours, each time when it was due, is still running', async () => {
  const { start, finish, statusOf } = setUp(throwing(CRASH));
  const id = await start(1);
  for (let pass = 0; pass < 8; pass++) {
    await finish();
    skipSeconds(901);
  }
  expect((await statusOf(id)).state).toBe('running');
});

describe('a result', () => {
  const large = () => randomBytes(1_000_000).toString('base64');
  const storeWith = (objects) => ({ store: { ...memoryStore(), objects } });

  test.each([
    ['of 1 MB with no bucket', large, storeWith(undefined)],
    ['of 1 MB while S3 is down', large, storeWith({ put: throwing(CRASH) })],
    ['whose object is gone', large, storeWith({ put: async () => {}, get: async () => undefined })],
    ['that is a BigInt', () => 1n, {}],
  ])('%s is unavailable', async (_what, work, options) => {
    const { start, finish, statusOf } = setUp(work, options);
    const id = await start(1);
    await finish();
    expect(await statusOf(id)).toStrictEqual({ state: 'done', steps: [], resultUnavailable: true });
  });

  test.each([
    [undefined, {}],
    [null, { result: null }],
    ['', { result: '' }],
  ])('of %p is not', async (result, members) => {
    const { start, finish, statusOf } = setUp(() => result);
    const id = await start(1);
    await finish();
    expect(await statusOf(id)).toStrictEqual({ state: 'done', steps: [], ...members });
  });
});

test.each([
  ['secret', { code: 'store_misconfigured', message: expect.stringContaining('the reason') }],
  ['newer_release', { code: 'store_unavailable', statusCode: 503 }],
])('a record that needs a %s is an error, and the finisher leaves it and goes on', async (needs, error) => {
  const [memory, hidden, work] = [memoryStore(), new Set(), jest.fn()];
  const unreadable = { state: 'unreadable', reason: 'the reason', needs };
  const store = { ...memory, read: async (id) => (hidden.has(id) ? unreadable : memory.read(id)) };
  const { start, finish, statusOf, events } = setUp(work, { store });
  const id = await start('hidden');
  skipSeconds(1);
  await start('plain');
  const [{ job: recordId }] = events;
  hidden.add(recordId);
  const before = await memory.read(recordId);

  await expect(statusOf(id)).rejects.toMatchObject(error);
  expect([await finish(events[0]), await finish()]).toEqual([
    { ...NOTHING, stuck: 1 },
    { ...NOTHING, finished: 1, stuck: 1 },
  ]);
  expect(log.map((line) => JSON.parse(line).id)).toEqual([recordId, recordId]);
  expect([await memory.read(recordId), work.mock.calls.map(([input]) => input)]).toEqual([before, ['plain']]);

  hidden.clear();
  expect((await finish()).finished).toBe(1);
});
