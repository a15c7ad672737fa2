import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { UpdateCommand } from '@aws-sdk/lib-dynamodb';
import { jest } from '@jest/globals';
import { useAws } from '../../support/aws.ts';
import { restEvent } from '../../support/events.ts';
import { failing, isCommit, isStep } from '../../support/fault-proxy.ts';
import {
  EVERYWHERE,
  gate,
  gist,
  IN_PROGRESS,
  ON_AWS_WITH_APPS,
  overtake,
  skipSeconds,
  UNAVAILABLE,
  useLog,
} from '../../support/harness.ts';

const aws = useAws();
useLog();

const TableName = 'sample-data';
const json = (value) => ({ statusCode: 201, body: JSON.stringify(value ?? null) });
const FAILED = { statusCode: 503 };
const failure = new Error('failed');
const codeOf = (promise) => promise.then(() => 'no error').catch((error) => error.code);

function counter() {
  const Key = { caller: 'test', name: randomUUID() };
  const values = { ExpressionAttributeValues: { ':one': 1 } };
  return {
    writes: () => [{ Update: { TableName, Key, UpdateExpression: 'ADD applied :one', ...values } }],
    applied: async () => (await aws.item(TableName, Key))?.applied ?? 0,
  };
}

/** `handler(idempotency, run)` behind one request, which `again()` sends. */
function operation(protect, handler, options) {
  const send = protect(options, (run, _event, { idempotency }) => handler(idempotency, run));
  const event = restEvent();
  return { send, event, again: () => send(event) };
}

