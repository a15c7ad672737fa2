import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import * as sdk from '../../../src/index.ts';
import * as lite from '../../../src/lite.ts';
import { memoryStore } from '../../../src/testing.ts';
import { useAws } from '../../support/aws.ts';
import { lambdaContext } from '../../support/events.ts';
import { gate, skipSeconds, useLog } from '../../support/harness.ts';

const aws = useAws();
useLog();

const key = ({ id }) => id;
const message = (body = 'pay') => ({ id: randomUUID(), body });
const refusal = (code) => ({ name: 'IdempotencyError', code });

describe.each([
  ['SDK', sdk],
  ['lite', lite],
])('%s', (_name, { once }) => {
  test.each([
    ['a date', { at: new Date(0) }, { at: '1970-01-01T00:00:00.000Z' }],
    ['undefined', undefined, undefined],
    ['500 KB', 'a'.repeat(500_000), 'a'.repeat(500_000)],
  ])('a function that returns %s runs once, and gives JSON both times', async (_what, result, expected) => {
    const work = jest.fn(async () => result);
    const bill = once('bill', work, { key });
    const input = message();
    expect(await bill(input, lambdaContext())).toEqual(expected);
    expect(await bill({ body: input.body, id: input.id })).toEqual(expected);
    expect(work).toHaveBeenCalledTimes(1);
  });

  test('names keep two functions apart, and move no text between name and key', async () => {
    const id = randomUUID();
    const call = (name, id) => once(name, () => name, { key })({ id });
    expect([await call('a', `b${id}`), await call('ab', id), await call('b', id)]).toEqual(['a', 'ab', 'b']);
  });

  test.each([[undefined], [null], [''], [' '], [{}], [2 ** 53]])(
    'the key %j throws, and nothing runs',
    async (id) => {
      const work = jest.fn();
      await expect(once('bill', work, { key })({ id })).rejects.toMatchObject(refusal('options_invalid'));
      expect(work).not.toHaveBeenCalled();
    },
  );

  test.each([
    ['no key', ['bill', () => {}, {}], '{ key }'],
    ['no options', ['bill', () => {}], '{ key }'],
    ['no name', [() => {}, { key }], 'a name'],
    ['an HTTP option', ['bill', () => {}, { key, required: true }], 'no option "required"'],
  ])('%s is refused at once', (_what, args, fix) => {
    expect(() => once(...args)).toThrow(fix);
  });

  test('with a fingerprint, another input throws key_reused', async () => {
    const bill = once('bill', () => 1, { key, fingerprint: async ({ body }) => body });
    const input = message();
    await bill(input);
    await expect(bill({ ...input, body: 'other' })).rejects.toMatchObject(refusal('key_reused'));
  });

  test('a duplicate throws in_progress or, with waitMs, gets the result', async () => {
    const hold = gate();
    const work = () => hold.wait().then(() => 'first');
    const input = message();
    const first = once('bill', work, { key })(input);
    await hold.reached;
    await expect(once('bill', work, { key })(input)).rejects.toMatchObject(refusal('in_progress'));
    const waiting = once('bill', () => 'second', { key, waitMs: 20_000 })(input);
    await sleep(30);
    hold.open();
    expect(await Promise.all([first, waiting])).toEqual(['first', 'first']);
  });

  test('a throw frees the key, however late, and the retry resumes', async () => {
    const failure = new Error('failed');
    const [charge, finish] = [jest.fn(() => 7), jest.fn((value) => value).mockRejectedValueOnce(failure)];
    const outcomes = [];
    const bill = once('bill', async (_input, { step }) => finish(await step('charge', charge)), {
      key,
      onOutcome: (outcome) => outcomes.push(outcome),
    });
    const input = message();
    await expect(bill(input, { getRemainingTimeInMillis: () => 900 })).rejects.toBe(failure);
    expect(await bill(input)).toBe(7);
    expect(charge).toHaveBeenCalledTimes(1);
    expect(outcomes).toMatchObject([{ type: 'released' }, { type: 'executed', resumed: true }]);
  });

  test('a commit is the result and the writes in one call, and a stalled one gets in_progress', async () => {
    const hold = gate();
    const Key = { caller: 'test', name: randomUUID() };
    let runs = 0;
    const bill = once(
      'bill',
      async (_input, { commit }) => {
        const run = ++runs;
        if (run === 1) await hold.wait();
        return commit({ run }, [{ Put: { TableName: 'sample-data', Item: { ...Key, run } } }]);
      },
      { key },
    );
    const input = message();
    const stalled = bill(input);
    await hold.reached;
    skipSeconds(121);
    expect(await bill(input)).toEqual({ run: 2 });
    expect(aws.operations().at(-1)).toBe('TransactWriteItems');
    hold.open();
    await expect(stalled).rejects.toMatchObject(refusal('in_progress'));
    expect(await aws.item('sample-data', Key)).toMatchObject({ run: 2 });
  });

  test('a result that is not JSON is named, and the function never runs again', async () => {
    const work = jest.fn(() => new Set([1]));
    const bill = once('bill', work, { key });
    const input = message();
    await expect(bill(input)).rejects.toMatchObject({
      code: 'result_unavailable',
      message: expect.stringContaining('Set'),
    });
    await expect(bill(input)).rejects.toMatchObject(refusal('result_unavailable'));
    expect(work).toHaveBeenCalledTimes(1);
  });

  test('a store that is down throws store_unavailable, and nothing runs', async () => {
    const work = jest.fn();
    aws.dynamodb.fault = () => 'reset';
    await expect(once('bill', work, { key, storeTimeoutMs: 200 })(message())).rejects.toMatchObject(
      refusal('store_unavailable'),
    );
    expect(work).not.toHaveBeenCalled();
  });
});

describe('without a deadline', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  test.each([
    [14, 'in_progress'],
    [200, 'in_progress'],
  ])('a duplicate after %i minutes of work gets %s', async (minutes, answer) => {
    const hold = gate();
    const options = { key, store: memoryStore() };
    const first = lite.once('bill', hold.wait, options)({ id: 'a' });
    await jest.advanceTimersByTimeAsync(minutes * 60_000);
    expect(
      await lite
        .once(
          'bill',
          () => 'second',
          options,
        )({ id: 'a' })
        .catch(({ code }) => code),
    ).toBe(answer);
    hold.open();
    await first;
    expect(jest.getTimerCount()).toBe(0);
  });
});
