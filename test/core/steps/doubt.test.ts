import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { finisher, job } from 'idempotency-layer';
import pRetry from 'p-retry';
import { gate, gist, header, IN_PROGRESS, skipSeconds, useLog } from '../../support/harness.ts';
import {
  CRASH,
  codeOf,
  die,
  failingOnce,
  HURRIED,
  operation,
  provider,
  put,
  route,
  sdkError,
  throwing,
  UNKNOWN,
} from '../operations.ts';

const log = useLog();
const TIMEOUT = sdkError({ code: 'ETIMEDOUT', message: 'secret reply' });
const DECLINED = sdkError({ code: 'card_declined', statusCode: 402 });
const LIMITED = sdkError({ statusCode: 429 });
const ok = (body) => ({ statusCode: 200, body });
const retried = (work) => pRetry(work, { retries: 1, minTimeout: 0 });

test("the error of once names the step and the way out, and does not quote the step's own", async () => {
  const error = await operation(({ step }) =>
    step('charge', throwing(TIMEOUT)).catch(() => 'declined'),
  )().catch((thrown) => thrown);
  expect(error).toMatchObject({
    code: 'in_progress',
    message: expect.stringMatching(/same key.*"charge".*recover/),
  });
  expect([error.message, error.cause.message, error.cause.cause].join()).not.toContain('secret');
  expect(log).toEqual([expect.stringContaining('secret reply')]);
});

describe('a retry loop', () => {
  const payOr = (work, options) =>
    operation(({ step }) => retried(() => step('charge', work, options)).catch(() => 'declined'))();
  const tries = (first, second) => failingOnce(first).mockRejectedValueOnce(second);

  test.each([
    ['a timeout, then a rate limit', TIMEOUT, LIMITED, 'in_progress'],
    ['a timeout, then a decline', TIMEOUT, DECLINED, 'no error'],
    ['two rate limits', LIMITED, LIMITED, 'no error'],
  ])('that meets %s', async (_what, first, second, code) => {
    expect(await codeOf(payOr(tries(first, second)))).toBe(code);
  });

  test('does not let a recover that finds nothing settle an earlier OutcomeUnknown', async () => {
    const work = tries(UNKNOWN, LIMITED);
    expect(await codeOf(payOr(work, { recover: () => undefined }))).toBe('in_progress');
  });

  test('may run beside another whose step is in doubt', async () => {
    const [a, b] = [failingOnce(TIMEOUT, 'a'), failingOnce(TIMEOUT, 'b')];
    const attempt = operation(({ step }) =>
      Promise.all([retried(() => step('a', a)), pRetry(() => step('b', b), { minTimeout: 20 })]),
    );
    expect(await attempt()).toEqual(['a', 'b']);
  });

  test('does not go back to the card while the spare is in doubt', async () => {
    const card = failingOnce(DECLINED);
    const attempt = operation(({ step }) =>
      retried(() => step('card', card).catch(() => step('spare', throwing(TIMEOUT)))),
    );
    expect([await codeOf(attempt()), card.mock.calls.length]).toEqual(['in_progress', 1]);
  });
});

describe('an OutcomeUnknown of an earlier attempt, whose effect recover does not find', () => {
  function booking(...laterTries) {
    const charge = failingOnce(UNKNOWN, 'ch_1');
    for (const work of laterTries) charge.mockImplementationOnce(work);
    return operation(({ step, rollback }) =>
      step('charge', charge, { recover: () => null, undo() {} }).catch(() =>
        rollback().then(() => 'declined'),
      ),
    );
  }

  test.each([
    ['a rate limit', LIMITED],
    ['a timeout', TIMEOUT],
  ])('is not settled by %s', async (_what, error) => {
    const attempt = booking(throwing(error), throwing(error));
    for (let number = 1; number <= 3; number++) expect(await codeOf(attempt())).toBe('in_progress');
    expect(await attempt()).toBe('ch_1');
  });

  test('outlasts a crash in the next try', async () => {
    const hold = gate();
    const attempt = booking(hold.wait, throwing(LIMITED));
    await codeOf(attempt());
    await die(attempt, hold, 200);
    expect([await codeOf(attempt()), await attempt()]).toEqual(['in_progress', 'ch_1']);
  });

  test('is settled by a decline', async () => {
    const attempt = booking(throwing(DECLINED));
    expect([await codeOf(attempt()), await attempt()]).toEqual(['in_progress', 'declined']);
  });
});

