import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { IdempotencyError, job } from 'idempotency-layer';
import pRetry from 'p-retry';
import { gate, gist, header, IN_PROGRESS, skipSeconds, useLog } from '../../support/harness.ts';
import {
  CRASH,
  codeOf,
  failingOnce,
  operation,
  provider,
  put,
  route,
  sdkError,
  throwing,
  UNKNOWN,
} from '../operations.ts';

const log = useLog();
const paid = (body) => ({ statusCode: 201, body });

/** Each way to go on from a failure. `effect` is called if that way has one. */
const WAYS = Object.entries({
  'a step': ({ step }, effect) => step('refund', effect).then(() => ({ statusCode: 402 })),
  run: ({ run }, effect) => run(job('refund', effect), 1).then(() => ({ statusCode: 402 })),
  start: ({ start }) => start(job('refund', String), 1).then(() => ({ statusCode: 202 })),
  'a commit': ({ commit }) => commit({ statusCode: 402 }, put('declined')()),
  'a rollback': ({ rollback }) => rollback().then(() => ({ statusCode: 402 })),
  'an answer': () => ({ statusCode: 200, body: '{"paid":false}' }),
});

describe.each(WAYS)('going on by %s', (_way, goOn) => {
  function checkout(charge) {
    const effect = jest.fn();
    const send = route(async (context, number) => {
      await context.step('room', () => 1, { undo: effect });
      return charge(context, number).then(paid, () => goOn(context, effect));
    });
    return { send, untouched: () => expect([effect.mock.calls, send.store.applied()]).toEqual([[], []]) };
  }

  test.each([
    ['a step', (charge) => charge],
    ['an inner step', (charge) => (context) => context.step('pay', () => charge(context))],
  ])('is stopped if the recover of %s finds the charge, which the retry then gets', async (_what, wrap) => {
    const cards = Object.assign(provider(), { losesReply: true });
    const { send, untouched } = checkout(
      wrap(({ step }) => step('charge', cards.call, { recover: cards.find })),
    );
    expect([gist(await send()), (await send()).body, cards.effects.length]).toEqual([IN_PROGRESS, 'ch_1', 1]);
    untouched();
  });

  test.each([
    ['a timeout', sdkError({ code: 'ETIMEDOUT' })],
    ['an error without a code', sdkError()],
    ['a 502', sdkError({ code: 'no_courier', statusCode: 502 })],
    ['a 409', sdkError({ statusCode: 409 })],
  ])('is stopped after %s, and one log line names the step and the ways out', async (_what, error) => {
    const charge = failingOnce(error, 'ch_1');
    const { send, untouched } = checkout(({ step }) => step('charge', charge));
    expect([gist(await send()), (await send()).body]).toEqual([IN_PROGRESS, 'ch_1']);
    expect(log).toEqual([expect.stringMatching(/charge.*inside the step.*recover.*retry: true/)]);
    untouched();
  });

  test('is stopped if a 401 follows a try that is in doubt', async () => {
    const charge = failingOnce(CRASH, 'ch_1').mockRejectedValueOnce(sdkError({ statusCode: 401 }));
    const { send, untouched } = checkout(({ step }) => step('charge', charge));
    expect([gist(await send()), gist(await send()), (await send()).body]).toEqual([
      IN_PROGRESS,
      IN_PROGRESS,
      'ch_1',
    ]);
    untouched();
  });

  test('is stopped if recover cannot say, and the log names the way out', async () => {
    const { send, untouched } = checkout(({ step }) =>
      step('charge', throwing(CRASH), { recover: throwing(CRASH) }),
    );
    expect([gist(await send()), log]).toEqual([IN_PROGRESS, [expect.stringMatching(/charge.*retry: true/)]]);
    untouched();
  });

  test.each([
    ['throw', () => undefined.id],
    ['are no list', () => undefined],
  ])('is stopped if the work returned, and its writes %s', async (_what, writes) => {
    const { send, untouched } = checkout(({ step }) => step('charge', () => 'ch_1', { writes }));
    expect(await send().then(gist, ({ code }) => code)).toMatch(/in_progress|step_invalid/);
    untouched();
  });

  test("is stopped if the work threw one of this package's errors, and recover finds its effect", async () => {
    const work = throwing(new IdempotencyError('key_reused', 'Another input.'));
    const { send, untouched } = checkout(({ step }) => step('charge', work, { recover: (_key) => 'ch_1' }));
    expect([gist(await send()), (await send()).body]).toEqual([IN_PROGRESS, 'ch_1']);
    untouched();
  });

  test.each([
    ['OutcomeUnknown', UNKNOWN],
    ['an error that wraps it', new Error('Shipping failed.', { cause: new AggregateError([UNKNOWN]) })],
  ])('is stopped after %s', async (_what, error) => {
    const ship = failingOnce(error, 'shipped');
    const { send, untouched } = checkout(({ step }) => step('ship', ship));
    expect([gist(await send()), (await send()).body]).toEqual([IN_PROGRESS, 'shipped']);
    untouched();
  });

  test('is stopped after a result that was not saved, on every attempt', async () => {
    const ship = jest.fn(() => new Response());
    const { send, untouched } = checkout(({ step }, number) =>
      step('ship', ship, { recover: (_key) => number > 2 && 'found' }),
    );
    const told = async () => send().then(gist, (error) => error.message);
    expect([await told(), await told()]).toEqual(
      Array(2).fill(expect.stringMatching(/in_progress|"ship" has run/)),
    );
    expect([(await send()).body, ship.mock.calls.length]).toEqual(['found', 1]);
    expect(log.join()).toContain('a Response is not JSON');
    untouched();
  });

  test('is stopped if the recover of a result that was not saved is down', async () => {
    const { send, untouched } = checkout(({ step }) =>
      step('ship', () => new Map(), { recover: throwing(CRASH) }),
    );
    await codeOf(send());
    expect(gist(await send())).toBe(IN_PROGRESS);
    untouched();
  });

  test.each([
    ['its recover finds nothing', throwing(CRASH), { recover: (_key) => undefined }],
    ['its error proves the failure', throwing(sdkError({ statusCode: 402 })), {}],
    ['it has retry, and its recover is down', throwing(CRASH), { retry: true, recover: throwing(CRASH) }],
    ['it has retry, and its outcome is unknown', throwing(UNKNOWN), { retry: true }],
    ['it has retry, and its result was not saved', () => new Map(), { retry: true }],
  ])('is allowed if %s', async (_why, work, options) => {
    const { send } = checkout(({ step }) => step('charge', work, options));
    expect([200, 202, 402]).toContain((await send()).statusCode);
  });
});

