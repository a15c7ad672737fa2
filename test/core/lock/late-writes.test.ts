import { setImmediate as promisesSettled } from 'node:timers/promises';
import { jest } from '@jest/globals';
import middy from '@middy/core';
import { idempotency, once, withIdempotency } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { lambdaContext, restEvent } from '../../support/events.ts';

const LEASE_MS = 30_000;
const writes = (name) => () => [{ Put: { TableName: 'ledger', Item: { name } } }];
const never = () => new Promise(() => {});
const fail = () => Promise.reject(new Error('failed'));
let store;
let options;

beforeEach(() => {
  jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick', 'queueMicrotask'] });
  jest.spyOn(console, 'error').mockImplementation(() => {});
  store = memoryStore();
  options = { store, leaseSeconds: LEASE_MS / 1000 };
});

afterEach(() => {
  jest.useRealTimers();
  jest.restoreAllMocks();
});

async function pass(ms) {
  for (let left = ms; left > 0; left -= 100) {
    await promisesSettled();
    jest.advanceTimersByTime(100);
  }
  await promisesSettled();
}

const run = (work, more) => once('work', work, { ...options, key: () => 'key', ...more })('input');

describe('a step that was refused, and whose earlier try then lands', () => {
  function refuseThenLand() {
    const { transact } = store;
    const spy = jest.spyOn(store, 'transact');
    spy.mockResolvedValueOnce({ type: 'rejected', error: new Error('Out of stock') });
    return () => transact(spy.mock.calls[0][0]);
  }

  test.each([
    ['an answer', () => 'out of stock'],
    ['a commit', ({ commit }) => commit('out of stock')],
    ['other writes', ({ step }) => step('wait list', () => 'listed', { writes: writes('wait list') })],
  ])('is not contradicted by %s, and the retry gets its result', async (_name, instead) => {
    const land = refuseThenLand();
    const work = (_input, given) =>
      given
        .step('order', () => 'ordered', { writes: writes('order') })
        .catch(() => land().then(() => instead(given)));

    await expect(run(work)).rejects.toMatchObject({ code: 'in_progress' });
    await pass(LEASE_MS);
    await expect(run(work)).resolves.toBe('ordered');
    expect(store.writes).toEqual(writes('order')());
  });

  test('is kept by a release, which still frees the key at once', async () => {
    const land = refuseThenLand();
    const work = (_input, { step }) =>
      step('order', () => 'ordered', { writes: writes('order') }).catch(() => land().then(fail));

    await expect(run(work)).rejects.toThrow('failed');
    await expect(run(work)).resolves.toBe('ordered');
    expect(store.writes).toHaveLength(1);
  });
});

test('a claim that gives up after overlapping take-overs keeps the newer steps', async () => {
  const charge = jest.fn(() => 'charged');
  await expect(run((_input, { derivedKey }) => fail(derivedKey('bound')))).rejects.toThrow('failed');

  // The first try's reply is slow. The second try takes over from an attempt that came between, unheard.
  const slowReply = Promise.withResolvers();
  const replace = jest
    .fn(store.replace)
    .mockImplementationOnce((...args) => store.replace(...args).then(never));
  const create = jest.fn(never);
  create.mockImplementationOnce((...args) =>
    store.create(...args).then((old) => slowReply.promise.then(() => old)),
  );
  create.mockImplementationOnce(store.create);
  replace.mockImplementationOnce(never);
  const claiming = run(fail, { store: { ...store, create, replace } }).catch(({ code }) => code);
  await promisesSettled();
  await expect(run((_input, { step }) => step('charge', charge).then(fail))).rejects.toThrow('failed');
  await pass(1000);
  slowReply.resolve();
  await pass(LEASE_MS);

  await expect(claiming).resolves.toBe('store_unavailable');
  await expect(run((_input, { step }) => step('charge', charge))).resolves.toBe('charged');
  expect(charge).toHaveBeenCalledTimes(1);
});

