import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import * as sdk from 'idempotency-layer';
import * as lite from 'idempotency-layer/lite';
import { memoryStore } from 'idempotency-layer/testing';
import { createTable } from '../../../sample/local/stores.ts';
import { useAws } from '../../support/aws.ts';
import { lambdaContext } from '../../support/events.ts';
import { gate, gist, IN_PROGRESS, skipSeconds, useLog } from '../../support/harness.ts';
import { CRASH, codeOf, failingOnce, route, sdkError, throwing } from '../operations.ts';

const aws = useAws();
const log = useLog();
const { job, finisher } = sdk;
const NOTHING = { finished: 0, failed: 0, stuck: 0 };

/** `start(key, input)` runs the job for a client, and `finish()` is one pass. */
function setUp(work, { library = sdk, retrySeconds, ...given } = { store: memoryStore() }) {
  const options = { namespace: randomUUID(), ...given };
  const book = library.job('book', work, { retrySeconds });
  const run = library.once('route', ({ input }, context) => context.run(book, input), {
    ...options,
    key: ({ key }) => key,
    fingerprint: () => '',
  });
  const finish = library.finisher([book], options);
  return {
    options,
    finish,
    start: (key = 'key', input = {}) => run({ key, input }),
    after(seconds) {
      skipSeconds(seconds);
      return finish();
    },
  };
}

describe.each([
  ['SDK', () => ({})],
  ['lite', () => ({ library: lite })],
  ['memory', () => ({ store: memoryStore() })],
])('%s', (_name, options) => {
  test('the finisher carries on with the first input, and the client gets its result', async () => {
    const [charge, mail] = [jest.fn(() => 'ch_1'), failingOnce(CRASH)];
    const { start, after } = setUp(
      async (trip, { step }) => [trip, await step('charge', charge), await step('mail', mail)],
      options(),
    );
    expect(await codeOf(start('key', { flight: 'A1' }))).toBe('crash');
    expect([await after(28), await after(3), await after(9999)]).toEqual([
      NOTHING,
      { ...NOTHING, finished: 1 },
      NOTHING,
    ]);
    expect(await start('key', { flight: 'B2' })).toEqual([{ flight: 'A1' }, 'ch_1', 'ok']);
    expect([charge.mock.calls.length, mail.mock.calls[1]]).toEqual([1, mail.mock.calls[0]]);
  });

  test('a job whose last try fails is stuck, counted on every pass, and left to its client', async () => {
    const tries = [];
    const work = (_input, { lastTry }) => (tries.push(lastTry) < 4 ? Promise.reject(CRASH) : 'booked');
    const { start, after } = setUp(work, { ...options(), retrySeconds: 60 });
    await codeOf(start());
    expect([await after(31), await after(61), await after(9999)]).toEqual([
      { ...NOTHING, failed: 1 },
      { ...NOTHING, failed: 1, stuck: 1 },
      { ...NOTHING, stuck: 1 },
    ]);
    expect([await start(), await after(0), tries]).toEqual(['booked', NOTHING, [false, false, true, false]]);
  });

  test('two finishers share a backlog, several at a time, and run each job once', async () => {
    const finished = [];
    let [isDown, running, most] = [true, 0, 0];
    const { start, finish } = setUp(async (key) => {
      if (isDown) throw CRASH;
      most = Math.max(most, ++running);
      await sleep(20);
      running -= 1;
      finished.push(key);
    }, options());
    const keys = Array.from({ length: 25 }, (_, at) => `key ${at}`);
    await Promise.allSettled(keys.map((key) => start(key, key)));
    isDown = false;
    skipSeconds(31);
    const [a, b] = await Promise.all([finish(), finish()]);
    expect([a.finished + b.finished, finished.sort(), most > 1]).toEqual([25, keys.sort(), true]);
  });
});

test('only an unfinished job is in the index, and completion removes its input', async () => {
  const { start } = setUp(() => 'booked', {});
  await start('key', { card: 'tok_1' });
  const items = aws.dynamodb.calls.map(({ input }) => input.Item);
  expect(items.map((item) => [item.idemState.S, 'idemQueue' in item, 'idemSteps' in item])).toEqual([
    ['in_progress', false, false],
    ['in_progress', false, true],
    ['in_progress', true, true],
    ['completed', false, false],
    ['completed', false, false],
  ]);
  expect(items[2].idemQueue.S).toMatch(new RegExp(`^${items[2].id.S.split('/')[0]}/\\d+$`));
});

