// One branch of parallel code calls rollback(), while another is on its way to a step that is in doubt.
import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { useLog } from '../../support/harness.ts';
import { codeOf, failingOnce, HURRIED, operation, sdkError, throwing, UNKNOWN } from '../operations.ts';

const log = useLog();
const TIMEOUT = sdkError({ code: 'ETIMEDOUT' });
const BUSY = sdkError({ name: 'IdempotencyAlreadyInProgressError' });
const DECLINED = sdkError({ code: 'card_declined', statusCode: 402 });

const asOneStep = (step, work, options) => step('charge', work, options);
const asOptionalStep = (step, work, options) => step('charge', work, { ...options, retry: true });
const asInnerStep = (step, work, options) => step('order', () => step('charge', work), options);
const insideOptionalStep = (step, work, options) => asInnerStep(step, work, { ...options, retry: true });

describe.each([
  ['is still asking its recover', (charge) => charge()],
  ['is called after rollback()', (charge) => sleep(10).then(charge)],
])('a step with an undo that %s, and whose recover finds nothing', (_when, reach) => {
  /** The first attempt leaves the charge in doubt, and the second rolls back beside it. */
  async function booking(call, work) {
    const undo = jest.fn();
    const attempt = operation(async ({ step, rollback }, number) => {
      const charge = () => call(step, work, { undo, recover: () => sleep(10, null) });
      if (number === 1) return charge();
      const branch = codeOf(reach(charge));
      await sleep(1);
      await rollback().finally(() => branch);
    });
    await codeOf(attempt());
    return [await codeOf(attempt()), undo.mock.calls.map(([result]) => result)];
  }

  describe.each([
    ['OutcomeUnknown', asOneStep, UNKNOWN],
    ['OutcomeUnknown, although it is optional,', asOptionalStep, UNKNOWN],
    ['the timeout of a step inside it', asInnerStep, TIMEOUT],
    ['the timeout of a step inside it, although it is optional,', insideOptionalStep, TIMEOUT],
  ])('after %s', (_what, call, error) => {
    test('is undone if its work then shows that it succeeded', async () => {
      expect(await booking(call, failingOnce(error, 'ch_1'))).toEqual(['no error', ['ch_1']]);
    });

    test('lets the rollback end if its work is declined', async () => {
      const work = failingOnce(error).mockRejectedValueOnce(DECLINED);
      expect([await booking(call, work), work.mock.calls.length]).toEqual([['no error', []], 2]);
    });

    test('stops the rollback while its work settles nothing', async () => {
      expect(await booking(call, throwing(error))).toEqual(['in_progress', []]);
    });
  });

  test('does not run again after its own timeout, which that recover settles', async () => {
    const work = failingOnce(TIMEOUT);
    expect([await booking(asOneStep, work), work.mock.calls.length]).toEqual([['no error', []], 1]);
  });
});

test.each([
  ['an OutcomeUnknown that recover cannot see', UNKNOWN, null, 'in_progress', 0],
  ['a call that is still in progress', BUSY, null, 'in_progress', 0],
  ['an OutcomeUnknown whose effect recover finds', UNKNOWN, 'ch_1', 'no error', 1],
  ['a timeout that recover settles', TIMEOUT, null, 'no error', 0],
])('a rollback after an optional step has met %s', async (_what, error, found, code, undos) => {
  const undo = jest.fn();
  const attempt = operation(({ step, rollback }) =>
    asOptionalStep(step, throwing(error), { undo, recover: () => found }).catch(() => rollback()),
  );
  expect([await codeOf(attempt()), undo.mock.calls.length]).toEqual([code, undos]);
  expect(/charge.*whether to run the undo/.test(log.join())).toBe(code === 'in_progress');
});

test.each([
  ['stops a rollback if the undo around it depends on a recover', { recover: () => null }, 'step_invalid', 0],
  ['stops it also if that outer step is optional', { recover: () => null, retry: true }, 'step_invalid', 0],
  ['is covered by an undo around it that always runs', {}, 'no error', 1],
])('an inner step in doubt that is not called again %s', async (_what, options, code, undos) => {
  const undo = jest.fn();
  const attempt = operation(({ step, rollback }, number) => {
    const order = number === 1 ? () => step('charge', throwing(TIMEOUT)) : throwing(DECLINED);
    const ordering = step('order', order, { undo, ...options });
    return number === 1 ? ordering : ordering.catch(() => rollback());
  });
  await codeOf(attempt());
  expect([await codeOf(attempt(HURRIED)), undo.mock.calls.length]).toEqual([code, undos]);
});

test('a step in doubt that is called just as the rollback stops waiting is not taken for settled', async () => {
  async function calledAfter(ticks) {
    const attempt = operation(async ({ step, rollback }, number) => {
      const ship = () => step('ship', throwing(TIMEOUT));
      if (number === 1) return Promise.all([step('pack', throwing(TIMEOUT)), ship()]);
      async function branch() {
        await sleep(1);
        await step('pack', () => sleep(150));
        for (let tick = 0; tick < ticks; tick++) await null;
        await ship();
      }
      const late = codeOf(branch());
      await rollback().finally(() => late);
    });
    await codeOf(attempt());
    return codeOf(attempt(HURRIED));
  }
  const codes = await Promise.all(Array.from({ length: 20 }, (_, ticks) => calledAfter(ticks)));
  expect(codes.filter((code) => code !== 'step_invalid' && code !== 'in_progress')).toEqual([]);
});

test.each([
  ['a step', asOneStep],
  ['an optional step', asOptionalStep],
])('the undo of %s gets what its recover has found only once', async (_what, call) => {
  const [undo, recover] = [jest.fn(), jest.fn(() => null).mockReturnValueOnce('ch_1')];
  await operation(({ step, rollback }) =>
    call(step, throwing(UNKNOWN), { undo, recover }).catch(() => rollback()),
  )();
  expect(undo.mock.calls.map(([result]) => result)).toEqual(['ch_1']);
});

test('a rollback waits for a slow outer step to reach its inner step in doubt, and to end', async () => {
  const [charge, receipt, undo] = [failingOnce(TIMEOUT), jest.fn(), jest.fn()];
  const attempt = operation(async ({ step, rollback }, number) => {
    const work = () => step('charge', charge).then(() => step('receipt', receipt));
    const order = () => step('order', work, { undo, recover: () => sleep(150, null) });
    if (number === 1) return order();
    await Promise.all([rollback(), sleep(1).then(order)]);
  });
  await codeOf(attempt());
  expect(await codeOf(attempt(HURRIED))).toBe('no error');
  expect([charge, receipt, undo].map(({ mock }) => mock.calls.length)).toEqual([2, 1, 1]);
});
