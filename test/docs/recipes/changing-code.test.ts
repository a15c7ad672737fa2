import { jest } from '@jest/globals';
import { once } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { useLog } from '../../support/harness.ts';
import { blockOf, runFragment } from './recipe.ts';

useLog();

/** Each call of the result is an attempt at the operation `id`, by the deployment whose handler is `code`. */
function deployments(app) {
  const options = { store: memoryStore(), key: String };
  return (id, code) =>
    once('order', (_id, context) => runFragment(code, { ...context, ...app }), options)(id);
}
const FAIL = "throw new Error('down');";

test('an operation that holds a room resumes through an added step', async () => {
  const [log, hold] = [jest.fn(), jest.fn()];
  const attempt = deployments({ trip: {}, audit: { log }, hotel: { hold }, releaseRoom: jest.fn() });
  const code = blockOf('changing-code', 'Add a step');
  await expect(attempt('old', code.replace(/.*\/\/ new\n/, '') + FAIL)).rejects.toThrow('down');
  await attempt('old', code);
  expect([log.mock.calls.length, hold.mock.calls.length]).toEqual([1, 1]);
});

test('an added check refuses a new order, and lets one that is already charged finish', async () => {
  const charge = jest.fn();
  const attempt = deployments({ event: {}, newOrder: () => ({}), fraud: { isSuspect: () => true }, charge });
  const charging = "await step('charge', charge, { undo() {} });";
  await expect(attempt('old', `await step('order', newOrder); ${charging} ${FAIL}`)).rejects.toThrow('down');
  const code = `${blockOf('changing-code', 'Add a check that can refuse')} ${charging} return 'sold';`;
  expect([await attempt('old', code), await attempt('new', code)]).toEqual(['sold', { statusCode: 422 }]);
  expect(charge).toHaveBeenCalledTimes(1);
});

test('a dropped step is still undone for an old operation, and is not run for a new one', async () => {
  const [hold, releaseRoom] = [jest.fn(), jest.fn()];
  const attempt = deployments({ event: {}, newTrip: () => ({}), hotel: { hold }, releaseRoom });
  const code = blockOf('changing-code', 'Drop a step');
  await expect(attempt('old', code.replace('withoutRoom: true', '') + FAIL)).rejects.toThrow('down');
  for (const id of ['old', 'new']) await attempt(id, `${code}await rollback();`);
  expect([hold.mock.calls.length, releaseRoom.mock.calls.length]).toEqual([1, 1]);
});

test('a step that is moved ahead of one with an undo runs once, if it is marked as added', async () => {
  const [hold, charge] = [jest.fn(), jest.fn()];
  const attempt = deployments({ hold, charge });
  const holding = "await step('hold', hold, { undo() {} });";
  await expect(attempt('old', holding + FAIL)).rejects.toThrow('down');
  await attempt('old', `await step('charge', charge, { added: true }); ${holding}`);
  expect([hold.mock.calls.length, charge.mock.calls.length]).toEqual([1, 1]);
});