test("a recover's own 404 proves nothing of the charge", async () => {
  const recover = jest.fn(() => 'ch_1').mockRejectedValueOnce(sdkError({ statusCode: 404 }));
  const attempt = operation(({ step }, number) => {
    const charging = step('charge', throwing(TIMEOUT), { recover });
    return number === 1 ? charging : charging.catch(() => 'declined');
  });
  expect([await codeOf(attempt()), await codeOf(attempt()), await attempt()]).toEqual([
    'ETIMEDOUT',
    'in_progress',
    'ch_1',
  ]);
});

describe('an undo that depends on a recover', () => {
  test.each([
    ['OutcomeUnknown', (step, options) => step('charge', throwing(UNKNOWN), options)],
    [
      'an inner step in doubt',
      (step, options) => step('order', () => step('charge', throwing(TIMEOUT)), options),
    ],
  ])('lets a rollback follow %s only if it will run', async (_what, call) => {
    const undo = jest.fn();
    const attempt = (found) =>
      operation(({ step, rollback }) => call(step, { undo, recover: () => found }).catch(rollback))();
    expect([await codeOf(attempt(undefined)), undo.mock.calls.length]).toEqual(['in_progress', 0]);
    expect([await codeOf(attempt('ch_1')), undo.mock.calls.length]).toEqual(['no error', 1]);
  });
});

test('a recover may call a step', async () => {
  const attempt = operation(({ step }) =>
    step('charge', throwing(TIMEOUT), { recover: () => step('search', () => null) }).catch(() =>
      step('mark', () => 'unpaid'),
    ),
  );
  expect(await attempt()).toBe('unpaid');
});

test('the log says when the doubt is that of an earlier try', async () => {
  const charge = failingOnce(TIMEOUT).mockRejectedValueOnce(LIMITED);
  await codeOf(operation(({ step }) => retried(() => step('charge', charge)).catch(() => 'declined'))());
  expect(log).toEqual([expect.stringMatching(/charge.*on an earlier try/)]);
});

describe('a step that is still running', () => {
  test('stops a 200 from a timer, and the retry gets the charge', async () => {
    const charge = jest.fn(() => sleep(30, 'ch_1'));
    const send = route(({ step }, number) =>
      Promise.race([step('charge', charge), sleep(number === 1 ? 1 : 5000, 'unpaid', { ref: false })]).then(
        ok,
      ),
    );
    expect([gist(await send()), (await send()).body, charge.mock.calls.length]).toEqual([
      IN_PROGRESS,
      'ch_1',
      1,
    ]);
    expect(log).toEqual([expect.stringMatching(/charge.*still running.*Await.*retry: true/)]);
  });

  test('stops a rollback from a timer if it then succeeds and has no undo', async () => {
    const refund = jest.fn();
    const attempt = operation(async ({ step, rollback }, number) => {
      await step('charge', String, { undo: refund });
      const timer = sleep(number === 1 ? 1 : 5000, false, { ref: false });
      return (await Promise.race([step('ship', () => sleep(30, 'shipped')), timer])) || rollback();
    });
    expect([await codeOf(attempt()), await attempt(), refund.mock.calls]).toEqual([
      'in_progress',
      'shipped',
      [],
    ]);
  });

  test('stops a rollback if it times out, although its retry loop calls it again at once', async () => {
    const refund = jest.fn();
    const attempt = operation(async ({ step, rollback }) => {
      await step('charge', String, { undo: refund });
      const ship = () => step('ship', () => sleep(20).then(throwing(TIMEOUT)));
      await Promise.race([ship().catch(ship).catch(ship), sleep(5)]);
      await rollback();
    });
    expect([await codeOf(attempt()), refund.mock.calls]).toEqual(['in_progress', []]);
  });

  test('does not stop a rollback that follows a failure beside it', async () => {
    const attempt = operation(({ step, rollback }) =>
      Promise.all([step('quote', () => sleep(30)), step('charge', throwing(DECLINED))]).catch(() =>
        rollback().then(() => 'declined'),
      ),
    );
    expect(await attempt()).toBe('declined');
  });

  test("keeps its outer step's failure from being saved until it has ended", async () => {
    const charge = jest.fn(() => 'ch_1').mockImplementationOnce(() => sleep(30).then(throwing(TIMEOUT)));
    const attempt = operation(({ step }) =>
      step('order', () => Promise.all([step('charge', charge), step('stock', throwing(DECLINED))])).catch(
        () => step('mark', () => 'sold out'),
      ),
    );
    expect([await codeOf(attempt()), await attempt(), charge.mock.calls.length]).toEqual([
      'in_progress',
      'sold out',
      2,
    ]);
  });

  test("stops its outer step's result", async () => {
    const charge = jest.fn(() => sleep(30, 'ch_1'));
    const attempt = operation(({ step }, number) =>
      step('pay', () =>
        Promise.race([
          step('charge', charge, { writes: put('paid') }),
          sleep(number === 1 ? 1 : 5000, 'unpaid', { ref: false }),
        ]),
      ),
    );
    expect([await codeOf(attempt()), await attempt(), charge.mock.calls.length]).toEqual([
      'in_progress',
      'ch_1',
      1,
    ]);
  });
});

