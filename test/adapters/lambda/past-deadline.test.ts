// On Lambda Managed Instances, a handler is not stopped at its timeout.
import { jest } from '@jest/globals';
import middy7 from '@middy/core';
import { idempotency, withIdempotency } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { lambdaContext, restEvent } from '../../support/events.ts';
import { created, gate, gist, IN_PROGRESS, useLog } from '../../support/harness.ts';
import { EVERY_MIDDY } from '../../support/middy.ts';

useLog();
beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const runOn = (type) =>
  jest.replaceProperty(process, 'env', { ...process.env, AWS_LAMBDA_INITIALIZATION_TYPE: type });

const NO_EARLY_TIMEOUT = { timeoutEarlyInMillis: 0 };
const SHELLS = {
  'the wrapper': withIdempotency,
  ...Object.fromEntries(
    EVERY_MIDDY.map(([name, { middy }]) => [
      name,
      (handler, options) => middy(handler, NO_EARLY_TIMEOUT).use(idempotency(options)),
    ]),
  ),
  'the wrapper inside Middy': (handler, options) =>
    middy7(withIdempotency(handler, options), NO_EARLY_TIMEOUT),
  "the wrapper inside Middy's early timeout": (handler, options) => middy7(withIdempotency(handler, options)),
};

function stoppingAtZero(timeoutMs) {
  const { getRemainingTimeInMillis } = lambdaContext(timeoutMs);
  return { getRemainingTimeInMillis: () => Math.max(0, getRemainingTimeInMillis()) };
}

describe.each(Object.entries(SHELLS))('%s', (_name, shell) => {
  describe.each([lambdaContext, stoppingAtZero])('with %p', (newContext) => {
    test.each([
      ['a response', () => created(1), '201 replayed', 1],
      ['a step', ({ step }) => step('charge', () => created(1)), '201 replayed', 1],
      ['a commit', ({ commit }) => commit(created(1)), '201 replayed', 1],
      ['an error', () => Promise.reject(new Error('failed')), '201', 2],
    ])('a retry gets 409 until the late handler ends with %s', async (_what, end, afterwards, runs) => {
      runOn('lambda-managed-instances');
      const hold = gate();
      const handler = jest
        .fn(async () => created(2))
        .mockImplementationOnce((_event, context) => hold.wait().then(() => end(context.idempotency)));
      const wrapped = shell(handler, { store: memoryStore() });
      const event = restEvent();
      const send = () => wrapped(structuredClone(event), newContext(10_000));

      const first = send().catch(() => {});
      await hold.reached;
      for (const waitMs of [11_000, 2000, 30_000, 600_000]) {
        await jest.advanceTimersByTimeAsync(waitMs);
        expect(gist(await send())).toBe(IN_PROGRESS);
      }
      hold.open();
      await first;
      // An error past the deadline may be a timer's, so the key stays held until the last renewal runs out.
      await jest.advanceTimersByTimeAsync(15_000);
      expect([gist(await send()), handler.mock.calls.length]).toEqual([afterwards, runs]);
    });
  });
});

describe.each(EVERY_MIDDY)("after %s's early timeout", (_name, { middy, httpErrorHandler }) => {
  // Middy's timer is of a kind that cannot be faked.
  const timeoutMs = 50;
  const errors = () => httpErrorHandler({ logger: false, fallbackMessage: 'failed' });
  const answered = { timeoutEarlyResponse: () => ({ statusCode: 503 }) };
  const CHAINS = Object.entries({
    'the middleware': (handler, options) => middy(handler).use(idempotency(options)),
    'the middleware and an error handler': (handler, options) =>
      middy(handler).use([idempotency(options), errors()]),
    'the middleware and a timeoutEarlyResponse': (handler, options) =>
      middy(handler, answered).use(idempotency(options)),
    'the wrapper around the chain': (handler, options) =>
      withIdempotency(middy(handler).use(errors()), options),
  });

  async function timedOut(shell) {
    const hold = gate();
    const handler = jest.fn(async () => created(2)).mockImplementationOnce(hold.wait);
    const outcomes = [];
    const wrapped = shell(handler, { store: memoryStore(), onOutcome: (outcome) => outcomes.push(outcome) });
    const event = restEvent();
    const first = wrapped(structuredClone(event), lambdaContext(timeoutMs)).catch(() => {});
    await hold.reached;
    await jest.advanceTimersByTimeAsync(timeoutMs);
    await first;
    await jest.advanceTimersByTimeAsync(0);
    expect(outcomes).toHaveLength(1);
    return async (waitMs) => {
      await jest.advanceTimersByTimeAsync(waitMs);
      return gist(await wrapped(structuredClone(event), lambdaContext()));
    };
  }

  test.each(CHAINS)('on Managed Instances, %s keeps the key for 15 minutes', async (_how, shell) => {
    runOn('lambda-managed-instances');
    const retryAfter = await timedOut(shell);
    for (const waitMs of [1000, 2000, 30_000, 800_000]) expect(await retryAfter(waitMs)).toBe(IN_PROGRESS);
    expect(await retryAfter(90_000)).toBe('201');
  });

  test.each(CHAINS)('where Lambda stops the handler, %s frees it after the deadline', async (_how, shell) => {
    runOn('on-demand');
    const retryAfter = await timedOut(shell);
    expect([await retryAfter(1000), await retryAfter(2000)]).toEqual([IN_PROGRESS, '201']);
  });
});