test('an outer step does not save "declined" for an inner step whose recover finds the charge', async () => {
  const cards = Object.assign(provider(), { losesReply: true });
  const attempt = operation(({ step }) =>
    step('pay', () => step('charge', cards.call, { recover: cards.find }).catch(() => 'declined')),
  );
  expect([await codeOf(attempt()), await attempt()]).toEqual(['in_progress', 'ch_1']);
});

test('an answer that rests on a failure is not sent unless it is stored, since the retry may succeed', async () => {
  const charge = failingOnce(sdkError({ statusCode: 402 }), 'ch_1');
  const send = route(({ step }) =>
    step('charge', charge).then(paid, () => {
      send.store.isDown = true;
      return { statusCode: 200, body: '{"paid":false}' };
    }),
  );
  expect(gist(await send())).toBe(IN_PROGRESS);
  send.store.isDown = false;
  skipSeconds(60);
  expect((await send()).body).toBe('ch_1');
});

test('an optional step stands for the steps inside it, whichever of them fail', async () => {
  const unknownAfter = (ms) => () => sleep(ms).then(throwing(UNKNOWN));
  const attempt = operation(async ({ step }) => {
    const notify = () => Promise.all([step('mail', unknownAfter(0)), step('text', unknownAfter(5))]);
    await step('notify', notify, { retry: true }).catch(() => {});
    return 'ordered';
  });
  expect(await attempt()).toBe('ordered');
});

test('a second call that is refused leaves the first one undecided', async () => {
  const undo = jest.fn();
  const attempt = operation(async ({ step, rollback }) => {
    await step('charge', () => 1, { undo });
    await codeOf(step('ship', throwing(UNKNOWN)));
    await Promise.all([codeOf(step('ship', String)), rollback()]);
  });
  expect([await codeOf(attempt()), undo.mock.calls]).toEqual(['in_progress', []]);
});

test('a 4xx is not committed before the code has reached a charge that it could refund', async () => {
  const send = route(async ({ step, commit }, number) => {
    if (number === 2) return commit({ statusCode: 409 });
    const charge = await step('charge', () => 'ch_1', { undo: String });
    return number === 1 ? Promise.reject(CRASH) : paid(charge);
  });
  await codeOf(send());
  await expect(send()).rejects.toThrow(/"charge" ran in an earlier attempt/);
  expect((await send()).body).toBe('ch_1');
});

test('recover is asked once, however many ways follow', async () => {
  const recover = jest.fn((_key) => undefined);
  const attempt = operation(async ({ step, commit }) => {
    await step('charge', throwing(CRASH), { recover }).catch(() => step('audit', () => 1));
    return commit('declined');
  });
  expect([await attempt(), recover.mock.calls.length]).toEqual(['declined', 1]);
});

test.each([
  ['an error', () => Promise.reject(CRASH), 'crash'],
  ['a 5xx', () => ({ statusCode: 502 }), '502'],
])('%s passes after an undecided step, and is not stored', async (_what, fault, told) => {
  const ship = failingOnce(UNKNOWN, 'shipped');
  const send = route(({ step }) => step('ship', ship).then(paid, fault));
  expect([await send().then(gist, (error) => error.message), (await send()).body]).toEqual([told, 'shipped']);
});