test.each([[sdk], [lite]])(
  'a missing index is named by the finisher, and a client does not need it',
  async (library) => {
    const tableName = randomUUID();
    await createTable(aws.direct.AWS_ENDPOINT_URL_DYNAMODB, tableName, ['id']);
    const { start, finish } = setUp(() => 'booked', { library, tableName });
    expect(await start()).toBe('booked');
    await expect(finish()).rejects.toMatchObject({
      code: 'store_misconfigured',
      message: expect.stringContaining('idemDue'),
    });
  },
);

test('pauses double from 30 s to 15 minutes', async () => {
  const { start, after } = setUp(throwing(CRASH));
  await codeOf(start());
  for (const seconds of [30, 60, 120, 240, 480, 900, 900])
    expect([(await after(seconds - 5)).failed, (await after(5)).failed]).toEqual([0, 1]);
});

test('a job is due when its lease ends, and a last try that dies gets one more', async () => {
  const holds = [gate(), gate(), gate()];
  const tries = [];
  const { start, after } = setUp((_input, { lastTry }) => holds[tries.push(lastTry) - 1].wait(), {
    store: memoryStore(),
    retrySeconds: 0,
  });
  const stalled = [codeOf(start())];
  await holds[0].reached;
  expect(await after(110)).toEqual(NOTHING);
  stalled.push(after(11));
  await holds[1].reached;
  // The lease, and then the pause that a second try would have earned by throwing.
  expect([await after(0), await after(120 + 55)]).toEqual([NOTHING, NOTHING]);
  stalled.push(after(6));
  await holds[2].reached;
  expect([await after(121 + 120), await after(9999), tries]).toEqual([
    { ...NOTHING, stuck: 1 },
    { ...NOTHING, stuck: 1 },
    [false, true, true],
  ]);
  for (const hold of holds) hold.open();
  await Promise.all(stalled);
});

test('a rollback is tried on after the last try, and counts as stuck until it is done', async () => {
  const undo = failingOnce(CRASH).mockRejectedValueOnce(CRASH);
  const { start, after } = setUp(
    async (_input, { step, rollback, lastTry }) => {
      try {
        await step('room', () => 1, { undo });
        await step('charge', throwing(sdkError({ code: 'card_declined' })));
      } catch (error) {
        if (!lastTry) throw error;
        await rollback();
        return 'gave up';
      }
    },
    { store: memoryStore(), retrySeconds: 0 },
  );
  await codeOf(start());
  const failed = { finished: 0, failed: 1, stuck: 1 };
  expect([await after(31), await after(61), await after(121)]).toEqual([
    failed,
    failed,
    { ...NOTHING, finished: 1 },
  ]);
  expect(await start()).toBe('gave up');
});

test('a job whose name is unknown is stuck an hour after it was due', async () => {
  const { start, options } = setUp(throwing(CRASH));
  await codeOf(start());
  const finish = finisher([job('other', () => 1)], options);
  skipSeconds(3600);
  expect(await finish()).toEqual(NOTHING);
  skipSeconds(31);
  expect([await finish(), log]).toEqual([
    { ...NOTHING, stuck: 1 },
    [expect.stringContaining('failed'), expect.stringMatching(/no finisher knows.*book/)],
  ]);
});

test('a job that expired before any finisher came is reported, and not run', async () => {
  const work = failingOnce(CRASH);
  const { start, after } = setUp(work);
  await codeOf(start());
  expect([await after(31 * 86_400), work.mock.calls.length, log]).toEqual([
    { ...NOTHING, stuck: 1 },
    1,
    [expect.stringContaining('failed'), expect.stringContaining('expired')],
  ]);
});