describe('an optional step holds nothing up', () => {
  const track = (step, work) => step('track', work, { retry: true }).catch(() => {});

  test.each([
    ['an answer', () => ok('done'), '200'],
    ['a commit', ({ commit }) => commit(ok('done')), '200'],
    ['a 4xx', () => ({ statusCode: 422 }), '422'],
    ['a rollback', ({ rollback }) => rollback().then(() => ({ statusCode: 402 })), '402'],
  ])('not %s, whether it is running or in doubt', async (_what, end, status) => {
    for (const work of [() => sleep(20), throwing(TIMEOUT)]) {
      const send = route(async (context) => {
        track(context.step, work);
        await sleep(5);
        return end(context);
      });
      expect([gist(await send()), gist(await send())]).toEqual([status, `${status} replayed`]);
    }
  });

  test('but its own work cannot go on past a step in doubt', async () => {
    const spare = jest.fn();
    const attempt = operation(async ({ step }) => {
      await track(step, () => step('mail', throwing(TIMEOUT)).catch(() => step('spare', spare)));
      return step('ship', () => 'shipped');
    });
    expect([await attempt(), spare.mock.calls, log]).toEqual(['shipped', [], []]);
  });

  test('but its error leaves a step in doubt that passes it on', async () => {
    const attempt = operation(({ step }) =>
      step('pay', () => step('charge', throwing(TIMEOUT), { retry: true })).catch(() => 'declined'),
    );
    expect(await codeOf(attempt())).toBe('in_progress');
  });
});

describe("an inner step's error", () => {
  const pay = (step, charge) => step('pay', () => step('charge', charge)).catch(() => 'declined');

  test('is judged at that step', async () => {
    const charge = failingOnce(TIMEOUT).mockRejectedValueOnce(DECLINED);
    const attempt = operation(({ step }) => pay(step, charge));
    expect([await codeOf(attempt()), await attempt()]).toEqual(['in_progress', 'declined']);
  });

  test("leaves the outer step's own key to age", async () => {
    const cards = provider();
    const attempt = operation(({ step }) =>
      step('order', (key) => cards.call(key) && step('ship', throwing(LIMITED))),
    );
    await codeOf(attempt());
    await codeOf(attempt());
    skipSeconds(2 * 86_400);
    expect([await codeOf(attempt()), cards.effects.length]).toEqual(['key_expired', 1]);
  });

  test('does not settle an earlier try of the outer step', async () => {
    const attempt = operation(({ step }, number) =>
      number === 1 ? step('pay', throwing(TIMEOUT)) : pay(step, throwing(DECLINED)),
    );
    expect([await codeOf(attempt()), await codeOf(attempt())]).toEqual(['ETIMEDOUT', 'in_progress']);
  });

  test.each([
    ['returns', () => 'unpaid'],
    ['is declined', throwing(DECLINED)],
  ])('leaves it in doubt if the outer step later %s without calling it', async (_how, work) => {
    const charge = failingOnce(TIMEOUT, 'ch_1');
    const attempt = operation(({ step }, number) =>
      number === 2 ? step('pay', work).catch(() => 'declined') : pay(step, charge),
    );
    expect([await codeOf(attempt()), await codeOf(attempt()), await attempt()]).toEqual([
      'in_progress',
      'in_progress',
      'ch_1',
    ]);
  });
});