test.each([
  ['a step', (step, work) => step('ship', work)],
  ['the step around it', (step, work) => step('parcel', () => step('ship', work))],
])('calling %s again is not going on', async (_what, call) => {
  const ship = failingOnce(UNKNOWN, 'shipped');
  expect(await operation(({ step }) => pRetry(() => call(step, ship), { minTimeout: 0 }))()).toBe('shipped');
});

describe('a rollback', () => {
  test.each([
    ['its own undo', (step, undo) => step('ship', throwing(UNKNOWN), { undo })],
    [
      'the undo of the step around it',
      (step, undo) => step('parcel', () => step('ship', throwing(UNKNOWN)), { undo }),
    ],
    [
      'undoWrites for a result that was not saved',
      (step, undo) => step('ship', () => 1n, { undoWrites: () => undo() ?? [] }),
    ],
  ])('may follow an undecided step that has %s', async (_what, call) => {
    const undo = jest.fn();
    const attempt = operation(({ step, rollback }) =>
      call(step, undo).catch(() => rollback().then(() => 'undone')),
    );
    expect([await attempt(), undo.mock.calls.length]).toEqual(['undone', 1]);
  });

  test('may not follow one whose undoWrites leave its outside effect standing', async () => {
    const attempt = operation(({ step, rollback }) =>
      step('ship', throwing(UNKNOWN), { undoWrites: put('a') }).catch(rollback),
    );
    expect(await codeOf(attempt())).toBe('in_progress');
  });

  test('waits for a running step that has no undo, and is stopped by what became of it', async () => {
    const undo = jest.fn();
    const attempt = operation(async ({ step, rollback }, number) => {
      await step('charge', () => 1, { undo });
      const shipping = step('ship', () => (number === 1 ? sleep(20).then(throwing(UNKNOWN)) : 'shipped'));
      return Promise.all([shipping, number === 1 && sleep(1).then(throwing(CRASH))]).catch(rollback);
    });
    expect([await codeOf(attempt()), await attempt(), undo.mock.calls]).toEqual([
      'in_progress',
      ['shipped', false],
      [],
    ]);
  });

  test.each([
    ['undo', { undo: String }, {}],
    ['undo, but undoWrites', { undo: String }, { undoWrites: put('a') }],
    ['undoWrites', { undoWrites: put('a') }, {}],
  ])('names a step that is owed an undo and now has no %s', async (_what, first, second) => {
    const undo = jest.fn();
    const attempt = operation(async ({ step, rollback }, number) => {
      await step('charge', () => 1, [first, second, { undo }][number - 1]);
      await (number === 1 ? Promise.reject(CRASH) : rollback());
    });
    await codeOf(attempt());
    await expect(attempt()).rejects.toThrow('"charge" is owed an undo, but this code gives it none');
    expect([await codeOf(attempt()), undo.mock.calls.length]).toEqual(['no error', 1]);
  });
});

test('a 402 from a timer that beat the charge is not stored, and the retry gets the charge', async () => {
  const charge = jest.fn(() => sleep(30, 'ch_1'));
  const send = route(({ step }, number) =>
    Promise.race([
      step('charge', charge).then(paid),
      sleep(number === 1 ? 1 : 5000, { statusCode: 402 }, { ref: false }),
    ]),
  );
  const first = await send();
  expect([gist(first), header(first, 'Retry-After'), (await send()).body, charge.mock.calls.length]).toEqual([
    '402',
    '1',
    'ch_1',
    1,
  ]);
});

test('an attempt that stalled between two steps and was overtaken starts nothing', async () => {
  const [hold, ship] = [gate(), jest.fn()];
  const attempt = operation(async ({ step }, number) => {
    await step('charge', () => 1);
    if (number === 1) await hold.wait();
    await step('ship', ship);
  });
  const stalled = codeOf(attempt());
  await hold.reached;
  skipSeconds(121);
  await attempt();
  hold.open();
  expect([await stalled, ship.mock.calls.length]).toEqual(['in_progress', 1]);
});

test('one that stalled and was not overtaken renews its lease and goes on', async () => {
  const attempt = operation(async ({ step }) => {
    skipSeconds(121);
    return step('ship', () => codeOf(attempt()));
  });
  expect(await attempt()).toBe('in_progress');
});

test.each([
  ['plain', {}, [4, 8, 22]],
  ['with recover', { recover: () => undefined }, [3, 5, 12]],
])('the writes for 1, 3 and 10 steps in turn, %s', async (_what, options, expected) => {
  const writes = [];
  for (const count of [1, 3, 10]) {
    const attempt = operation(async ({ step }) => {
      for (let at = 0; at < count; at++) await step(`${at}`, () => sleep(1), options);
    });
    await attempt();
    await sleep(5);
    // The claim is the one write that replaces nothing.
    writes.push(attempt.store.replaces + 1);
  }
  expect(writes).toEqual(expected);
});
