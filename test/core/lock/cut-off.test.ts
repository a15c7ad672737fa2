import { gist, IN_PROGRESS, skipSeconds, useLog } from '../../support/harness.ts';
import { codeOf, faultyStore, operation, route } from '../operations.ts';

useLog();

const WITHIN_THE_LEASE = 10;
const PAST_THE_LEASE = 200;
/** Near a deadline, a 429 may be a timer's, and the key is then not released at all. */
const NO_DEADLINE = {};

/** The first attempt answers with `statusCode` after `seconds`, by which time it cannot reach the store. */
function cutOff({ statusCode, seconds, hasStep, meanwhile }) {
  const store = faultyStore();
  const { remove } = store;
  store.remove = (...given) => (store.isDown ? Promise.reject(new Error('down')) : remove(...given));
  const send = route(
    async ({ step }, number) => {
      if (hasStep) await step('reserve', () => 'seat');
      if (number > 1) return { statusCode: 201 };
      skipSeconds(seconds);
      await meanwhile?.(send);
      store.isDown = true;
      return { statusCode };
    },
    { store },
  );
  return send;
}

describe('an attempt that cannot reach the store at its end', () => {
  test.each([
    ['a 4xx that would be stored', 402, false, IN_PROGRESS],
    ['a 4xx that would free the key', 429, false, IN_PROGRESS],
    ['a 4xx after a step', 402, true, IN_PROGRESS],
    ['a success after a step', 200, true, IN_PROGRESS],
    ['a success without steps', 200, false, '200'],
    ['a 5xx', 502, true, '502'],
  ])('after it was overtaken: %s gives the safe answer', async (_what, statusCode, hasStep, expected) => {
    const send = cutOff({ statusCode, hasStep, seconds: PAST_THE_LEASE, meanwhile: (retry) => retry() });
    expect([gist(await send(NO_DEADLINE)), gist(await send())]).toEqual([expected, '201 replayed']);
  });

  test.each([
    [402, false],
    [429, false],
    [200, true],
  ])('keeps its own %i while its lease lasts', async (statusCode, hasStep) => {
    const send = cutOff({ statusCode, hasStep, seconds: WITHIN_THE_LEASE });
    expect(gist(await send(NO_DEADLINE))).toBe(`${statusCode}`);
  });

  test('in a function throws in_progress past its lease, and the retry has the saved step', async () => {
    const run = operation(async ({ step }, number) => {
      const seat = await step('reserve', () => `seat ${number}`);
      if (number === 1) skipSeconds(PAST_THE_LEASE);
      run.store.isDown = number === 1;
      return seat;
    });
    expect(await codeOf(run())).toBe('in_progress');
    run.store.isDown = false;
    expect(await run()).toBe('seat 1');
  });
});

test.each([402, 429, 200])(
  'a late %i stands if the store shows that nobody took over',
  async (statusCode) => {
    const send = route(async ({ step }) => {
      await step('reserve', () => 'seat');
      skipSeconds(PAST_THE_LEASE);
      return { statusCode };
    });
    expect(gist(await send(NO_DEADLINE))).toBe(`${statusCode}`);
  },
);