test("Middy's second word on a failure does not free the key while a step is running", async () => {
  const charge = jest.fn(never);
  const handler = middy(
    (_event, { idempotency: { step } }) => Promise.all([step('charge', charge), step('mail', fail)]),
    { timeoutEarlyInMillis: 0 },
  )
    .onError((request) => {
      request.response ??= { statusCode: 500 };
    })
    .use(idempotency(options));
  const send = () => handler(restEvent({ key: 'key' }), lambdaContext(8000));
  // Only the wall clock moves, so that the failure is not taken for a timeout.
  jest.spyOn(performance, 'now').mockReturnValue(0);

  const first = send();
  await pass(4000);
  await expect(first).resolves.toMatchObject({ statusCode: 500 });
  const second = send();
  await pass(4000);
  await expect(second).resolves.toMatchObject({ statusCode: 409 });
  expect(charge).toHaveBeenCalledTimes(1);
});

describe('a renewal that the store does not answer', () => {
  test('leaves no timer behind once the request is answered', async () => {
    jest.spyOn(store, 'replace').mockImplementation(never);
    const timedOut = () =>
      new Promise((resolve) => setTimeout(resolve, LEASE_MS / 3 + 500, { statusCode: 504 }));
    const timersLeft = withIdempotency(timedOut, options)(restEvent(), {}).then(() => jest.getTimerCount());
    await pass(LEASE_MS);
    await expect(timersLeft).resolves.toBe(0);
  });

  test.each([
    ['never lands, lets a corrected input use the key', false, 'corrected'],
    ['lands late, lets the same input run at once', true, 'first'],
  ])('and that %s', async (_name, lands, input) => {
    const { replace } = store;
    const spy = jest.spyOn(store, 'replace').mockImplementation(never);
    const outage = Promise.withResolvers();
    const failing = run(() => outage.promise.then(fail), { fingerprint: () => 'first' }).catch(String);
    await pass(LEASE_MS / 2);
    if (lands) await replace(...spy.mock.calls[0]);
    spy.mockRestore();
    outage.resolve();

    await expect(failing).resolves.toBe('Error: failed');
    await expect(run(() => 'ran', { fingerprint: () => input })).resolves.toBe('ran');
  });
});

test.each([
  ['a function', writes('order')],
  ['null', null],
])('a step with %s for its options is refused before its work runs', async (_name, given) => {
  const work = jest.fn();
  await expect(run((_input, { step }) => step('order', work, given))).rejects.toMatchObject({
    code: 'step_invalid',
  });
  expect(work).not.toHaveBeenCalled();
});

test('an attempt that stalls while its intent is saved does not send after its successor has', async () => {
  const send = jest.fn(() => 'sent');
  const mail = (_input, { step }) => step('mail', send, { recover: () => undefined });
  const { replace } = store;
  const woken = Promise.withResolvers();
  jest
    .spyOn(store, 'replace')
    .mockImplementationOnce((...args) => replace(...args).finally(() => woken.promise));
  const stalled = run(mail);
  await promisesSettled();
  jest.setSystemTime(Date.now() + LEASE_MS);
  expect(await run(mail)).toBe('sent');
  woken.resolve();
  await expect(stalled).rejects.toMatchObject({ code: 'in_progress' });
  expect(send).toHaveBeenCalledTimes(1);
});

test('a commit with one try unanswered and the others refused for a busy item is unknown, not refused', async () => {
  const busy = { type: 'rejected', error: new Error('TransactionConflict'), retryable: true };
  jest.spyOn(store, 'transact').mockResolvedValue(busy).mockRejectedValueOnce(new Error('reset'));
  const committing = run((_input, { commit }) => commit('sold', writes('sale')())).catch(({ code }) => code);
  await pass(11_000);
  await expect(committing).resolves.toBe('store_unavailable');
  await expect(run(() => 'again')).rejects.toMatchObject({ code: 'in_progress' });
});
