import { jest } from '@jest/globals';
import { finisher, job } from 'idempotency-layer';
import { gate, gist, skipSeconds, UNAVAILABLE, useLog } from '../../support/harness.ts';
import {
  CRASH,
  codeOf,
  DAY,
  die,
  failingOnce,
  operation,
  provider,
  put,
  route,
  sdkError,
  throwing,
} from '../operations.ts';

const log = useLog();
const HOUR = 3600;
const forgetful = () => Object.assign(provider(), { losesReply: true });

test('a charge in doubt is not sent again after three days, and the error names the ways out', async () => {
  const cards = forgetful();
  const attempt = operation(({ step }, number) =>
    step('charge', cards.call, number > 3 ? { recover: cards.find } : {}),
  );
  await codeOf(attempt());
  skipSeconds(3 * DAY);
  await expect(attempt()).rejects.toMatchObject({
    code: 'key_expired',
    message: expect.stringMatching(/"charge".*recover.*keySeconds.*retry --id default\/\S+ --force/),
  });
  expect([await codeOf(attempt()), await attempt(), cards.effects.length]).toEqual([
    'key_expired',
    'ch_1',
    1,
  ]);
});

test.each([
  ['lets it out', (charging) => charging],
  ['answers 200', (charging) => charging.catch(() => ({ statusCode: 200 }))],
  ['answers 500', (charging) => charging.catch(() => ({ statusCode: 500 }))],
  ['rolls back', (charging, { rollback }) => charging.catch(rollback)],
])('HTTP gets 409 if the handler %s', async (_what, end) => {
  const cards = forgetful();
  const send = route((context, number) => {
    const charging = context.step('charge', cards.call);
    return number === 1 ? charging : end(charging, context);
  });
  await codeOf(send());
  skipSeconds(DAY);
  expect([gist(await send()), gist(await send()), cards.effects.length]).toEqual([
    UNAVAILABLE,
    UNAVAILABLE,
    1,
  ]);
  expect(log[0]).toContain('charge');
});

test("a key's age counts from its first start, through every retry", async () => {
  const attempt = operation(({ step }) => step('charge', (_key) => Promise.reject(CRASH)));
  const codes = [];
  for (const hours of [0, 11, 11, 2]) {
    skipSeconds(hours * HOUR);
    codes.push(await codeOf(attempt()));
  }
  expect(codes).toEqual(['crash', 'crash', 'crash', 'key_expired']);
});

test.each([
  ['recover', (key) => key, { recover: (_key) => undefined }, 'no error'],
  ['atMostOnce', (key) => key, { atMostOnce: true }, 'no error'],
  ['no key', () => 1, {}, 'key_expired'],
  ['a wrapper around its work', (...given) => given[0], {}, 'key_expired'],
  ['a default for its key', (key = '') => key, {}, 'key_expired'],
  ['keySeconds: Infinity', (key) => key, { keySeconds: Infinity }, 'no error'],
  ['a week', (key) => key, { keySeconds: 7 * DAY }, 'no error'],
  ['two days', (key) => key, { keySeconds: 2 * DAY }, 'key_expired'],
  ['no key, but keySeconds', () => 1, { keySeconds: DAY }, 'key_expired'],
])('after three days, a step with %s', async (_what, work, options, code) => {
  const attempt = operation(({ step }, number) => step('a', number === 1 ? throwing(CRASH) : work, options));
  await codeOf(attempt());
  skipSeconds(3 * DAY);
  expect(await codeOf(attempt())).toBe(code);
});

test('a step that first starts days into the operation has a young key', async () => {
  const wait = failingOnce(CRASH);
  const attempt = operation(({ step }) =>
    step('wait', wait, { keySeconds: Infinity }).then(() => step('charge', (key) => key)),
  );
  await codeOf(attempt());
  skipSeconds(3 * DAY);
  expect(await codeOf(attempt())).toBe('no error');
});

