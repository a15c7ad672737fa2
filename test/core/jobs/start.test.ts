import { randomBytes, randomUUID } from 'node:crypto';
import { jest } from '@jest/globals';
import * as sdk from 'idempotency-layer';
import * as lite from 'idempotency-layer/lite';
import { memoryStore } from 'idempotency-layer/testing';
import { useAws } from '../../support/aws.ts';
import { lambdaContext } from '../../support/events.ts';
import { gate, gist, IN_PROGRESS, skipSeconds, useLog } from '../../support/harness.ts';
import { CRASH, codeOf, failingOnce, faultyStore, operation, put, route, throwing } from '../operations.ts';

useAws();
const log = useLog();
const { job, jobStatus, finisher, once } = sdk;
const NOTHING = { finished: 0, failed: 0, stuck: 0 };
const FINISHED = { ...NOTHING, finished: 1 };
const accepted = (id) => ({ statusCode: 202, body: id });

function setUp(work, { library = sdk, retrySeconds, ...given } = { store: memoryStore() }) {
  const events = [];
  const options = { namespace: randomUUID(), wake: (event) => events.push(event), ...given };
  const rows = library.job('rows', work, { retrySeconds });
  const send = library.once('route', ({ input, owner }, { start }) => start(rows, input, { owner }), {
    ...options,
    key: ({ key }) => key,
  });
  return {
    options,
    events,
    finish: library.finisher([rows], options),
    statusOf: library.jobStatus(rows, options),
    start: (input = {}, given = {}) => send({ key: randomUUID(), owner: 'ann', input, ...given }),
  };
}

describe.each([
  ['SDK', () => ({})],
  ['lite', () => ({ library: lite })],
  ['memory', () => ({ store: memoryStore() })],
])('%s', (_name, given) => {
  test('a started job waits for its wake-up, and shows its progress and then its result', async () => {
    const hold = gate();
    const read = jest.fn(() => 'secret');
    const { start, finish, statusOf, events, options } = setUp(
      async ({ count }, { step, id, tries, recovered }) => {
        await step('read', read);
        await step('write', hold.wait);
        return { count, id, tries, recovered };
      },
      given(),
    );
    const id = await start({ count: 3 });
    const recordId = `${options.namespace}/${id}`;
    expect([encodeURIComponent(id), events, read.mock.calls]).toEqual([id, [{ job: recordId }], []]);
    expect(await statusOf(id, 'ann')).toEqual({ state: 'running', steps: [] });

    const woken = finish(events[0]);
    await hold.reached;
    expect([await statusOf(id, 'ann'), await finish(events[0]), await finish()]).toEqual([
      { state: 'running', steps: ['read'] },
      NOTHING,
      NOTHING,
    ]);
    hold.open();
    expect([await woken, await finish(events[0])]).toEqual([FINISHED, NOTHING]);
    expect(await statusOf(id, 'ann')).toEqual({
      state: 'done',
      steps: [],
      result: { count: 3, id: recordId, tries: 1, recovered: false },
    });
    expect(await statusOf(id, 'bob')).toBeUndefined();
  });

  test('a large result is read from where it is kept', async () => {
    const text = randomBytes(500_000).toString('base64');
    const { start, finish, statusOf } = setUp(() => text, given());
    const id = await start();
    await finish();
    expect((await statusOf(id, 'ann')).result === text).toBe(true);
  });
});