test('the finisher starts nothing that its deadline would cut off, and keeps to its namespace', async () => {
  const work = failingOnce(CRASH);
  const { start, finish, options } = setUp(work);
  await codeOf(start());
  skipSeconds(31);
  const stranger = finisher([job('book', work)], { ...options, namespace: 'other' });
  expect([await finish({}, lambdaContext(1500)), await stranger()]).toEqual([NOTHING, NOTHING]);
  expect((await finish({}, lambdaContext(60_000))).finished).toBe(1);
});

test('a job that a lagging index still lists is neither run nor made again', async () => {
  const [store, work] = [memoryStore(), failingOnce(CRASH)];
  const listed = new Map();
  async function findJobs(query) {
    const { ids } = await store.findJobs(query);
    if (ids.length > 0) listed.set(query.queue, ids);
    return { ids: listed.get(query.queue) ?? [] };
  }
  const { start, after } = setUp(work, { store: { ...store, findJobs } });
  await codeOf(start());
  expect([(await after(31)).finished, await after(0), await after(99 * 86_400)]).toEqual([
    1,
    NOTHING,
    NOTHING,
  ]);
  expect(work).toHaveBeenCalledTimes(2);
});

test("a job's result outlasts a short TTL, for the unfinished operation that comes back for it", async () => {
  const work = failingOnce(CRASH);
  const { start, after } = setUp(work, { store: memoryStore(), ttlSeconds: 60 });
  await codeOf(start());
  await after(31);
  skipSeconds(29 * 86_400);
  expect([await start(), work.mock.calls.length]).toEqual(['ok', 2]);
});

describe('in a route', () => {
  test('a job that the finisher holds gives 409', async () => {
    const hold = gate();
    const book = job('book', jest.fn(hold.wait).mockRejectedValueOnce(CRASH));
    const send = route(({ run }) => run(book, {}).then(() => ({ statusCode: 201 })));
    await expect(send()).rejects.toBe(CRASH);
    skipSeconds(31);
    const pass = finisher([book], { store: send.store })();
    await hold.reached;
    expect(gist(await send())).toBe(IN_PROGRESS);
    hold.open();
    await pass;
    expect(gist(await send())).toBe('201');
  });

  test('nothing else starts while a job is unfinished, on a later attempt that skips it too', async () => {
    const [work, codes] = [jest.fn(), []];
    const book = job('book', failingOnce(CRASH));
    const send = route(async ({ run, step, commit, rollback }, number) => {
      if (number === 1) codes.push(await codeOf(run(book, {})), await codeOf(run(book, {})));
      codes.push(await codeOf(step('other', work, { added: true })));
      if (number < 3) codes.push(await codeOf(commit({ statusCode: 200 })), await codeOf(rollback()));
      return { statusCode: 200 };
    });
    expect([gist(await send()), gist(await send()), work.mock.calls]).toEqual([IN_PROGRESS, IN_PROGRESS, []]);
    expect(codes).toEqual(['crash', 'step_invalid', ...Array(6).fill('in_progress')]);
    skipSeconds(31);
    await finisher([book], { store: send.store })();
    expect([gist(await send()), work.mock.calls.length]).toEqual(['200', 1]);
  });

  test('a job inside a step is reached by the retry', async () => {
    const book = job('book', failingOnce(CRASH, { statusCode: 201 }));
    const send = route(({ run, step }) => step('outer', () => run(book, {})));
    await expect(send()).rejects.toBe(CRASH);
    expect(gist(await send())).toBe('201');
  });

  test("retries that do not reach a job do not make the route outlive the job's result", async () => {
    const keys = [];
    const book = job('book', failingOnce(CRASH));
    const send = route(({ run, derivedKey }, number) =>
      keys.push(derivedKey('a')) && number === 1 ? run(book, {}) : Promise.reject(CRASH),
    );
    for (const days of [0, 20, 15]) {
      skipSeconds(days * 86_400);
      await codeOf(send());
    }
    expect(keys.map((key) => key === keys[0])).toEqual([true, true, false]);
  });

  test('two jobs and a step at once all finish on the retry', async () => {
    const [a, b, c] = [
      job('a', failingOnce(CRASH, 'a')),
      job('b', failingOnce(CRASH, 'b')),
      failingOnce(CRASH, 'c'),
    ];
    const send = route(async ({ run, step }) => ({
      statusCode: 201,
      body: (await Promise.all([step('c', c), run(a, 1), run(b, 2)])).join(),
    }));
    await expect(send()).rejects.toBe(CRASH);
    expect((await send()).body).toBe('c,a,b');
  });

  test.each([
    ['over 64 KB', 'é'.repeat(33_000)],
    ['must be JSON', { at: new Map() }],
  ])('an input that is refused as "%s" starts nothing', async (cause, input) => {
    const work = jest.fn();
    await expect(route(({ run }) => run(job('book', work), input))()).rejects.toThrow(cause);
    expect(work).not.toHaveBeenCalled();
  });
});