describe('after a death inside a plain step', () => {
  async function died(seconds, later) {
    const [cards, hold] = [provider(), gate()];
    const attempt = operation((context, number) =>
      number === 1
        ? context.step('charge', (key) => cards.call(key) && hold.wait())
        : later(context, cards, number),
    );
    await die(attempt, hold, seconds);
    return { attempt, cards };
  }

  test('its age counts from its start', async () => {
    const { attempt, cards } = await died(3 * DAY, ({ step }, { call }) => step('charge', call));
    expect([await codeOf(attempt()), await codeOf(attempt()), cards.effects.length]).toEqual([
      'key_expired',
      'key_expired',
      1,
    ]);
  });

  test('an attempt that fails before any step does not make it young', async () => {
    const { attempt } = await died(HOUR, ({ step }, { call }, number) =>
      number === 2 ? Promise.reject(CRASH) : step('charge', call),
    );
    await codeOf(attempt());
    skipSeconds(DAY);
    expect(await codeOf(attempt())).toBe('key_expired');
  });

  test.each(['added', 'retry'])('nor does one that fails in a step with %s, ahead of it', async (option) => {
    const check = failingOnce(CRASH);
    const { attempt } = await died(HOUR, ({ step }, { call }) =>
      step('check', check, { [option]: true }).then(() => step('charge', call)),
    );
    await codeOf(attempt());
    skipSeconds(DAY);
    expect(await codeOf(attempt())).toBe('key_expired');
  });

  test('nor does one that fails inside the step around it, before it comes to that step', async () => {
    const [cards, hold] = [provider(), gate()];
    const attempt = operation(({ step }, number) =>
      step('pay', async () => {
        if (number === 2) throw CRASH;
        await step('charge', (key) => cards.call(key) && number === 1 && hold.wait());
      }),
    );
    await die(attempt, hold, HOUR);
    await codeOf(attempt());
    skipSeconds(3 * DAY);
    expect([await codeOf(attempt()), cards.effects.length]).toEqual(['key_expired', 1]);
  });

  test('the steps after it are young', async () => {
    const { attempt } = await died(HOUR, async ({ step }, { call }, number) => {
      await step('charge', call);
      if (number === 2) throw CRASH;
      await step('payout', call);
    });
    await codeOf(attempt());
    skipSeconds(3 * DAY);
    expect(await codeOf(attempt())).toBe('no error');
  });

  test('an attempt that runs only a step beside it does not make it young', async () => {
    const { attempt, cards } = await died(HOUR, ({ step }, { call }, number) =>
      number === 2 ? step('reserve', String).then(throwing(CRASH)) : step('charge', call),
    );
    await codeOf(attempt());
    skipSeconds(3 * DAY);
    expect([await codeOf(attempt()), cards.effects.length]).toEqual(['key_expired', 1]);
  });

  test.each([2, 3])('a recover that is deployed for attempt %i is asked', async (from) => {
    const { attempt, cards } = await died(3 * DAY, ({ step }, { call, find }, number) =>
      step('charge', call, number >= from ? { recover: find } : {}),
    );
    await codeOf(attempt());
    expect([await attempt(), cards.effects.length]).toEqual(['ch_1', 1]);
  });

  test('a step with retry only throws, and stays too old while the attempt goes on', async () => {
    const codes = [];
    const { attempt, cards } = await died(3 * DAY, async ({ step }, { call }, number) => {
      codes.push(await codeOf(step('charge', call, { retry: true })));
      await step('next', () => (number === 2 ? Promise.reject(CRASH) : 1));
    });
    expect([await codeOf(attempt()), await codeOf(attempt())]).toEqual(['crash', 'no error']);
    expect([codes, cards.effects.length]).toEqual([['key_expired', 'key_expired'], 1]);
  });
});

test('a death before any step leaves no key to age', async () => {
  const hold = gate();
  const attempt = operation(({ step }, number) =>
    number === 1 ? hold.wait() : step('charge', () => 'ch_1'),
  );
  await die(attempt, hold, 2 * DAY);
  expect(await attempt()).toBe('ch_1');
});

test.each([
  ['one that is proved to have failed', [429], 'no error'],
  ['a doubt that a decline has settled', [504, 402], 'no error'],
  ['a doubt that a refusal has not settled', [504, 401], 'key_expired'],
  ['a doubt after a proof', [429, 504], 'key_expired'],
])('three days after %s', async (_what, statuses, code) => {
  const attempt = operation(({ step }, number) =>
    step(
      'charge',
      () => number <= statuses.length && Promise.reject(sdkError({ status: statuses[number - 1] })),
    ),
  );
  for (const _status of statuses) await codeOf(attempt());
  skipSeconds(3 * DAY);
  expect(await codeOf(attempt())).toBe(code);
});

test('the key of a step whose writes were refused ages', async () => {
  const attempt = operation(({ step }) => step('charge', String, { writes: put('paid') }));
  attempt.store.refused.add('paid');
  await codeOf(attempt());
  skipSeconds(3 * DAY);
  expect(await codeOf(attempt())).toBe('key_expired');
});

