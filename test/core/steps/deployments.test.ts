import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { finisher, job } from 'idempotency-layer';
import { Journal } from '../../../src/core/lock/journal.ts';
import { gate, skipSeconds, useLog } from '../../support/harness.ts';
import {
  CRASH,
  codeOf,
  die,
  failingOnce,
  HURRIED,
  operation,
  provider,
  put,
  sdkError,
  throwing,
} from '../operations.ts';

const log = useLog();
const undo = String;

/** The first attempt runs `before` and then fails. Each later one runs the next of `later`. */
async function deployed(before, ...later) {
  const attempt = operation((context, number) =>
    number === 1 ? before(context).then(throwing(CRASH)) : later[number - 2](context),
  );
  await codeOf(attempt());
  return () => attempt(HURRIED);
}

test.each([
  ['an undo', { undo }],
  ['undoWrites', { undoWrites: put('free') }],
])(
  'a renamed step with %s does not run again, and the old name frees the operation',
  async (_what, options) => {
    const cards = provider();
    const named =
      (name) =>
      ({ step }) =>
        step(name, cards.call, options);
    const attempt = await deployed(named('charge'), named('pay'), named('charge'));
    await expect(attempt()).rejects.toMatchObject({
      code: 'step_invalid',
      message: expect.stringMatching(
        /"pay".*"charge".*restore its name.*added: true.*retry --id default\/\S+ --skip "charge"/,
      ),
    });
    expect([await attempt(), cards.effects.length]).toEqual(['ch_1', 1]);
  },
);

test('an optional step that had finished does not let a renamed charge go ahead', async () => {
  const cards = provider();
  const named =
    (name) =>
    ({ step }) =>
      step('analytics', String, { retry: true }).then(() => step(name, cards.call, { undo }));
  const attempt = await deployed(named('charge'), named('pay'));
  expect([await codeOf(attempt()), cards.effects.length]).toEqual(['step_invalid', 1]);
});

test.each([
  ['returns', () => 'refused'],
  ['commits', ({ commit }) => commit('refused')],
  ['rolls back', ({ rollback }) => rollback()],
])('an added check that %s does not end an operation that has charged', async (_how, end) => {
  const charge = ({ step }) => step('charge', () => 'ch_1', { undo });
  const check = (context) => context.step('fraud', () => true, { added: true }).then(() => end(context));
  const attempt = await deployed(charge, check, check, charge);
  for (const _try of [1, 2]) await expect(attempt()).rejects.toThrow(/"charge" ran in an earlier attempt/);
  expect(await attempt()).toBe('ch_1');
});

test('a catch cannot go on from that refusal, and nothing is saved by it', async () => {
  const charge = ({ step }) => step('charge', () => 'ch_1', { undo });
  const attempt = await deployed(
    charge,
    ({ step, rollback }) => step('pay', String).catch(rollback),
    ({ step }) => step('pay', String).catch(() => 'declined'),
    charge,
  );
  expect([await codeOf(attempt()), await codeOf(attempt()), await attempt()]).toEqual([
    'step_invalid',
    'in_progress',
    'ch_1',
  ]);
});

test('a job that was renamed, and is kept under its old name too, does not run twice', async () => {
  const order = failingOnce(CRASH);
  const [old, renamed] = [job('order', order), job('placeOrder', order)];
  const attempt = operation(({ run }, number) => run(number === 1 ? old : renamed, 1));
  expect([await codeOf(attempt()), await codeOf(attempt(HURRIED))]).toEqual(['crash', 'in_progress']);
  skipSeconds(31);
  await finisher([old, renamed], { store: attempt.store })();
  await expect(attempt(HURRIED)).rejects.toThrow(/"placeOrder".*"order"/);
  expect(order).toHaveBeenCalledTimes(2);
});

test('a rollback that began before a step was added gets past it, without its work', async () => {
  const [refund, check] = [failingOnce(CRASH), jest.fn()];
  const attempt = operation(async ({ step, rollback }, number) => {
    if (number > 1) await step('check', check, { added: true });
    await step('charge', () => 1, { undo: refund });
    return rollback().then(() => 'refunded');
  });
  expect([await codeOf(attempt()), await attempt(), check.mock.calls]).toEqual(['crash', 'refunded', []]);
});

