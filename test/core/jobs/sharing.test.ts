// How a finisher shares its ten places and its time between jobs.
import { jest } from '@jest/globals';
import { finisher, job, once } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { gate, useLog } from '../../support/harness.ts';

useLog();
beforeEach(() => jest.useFakeTimers({ doNotFake: ['nextTick'] }));
afterEach(() => jest.useRealTimers());

const NEVER = new Promise(() => {});
const NOTHING = { finished: 0, failed: 0, stuck: 0 };
const wait = (seconds) => jest.advanceTimersByTimeAsync(seconds * 1000);

function setUp(work) {
  const [began, events] = [[], []];
  const options = { store: memoryStore(), wake: (event) => events.push(event) };
  const task = job('task', (input, context) => began.push(input) && work(input, context));
  const start = once('start', (input, context) => context.start(task, input), { ...options, key: String });
  return {
    began,
    events,
    finish: finisher([task], options),
    async start(...inputs) {
      for (const input of inputs) await start(input);
    },
    /** One minute of a schedule whose passes Lambda ends after 50 s. */
    async lambdaPass() {
      const endsAtMs = Date.now() + 50_000;
      const isOver = () => Date.now() >= endsAtMs;
      const store = {
        ...options.store,
        replace: (...given) => (isOver() ? NEVER : options.store.replace(...given)),
      };
      finisher([task], { store })({}, { getRemainingTimeInMillis: () => endsAtMs - Date.now() }).catch(
        () => {},
      );
      await wait(60);
    },
  };
}
const numbers = (length) => Array.from({ length }, (_, at) => at);

describe('on a server', () => {
  test('passes that overlap and wake-ups run ten jobs at once between them, and all get done', async () => {
    const hold = gate();
    const { start, finish, began, events } = setUp(hold.wait);
    await start(...numbers(100));
    const calls = events.slice(0, 3).map((event) => finish(event));
    for (let minute = 1; minute <= 10; minute++) {
      calls.push(finish());
      await wait(60);
      calls.push(finish(events.at(-minute)));
    }
    await wait(1);
    expect([began.length, await finish()]).toEqual([10, NOTHING]);
    hold.open();
    await Promise.all(calls);
    expect(began.toSorted((a, b) => a - b)).toEqual(numbers(100));
  });

  test('a pass gets the next place, ahead of new wake-ups', async () => {
    const holds = numbers(10).map(gate);
    const { start, finish, began, events } = setUp((input) => holds[input]?.wait() ?? NEVER);
    await start('old', ...numbers(10));
    for (const event of events.slice(1)) finish(event);
    await wait(1);
    finish();
    await wait(1);
    await start('new');
    holds[0].open();
    await wait(1);
    expect([await finish(events.at(-1)), began.slice(10)]).toEqual([NOTHING, ['old']]);
  });

  test('ten jobs that never end stop the finisher for an hour, and no longer', async () => {
    const { start, finish } = setUp((input) => input === 'healthy' || NEVER);
    await start(...numbers(10));
    finish();
    await wait(3590);
    await start('healthy');
    expect((await finish()).finished).toBe(0);
    await wait(20);
    expect((await finish()).finished).toBe(1);
  });
});

describe('jobs that must run alone', () => {
  test('get their turn although a new job hangs in every pass', async () => {
    const done = [];
    const { start, lambdaPass } = setUp((input, { tries }) =>
      input.startsWith('victim') && tries > 1 ? done.push(input) : NEVER,
    );
    await start('victim 1', 'victim 2', 'victim 3');
    for (let minute = 0; minute < 5; minute++) {
      await start(`hangs ${minute}`);
      await lambdaPass();
    }
    expect(done.sort()).toEqual(['victim 1', 'victim 2', 'victim 3']);
  });

  test('go first one by one, with nothing beside them', async () => {
    const seen = [];
    const { start, lambdaPass } = setUp(async (input, { tries }) => {
      if (input === 'victim' && tries === 1) return NEVER;
      seen.push(`${input} begins`);
      await new Promise((resolve) => setTimeout(resolve, 1000));
      seen.push(`${input} ends`);
    });
    await start('victim');
    await lambdaPass();
    await wait(120);
    await start('new');
    await lambdaPass();
    expect(seen).toEqual(['victim begins', 'victim ends', 'new begins', 'new ends']);
  });

  test('do not starve new jobs when they hang again', async () => {
    const { start, lambdaPass, began } = setUp((input) => input === 'healthy' || NEVER);
    await start(...numbers(10));
    await lambdaPass();
    await wait(120);
    await start('healthy');
    await lambdaPass();
    expect(began.slice(10)).toEqual([expect.any(Number), 'healthy']);
  });
});