describe('a status', () => {
  test('is for the owner of that job alone', async () => {
    const { start, statusOf, options } = setUp(() => 1);
    const [id, unowned, numbered] = [
      await start(),
      await start({}, { owner: undefined }),
      await start({}, { owner: 7 }),
    ];
    const others = [
      ...['bob', 'Ann', '', 'any', undefined, null, ['ann']].map((owner) => statusOf(id, owner)),
      ...['ann', 'any', 'undefined', undefined].map((owner) => statusOf(unowned, owner)),
      ...[undefined, '', `../${id}`, `${options.namespace}/${id}`, [id], 'x'.repeat(5000)].map((other) =>
        statusOf(other, 'ann'),
      ),
      jobStatus(job('other', String), options)(id, 'ann'),
      jobStatus(job('rows', String), { ...options, namespace: 'other' })(id, 'ann'),
    ];
    expect(await Promise.all(others)).toEqual(others.map(() => undefined));
    expect((await statusOf(numbered, '7')).state).toBe('running');
    skipSeconds(31 * 86_400);
    expect(await statusOf(id, 'ann')).toBeUndefined();
  });

  test('is not given for a route, a function or a job under run', async () => {
    const [store, ids] = [memoryStore(), []];
    const rows = job('rows', (_input, { id }) => ids.push(id));
    await once('rows', (_input, { run }) => run(rows, 1), {
      store,
      key: String,
      onOutcome: ({ id }) => ids.push(id),
    })('a');
    const statusOf = jobStatus(rows, { store });
    expect(await Promise.all(ids.map((id) => statusOf(id.split('/')[1], 'any')))).toEqual([
      undefined,
      undefined,
    ]);
  });

  test('is stuck after the last try, and done after a rollback', async () => {
    const { start, finish, statusOf } = setUp(
      (givesUp, { rollback }) => (givesUp ? rollback().then(() => 'gave up') : Promise.reject(CRASH)),
      { store: memoryStore(), retrySeconds: 0 },
    );
    const ids = [await start(false), await start(true)];
    await finish();
    expect(await Promise.all(ids.map((id) => statusOf(id, 'ann')))).toEqual([
      { state: 'stuck', steps: [] },
      { state: 'done', steps: [], result: 'gave up' },
    ]);
  });

  test('that cannot be read is a 503, and never "not found"', async () => {
    const store = { ...memoryStore(), read: throwing(new Error('down')) };
    const { start, statusOf } = setUp(String, { store, storeTimeoutMs: 30 });
    await expect(statusOf(await start(), 'ann')).rejects.toMatchObject({
      code: 'store_unavailable',
      statusCode: 503,
    });
  });
});

describe('start', () => {
  test('gives every attempt the same id, and the first input and owner win', async () => {
    const [work, ids] = [jest.fn(), []];
    const rows = job('rows', work);
    const hold = gate();
    const send = route(async ({ start }, number) => {
      ids.push(await start(rows, number, { owner: `user ${number}` }));
      if (number === 1) await hold.wait();
      if (number === 2) throw CRASH;
      return accepted(ids.at(-1));
    });
    const stalled = send();
    await hold.reached;
    skipSeconds(60);
    await expect(send()).rejects.toBe(CRASH);
    expect([gist(await send()), gist(await send()), ids]).toEqual([
      '202',
      '202 replayed',
      Array(3).fill(ids[0]),
    ]);
    hold.open();
    expect(gist(await stalled)).toBe(IN_PROGRESS);

    const statusOf = jobStatus(rows, { store: send.store });
    expect([
      await finisher([rows], { store: send.store })(),
      work.mock.calls.map(([input]) => input),
    ]).toEqual([FINISHED, [1]]);
    expect([(await statusOf(ids[0], 'user 1')).state, await statusOf(ids[0], 'user 2')]).toEqual([
      'done',
      undefined,
    ]);
  });

  test('takes a name for each of several, and needs one', async () => {
    const rows = job('rows', String);
    const attempt = operation(async ({ start }) => {
      const ids = await Promise.all(['a', 'b'].map((name) => start(rows, name, { name })));
      await start(rows, 'c');
      return [new Set(ids).size, await start(rows, 'd').catch((error) => error.message)];
    });
    expect(await attempt()).toEqual([2, expect.stringContaining('the name option')]);
    expect((await finisher([rows], { store: attempt.store })()).finished).toBe(3);
  });

  test('in a job leaves the new job to a pass', async () => {
    const mail = job('mail', () => 'sent');
    const order = job('order', (_input, { start }) => start(mail, 1, { owner: 'ann' }));
    const attempt = operation(({ run }) => run(order, 1));
    const id = await attempt();
    expect(await finisher([mail], { store: attempt.store })()).toEqual(FINISHED);
    expect((await jobStatus(mail, { store: attempt.store })(id, 'ann')).result).toBe('sent');
  });

  test('needs a key', async () => {
    const send = route(({ start }) => start(job('rows', String), 1), { key: null });
    expect(gist(await send())).toBe('400 idempotency_key_missing');
  });

  test.each([
    [{ owner: '' }],
    [{ owner: null }],
    [{ owner: {} }],
    [{ onwer: 'ann' }],
    [{ name: '' }],
    ['ann'],
  ])('refuses the options %j, and stores nothing', async (options) => {
    const rows = job('rows', String);
    const attempt = operation(({ start }) => start(rows, 1, options));
    expect([await codeOf(attempt()), await finisher([rows], { store: attempt.store })()]).toEqual([
      'step_invalid',
      NOTHING,
    ]);
  });

  test('whose write was never answered lets no other answer stand, and the retry finds the job', async () => {
    const store = faultyStore();
    const { create } = store;
    const rows = job('rows', String);
    let losesReplies = true;
    store.create = (record, ...rest) =>
      create(record, ...rest).then((write) => (record.job && losesReplies ? Promise.reject(CRASH) : write));
    const send = route(({ start }) => start(rows, 1).then(accepted, () => ({ statusCode: 200 })), { store });
    expect(gist(await send())).toBe(IN_PROGRESS);
    losesReplies = false;
    expect([gist(await send()), await finisher([rows], { store })()]).toEqual(['202', FINISHED]);
  });

  test('is not stopped by the age of its key', async () => {
    const [rows, hold] = [job('rows', String), gate()];
    const attempt = operation(({ start }, number) => (number === 1 ? hold.wait() : start(rows, 1)));
    const stalled = codeOf(attempt());
    await hold.reached;
    skipSeconds(3 * 86_400);
    expect(await codeOf(attempt())).toBe('no error');
    hold.open();
    await stalled;
  });

  test.each([
    ['run', 'start'],
    ['start', 'run'],
  ])('is not taken for the other when %s becomes %s', async (...ways) => {
    const work = jest.fn();
    const attempt = operation((context, number) =>
      context[ways[number - 1]](job('rows', work), 1).then(throwing(CRASH)),
    );
    await codeOf(attempt());
    work.mockClear();
    await expect(attempt()).rejects.toThrow('changed to or from start() or run()');
    expect(work).not.toHaveBeenCalled();
  });
});