test('a saved failure that a person has skipped does not run when a deployment gives it retry', async () => {
  const [mail, ids] = [failingOnce(sdkError({ code: 'bounced' })), []];
  const attempt = operation(
    ({ step }, number) => step('mail', mail, { retry: number > 1 }).finally(() => step('audit', () => 1)),
    { onOutcome: ({ id }) => ids.push(id) },
  );
  await codeOf(attempt());
  const lock = await attempt.store.read(ids[0]);
  const journal = Journal.open(lock.steps);
  journal.skip('"mail"');
  await attempt.store.replace({ ...lock, steps: journal.pack() }, lock);
  expect([await codeOf(attempt()), mail.mock.calls.length]).toEqual(['bounced', 1]);
});

test('a step does not take the place of an unfinished job', async () => {
  const work = failingOnce(CRASH);
  const attempt = await deployed(
    ({ run }) => run(job('book', work), 1),
    ({ step }) => step('book', work),
  );
  expect([await codeOf(attempt()), work.mock.calls.length]).toEqual(['step_invalid', 1]);
});

describe('an operation is not stopped by', () => {
  const charge = ({ step }) => step('charge', () => 1, { undo });
  const other = job('other', () => 1);

  test.each([
    ['a step that is added', ({ step }) => step('check', String, { added: true })],
    [
      'the steps inside one that is added',
      ({ step }) => step('check', () => step('inner', String), { added: true }),
    ],
    ['a run that is added', ({ run }) => run(other, 1, { added: true })],
    ['a start that is added', ({ start }) => start(other, 1, { added: true })],
  ])('%s', async (_what, added) => {
    const attempt = await deployed(charge, (context) => added(context).then(() => charge(context)));
    expect(await attempt()).toBe(1);
  });

  test('a new step after those on record', async () => {
    const attempt = await deployed(charge, (context) =>
      charge(context).then(() => context.step('mail', () => 2)),
    );
    expect(await attempt()).toBe(2);
  });

  test('a new step beside parallel code that reaches them later', async () => {
    const order = [];
    const attempt = await deployed(charge, (context) =>
      Promise.all([
        context.step('mail', () => order.push('mail')),
        sleep(20).then(() => order.push('reached') && charge(context)),
      ]),
    );
    await attempt();
    expect(order).toEqual(['reached', 'mail']);
  });

  test('a path that differs after an optional step', async () => {
    const discount = failingOnce(CRASH);
    const code = (context) =>
      context
        .step('discount', discount, { retry: true })
        .then(() => context.step('thank', String), String)
        .then(() => charge(context));
    expect(await (await deployed(code, code))()).toBe(1);
  });

  test('a job inside a step that has ended', async () => {
    const large = job('large', () => 'a'.repeat(330 * 1024));
    const outer = ({ step, run }) => step('outer', () => run(large, 1).then(({ length }) => length));
    const attempt = await deployed(outer, (context) =>
      outer(context).then(() => context.step('mail', () => 2)),
    );
    expect(await attempt()).toBe(2);
  });

  test('a pool of steps with undos, after a death', async () => {
    const [hold, cards] = [gate(), provider()];
    const attempt = operation(async ({ step }, number) => {
      const left = [1, 2, 3, 4, 5, 6, 7, 8];
      async function worker() {
        for (let item = left.shift(); item; item = left.shift()) {
          await step(`price ${item}`, () => number === 1 && item === 1 && new Promise(() => {}));
          await step(
            `charge ${item}`,
            (key) => (number === 1 && item === 6 ? hold.wait() : cards.call(key)),
            { undo },
          );
        }
      }
      await Promise.all([worker(), worker()]);
    });
    await die(attempt, hold, 121);
    expect([await codeOf(attempt(HURRIED)), cards.effects.length]).toEqual(['no error', 8]);
  });

  test('a loop over what is left, though the skipped steps are logged', async () => {
    const left = ['ann', 'bob', 'cat'];
    const pay = jest
      .fn(() => left.shift())
      .mockImplementationOnce(() => left.shift())
      .mockRejectedValueOnce(CRASH);
    const attempt = operation(async ({ step }) => {
      for (const payee of [...left]) await step(payee, pay);
    });
    expect([await codeOf(attempt()), await codeOf(attempt()), left]).toEqual(['crash', 'no error', []]);
    expect(log).toEqual([expect.stringContaining('completed without reaching \\"ann\\", which')]);
  });

  test('a loop over the jobs that are left, after a death', async () => {
    const [hold, left] = [gate(), ['ann', 'bob']];
    const attempt = operation(async ({ step, run }, number) => {
      for (const payee of [...left]) {
        await run(
          job(payee, () => left.shift()),
          1,
        );
        await step(`mail ${payee}`, () => number === 1 && hold.wait());
      }
    });
    await die(attempt, hold, 121);
    expect([await codeOf(attempt(HURRIED)), left]).toEqual(['no error', []]);
  });
});
