import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { IdempotencyError } from 'idempotency-layer';
import pRetry from 'p-retry';
import { gate, gist, IN_PROGRESS, skipSeconds, useLog } from '../../support/harness.ts';
import { CRASH, codeOf, failingOnce, operation, put, route, sdkError, throwing } from '../operations.ts';

const log = useLog();
const failure = sdkError({ code: 'no_courier', statusCode: 422 });

describe('a failure that the code went on from', () => {
  test('is saved, so a refunded order is never shipped', async () => {
    const [ship, refund, errors] = [failingOnce(failure), jest.fn(), []];
    const attempt = operation(async ({ step }) => {
      try {
        await step('ship', ship);
      } catch (error) {
        errors.push(error);
        await step('refund', refund);
        throw error;
      }
    });
    expect([await codeOf(attempt()), await codeOf(attempt())]).toEqual(['no_courier', 'no_courier']);
    expect([ship.mock.calls.length, refund.mock.calls.length]).toEqual([1, 1]);
    expect(errors[0]).toBe(failure);
    expect(errors[1]).toMatchObject({
      name: 'Error',
      message: failure.message,
      statusCode: 422,
      replayed: true,
    });
    expect(log).toEqual([expect.stringMatching(/ship.*rollback.*retry: true/)]);
  });

  test('is in the store before the next work begins', async () => {
    const hold = gate();
    const card = failingOnce(failure, 'card');
    const attempt = operation(({ step }, number) =>
      step('card', card).catch(() => step('spare', () => (number === 1 ? hold.wait() : 'spare'))),
    );
    const stalled = codeOf(attempt());
    await hold.reached;
    skipSeconds(121);
    expect(await attempt()).toBe('spare');
    hold.open();
    expect(await stalled).toBe('in_progress');
  });

  test('of a commit is thrown by that commit alone', async () => {
    const errors = [];
    const attempt = operation(async ({ step, commit }, number) => {
      try {
        return await commit('booked', put('booking')());
      } catch (error) {
        errors.push(error);
        await step('refund', () => 'refunded');
        if (number === 1) throw CRASH;
        return commit('refunded', put('refusal')());
      }
    });
    attempt.store.refused.add('booking');
    await expect(attempt()).rejects.toBe(CRASH);
    attempt.store.refused.clear();
    expect([await attempt(), attempt.store.applied()]).toEqual(['refunded', ['refusal']]);
    expect(errors[1].CancellationReasons).toEqual([{ Code: 'ConditionalCheckFailed' }]);
  });

  test.each([
    ['simple members', { status: 402, ok: false, config: { token: 'secret' } }, { status: 402, ok: false }],
    ['the code beside long text', { code: 'c', type: 't', page: 'é'.repeat(9000) }, { code: 'c', type: 't' }],
  ])('keeps %s, within 2 KB', async (_what, members, kept) => {
    const attempt = operation(async ({ step }, number) => {
      const error = await step('a', throwing(sdkError({ ...members, message: '"\n'.repeat(5000) }))).catch(
        (caught) => caught,
      );
      await step('b', () => 1);
      if (number === 1) throw CRASH;
      return { members: { ...error }, message: error.message };
    });
    await attempt().catch(() => {});
    const { members: replayed, message } = await attempt();
    expect(replayed).toEqual({ name: 'Error', replayed: true, ...kept });
    expect(message).toMatch(/^("\n){100}/);
    expect(Buffer.byteLength(JSON.stringify({ ...kept, name: 'Error', message }))).toBeLessThanOrEqual(2048);
  });

  test('is not saved if recover finds the effect, and the attempt goes no further', async () => {
    const [pay, spare] = [jest.fn(throwing(failure)), jest.fn()];
    const attempt = operation(({ step }) =>
      step('pay', pay, { recover: (_key) => 'found', writes: put('paid') }).catch(() =>
        step('spare', spare).catch(() => 'gave up'),
      ),
    );
    expect([await codeOf(attempt()), await attempt()]).toEqual(['in_progress', 'found']);
    expect([pay.mock.calls.length, spare.mock.calls.length, attempt.store.applied()]).toEqual([
      1,
      0,
      ['paid'],
    ]);
  });

  test('of an outer step is not saved if the inner step’s recover finds the effect', async () => {
    const attempt = operation(({ step }) =>
      step('parcel', () => step('ship', throwing(failure), { recover: (_key) => 'shipped' })).catch(() =>
        step('refund', () => 'refunded'),
      ),
    );
    expect([await codeOf(attempt()), await attempt()]).toEqual(['in_progress', 'shipped']);
  });

  test('stops the attempt if recover cannot say', async () => {
    const spare = jest.fn();
    const recover = jest.fn(() => 'found').mockRejectedValueOnce(new Error('look-up is down'));
    const attempt = operation(({ step }) =>
      step('pay', throwing(failure), { recover }).catch(() => step('spare', spare)),
    );
    expect([await codeOf(attempt()), await attempt(), spare.mock.calls]).toEqual([
      'in_progress',
      'found',
      [],
    ]);
  });

  test('of the writes alone is saved without asking recover', async () => {
    const recover = jest.fn(() => 'found');
    const attempt = operation(({ step }) =>
      step('seat', () => 1, { writes: put('seat'), recover }).catch(() => step('list', () => 'listed')),
    );
    attempt.store.refused.add('seat');
    expect([await attempt(), recover.mock.calls]).toEqual(['listed', []]);
  });

  test('stops the attempt if it is an inner operation that may yet finish', async () => {
    const [ship, refund] = [failingOnce(new IdempotencyError('in_progress', 'Held.'), 'shipped'), jest.fn()];
    const attempt = operation(({ step }) => step('ship', ship).catch(() => step('refund', refund)));
    expect([await codeOf(attempt()), await attempt(), refund.mock.calls]).toEqual([
      'in_progress',
      'shipped',
      [],
    ]);
  });

  test('is ignored once a deployment adds retry', async () => {
    const send = failingOnce(failure, 'sent');
    const attempt = operation(({ step }, number) =>
      step('send', send, { retry: number > 2 }).finally(() => step('audit', () => 1)),
    );
    expect([await codeOf(attempt()), await codeOf(attempt()), await attempt()]).toEqual([
      'no_courier',
      'no_courier',
      'sent',
    ]);
  });
});

describe('a failure is not saved', () => {
  test('with retry, so a loop pays the one payee later', async () => {
    const paid = [];
    const attempt = operation(async ({ step }, number) => {
      const failed = [];
      for (const payee of ['a', 'b', 'c']) {
        const pay = () => (payee === 'b' && number === 1 ? Promise.reject(failure) : paid.push(payee));
        await step(payee, pay, { retry: true }).catch((error) => failed.push(error));
      }
      if (failed.length > 0) throw failed[0];
    });
    expect([await codeOf(attempt()), await codeOf(attempt()), paid]).toEqual([
      'no_courier',
      'no error',
      ['a', 'c', 'b'],
    ]);
  });

  test('for a step that was started beside it', async () => {
    const a = jest
      .fn(() => 'a')
      .mockImplementationOnce(() => {
        throw failure;
      });
    const attempt = operation(({ step }) =>
      Promise.all([step('a', a), step('b', () => 'b', { recover: () => undefined })]),
    );
    expect([await codeOf(attempt()), await attempt()]).toEqual(['no_courier', ['a', 'b']]);
  });

  test('for the retry of a step beside it', async () => {
    const attempt = operation(({ step }, number) => {
      const pay = (payee) => step(payee, () => (number === 1 ? Promise.reject(failure) : payee));
      return Promise.all([
        pay('a').catch(() => sleep(5).then(() => pay('a'))),
        pay('b').catch(() => sleep(50).then(() => pay('b'))),
      ]);
    });
    expect([await codeOf(attempt()), await attempt()]).toEqual(['no_courier', ['a', 'b']]);
  });

  test('for a pool that calls a step as the handler ends', async () => {
    const [a, b] = [failingOnce(failure, 'a'), jest.fn(() => 'b')];
    const attempt = operation(({ step }) => {
      const first = step('a', a);
      return Promise.all([first, first.catch(() => {}).then(() => step('b', b))]);
    });
    expect([await codeOf(attempt()), b.mock.calls.length, await attempt()]).toEqual([
      'no_courier',
      0,
      ['a', 'b'],
    ]);
  });
});

describe('a step that has just thrown', () => {
  test('runs again under a retry library, with its key and after recover', async () => {
    const [work, recover] = [failingOnce(failure), jest.fn((_key) => null)];
    const attempt = operation(({ step }) => pRetry(() => step('a', work, { recover }), { minTimeout: 0 }));
    expect(await attempt()).toBe('ok');
    expect([...work.mock.calls, ...recover.mock.calls]).toEqual(Array(3).fill(work.mock.calls[0]));
  });

  test('is in doubt again, though its failure was saved meanwhile', async () => {
    const hold = gate();
    const work = failingOnce(failure).mockImplementationOnce(hold.wait);
    const attempt = operation(({ step }) =>
      step('a', work).catch(() => step('log', () => 1).then(() => step('a', work))),
    );
    const stalled = codeOf(attempt());
    await hold.reached;
    skipSeconds(121);
    expect(await attempt()).toBe('ok');
    hold.open();
    await stalled;
  });

  test('throws on every call if its failure is an earlier attempt’s', async () => {
    const work = failingOnce(failure);
    const attempt = operation(async ({ step }, number) => {
      if (number === 1) await step('a', work).catch(() => step('b', throwing(CRASH)));
      return [await codeOf(step('a', work)), await codeOf(step('a', work))];
    });
    await codeOf(attempt());
    expect(await attempt()).toEqual(['no_courier', 'no_courier']);
  });
});

describe('an outage at a save', () => {
  test('spoils the attempt, so a 402 is neither sent nor stored', async () => {
    const [charge, more] = [jest.fn(() => 'ch_1'), jest.fn()];
    const send = route(async ({ step, commit }, number) => {
      send.store.isDown = number === 1;
      try {
        return { statusCode: 201, body: await step('charge', charge) };
      } catch {
        send.store.isDown = false;
        await Promise.allSettled([step('more', more)]);
        return commit({ statusCode: 402 }).catch(() => ({ statusCode: 402 }));
      }
    });
    expect([gist(await send()), (await send()).body]).toEqual([IN_PROGRESS, 'ch_1']);
    expect([charge.mock.calls.length, more.mock.calls.length]).toEqual([1, 0]);
  });

  test('of the lease after an intent spoils it too', async () => {
    const refund = jest.fn();
    const attempt = operation(({ step }) => {
      skipSeconds(121);
      const { replace } = attempt.store;
      attempt.store.replace = jest.fn(throwing(new Error('down'))).mockImplementationOnce(replace);
      return step('ship', () => 1, { recover: () => undefined }).catch(() => {
        attempt.store.replace = replace;
        return step('refund', refund).catch(() => 'gave up');
      });
    });
    expect([await codeOf(attempt()), refund.mock.calls]).toEqual(['in_progress', []]);
  });

  test('of the commit lets no other result stand over the steps', async () => {
    const attempt = operation(async ({ step, commit }, number) => {
      await step('charge', () => 1);
      attempt.store.isDown = number === 1;
      return commit('booked', put('booking')()).catch(() => {
        attempt.store.isDown = false;
        return 'declined';
      });
    });
    expect(await codeOf(attempt())).toBe('in_progress');
    skipSeconds(121);
    expect(await attempt()).toBe('booked');
  });

  test('fails the saves that wait behind it without trying them', async () => {
    const attempt = operation(({ step }) =>
      Promise.all(Array.from({ length: 50 }, (_, at) => step(`${at}`, () => at, { writes: put(at) }))),
    );
    const transact = jest.spyOn(attempt.store, 'transact').mockRejectedValue(new Error('down'));
    expect(await codeOf(attempt())).toBe('store_unavailable');
    expect(new Set(transact.mock.calls.map(([{ token }]) => token)).size).toBe(1);
  });

  test('of an intent does not make an at-most-once step skip work that never began', async () => {
    const attempt = operation(({ step }, number) => {
      attempt.store.isDown = number === 1;
      return step('mail', () => 'sent', { atMostOnce: true }).finally(() => {
        attempt.store.isDown = false;
      });
    });
    expect([await codeOf(attempt()), await attempt()]).toEqual(['store_unavailable', 'sent']);
  });
});

describe('recover', () => {
  test.each([[undefined], [null], [false], [[]]])('that gives %j has found nothing', async (nothing) => {
    const work = failingOnce(failure);
    const attempt = operation(({ step }) => step('a', work, { recover: async (_key) => nothing }));
    expect([await codeOf(attempt()), await attempt()]).toEqual(['no_courier', 'ok']);
  });

  test.each([[() => null], [async () => null]])(
    'that takes no key and gives null has found nothing too',
    async (recover) => {
      const work = failingOnce(failure);
      const attempt = operation(({ step }) => step('a', work, { recover }));
      await codeOf(attempt());
      expect(await attempt()).toBe('ok');
    },
  );

  test('is replaced by atMostOnce, which skips a step in doubt', async () => {
    const work = failingOnce(failure);
    const attempt = operation(({ step }) => step('a', work, { atMostOnce: true }));
    expect([await codeOf(attempt()), await attempt(), work.mock.calls.length]).toEqual([
      'no_courier',
      null,
      1,
    ]);
  });

  test('frees a step whose result was not saved, without its work or its writes', async () => {
    const work = jest.fn(() => new Response());
    const attempt = operation(({ step }, number) =>
      step('notify', work, { writes: put('notified'), recover: (_key) => number > 2 && 'found' }),
    );
    await expect(attempt()).rejects.toThrow(/Response.*recover/);
    expect([await codeOf(attempt()), await attempt()]).toEqual(['step_invalid', 'found']);
    expect([work.mock.calls.length, attempt.store.applied()]).toEqual([1, ['notified']]);
  });
});

describe('results', () => {
  test('keep an Error as a failure is kept, whatever its toJSON and its circles', async () => {
    const error = sdkError({ code: 'c', toJSON: () => ({ token: 'secret' }) });
    error.request = { error };
    const attempt = operation(({ step }) => step('a', () => Promise.allSettled([Promise.reject(error)])));
    expect(await attempt()).toEqual([
      { status: 'rejected', reason: { name: 'Error', message: error.message, code: 'c' } },
    ]);
  });

  test('that are circular are refused', async () => {
    const circle = [];
    circle.push(circle, circle);
    await expect(operation(({ step }) => step('a', () => circle))()).rejects.toThrow('circular');
    expect(log).toEqual([expect.stringContaining('has had its effect')]);
  });

  test.each([
    ['a result', () => 'quick', 'quick'],
    ['a failure', throwing(failure), 'fell back'],
  ])(
    'resolve in the order of their ends, so a race that %s won keeps its winner',
    async (_what, quick, winner) => {
      const attempt = operation(async ({ step }, number) => {
        const racing = [step('slow', () => sleep(10, 'slow')), step('quick', quick).then((result) => result)];
        const won = await Promise.race(racing).catch(() => 'fell back');
        await Promise.allSettled(racing);
        await step('next', () => 1);
        if (number === 1) throw CRASH;
        return won;
      });
      expect([await codeOf(attempt()), await attempt()]).toEqual(['crash', winner]);
    },
  );

  test('that are saved win a race against work that runs again', async () => {
    const attempt = operation(async ({ step }, number) => {
      const racing = [
        step('slow', () => (number === 1 ? sleep(10).then(throwing(failure)) : 'slow')),
        step('quick', () => 'quick'),
      ];
      const won = await Promise.race(racing);
      await Promise.allSettled(racing);
      if (number === 1) throw CRASH;
      return won;
    });
    expect([await codeOf(attempt()), await attempt()]).toEqual(['crash', 'quick']);
  });
});

describe('limits', () => {
  const many = (step, prefix, count, work = () => 1) =>
    Promise.all(Array.from({ length: count }, (_, at) => step(`${prefix}${at}`, work)));

  test('1,000 steps at once share their two writes, one more is refused, and unused names do not count', async () => {
    const attempt = operation(
      async ({ step }, number) => {
        await many(step, `run ${number}: `, 1000);
        return number === 1 ? step('more', () => 1) : 'done';
      },
      { storeTimeoutMs: 10_000 },
    );
    await expect(attempt()).rejects.toThrow('limit of 1000 steps');
    // The other write is the release.
    expect([attempt.store.replaces, await attempt()]).toEqual([3, 'done']);
  });

  test('names share the bytes with results, and no step starts beside one that has no room', async () => {
    const work = jest.fn();
    const attempt = operation(({ step }) => many(step, 'n'.repeat(500), 700, work), {
      storeTimeoutMs: 10_000,
    });
    await expect(attempt()).rejects.toThrow('320 KB');
    expect(work).not.toHaveBeenCalled();
  });

  test('the code cannot go on from a failure for which there is no room', async () => {
    const next = jest.fn();
    const attempt = operation(async ({ step }) => {
      await step('large', () => 'a'.repeat(320 * 1024 - 100));
      await step('a', throwing(sdkError({ code: 'no', more: 'b'.repeat(200) }))).catch(() =>
        step('next', next),
      );
    });
    await expect(attempt()).rejects.toThrow('320 KB');
    expect(next).not.toHaveBeenCalled();
  });
});

describe('a retry library', () => {
  const retried = (work) => pRetry(work, { retries: 1, minTimeout: 0 });

  test('around a fallback never leaves both cards charged', async () => {
    const card = failingOnce(failure, 'card').mockRejectedValueOnce(failure);
    const spare = failingOnce(failure, 'spare');
    const attempt = operation(async ({ step }, number) => {
      const paid = await retried(() => step('card', card).catch(() => step('spare', spare)));
      if (number === 1) throw CRASH;
      return paid;
    });
    expect([await codeOf(attempt()), await attempt()]).toEqual(['crash', 'spare']);
  });

  test('does not go back to the card if the spare that threw turns out to be charged', async () => {
    const card = failingOnce(failure, 'card');
    const attempt = operation(({ step }) =>
      retried(() =>
        step('card', card).catch(() => step('spare', throwing(failure), { recover: (_key) => 'spare' })),
      ),
    );
    expect([await codeOf(attempt()), await attempt(), card.mock.calls.length]).toEqual([
      'in_progress',
      'spare',
      1,
    ]);
  });

  test('around a refund does not let a later attempt ship', async () => {
    const ship = failingOnce(failure).mockRejectedValueOnce(failure);
    const attempt = operation(({ step }) =>
      retried(() => step('ship', ship).catch((error) => step('refund', () => 1).then(throwing(error)))),
    );
    await codeOf(attempt());
    await codeOf(attempt());
    expect(ship).toHaveBeenCalledTimes(2);
  });

  test('around an outer step replays the inner steps that are done', async () => {
    const [first, second] = [jest.fn(() => 'first'), failingOnce(failure)];
    const attempt = operation(({ step }) =>
      retried(() => step('outer', async () => [await step('a', first), await step('b', second)])),
    );
    expect([await attempt(), first.mock.calls.length]).toEqual([['first', 'ok'], 1]);
  });
});

test('retry covers an error that has come up from an inner step', async () => {
  const pay = failingOnce(failure);
  const attempt = operation(async ({ step }) => {
    const paying = step('payee', () => step('transfer', pay), { retry: true });
    await paying.catch(() => {});
    await step('next payee', () => 1);
    return paying;
  });
  expect([await codeOf(attempt()), await attempt()]).toEqual(['no_courier', 'ok']);
});

test('a commit beside the loser of a race is refused with no refund after it, and the retry commits', async () => {
  const refund = jest.fn();
  const attempt = operation(async ({ step, commit }) => {
    const won = await Promise.race([step('slow', () => sleep(10)), step('quick', () => 'quick')]);
    return commit(won).catch(() => step('refund', refund));
  });
  expect([await codeOf(attempt()), await attempt(), refund.mock.calls]).toEqual([
    'commit_invalid',
    'quick',
    [],
  ]);
});

test.each(['OutcomeUnknown', 'IdempotencyAlreadyInProgressError'])(
  'the code cannot go on from %s, and the log says why',
  async (name) => {
    const ship = failingOnce(sdkError({ name }), 'shipped');
    const attempt = operation(({ step }) => step('ship', ship).catch(() => step('refund', () => 'refunded')));
    expect([await codeOf(attempt()), await attempt(), log]).toEqual([
      'in_progress',
      'shipped',
      [expect.stringContaining(name)],
    ]);
  },
);

test("a saved failure keeps a class's getters", async () => {
  class Declined extends Error {
    get isFinal() {
      return true;
    }
    get broken() {
      throw CRASH;
    }
  }
  const attempt = operation(({ step }) =>
    step('a', () => Promise.allSettled([Promise.reject(new Declined('no'))])),
  );
  expect((await attempt())[0].reason).toEqual({ name: 'Error', message: 'no', isFinal: true });
});

test('a step is not run again while its recover is being asked for another', async () => {
  const hold = gate();
  const pay = failingOnce(failure);
  const attempt = operation(async ({ step }) => {
    const paying = () => step('pay', pay, { recover });
    await paying().catch(() => {});
    const logging = step('log', () => 1);
    await hold.reached;
    return Promise.all([logging, paying(), sleep(10).then(hold.open)]);
  });
  const answers = [() => hold.wait().then(() => 'found'), () => undefined];
  const recover = () => answers.shift()();
  expect([await codeOf(attempt()), pay.mock.calls.length]).toEqual(['in_progress', 1]);
});
