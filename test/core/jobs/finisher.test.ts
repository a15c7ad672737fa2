import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { finisher, IdempotencyError, job, once } from 'idempotency-layer';
import { gate, gist, skipSeconds, useLog } from '../../support/harness.ts';
import {
  CRASH,
  codeOf,
  failingOnce,
  faultyStore,
  route,
  sdkError,
  throwing,
  UNKNOWN,
} from '../operations.ts';

const log = useLog();
const NOTHING = { finished: 0, failed: 0, stuck: 0 };
const NEVER = new Promise(() => {});
/** A dead process writes nothing, and the core does not try this error again. */
const DEAD = new IdempotencyError('store_unavailable', 'The process has ended.');
const linesWith = (text) => log.filter((line) => line.includes(text)).map((line) => JSON.parse(line));

afterEach(() => jest.useRealTimers());

function setUp(work, { retrySeconds, store = faultyStore(), ...given } = {}) {
  const options = { store, storeTimeoutMs: 100, ...given };
  const book = job('book', work, { retrySeconds });
  const call = (how) => once(how, (input, context) => context[how](book, input), { ...options, key: String });
  const finish = finisher([book], options);
  return {
    store,
    finish,
    start: call('start'),
    run: call('run'),
    after(seconds, context) {
      skipSeconds(seconds);
      return finish({}, context);
    },
    /** A pass in a process of its own, which `work` ends with `exit`. */
    async mortalPass(process) {
      const died = Promise.withResolvers();
      let isAlive = true;
      process.exit = () => {
        isAlive = false;
        died.resolve();
        return NEVER;
      };
      const mortal = { ...store };
      for (const method of ['read', 'replace'])
        mortal[method] = (...args) => (isAlive ? store[method](...args) : Promise.reject(DEAD));
      await Promise.race([finisher([book], { ...options, store: mortal })(), died.promise]);
      await sleep(20);
    },
  };
}

describe('the order of a pass', () => {
  async function orderOf(store) {
    const order = [];
    const { start, finish } = setUp((input) => order.push(input), { store });
    for (let input = 0; input < 60; input++) {
      await start(input);
      skipSeconds(1);
    }
    await finish();
    return order;
  }
  const all = Array.from({ length: 60 }, (_, at) => at);

  test('is the longest due first, across shards and pages', async () => {
    const store = faultyStore();
    const listed = new Map();
    async function findJobs({ after = 0, ...query }) {
      if (after === 0) listed.set(`${query.queue} ${query.dueByMs}`, await store.findJobs(query));
      const { ids, dueMs } = listed.get(`${query.queue} ${query.dueByMs}`);
      const next = after + 2 < ids.length ? after + 2 : undefined;
      return { ids: ids.slice(after, after + 2), dueMs: dueMs.slice(after, after + 2), next };
    }
    expect(await orderOf({ ...store, findJobs })).toEqual(all);
  });

  test('serves every job of a store that gives no due times', async () => {
    const store = faultyStore();
    const order = await orderOf({
      ...store,
      findJobs: async (query) => ({ ids: (await store.findJobs(query)).ids }),
    });
    expect(order.sort((a, b) => a - b)).toEqual(all);
  });
});

test.each([
  ['with tries left', undefined],
  ['on their last try', 0],
])('five bookings %s finish beside a job that ends its process', async (_when, retrySeconds) => {
  const [process, tickets] = [{}, []];
  const { start, mortalPass, finish } = setUp(
    async (input, { step }) => {
      if (input === 'poison') return process.exit();
      await step('wait', () => sleep(5));
      await step('ticket', () => tickets.push(input));
    },
    { retrySeconds },
  );
  for (const input of ['poison', 1, 2, 3, 4, 5]) await start(input);
  for (let pass = 0; pass < 6; pass++) {
    await mortalPass(process);
    skipSeconds(pass < 2 ? 200 : 6 * 3600);
  }
  expect([tickets.sort(), await finish()]).toEqual([[1, 2, 3, 4, 5], { ...NOTHING, stuck: 1 }]);
});

test('a try that died without saving a step waits its pause, and then runs alone and last', async () => {
  const [hold, events] = [gate(), []];
  const { start, finish, after } = setUp(async (input, { tries }) => {
    if (input === 'suspect' && tries === 1) return hold.wait();
    events.push(`${input} begins`);
    await sleep(5);
    events.push(`${input} ends`);
  });
  await start('suspect');
  finish();
  await hold.reached;
  expect(await after(120 + 25)).toEqual(NOTHING);
  skipSeconds(10);
  await start('other');
  await finish();
  expect(events).toEqual(['other begins', 'other ends', 'suspect begins', 'suspect ends']);
});

