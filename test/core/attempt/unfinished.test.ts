import { jest } from '@jest/globals';
import { job, once } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { useAws } from '../../support/aws.ts';
import { lambdaContext, restEvent } from '../../support/events.ts';
import {
  EVERYWHERE,
  gate,
  gist,
  header,
  IN_PROGRESS,
  inMemory,
  overtake,
  REUSED,
  STORE_DOWN,
  skipSeconds,
  UNAVAILABLE,
  useLog,
} from '../../support/harness.ts';
import { failingOnce, sdkError, throwing } from '../operations.ts';

useAws();
useLog();

const CREATED = { statusCode: 201, body: '{}' };
const FAILED = { statusCode: 503 };
const asksRetry = (response) => `${gist(response)}${header(response, 'Retry-After') ? ', retry' : ''}`;

describe.each([...new Map([...EVERYWHERE, ['wrapper, memory', inMemory]])])('%s', (_name, protect) => {
  function operation(handler, options) {
    const send = protect(options, (run, _event, { idempotency }) => handler(idempotency, run));
    const event = restEvent();
    const answers = async (count) => {
      const seen = [];
      while (seen.length < count) seen.push(asksRetry(await send(event)));
      return seen;
    };
    return { send, event, answers };
  }

  test('a 4xx made of an unsaved failure asks for a retry, which resumes', async () => {
    const [charge, mail] = [jest.fn(), failingOnce(sdkError({ statusCode: 404 }))];
    const { answers } = operation(async ({ step }) => {
      await step('charge', charge);
      return step('mail', mail).then(
        () => CREATED,
        ({ statusCode }) => ({ statusCode }),
      );
    });
    expect(await answers(3)).toEqual(['404, retry', '201', '201 replayed']);
    expect(charge).toHaveBeenCalledTimes(1);
  });

  test.each([
    [{}, undefined],
    [{ 'Access-Control-Allow-Origin': '*' }, 'Retry-After'],
    [{ 'access-control-allow-origin': '*', 'access-control-expose-headers': 'ETag' }, 'ETag, Retry-After'],
    [{ 'Access-Control-Allow-Origin': '*', 'Access-Control-Expose-Headers': 'retry-after' }, 'retry-after'],
  ])('with the headers %j, that 4xx exposes %s', async (headers, exposed) => {
    const { send, event } = operation(({ step }) =>
      step('a', throwing(new Error())).catch(() => ({ statusCode: 400, headers })),
    );
    expect(header(await send(event), 'Access-Control-Expose-Headers')).toBe(exposed);
  });

  test.each([
    ['was saved', () => 1],
    ['threw', throwing(new Error())],
  ])('a 4xx before a step that %s is not stored, and the key stays bound', async (_how, work) => {
    const { send, event, answers } = operation(async ({ step }, run) => {
      if (run === 2) return { statusCode: 410 };
      await step('take', run === 1 ? work : () => 1).catch(() => {});
      return run === 1 ? FAILED : CREATED;
    });
    expect(await answers(2)).toEqual(['503', '410, retry']);
    expect(gist(await send({ ...event, body: '{"amount":2}' }))).toBe(REUSED);
    expect(await answers(1)).toEqual(['201']);
  });

  test('a 4xx from an attempt that stalled before its first step is replaced, since its successor has run', async () => {
    const hold = gate();
    const { send, event } = operation(({ step }, run) =>
      run === 1 ? hold.wait().then(() => ({ statusCode: 410 })) : step('take', () => CREATED),
    );
    expect(gist(await overtake(send, event, hold))).toBe(IN_PROGRESS);
  });

  test.each([
    ['a result', ({ step }) => step('a', () => new Map())],
    ['a name', ({ step }) => step(undefined, () => 1)],
  ])('a 4xx after a caught step_invalid about %s is not stored', async (_what, misuse) => {
    const { answers } = operation((context) => misuse(context).catch(() => ({ statusCode: 400 })));
    expect(await answers(2)).toEqual(['400, retry', '400, retry']);
  });

  const declined = throwing(sdkError({ code: 'card_declined' }));
  test.each([
    ["a step's result", ({ step }) => step('a', () => ({ statusCode: 402 }))],
    ['a commit', ({ step, commit }) => step('a', declined).catch(() => commit({ statusCode: 402 }))],
    [
      'a rollback',
      ({ step, rollback }) => step('a', declined).catch(() => rollback().then(() => ({ statusCode: 402 }))),
    ],
    [
      'a saved failure',
      ({ step }) => step('a', declined).catch(() => step('b', () => ({ statusCode: 402 }))),
    ],
  ])('a refusal after %s is final', async (_what, handler) => {
    expect(await operation(handler).answers(2)).toEqual(['402', '402 replayed']);
  });

  test('a step inside a saved step counts as reached', async () => {
    const { answers } = operation(async ({ step }, run) => {
      await step('outer', () => step('inner', () => 1));
      return run === 1 ? FAILED : { statusCode: 400 };
    });
    expect(await answers(3)).toEqual(['503', '400', '400 replayed']);
  });

  test("a step's error frees the key however late it comes", async () => {
    const now = performance.now.bind(performance);
    const late = () => {
      jest.spyOn(performance, 'now').mockImplementation(() => now() + 11_000);
      throw new Error('late');
    };
    const send = protect({}, (run, _event, { idempotency }) =>
      idempotency.step('a', run === 1 ? late : () => CREATED).catch(() => ({ statusCode: 500 })),
    );
    const event = restEvent();
    expect([gist(await send(event, lambdaContext(900_000))), gist(await send(event))]).toEqual([
      '500',
      '201',
    ]);
  });

  test('the same request after the TTL is a new operation, with other derived keys', async () => {
    const { send, event } = operation(({ derivedKey }) => ({ statusCode: 201, body: derivedKey('charge') }));
    const first = await send(event);
    skipSeconds(86_401);
    expect((await send(event)).body).not.toBe(first.body);
  });

  test('past the TTL an unfinished record keeps its derived keys, and only steps refuse another request', async () => {
    const keyed = operation(({ derivedKey }) => ({ ...FAILED, body: derivedKey('a') }));
    const [late, other] = [keyed.event, restEvent()];
    const stepped = operation(({ step }) => step('a', () => FAILED));
    const [first] = [await keyed.send(late), await keyed.send(other), await stepped.send(stepped.event)];
    skipSeconds(86_401);
    expect((await keyed.send(late)).body).toBe(first.body);
    expect(gist(await keyed.send({ ...other, body: '{}' }))).toBe('503');
    expect(gist(await stepped.send({ ...stepped.event, body: '{}' }))).toBe(REUSED);
  });

  test.each([
    ['an answer', () => CREATED],
    ['a rolled_back', (step) => step('more', () => CREATED)],
  ])(
    '%s after an earlier attempt began a rollback is replaced, once the undos have run',
    async (_what, end) => {
      const undo = failingOnce(new Error('hotel is down'));
      const { answers } = operation(async ({ step, rollback }, run) => {
        await step('room', () => 1, { undo });
        return run === 1 ? rollback().catch(() => CREATED) : end(step);
      });
      expect(await answers(3)).toEqual([`${IN_PROGRESS}, retry`, UNAVAILABLE, UNAVAILABLE]);
      expect(undo).toHaveBeenCalledTimes(2);
    },
  );

  test('an answer in place of an unfinished job is replaced', async () => {
    const book = job('book', failingOnce(new Error('down'), CREATED));
    const { answers } = operation(({ run }) => run(book, {}).catch(() => ({ statusCode: 202 })));
    expect(await answers(3)).toEqual([`${IN_PROGRESS}, retry`, '201', '201 replayed']);
  });

  test('a job without a key gives 400, and does not run', async () => {
    const work = jest.fn();
    const { send } = operation(({ run }) => run(job('book', work), {}));
    expect([gist(await send(restEvent({ key: null }))), work.mock.calls]).toEqual([
      '400 idempotency_key_missing',
      [],
    ]);
  });

  test.each([
    [IN_PROGRESS, (bill) => bill('k'), memoryStore],
    [UNAVAILABLE, () => new Map(), memoryStore],
    [STORE_DOWN, () => 1, () => ({ ...memoryStore(), create: throwing(new Error('down')) })],
  ])(
    'a refusal by once that leaves the handler becomes %s, and is not stored',
    async (answer, work, newStore) => {
      const bill = once('bill', () => work(bill), { key: String, store: newStore(), storeTimeoutMs: 50 });
      const { send, event } = operation((_context, run) => (run === 1 ? bill('k') : CREATED));
      expect([gist(await send(event)), gist(await send(event))]).toEqual([answer, '201']);
    },
  );
});