describe.each(EVERYWHERE)('%s', (_name, protect) => {
  test('a retry gets the saved result, and carries on from there', async () => {
    const [charge, mail] = [jest.fn(() => randomUUID()), jest.fn(() => 'sent')];
    const { send, again } = operation(protect, async ({ step, derivedKey }, run) => {
      const id = await step('charge', charge);
      if (run === 1) return FAILED;
      return json({ id, key: derivedKey('charge'), mail: await step('mail', mail) });
    });
    await again();
    const { id, key } = JSON.parse((await again()).body);
    expect(charge.mock.calls).toEqual([[key]]);
    expect(charge).toHaveReturnedWith(id);
    expect(gist(await again())).toBe('201 replayed');
    expect(mail).toHaveBeenCalledTimes(1);
    expect(send.outcomes).toMatchObject([
      { type: 'released', resumed: false },
      { type: 'executed', resumed: true, recovered: false },
      { type: 'replayed', resumed: false },
    ]);
  });

  test.each([
    ['a date', { at: new Date(0), none: undefined }, { at: '1970-01-01T00:00:00.000Z' }],
    ['undefined', undefined, undefined],
    ['null', null, null],
    ['text with tabs, line ends and half a surrogate pair', '\t\r\n\u2028\ud800', '\t\r\n\u2028\ud800'],
  ])('a result of %s is the same JSON on every run', async (_what, result, expected) => {
    const work = jest.fn(() => result);
    const seen = [];
    const { again } = operation(protect, async ({ step }) => {
      seen.push(await step('__proto__\t"\n', work));
      return FAILED;
    });
    await again();
    await again();
    expect(seen).toEqual([expected, expected]);
    expect(work).toHaveBeenCalledTimes(1);
  });

  test('work that throws runs again with the same key', async () => {
    const work = jest.fn().mockRejectedValueOnce(failure);
    const { again } = operation(protect, ({ step }) => step('a', work).then(json, () => FAILED));
    expect(gist(await again())).toBe('503');
    expect(gist(await again())).toBe('201');
    expect(work.mock.calls[1]).toEqual(work.mock.calls[0]);
  });

  test('steps are matched by name, however a deployment adds, drops or orders them', async () => {
    const ran = [];
    const { again } = operation(protect, async ({ step }, run) => {
      const names = [
        ['a', 'b', 'c'],
        ['d', 'c', 'a'],
        ['b', 'd'],
      ][run - 1];
      const results = await Promise.all(names.map((name) => step(name, () => ran.push(name) && name)));
      return run < 3 ? FAILED : json(results);
    });
    await again();
    await again();
    expect((await again()).body).toBe('["b","d"]');
    expect(ran).toEqual(['a', 'b', 'c', 'd']);
  });

  test('when one of two parallel steps fails, the other is still saved', async () => {
    const slow = jest.fn(() => sleep(50, 'slow'));
    const quick = jest.fn().mockRejectedValueOnce(failure);
    const { again } = operation(protect, ({ step }) =>
      Promise.all([step('slow', slow), step('quick', quick)]).then(json, () => FAILED),
    );
    await again();
    expect((await again()).body).toBe('["slow",null]');
    expect(slow).toHaveBeenCalledTimes(1);
  });

  test('saved steps outlive a take-over, and the stalled attempt gets lock_lost and 409', async () => {
    const hold = gate();
    const first = jest.fn();
    let code;
    const { send, event, again } = operation(protect, async ({ step }, run) => {
      await step('first', first);
      const saving = step('second', () => (run === 1 ? hold.wait() : run));
      if (run === 1) code = await codeOf(saving);
      else await saving;
      return json(run);
    });
    expect(gist(await overtake(send, event, hold))).toBe(IN_PROGRESS);
    expect(code).toBe('lock_lost');
    expect(first).toHaveBeenCalledTimes(1);
    expect((await again()).body).toBe('2');
  });

  test.each([
    ['a value becomes the result', () => 'found', '"found"', 1],
    ['zero is a value', () => 0, '0', 1],
    ['undefined runs the work again', () => undefined, '"sent"', 2],
  ])('after work that began, recover is asked: %s', async (_what, answer, body, runs) => {
    const work = jest.fn(() => 'sent').mockRejectedValueOnce(failure);
    const recover = jest.fn(answer);
    const { again } = operation(protect, ({ step }) =>
      step('mail', work, { recover }).then(json, () => FAILED),
    );
    await again();
    expect(recover).not.toHaveBeenCalled();
    expect((await again()).body).toBe(body);
    expect(recover.mock.calls).toEqual([work.mock.calls[0]]);
    expect(work).toHaveBeenCalledTimes(runs);
  });

  test('a recover that throws leaves the step in doubt', async () => {
    const work = jest.fn().mockRejectedValue(failure);
    const recover = jest.fn(() => 'found').mockRejectedValueOnce(failure);
    const { again } = operation(protect, ({ step }) =>
      step('mail', work, { recover }).then(json, () => FAILED),
    );
    expect([await again(), await again(), await again()].map(gist)).toEqual(['503', '503', '201']);
    expect(work).toHaveBeenCalledTimes(1);
  });

  test.each([
    ['a Map', () => ({ lines: new Map() }), 'Map'],
    ['bytes', () => [Buffer.from('a')], 'Uint8Array'],
    ['a BigInt', () => 1n, 'BigInt'],
    ['too large', () => 'a'.repeat(230 * 1024), '320 KB'],
  ])('work whose result is %s never runs again, and the error says why', async (_what, result, cause) => {
    const work = jest.fn(result);
    const errors = [];
    const { again } = operation(protect, async ({ step }) => {
      await step('earlier', () => 'a'.repeat(100 * 1024));
      await step('odd', work).catch((error) => errors.push(error));
      return FAILED;
    });
    await again();
    await again();
    const error = { code: 'step_invalid', message: expect.stringContaining(cause) };
    expect(errors).toMatchObject([error, error]);
    expect(work).toHaveBeenCalledTimes(1);
  });

  test.each([
    ['a name used twice', ({ step }, work) => step('a', () => 1).then(() => step('a', work)), 'twice'],
    [
      'a step after the commit',
      ({ step, commit }, work) => commit(json(1)).then(() => step('a', work)),
      'after commit',
    ],
    ['no name', ({ step }, work) => step('', work), 'name'],
    ['a promise for the work', ({ step }) => step('a', Promise.resolve()), 'function'],
    ['a list for writes', ({ step }, work) => step('a', work, { writes: [] }), 'writes'],
    ['a misspelt option', ({ step }, work) => step('a', work, { recovery: () => null }), 'recovery'],
  ])('%s is refused before the work, with or without a key', async (_what, misuse, fix) => {
    const work = jest.fn();
    const errors = [];
    const { send, again } = operation(protect, async (idempotency) => {
      await misuse(idempotency, work).catch((error) => errors.push(error));
      return json(1);
    });
    await again();
    await send(restEvent({ key: null }));
    const error = { name: 'IdempotencyError', code: 'step_invalid', message: expect.stringContaining(fix) };
    expect(errors).toMatchObject([error, error]);
    expect(work).not.toHaveBeenCalled();
  });

  test('a step after the answer, and a commit beside a running step, are refused', async () => {
    let late;
    const { again } = operation(protect, async ({ step, commit }) => {
      late = step;
      const [, code] = await Promise.all([step('a', () => sleep(5)), codeOf(commit(json(1)))]);
      return json(code);
    });
    expect((await again()).body).toBe('"commit_invalid"');
    expect(await codeOf(late('b', () => 1))).toBe('step_invalid');
  });

  test('saved steps outlast the TTL, and end after 30 days', async () => {
    const work = jest.fn();
    const { again } = operation(protect, ({ step }) => step('a', work).then(() => FAILED), {
      ttlSeconds: 60,
    });
    await again();
    skipSeconds(29 * 86_400);
    await again();
    expect(work).toHaveBeenCalledTimes(1);
    skipSeconds(30 * 86_400 + 2);
    await again();
    expect(work).toHaveBeenCalledTimes(2);
  });
});