test('a try that died after saving a step is due when its lease ends', async () => {
  const hold = gate();
  const { start, finish, after } = setUp((_input, { step, tries }) =>
    step('a', () => 1).then(() => tries === 1 && hold.wait()),
  );
  await start(1);
  finish();
  await hold.reached;
  expect((await after(121)).finished).toBe(1);
});

test('40 healthy jobs finish among 150 that hang', async () => {
  const finished = [];
  const { start, finish } = setUp((input) => (input % 19 < 4 ? finished.push(input) : NEVER));
  for (let input = 0; input < 190; input++) await start(input);
  for (let minute = 0; minute < 17; minute++) {
    finish({}, { getRemainingTimeInMillis: () => 300_000 });
    await nextTurn();
    skipSeconds(60);
  }
  expect(finished).toHaveLength(40);
});

describe('from the last try on', () => {
  const givingUp = (steps) => async (_input, context) => {
    try {
      return await steps(context);
    } catch (error) {
      if (!context.lastTry) throw error;
      return context.rollback().then(() => 'gave up');
    }
  };

  test('an undo that throws no longer holds up the refund before it', async () => {
    const refund = jest.fn();
    const { start, after } = setUp(
      async (_input, { step, rollback }) => {
        await step('charge', () => 1, { undo: refund });
        await step('room', () => 1, { undo: throwing(CRASH) });
        await rollback();
      },
      { retrySeconds: 60 },
    );
    await start(1);
    expect([await after(0), refund.mock.calls.length]).toEqual([{ ...NOTHING, failed: 1 }, 0]);
    const triedOn = { finished: 0, failed: 1, stuck: 1 };
    expect([await after(61), await after(900), refund.mock.calls.length]).toEqual([triedOn, triedOn, 1]);
    expect(linesWith('Job ').map(({ step }) => step)).toEqual(['room', 'room', 'room']);
  });

  test.each([
    ['ends with its release', 'tried on'],
    ['outlasts it', 'given one more'],
  ])('after a store outage at the rollback that %s, the job is %s', async (outage) => {
    const refund = jest.fn();
    const { start, after, store } = setUp(
      async (input, context) => {
        await context.step('charge', () => 1, { undo: refund });
        store.isDown = context.tries === 1;
        return givingUp(throwing(CRASH))(input, context).finally(() => {
          store.isDown &&= outage === 'outlasts it';
        });
      },
      { retrySeconds: 0 },
    );
    await start(1);
    await after(0);
    store.isDown = false;
    expect([await after(900), refund.mock.calls.length]).toEqual([{ ...NOTHING, finished: 1 }, 1]);
  });

  test.each([
    [
      'something undecided',
      (work) =>
        ({ step }) =>
          step('ship', work),
    ],
    [
      'an open job',
      (work) =>
        ({ run }) =>
          run(job('inner', work), 1),
    ],
    [
      'a rollback that the gate stopped',
      (work) => givingUp(({ step }) => step('ship', work)).bind(undefined, 1),
    ],
  ])('a try that ends with %s counts as stuck, and is tried on', async (_what, code) => {
    const work = failingOnce(UNKNOWN).mockRejectedValueOnce(UNKNOWN).mockRejectedValueOnce(UNKNOWN);
    const { start, after } = setUp((_input, context) => code(work)(context), { retrySeconds: 0 });
    await start(1);
    const stuck = [];
    for (let pass = 0; pass < 4; pass++) stuck.push((await after(900)).stuck);
    expect([stuck, work.mock.calls.length]).toEqual([[1, 1, 1, 0], 4]);
  });

  test('a step that has thrown OutcomeUnknown is tried on after other errors too', async () => {
    const work = failingOnce(UNKNOWN).mockRejectedValueOnce(CRASH);
    const { start, after } = setUp((_input, { step }) => step('ship', work), { retrySeconds: 0 });
    await start(1);
    const finished = [];
    for (let pass = 0; pass < 3; pass++) finished.push((await after(900)).finished);
    expect(finished).toEqual([0, 0, 1]);
  });

  test("a client's failure parks no job, and wakes none that was parked", async () => {
    const busy = Object.assign(new Error('Busy'), { name: 'IdempotencyAlreadyInProgressError' });
    const errors = [CRASH, busy, CRASH, CRASH, CRASH];
    const { run, after } = setUp((_input, { step }) => step('ship', () => Promise.reject(errors.shift())), {
      retrySeconds: 0,
    });
    await codeOf(run(1));
    await after(900);
    await codeOf(run(1));
    expect((await after(900)).failed).toBe(1);
    await codeOf(run(1));
    expect([await after(900), errors]).toEqual([{ ...NOTHING, stuck: 1 }, []]);
  });
});