describe('what an earlier attempt left', () => {
  test('keeps a 404 from a check at the top from being stored over a charge that crashed', async () => {
    const [cards, hold] = [provider(), gate()];
    const send = route(async ({ step }, number) => {
      if (number === 2) return { statusCode: 404 };
      return ok(
        await step('charge', (key) => (cards.call(key) && number === 1 ? hold.wait() : cards.call(key))),
      );
    });
    await die(send, hold, 121);
    expect([header(await send(), 'Retry-After'), (await send()).body]).toEqual(['1', 'ch_1']);
  });

  test.each([
    ['in doubt', throwing(TIMEOUT)],
    ['finished', () => 'shipped'],
  ])('stops a rollback that comes before a shipment that is %s, and names it', async (_how, ship) => {
    const undo = jest.fn();
    const attempt = operation(async ({ step, rollback }, number) => {
      await step('charge', String, { undo });
      if (number === 2) return rollback();
      if (number === 1) await step('ship', ship).then(throwing(CRASH));
      return step('ship', () => 'shipped');
    });
    await codeOf(attempt());
    await expect(attempt(HURRIED)).rejects.toThrow(/"ship" ran in an earlier attempt, so rollback/);
    expect([await attempt(), undo.mock.calls]).toEqual(['shipped', []]);
  });

  test.each([
    ['a rollback', ({ rollback }) => rollback().then(() => 'ended')],
    ['a success', () => 'ended'],
  ])('does not stop %s if its every try has failed', async (_what, end) => {
    const attempt = operation((context, number) =>
      number === 1 ? context.step('charge', throwing(LIMITED), { undo: String }) : end(context),
    );
    await codeOf(attempt());
    expect(await attempt()).toBe('ended');
  });

  test('stays in doubt if it is called, but refused because a job is open', async () => {
    const [charge, work] = [failingOnce(TIMEOUT, 'ch_1'), failingOnce(CRASH)];
    const book = job('book', work);
    const attempt = operation(async ({ step, run }, number) => {
      if (number === 1)
        return Promise.all([step('charge', () => sleep(20).then(charge)), sleep(5).then(() => run(book, 1))]);
      const paid = await step('charge', charge).catch(() => 'unpaid');
      await run(book, 1);
      return paid;
    });
    await codeOf(attempt());
    expect(await codeOf(attempt())).toBe('in_progress');
    skipSeconds(31);
    await finisher([book], { store: attempt.store })();
    expect(await attempt()).toBe('ch_1');
  });

  test('stops a 4xx that is committed before a charge whose writes were refused', async () => {
    const send = route(({ step, commit }, number) =>
      number === 1
        ? step('charge', String, { writes: put('paid') }).catch(() => step('refund', throwing(LIMITED)))
        : commit({ statusCode: 402 }),
    );
    send.store.refused.add('paid');
    await codeOf(send());
    await expect(send()).rejects.toThrow('"charge" ran in an earlier attempt');
  });

  test('lets a rollback skip a step if a later one is reached', async () => {
    const attempt = operation(async ({ step, rollback }, number) => {
      if (number === 1) await step('customer', String);
      await step('charge', throwing(number === 1 ? TIMEOUT : DECLINED)).catch((error) =>
        error === DECLINED ? rollback() : Promise.reject(error),
      );
    });
    expect([await codeOf(attempt()), await codeOf(attempt())]).toEqual(['ETIMEDOUT', 'no error']);
  });

  test('is settled by parallel code that reaches it after rollback() was called', async () => {
    const [ship, later] = [failingOnce(TIMEOUT).mockRejectedValueOnce(DECLINED), jest.fn()];
    const attempt = operation(async ({ step, rollback }, number) => {
      if (number === 1) return step('ship', ship);
      const branch = sleep(20).then(() => step('ship', ship).catch(() => step('later', later)));
      return Promise.all([rollback(), codeOf(branch)]);
    });
    expect([await codeOf(attempt()), await attempt(), later.mock.calls]).toEqual([
      'ETIMEDOUT',
      [null, 'rolled_back'],
      [],
    ]);
  });
});

