import { jest } from '@jest/globals';
import { withIdempotency } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { retry } from '../../../src/core/call/retry.ts';
import { restEvent } from '../../support/events.ts';
import { created, gist, STORE_DOWN, useLog } from '../../support/harness.ts';

useLog();
beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Serves one call at a time, and goes on with a call whose client has left, as a server does. */
function slowStore(msPerCall) {
  const memory = memoryStore();
  const store = { ...memory, calls: 0 };
  let queue = Promise.resolve();
  for (const method of ['create', 'replace', 'remove', 'read'])
    store[method] = (...given) => {
      store.calls += 1;
      queue = queue.then(() => sleep(msPerCall)).then(() => memory[method](...given));
      return queue;
    };
  return store;
}

test('100 duplicates on a store that takes 60 ms a call make at most two tries each, and none gets 503', async () => {
  const [store, work, event] = [slowStore(60), jest.fn(async () => created(1)), restEvent()];
  const handler = withIdempotency(work, { store, storeTimeoutMs: 15_000 });
  const answers = Promise.all(Array.from({ length: 100 }, () => handler(event, {})));
  await jest.advanceTimersByTimeAsync(60_000);
  expect((await answers).map(gist)).not.toContain(STORE_DOWN);
  expect(work).toHaveBeenCalledTimes(1);
  expect(store.calls).toBeLessThanOrEqual(202);
});

/** Each try fails after the time that it is given, and `Infinity` hangs. The try after those succeeds. */
async function triesOf(failAfterMs) {
  const seen = { tries: 0, mostAtOnce: 0 };
  let running = 0;
  const outcome = retry(async () => {
    const ms = failAfterMs[seen.tries++];
    seen.mostAtOnce = Math.max(seen.mostAtOnce, running + 1);
    if (ms === undefined) return 'answered';
    running += 1;
    await sleep(Math.min(ms, 60_000));
    running -= 1;
    throw new Error('reset');
  }, 10_000).catch((error) => error.code);
  await jest.advanceTimersByTimeAsync(10_000);
  return { ...seen, outcome: await outcome };
}

test.each([
  ['one lost reply', [Infinity], 2, 'answered'],
  ['two lost replies', [Infinity, Infinity], 2, 'store_unavailable'],
  ['a lost reply beside errors', [Infinity, 0, 0, 0], 5, 'answered'],
  ['an error whose pause outlasts the patience', [Infinity, 999, Infinity], 3, 'store_unavailable'],
  ['two slow tries, of which one fails', [5000, Infinity], 3, 'answered'],
])('%s never makes a third try at once', async (_what, failAfterMs, tries, outcome) => {
  expect(await triesOf(failAfterMs)).toEqual({ mostAtOnce: 2, tries, outcome });
});
