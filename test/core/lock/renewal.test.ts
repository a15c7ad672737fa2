import { jest } from '@jest/globals';
import { job, once, withIdempotency } from 'idempotency-layer';
import { lambdaContext, restEvent } from '../../support/events.ts';
import { gate, gist, IN_PROGRESS, useLog } from '../../support/harness.ts';
import { faultyStore, route } from '../operations.ts';

useLog();
beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

/** A handler whose first run outlives its timeout of 3 s, as it may on Managed Instances. */
function overrunning() {
  const hold = gate();
  const send = route(async (_context, number) => ({
    statusCode: 201,
    body: `${number === 1 ? await hold.wait().then(() => 1) : number}`,
  }));
  return { send, hold, first: send(lambdaContext(3000)) };
}

test('the lease is renewed past the deadline until the answer, which is stored', async () => {
  const { send, hold, first } = overrunning();
  for (const seconds of [3, 3, 10, 600]) {
    await jest.advanceTimersByTimeAsync(seconds * 1000);
    expect(gist(await send())).toBe(IN_PROGRESS);
  }
  hold.open();
  expect([(await first).body, (await send()).body, jest.getTimerCount()]).toEqual(['1', '1', 0]);
});

test('a renewal that fails is tried again before the lease ends', async () => {
  const { send } = overrunning();
  await jest.advanceTimersByTimeAsync(3000);
  send.store.isDown = true;
  await jest.advanceTimersByTimeAsync(1300);
  send.store.isDown = false;
  await jest.advanceTimersByTimeAsync(2000);
  expect(gist(await send())).toBe(IN_PROGRESS);
});

test('an HTTP request holds its key for 15 minutes at most', async () => {
  const { send } = overrunning();
  await jest.advanceTimersByTimeAsync(16 * 60_000);
  expect((await send()).body).toBe('2');
});

test('nothing is renewed before the deadline', async () => {
  const { send } = overrunning();
  await jest.advanceTimersByTimeAsync(3000);
  expect(send.store.replaces).toBe(0);
});

test.each([
  [
    'a job',
    (hang, _store) =>
      (_event, { idempotency }) =>
        idempotency.run(job('book', hang), 1),
  ],
  ['once', (hang, store) => (_event, context) => once('bill', hang, { store, key: String })(1, context)],
  [
    'a step',
    (hang, _store) =>
      (_event, { idempotency }) =>
        idempotency.step('a', hang),
  ],
])('%s that hangs is not renewed once its route has answered for a timeout', async (_what, code) => {
  const store = faultyStore();
  const work = code(jest.fn(() => ({ statusCode: 201 })).mockReturnValueOnce(new Promise(() => {})), store);
  const timer = () => new Promise((resolve) => setTimeout(resolve, 2990, { statusCode: 504 }));
  const handler = withIdempotency((...given) => Promise.race([work(...given), timer()]), { store });
  const event = restEvent();
  const first = handler(event, lambdaContext(3000));
  await jest.advanceTimersByTimeAsync(5000);
  await first;
  expect(gist(await handler(event, lambdaContext(3000)))).toBe('201');
});

test('a step does not start on a renewal whose reply came after its lease had ended', async () => {
  const store = faultyStore();
  const { replace } = store;
  const charge = jest.fn();
  const send = route(({ step }) => step('charge', charge).then(() => ({ statusCode: 201 })), { store });
  store.replace = async (...given) => {
    const write = await replace(...given);
    // The process freezes after the step's intent, and again after the renewal. A retry then takes over.
    if (store.replaces <= 2) jest.setSystemTime(Date.now() + 100_000);
    if (store.replaces === 2) await send();
    return write;
  };
  expect([gist(await send()), charge.mock.calls.length]).toEqual([IN_PROGRESS, 1]);
});