describe('the lock of an earlier release', () => {
  /** `lines` is its journal, and `fields` what else differs from a lock that was released just now. */
  async function old(lines, fields, work) {
    const ids = [];
    const attempt = operation(
      (context, number) => (number === 1 ? context.step('x', throwing(CRASH)) : work(context)),
      {
        onOutcome: ({ id }) => ids.push(id),
      },
    );
    await codeOf(attempt());
    const lock = await attempt.store.read(ids[0]);
    const steps = lines && Buffer.from(lines);
    await attempt.store.replace({ ...lock, writesAhead: undefined, steps, ...fields }, lock);
    return attempt;
  }
  const charge = ({ step }) => step('charge', throwing(CRASH));

  test.each([
    ['a step without a time', () => '"charge"\tthrew\t', {}, charge],
    ['a death', () => undefined, { heldUntilMs: 1 }, charge],
    [
      'a death inside an outer step',
      () => `"pay"\tthrew\t\t\t${Date.now()}+`,
      {},
      (context) => context.step('pay', () => charge(context), { keySeconds: Infinity }),
    ],
  ])('with %s ages from then, through later attempts', async (_what, lines, fields, work) => {
    const attempt = await old(lines(), fields, work);
    skipSeconds(12 * HOUR);
    expect(await codeOf(attempt())).toBe('crash');
    skipSeconds(12 * HOUR);
    expect(await codeOf(attempt())).toBe('key_expired');
  });

  test('that was released has every step on record', async () => {
    const attempt = await old(undefined, {}, charge);
    skipSeconds(3 * DAY);
    expect(await codeOf(attempt())).toBe('crash');
  });

  test('that died leaves an unrecorded step in doubt, whatever refusal it meets now', async () => {
    const attempt = await old(undefined, { heldUntilMs: 1 }, ({ step }) =>
      step('charge', throwing(sdkError({ status: 401 }))).catch(() => 'declined'),
    );
    expect(await codeOf(attempt())).toBe('in_progress');
  });

  test('that died has a recover asked for an unrecorded step that is too old', async () => {
    const attempt = await old(undefined, { heldUntilMs: 1 }, ({ step }) =>
      step('charge', () => 'again', { recover: () => 'found' }),
    );
    skipSeconds(3 * DAY);
    expect(await attempt()).toBe('found');
  });
});

describe('an undo', () => {
  test('is young in a late rollback, and ages from its start', async () => {
    const undo = jest.fn(throwing(CRASH));
    const attempt = operation(async ({ step, rollback }, number) => {
      await step('charge', (key) => key, { undo });
      await (number === 1 ? Promise.reject(CRASH) : rollback());
    });
    const codes = [];
    for (const hours of [0, 72, 22, 2]) {
      skipSeconds(hours * HOUR);
      codes.push(await codeOf(attempt()));
    }
    expect([codes, undo.mock.calls.length]).toEqual([['crash', 'crash', 'crash', 'key_expired'], 2]);
  });

  test.each([
    ['neither a result nor recover is as old as the step', {}, 'key_expired'],
    ['a result that atMostOnce skipped is as old as the step', { atMostOnce: true }, 'key_expired'],
    ['recover is young', { recover: (_key) => 'ch_1' }, 'no error'],
  ])('of a step with %s', async (_what, options, code) => {
    const attempt = operation(async ({ step, rollback }, number) => {
      const charging = step('charge', throwing(CRASH), { ...options, undo: String });
      await (number === 1 ? charging : charging.catch(() => {}).then(rollback));
    });
    await codeOf(attempt());
    skipSeconds(3 * DAY);
    expect(await codeOf(attempt())).toBe(code);
  });

  test('that is only undoWrites never expires', async () => {
    const attempt = operation(({ step, rollback }) =>
      step('seat', () => 1, { undoWrites: put('free') }).then(rollback),
    );
    attempt.store.refused.add('free');
    await codeOf(attempt());
    attempt.store.refused.clear();
    skipSeconds(3 * DAY);
    expect([await codeOf(attempt()), attempt.store.applied()]).toEqual(['no error', ['free']]);
  });
});

test.each(['the finisher', 'the client'])(
  'a job that %s comes to after a weekend is stuck, with one charge',
  async (who) => {
    const cards = forgetful();
    const book = job('book', (_input, { step, rollback, lastTry }) =>
      step('charge', cards.call).catch((error) => (lastTry ? rollback() : Promise.reject(error))),
    );
    const send = route(({ run }) => run(book, {}));
    const finish = finisher([book], { store: send.store });
    await codeOf(send());
    skipSeconds(3 * DAY);
    if (who === 'the client') expect(gist(await send())).toBe(UNAVAILABLE);
    expect((await finish()).stuck).toBe(1);
    skipSeconds(HOUR);
    await finish();
    skipSeconds(HOUR);
    expect([await finish(), cards.effects.length]).toEqual([{ finished: 0, failed: 0, stuck: 1 }, 1]);
  },
);