describe('once a job may have been started', () => {
  const rows = job('rows', String);
  const conditional = [{ Put: { TableName: 'ledger', Item: { name: 'a' }, ConditionExpression: 'a = b' } }];

  test('a rollback is refused, even on a retry after a death that does not reach the start', async () => {
    const [undo, hold] = [jest.fn(), gate()];
    const attempt = operation(async ({ step, start, rollback }, number) => {
      await step('charge', () => 1, { undo });
      if (number === 1) await start(rows, 1).then(hold.wait);
      await rollback();
    });
    const stalled = codeOf(attempt());
    await hold.reached;
    skipSeconds(121);
    await expect(attempt()).rejects.toThrow(/after start\(\) of job "rows".*after whatever may refuse/);
    hold.open();
    expect([await stalled, undo.mock.calls]).toEqual(['in_progress', []]);
  });

  test('a commit may have no writes, since the job may run before them', async () => {
    const attempt = operation(({ start, commit }, number) =>
      start(rows, 1).then(() => commit('ok', number === 1 ? put('b')() : [])),
    );
    await expect(attempt()).rejects.toMatchObject({
      code: 'commit_invalid',
      message: expect.stringContaining('cannot take writes after start()'),
    });
    expect([await attempt(), attempt.store.applied()]).toEqual(['ok', []]);
  });

  test.each([
    ['returns', () => ({ statusCode: 409 })],
    ['commits', (commit) => commit({ statusCode: 409 }).catch(() => ({ statusCode: 409 }))],
  ])('a catch that %s "sold out" stores nothing', async (_what, refuse) => {
    const send = route(async ({ start, commit }, number) => {
      const id = await start(rows, 1);
      return number === 1 ? commit(accepted(id), conditional).catch(() => refuse(commit)) : accepted(id);
    });
    await send();
    expect(gist(await send())).toBe('202');
  });
});