test("a job's last try does not refund a ticket whose replies were all lost", async () => {
  const refund = jest.fn();
  const book = job(
    'book',
    async (_input, { step, rollback, lastTry }) => {
      await step('charge', String, { undo: refund });
      return step('ticket', throwing(TIMEOUT)).catch((error) =>
        lastTry ? rollback() : Promise.reject(error),
      );
    },
    { retrySeconds: 0 },
  );
  const attempt = operation(({ run }) => run(book, 1));
  await codeOf(attempt());
  skipSeconds(31);
  expect([await finisher([book], { store: attempt.store })(), refund.mock.calls]).toEqual([
    { finished: 0, failed: 1, stuck: 1 },
    [],
  ]);
});

describe('the result of a step with recover', () => {
  test('is saved by itself if no write follows', async () => {
    const [hold, recover] = [gate(), jest.fn()];
    const attempt = operation(async ({ step }, number) => {
      const id = await step('charge', () => `ch_${number}`, { recover });
      if (number === 1) await sleep(20).then(hold.wait);
      return id;
    });
    await die(attempt, hold, 121);
    expect([await attempt(), recover.mock.calls]).toEqual(['ch_1', []]);
  });

  test('turns an answer that cannot be stored into 409, and the retry looks it up', async () => {
    const send = route(async ({ step }, number) => {
      const id = await step('charge', () => 'ch_1', { recover: () => 'found' });
      send.store.isDown = number === 1;
      return ok(id);
    });
    expect(gist(await send())).toBe(IN_PROGRESS);
    send.store.isDown = false;
    skipSeconds(121);
    expect((await send()).body).toBe('found');
  });

  test('is not given to an attempt that has been overtaken', async () => {
    const [hold, seen] = [gate(), []];
    const attempt = operation(async ({ step }, number) => {
      seen.push(
        await step('id', () => (number === 1 ? hold.wait().then(() => 1) : 2), { recover: () => undefined }),
      );
    });
    const stalled = codeOf(attempt());
    await hold.reached;
    skipSeconds(121);
    await attempt();
    hold.open();
    expect([await stalled, seen]).toEqual(['in_progress', [2]]);
  });
});

test('of 1,001 jobs that are started at once, none runs', async () => {
  const mail = job('mail', String);
  const attempt = operation(({ start }) =>
    Promise.all(Array.from({ length: 1001 }, (_, at) => start(mail, at, { name: `mail ${at}` }))),
  );
  await expect(attempt()).rejects.toThrow('limit of 1000 steps');
  expect(await finisher([mail], { store: attempt.store })()).toEqual({ finished: 0, failed: 0, stuck: 0 });
});

test('a commit with any writes is refused after start', async () => {
  const attempt = operation(({ start, commit }) =>
    start(job('import', String), 1).then((id) => commit(id, put('row')())),
  );
  await expect(attempt()).rejects.toMatchObject({
    code: 'commit_invalid',
    message: expect.stringContaining('"import"'),
  });
  expect(attempt.store.applied()).toEqual([]);
});

test('a journal that passes 16 KB is logged once, whichever attempt adds to it', async () => {
  const attempt = operation(async ({ step }, number) => {
    for (let at = 0; at < 20 * number; at++) await step(`${at}`, () => 'a'.repeat(1000));
    if (number === 1) throw CRASH;
  });
  expect([await codeOf(attempt()), await codeOf(attempt())]).toEqual(['crash', 'no error']);
  expect(log).toEqual([expect.stringMatching(/16 KB.*Return ids/)]);
});