test('a try that never settles is logged and counted as stuck, and keeps its lease', async () => {
  jest.useFakeTimers();
  const hold = gate();
  const work = jest.fn(hold.wait);
  const { start, finish } = setUp(work, { retrySeconds: 60 });
  await start(1);
  const hung = finish();
  await jest.advanceTimersByTimeAsync(59 * 60_000);
  expect(await finish()).toEqual(NOTHING);
  await jest.advanceTimersByTimeAsync(60 * 60_000);
  expect([await finish(), work.mock.calls.length]).toEqual([{ ...NOTHING, stuck: 1 }, 1]);
  expect(linesWith('over an hour')).toMatchObject([{ job: 'book' }]);
  hold.open();
  expect(await hung).toEqual({ ...NOTHING, finished: 1 });
});

test('a pass writes what is stuck and overdue before it runs a job', async () => {
  const write = jest.spyOn(process.stdout, 'write').mockReturnValue(true);
  const hold = gate();
  const { start, after } = setUp(hold.wait, { metrics: true });
  await start(1);
  write.mockClear();
  const pass = after(7200);
  await hold.reached;
  expect(write.mock.calls.map(([line]) => JSON.parse(line))).toMatchObject([
    { JobsStuck: 0, JobsOverdueSeconds: expect.closeTo(7200, -2) },
  ]);
  hold.open();
  await pass;
  expect(write.mock.calls.join().match(/"JobsStuck":/g)).toHaveLength(1);
});

test('a pass does not return while the step of a failed job runs', async () => {
  const [hold, events] = [gate(), []];
  const { start, finish } = setUp((_input, { step }) =>
    Promise.all([step('slow', hold.wait), step('bad', throwing(CRASH))]),
  );
  await start(1);
  let timeLeftMs = 60_000;
  const pass = finish({}, { getRemainingTimeInMillis: () => timeLeftMs }).then(() => events.push('returned'));
  await hold.reached;
  timeLeftMs = 100;
  await sleep(150);
  events.push('step ends');
  hold.open();
  await pass;
  expect(events).toEqual(['step ends', 'returned']);
});

test("a job's result over 320 KB reaches its route, on a retry too", async () => {
  const text = randomBytes(400_000).toString('base64');
  const work = jest.fn(() => text);
  const send = route(async ({ run, step }, number) => {
    const isSame = (await run(job('export', work), 1)) === text;
    await step('mail', () => number === 1 && Promise.reject(CRASH));
    return { statusCode: isSame ? 201 : 400 };
  });
  await expect(send()).rejects.toBe(CRASH);
  expect([gist(await send()), work.mock.calls.length]).toEqual(['201', 1]);
});

test('a job of one step under run makes seven store calls', async () => {
  const store = faultyStore();
  const spies = ['create', 'replace', 'read', 'remove', 'transact'].map((method) =>
    jest.spyOn(store, method),
  );
  await setUp((_input, { step }) => step('a', (key) => key), { store }).run(1);
  expect(spies.flatMap(({ mock }) => mock.calls)).toHaveLength(7);
});

describe('someone on call', () => {
  const declined = sdkError({ code: 'card_declined', message: 'no\u009b2J\u202e\u2028\u{e0041}' });
  const failing = (_input, { step }) => step('pay', () => step('charge', throwing(declined)));

  test("finds a failed job's name, step, code and stack, whoever ran it", async () => {
    const { run, after } = setUp(failing);
    await codeOf(run(1));
    await after(31);
    const line = { job: 'book', step: 'charge', code: 'card_declined', stack: declined.stack };
    expect(linesWith('Job ')).toMatchObject([
      { ...line, tries: 1 },
      { ...line, tries: 2 },
    ]);
  });

  test("gets an error's invisible characters escaped", async () => {
    await codeOf(setUp(failing).run(1));
    expect(log[0]).toMatch(/^[ -~]+$/);
    expect(JSON.parse(log[0]).cause).toBe(`Error: ${declined.message}`);
  });

  test('sees the job and its rollback in the outcome and the metrics', async () => {
    const write = jest.spyOn(process.stdout, 'write').mockReturnValue(true);
    const outcomes = [];
    const { start, run, finish } = setUp((givesUp, { rollback }) => givesUp && rollback(), {
      metrics: true,
      onOutcome: ({ job, rolledBack }) => outcomes.push([job, rolledBack]),
    });
    for (const call of [() => run(0), () => run(1), () => start(1), finish]) await call();
    expect(outcomes).toEqual([
      ['book', false],
      ['book', true],
      [undefined, false],
      ['book', true],
    ]);
    expect(write.mock.calls.join().match(/"RolledBack":1/g)).toHaveLength(2);
  });
});
