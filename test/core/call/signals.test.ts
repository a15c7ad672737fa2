// One abort signal may serve several store calls in turn. A call must never see another call's abort.
import { cancellersOf } from '../../../src/core/call/aborts.ts';
import { retry } from '../../../src/core/call/retry.ts';

const never = () => new Promise(() => {});
const timeOut = (work = never) => expect(retry(work, 5)).rejects.toMatchObject({ code: 'store_unavailable' });

test('a call that follows an aborted one gets a signal that is not aborted', async () => {
  await timeOut();
  expect(await retry(async (signal) => signal.aborted, 1000)).toBe(false);
});

test('a try that ends after it was aborted does not pass its signal on', async () => {
  const late = Promise.withResolvers();
  await timeOut(() => late.promise);
  late.resolve();
  await new Promise(setImmediate);
  expect(await retry(async (signal) => signal.aborted, 1000)).toBe(false);
});

test('calls that overlap have signals of their own', async () => {
  await retry(async () => {}, 1000);
  const timedOut = timeOut();
  expect(await retry((signal) => timedOut.then(() => signal.aborted), 10_000)).toBe(false);
});

test("a listener that a store leaves behind is not called for a later call's abort", async () => {
  let cancelled = false;
  await retry(async (signal) => signal.addEventListener('abort', () => (cancelled = true)), 1000);
  await timeOut();
  expect(cancelled).toBe(false);
});

test("a request that a store leaves running is not cancelled by a later call's abort, but that call's own is", async () => {
  const cancelled = [];
  const request = (name) => (signal) => cancellersOf(signal).add(() => cancelled.push(name));
  await retry(async (signal) => request('left running')(signal), 1000);
  await timeOut((signal) => request('timed out')(signal) && never());
  expect(new Set(cancelled)).toEqual(new Set(['timed out']));
});
