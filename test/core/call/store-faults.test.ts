import { setTimeout as sleep } from 'node:timers/promises';
import { DeleteCommand, UpdateCommand } from '@aws-sdk/lib-dynamodb';
import { jest } from '@jest/globals';
import { createTable } from '../../../sample/local/stores.ts';
import { useAws } from '../../support/aws.ts';
import { lambdaContext, restEvent } from '../../support/events.ts';
import {
  anyCall,
  failing,
  internalError,
  isClaim,
  isCompletion,
  isRelease,
  isStep,
  throttle,
} from '../../support/fault-proxy.ts';
import {
  created,
  gist,
  header,
  IN_PROGRESS,
  ON_AWS_WITH_APPS,
  STORE_DOWN,
  skipSeconds,
  UNAVAILABLE,
  useLog,
} from '../../support/harness.ts';

const aws = useAws();
const log = useLog();

const LOST_REPLIES = [
  'drop-reply',
  'swallow-reply',
  'cut-body',
  'stall-body',
  { ...internalError, applied: true },
];
const withoutItem = (reply) => delete reply.Item;

describe.each(ON_AWS_WITH_APPS)('%s', (_name, protect) => {
  test.each(LOST_REPLIES)(
    'a claim and a completion that meet %j are recognised as our own',
    async (fault) => {
      const send = protect({ storeTimeoutMs: 1500 });
      const event = restEvent();
      const [claim, completion] = [failing(isClaim, fault, 1), failing(isCompletion, fault, 1)];
      aws.dynamodb.fault = (call) => claim(call) ?? completion(call);
      expect([gist(await send(event)), gist(await send(event)), send.runs]).toEqual([
        '201',
        '201 replayed',
        1,
      ]);
      expect(send.outcomes[0]).toMatchObject({ recovered: false, completionFailed: false });
      expect(log).toEqual([]);
    },
  );

  test('a take-over whose reply is lost still counts as recovered', async () => {
    const send = protect();
    const event = restEvent();
    aws.dynamodb.fault = failing(isCompletion, { status: 400, code: 'AccessDeniedException' });
    await send(event);
    skipSeconds(33);
    aws.dynamodb.fault = failing(({ input }) => input.ExpressionAttributeValues[':owner'], 'drop-reply', 1);
    expect(gist(await send(event))).toBe('201');
    expect(send.outcomes[1].recovered).toBe(true);
  });

  test('a claim that loses every reply gives 503, and does not shut the retry out', async () => {
    const send = protect({ storeTimeoutMs: 1500 });
    const event = restEvent();
    aws.dynamodb.fault = () => 'drop-reply';
    expect([gist(await send(event)), send.runs]).toEqual([STORE_DOWN, 0]);
    aws.dynamodb.fault = undefined;
    expect(gist(await send(event))).toBe('201');
  });

  test.each(['hang', 'reset', throttle, internalError])('a store that meets %j gives 503', async (fault) => {
    const send = protect({ storeTimeoutMs: 200 });
    aws.dynamodb.fault = () => fault;
    const response = await send(restEvent());
    expect([gist(response), header(response, 'Retry-After'), send.runs]).toEqual([STORE_DOWN, '1', 0]);
    expect(send.outcomes[0].storeError.code).toBe('store_unavailable');

    // Nothing outlives the step: open calls are aborted, and no retry follows.
    while (aws.dynamodb.calls.some(({ open }) => open)) await sleep(10);
    await sleep(100);
    const calls = aws.dynamodb.calls.length;
    await sleep(200);
    expect(aws.dynamodb.calls).toHaveLength(calls);
  });

  test('the deadline cuts a step short, and past it the store is not called', async () => {
    const send = protect({ storeTimeoutMs: 900_000 });
    aws.dynamodb.fault = () => 'hang';
    expect(gist(await send(restEvent(), { getRemainingTimeInMillis: () => 0 }))).toBe(STORE_DOWN);
    expect(aws.dynamodb.calls).toEqual([]);
    expect(gist(await send(restEvent(), lambdaContext(400)))).toBe(STORE_DOWN);
  });

  test('brief throttling, a running transaction and an expired signature are waited out', async () => {
    const expired = {
      status: 400,
      code: 'InvalidSignatureException',
      members: { message: 'Signature expired' },
    };
    for (const fault of [throttle, { status: 400, code: 'TransactionConflictException' }, expired]) {
      aws.dynamodb.fault = failing(anyCall, fault, 3);
      expect(gist(await protect()(restEvent()))).toBe('201');
    }
  });

  test('a completing write is retried for as long as its time lasts', async () => {
    const send = protect({ storeTimeoutMs: 20_000 });
    aws.dynamodb.fault = failing(isCompletion, throttle, 7);
    await send(restEvent());
    expect(send.outcomes[0]).toMatchObject({ type: 'executed', completionFailed: false });
  });

  test.each([
    ['a completion', isCompletion, created],
    ['a commit', isCompletion, (run, _event, { idempotency }) => idempotency.commit(created(run))],
    ['a step', isStep, (run, _event, { idempotency }) => idempotency.step('a', () => created(run))],
  ])('by default %s outlasts 4 s of throttling', async (_what, matches, handler) => {
    const realNow = performance.now.bind(performance);
    const throttling = failing(matches, throttle, 2);
    aws.dynamodb.fault = (call) => {
      if (matches(call)) jest.spyOn(performance, 'now').mockImplementation(() => realNow() + 4000);
      return throttling(call);
    };
    const send = protect({}, handler);
    const event = restEvent();
    expect(gist(await send(event))).toBe('201');
    expect(gist(await send(event))).toBe('201 replayed');
  });

  test.each([
    ['is stored', undefined, '201 replayed'],
    ['is not tried twice', internalError, IN_PROGRESS],
  ])('the response of a handler that ends after its deadline %s', async (_what, fault, retry) => {
    let timeLeft = 30_000;
    const send = protect({}, (run) => {
      timeLeft = -300;
      return created(run);
    });
    const event = restEvent();
    aws.dynamodb.fault = failing(isCompletion, fault);
    await send(event, { getRemainingTimeInMillis: () => timeLeft });
    expect(aws.dynamodb.calls.filter(isCompletion)).toHaveLength(1);
    expect(gist(await send(event))).toBe(retry);
  });

  test('when every completing write fails, the caller is answered, the lock stays and it is logged', async () => {
    const send = protect({ storeTimeoutMs: 800 });
    const event = restEvent();
    aws.dynamodb.fault = failing(isCompletion, internalError);
    expect([gist(await send(event)), gist(await send(event))]).toEqual(['201', IN_PROGRESS]);
    expect(send.outcomes[0]).toMatchObject({ type: 'executed', completionFailed: true });
    expect(log.map((line) => JSON.parse(line).id)).toEqual([send.outcomes[0].id]);
  });

  test("when the release fails, the handler's own error surfaces", async () => {
    const failure = new Error('declined');
    aws.dynamodb.fault = failing(isRelease, 'reset');
    await expect(protect({ storeTimeoutMs: 800 }, () => Promise.reject(failure))(restEvent())).rejects.toBe(
      failure,
    );
    expect(log).toEqual([expect.stringContaining('could not be released')]);
  });

  test('a failed condition without the old item leads to a consistent read', async () => {
    const send = protect();
    const event = restEvent();
    await send(event);
    aws.dynamodb.fault = failing(isClaim, withoutItem);
    expect(gist(await send(event))).toBe('201 replayed');
    expect(aws.dynamodb.calls.at(-1)).toMatchObject({
      operation: 'GetItem',
      input: { ConsistentRead: true },
    });
  });

  test('and if the record has gone by then, to another claim', async () => {
    const send = protect();
    const event = restEvent();
    await send(event);
    aws.dynamodb.fault = async ({ operation, input }) => {
      if (operation !== 'GetItem') return withoutItem;
      await aws.documents.send(
        new DeleteCommand({ TableName: input.TableName, Key: { id: input.Key.id.S } }),
      );
    };
    expect([gist(await send(event)), send.runs]).toEqual(['201', 2]);
  });

  test.each([
    ['no format', 'REMOVE idemFormat', undefined, 'idemFormat is damaged'],
    ['no version', 'REMOVE idemVersion', undefined, 'idemVersion is damaged'],
    ['no owner', 'REMOVE idemOwner', undefined, 'idemOwner is damaged'],
    ['a state of another type', 'SET idemState = :value', 7, 'idemState is damaged'],
    ['a result in a lock', 'SET idemState = :value', 'in_progress', 'idemState is damaged'],
    ['altered data', 'SET idemData = :value', Uint8Array.of(1, 2, 3), 'not kept or is gone'],
    ['no data', 'REMOVE idemData', undefined, 'not kept or is gone'],
    ['no TTL', 'REMOVE expiration', undefined, 'expiration is damaged'],
    ['a newer format', 'SET idemFormat = :value', 99, 'key', STORE_DOWN],
  ])('a record with %s is refused clearly and kept', async (...row) => {
    const [, UpdateExpression, value, detail, answer = UNAVAILABLE] = row;
    const send = protect();
    const event = restEvent();
    await send(event);
    const { id } = send.outcomes[0];
    const ExpressionAttributeValues = value && { ':value': value };
    await aws.documents.send(
      new UpdateCommand({
        TableName: 'idempotency',
        Key: { id },
        UpdateExpression,
        ExpressionAttributeValues,
      }),
    );
    const damaged = await aws.record(id);
    skipSeconds(60);
    const response = await send(event);
    expect([gist(response), send.runs]).toEqual([answer, 1]);
    expect(JSON.parse(response.body).detail).toContain(detail);
    expect(await aws.record(id)).toEqual(damaged);
  });

  test('set-up mistakes throw, name the fix, and the handler does not run', async () => {
    await createTable(aws.direct.AWS_ENDPOINT_URL_DYNAMODB, 'two-keys', ['pk', 'sk']);
    async function expectFix(send, fix) {
      await expect(send(restEvent())).rejects.toMatchObject({
        code: 'store_misconfigured',
        message: expect.stringContaining(fix),
      });
      expect([send.runs, send.outcomes[0].type]).toEqual([0, 'store_misconfigured']);
    }
    await expectFix(protect({ tableName: 'absent' }), 'Create it');
    await expectFix(protect({ tableName: 'two-keys' }), 'attributes option');

    const { IDEMPOTENCY_TABLE } = process.env;
    delete process.env.IDEMPOTENCY_TABLE;
    const withoutTable = protect();
    await withoutTable.started;
    Object.assign(process.env, { IDEMPOTENCY_TABLE });
    await expectFix(withoutTable, 'Set IDEMPOTENCY_TABLE');

    aws.dynamodb.fault = () => ({ status: 400, code: 'AccessDeniedException' });
    await expectFix(protect(), 'dynamodb:PutItem');
    aws.dynamodb.fault = () => ({ status: 400, code: 'InvalidSignatureException' });
    await expectFix(protect(), 'credentials');
  });

  test('attributes fits an existing table with a sort key', async () => {
    await createTable(aws.direct.AWS_ENDPOINT_URL_DYNAMODB, 'two-keys', ['pk', 'sk']);
    const attributes = { partitionKey: 'pk', sortKey: 'sk', ttl: 'ttl' };
    const send = protect({ tableName: 'two-keys', attributes }, (run) =>
      run === 1 ? { statusCode: 500 } : created(run),
    );
    const event = restEvent();
    expect([await send(event), await send(event), await send(event)].map(gist)).toEqual([
      '500',
      '201',
      '201 replayed',
    ]);
    expect(await aws.item('two-keys', { pk: send.outcomes[0].id, sk: 'idempotency' })).toHaveProperty('ttl');
  });
});