describe.each(ON_AWS_WITH_APPS)('%s', (_name, protect) => {
  test('a step takes a call before its work and one after it, and the response replaces them', async () => {
    const { send, again } = operation(protect, async ({ step }) => {
      await step('order', () => 1, { writes: counter().writes });
      await step('charge', () => 2);
      await step('mail', () => 3, { atMostOnce: true });
      return json(1);
    });
    await again();
    expect(aws.operations()).toEqual([
      'PutItem',
      'PutItem',
      'TransactWriteItems',
      ...Array(5).fill('PutItem'),
    ]);
    expect(await aws.record(send.outcomes[0].id)).not.toHaveProperty('idemSteps');
  });

  test('100 steps with the longest names and 256 KB fit a record', async () => {
    const names = Array.from({ length: 100 }, () => randomBytes(380).toString('base64'));
    const work = jest.fn(() => randomBytes(1950).toString('base64'));
    const { again } = operation(protect, async ({ step }) => {
      const codes = await Promise.all(names.map((name) => codeOf(step(name, work))));
      return { ...FAILED, body: [...new Set(codes)].join() };
    });
    expect((await again()).body).toBe('no error');
    await again();
    expect(work).toHaveBeenCalledTimes(100);
  });

  test.each([
    ['no fault', undefined],
    ['a lost reply', 'drop-reply'],
  ])("a step's writes get its JSON and apply once, with %s", async (_what, fault) => {
    const { writes, applied } = counter();
    const spy = jest.fn(writes);
    aws.dynamodb.fault = failing(isCommit, fault, 1);
    const { again } = operation(protect, ({ step }) =>
      step('a', () => new Date(0), { writes: spy }).then(() => FAILED),
    );
    await again();
    await again();
    expect(spy.mock.calls).toEqual([['1970-01-01T00:00:00.000Z']]);
    expect(await applied()).toBe(1);
  });

  test.each([
    ['was applied', 'drop-reply'],
    ['was not applied', 'reset'],
  ])('writes of unknown outcome that %s end up applied once', async (_what, fault) => {
    const { writes, applied } = counter();
    aws.dynamodb.fault = failing(isCommit, fault);
    const handler = ({ step }) => step('a', () => 1, { writes }).then(json, () => FAILED);
    const { again } = operation(protect, handler, { storeTimeoutMs: 800 });
    expect(gist(await again())).toBe('503');
    aws.dynamodb.fault = undefined;
    expect(gist(await again())).toBe('201');
    expect(await applied()).toBe(1);
  });

  test("a failed condition gives DynamoDB's error and saves nothing", async () => {
    const check = {
      TableName,
      Key: { caller: 'test', name: 'absent' },
      ConditionExpression: 'attribute_exists(a)',
    };
    const work = jest.fn();
    const { again } = operation(protect, ({ step }) =>
      step('a', work, { writes: () => [{ ConditionCheck: check }] }).catch(({ name }) => ({
        ...FAILED,
        body: name,
      })),
    );
    expect((await again()).body).toBe('TransactionCanceledException');
    await again();
    expect(work).toHaveBeenCalledTimes(2);
  });

  test('a step whose save failed is saved by the release', async () => {
    const work = jest.fn();
    aws.dynamodb.fault = failing(isStep, 'reset');
    const handler = ({ step }) =>
      step('a', work).then(json, ({ code }) => {
        aws.dynamodb.fault = undefined;
        return { ...FAILED, body: code };
      });
    const { again } = operation(protect, handler, { storeTimeoutMs: 500 });
    expect((await again()).body).toBe('store_unavailable');
    expect(gist(await again())).toBe('201');
    expect(work).toHaveBeenCalledTimes(1);
  });

  test('without a key the work runs, its writes apply and nothing is saved', async () => {
    const { writes, applied } = counter();
    const { send } = operation(protect, ({ step }) =>
      step('a', (key) => key, { writes, atMostOnce: true }).then(json),
    );
    const [first, second] = [await send(restEvent({ key: null })), await send(restEvent({ key: null }))];
    expect(first.body).not.toBe(second.body);
    expect(await applied()).toBe(2);
    expect(aws.operations()).toEqual(['TransactWriteItems', 'TransactWriteItems']);
  });

  test.each([
    ['other bytes', Uint8Array.of(1, 2, 3)],
    ['text', 'steps'],
  ])('steps that have become %s are refused, not forgotten', async (_what, value) => {
    const { send, again } = operation(protect, ({ step }) => step('a', () => 1).then(() => FAILED));
    await again();
    const update = {
      UpdateExpression: 'SET idemSteps = :value',
      ExpressionAttributeValues: { ':value': value },
    };
    await aws.documents.send(
      new UpdateCommand({ TableName: 'idempotency', Key: { id: send.outcomes[0].id }, ...update }),
    );
    expect(gist(await again())).toBe(UNAVAILABLE);
    expect(send.runs).toBe(1);
  });
});