test.each([
  [() => job('', String), 'a name'],
  [() => job('a', String, { retrySecs: 1 }), 'no option "retrySecs"'],
  [() => finisher(job('a', String)), 'a list'],
  [() => finisher([job('a', String), job('a', Number)]), 'Two jobs are named "a"'],
])('a mistake in the set-up is named: %#', (make, cause) => {
  expect(make).toThrow(cause);
});

test('an attempt that only stalled cannot write over its parked job', async () => {
  const hold = gate();
  const work = jest.fn((_input, { step }) => step('a', hold.wait));
  const { start, options } = setUp(work);
  const stalled = codeOf(start());
  await hold.reached;
  skipSeconds(4000);
  const finish = finisher([job('other', String)], options);
  await finish();
  hold.open();
  expect([await stalled, await finish()]).toEqual(['in_progress', { ...NOTHING, stuck: 1 }]);
});

test('the finisher pages through each queue, and goes by the record where the index is early', async () => {
  const store = memoryStore();
  async function findJobs({ queue, after = 0 }) {
    if (!everything.has(queue) || after === 0)
      everything.set(queue, (await store.findJobs({ queue, dueByMs: Infinity })).ids);
    const ids = everything.get(queue);
    return { ids: ids.slice(after, after + 1), next: after + 1 < ids.length ? after + 1 : undefined };
  }
  const everything = new Map();
  const { start, after } = setUp(throwing(CRASH), { store: { ...store, findJobs } });
  await Promise.allSettled(Array.from({ length: 40 }, (_, at) => start(`key ${at}`)));
  expect([(await after(0)).failed, (await after(31)).failed]).toEqual([0, 40]);
});

test('after a slow job, the finisher starts none that would be cut off if it were as slow', async () => {
  const now = performance.now.bind(performance);
  let isDown = true;
  const { start, finish } = setUp(() => {
    if (isDown) throw CRASH;
    jest.spyOn(performance, 'now').mockImplementation(() => now() + 50_000);
  });
  await Promise.allSettled(Array.from({ length: 30 }, (_, at) => start(`key ${at}`)));
  isDown = false;
  skipSeconds(31);
  const { finished } = await finish({}, { getRemainingTimeInMillis: () => 60_000 });
  expect(finished).toBeGreaterThan(0);
  expect(finished).toBeLessThan(30);
});

test("a client's retry of a job that gave up on its last try takes that path again", async () => {
  const undo = failingOnce(CRASH);
  const { start, after } = setUp(
    async (_input, { step, rollback, lastTry }) => {
      await step('room', () => 1, { undo });
      return lastTry ? rollback().then(() => 'gave up') : Promise.reject(CRASH);
    },
    { store: memoryStore(), retrySeconds: 0 },
  );
  await codeOf(start());
  await after(31);
  expect(await start()).toBe('gave up');
});

test('a result that the job could not store is not given to the route', async () => {
  const store = memoryStore();
  const replace = (record, ...rest) =>
    record.state === 'completed' ? Promise.reject(new Error('down')) : store.replace(record, ...rest);
  const { start } = setUp(() => 'booked', { store: { ...store, replace }, storeTimeoutMs: 50 });
  expect(await codeOf(start())).toBe('in_progress');
});

test('a route goes on after a job that is done, though its result was not kept', async () => {
  const book = job('book', () => new Map());
  const send = route(({ run, step }) =>
    run(book, {}).catch(() => step('answer', () => ({ statusCode: 200 }))),
  );
  expect(gist(await send())).toBe('200');
});