describe('a wake-up', () => {
  const rows = job('rows', String);
  const threeStarts = (wake) =>
    operation(({ start }) => Promise.all(['a', 'b', 'c'].map((name) => start(rows, 1, { name }))), { wake });

  test.each([
    [
      'throws',
      () => {
        throw CRASH;
      },
      'crash',
    ],
    ['rejects', throwing(CRASH), 'crash'],
    ['hangs', () => new Promise(() => {}), 'no answer within 1000 ms'],
  ])('that %s is logged and is the last, and a pass finds the jobs', async (_what, fail, cause) => {
    const wake = jest.fn(fail);
    const attempt = threeStarts(wake);
    expect([(await attempt()).length, wake.mock.calls.length, log]).toEqual([
      3,
      1,
      [expect.stringContaining(cause)],
    ]);
    expect((await finisher([rows], { store: attempt.store })()).finished).toBe(3);
  });

  describe('pauses', () => {
    const NEVER = new Promise(() => {});
    const oneStart = (wake, context) => operation(({ start }) => start(rows, 1), { wake })(context);

    test('for a minute after a timeout, and says so once', async () => {
      const wake = jest.fn().mockReturnValueOnce(NEVER);
      for (let count = 0; count < 3; count++) await oneStart(wake);
      expect([wake.mock.calls.length, log]).toEqual([1, [expect.stringContaining('pause for a minute')]]);
      skipSeconds(61);
      await threeStarts(wake)();
      expect(wake).toHaveBeenCalledTimes(4);
    });

    test('no longer once the late answer comes', async () => {
      const hold = gate();
      const wake = jest.fn(hold.wait);
      await oneStart(wake);
      hold.open();
      await oneStart(wake);
      expect(wake).toHaveBeenCalledTimes(2);
    });

    test.each([
      ['an error', throwing(CRASH), undefined],
      ['a wait that the deadline cut short', () => NEVER, { getRemainingTimeInMillis: () => 400 }],
    ])('not after %s', async (_what, fail, context) => {
      const wake = jest.fn().mockImplementationOnce(fail);
      await oneStart(wake, context);
      await oneStart(wake);
      expect(wake).toHaveBeenCalledTimes(2);
    });
  });

  test('has been sent for each job before the answer', async () => {
    const sent = [];
    await threeStarts((event) => new Promise((resolve) => setTimeout(() => resolve(sent.push(event)), 5)))();
    expect(sent).toHaveLength(3);
  });

  test('runs only its job, by any clock, and any other event is a pass', async () => {
    const { start, finish, events } = setUp(String);
    skipSeconds(60);
    for (let count = 0; count < 4; count++) await start();
    skipSeconds(-60);
    expect([await finish(), await finish(events[0])]).toEqual([NOTHING, FINISHED]);
    skipSeconds(60);
    expect((await finish({ job: 'nightly/report' })).finished).toBe(3);
    for (const event of [null, 'text', { job: 7 }, { job: '' }]) {
      await start();
      expect(await finish(event)).toEqual(FINISHED);
    }
  });

  test('does not cut short the pause of a job that has failed', async () => {
    const { start, finish, events } = setUp(failingOnce(CRASH));
    await start();
    expect([await finish(events[0]), await finish(events[0])]).toEqual([{ ...NOTHING, failed: 1 }, NOTHING]);
  });

  test('leaves the eleventh job at once to a pass', async () => {
    const hold = gate();
    const { start, finish, events } = setUp(hold.wait);
    for (let count = 0; count < 11; count++) await start();
    const woken = events.map((event) => finish(event));
    expect(await woken[10]).toEqual(NOTHING);
    hold.open();
    await Promise.all(woken);
    expect(await finish()).toEqual(FINISHED);
  });

  test("gives the job Lambda's time, and writes no count of stuck jobs", async () => {
    const write = jest.spyOn(process.stdout, 'write').mockReturnValue(true);
    const { start, finish, statusOf, events } = setUp((_input, { timeLeftMs }) => timeLeftMs(), {
      store: memoryStore(),
      metrics: true,
    });
    const id = await start();
    await finish(events[0], { ...lambdaContext(), getRemainingTimeInMillis: () => 4321 });
    expect((await statusOf(id, 'ann')).result).toBe(4321);
    expect(write.mock.calls.join()).toContain('"JobsFinished":1');
    expect(write.mock.calls.join()).not.toContain('JobsStuck');
  });
});
