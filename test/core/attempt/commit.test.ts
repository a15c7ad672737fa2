import { randomUUID } from 'node:crypto';
import { GetItemCommand } from '@aws-sdk/client-dynamodb';
import { NumberValue } from '@aws-sdk/lib-dynamodb';
import { jest } from '@jest/globals';
import { useAws } from '../../support/aws.ts';
import { httpApiEvent, restEvent } from '../../support/events.ts';
import { failing, isCommit } from '../../support/fault-proxy.ts';
import {
  created,
  EVERYWHERE,
  gate,
  gist,
  IN_PROGRESS,
  ON_AWS_WITH_APPS,
  ON_EVENTS,
  overtake,
  skipSeconds,
  useLog,
} from '../../support/harness.ts';

const aws = useAws();
useLog();

const TableName = 'sample-data';
const cancelled = (...codes) => ({
  status: 400,
  code: 'TransactionCanceledException',
  members: { CancellationReasons: codes.map((Code) => ({ Code })) },
});

const LANDED_LATE = { ...cancelled('ConditionalCheckFailed', 'None'), applied: true };

/** A business write that counts how often it was applied. */
function counter() {
  const Key = { caller: 'test', name: randomUUID() };
  const Update = {
    TableName,
    Key,
    UpdateExpression: 'ADD applied :one',
    ExpressionAttributeValues: { ':one': 1 },
  };
  const writes = [{ Update }];
  return {
    Key,
    writes,
    applied: async () => (await aws.item(TableName, Key))?.applied ?? 0,
    handler: (run, _event, { idempotency }) => idempotency.commit(created(run), writes),
  };
}

const impossible = () => ({
  ConditionCheck: { TableName, Key: counter().Key, ConditionExpression: 'attribute_exists(applied)' },
});

describe.each(ON_AWS_WITH_APPS)('%s', (name, protect) => {
  test('a commit replaces the completing write, unless hooks are to follow it', async () => {
    const { handler, applied } = counter();
    const send = protect({}, handler);
    const event = restEvent();
    expect(await send(event)).toEqual(created(1));
    expect(aws.operations()).toEqual([
      'PutItem',
      'TransactWriteItems',
      ...(name.startsWith('Middy') ? ['PutItem'] : []),
    ]);
    expect([gist(await send(event)), await applied()]).toEqual(['201 replayed', 1]);
  });

  test('without a key it applies the writes alone, once despite a lost reply', async () => {
    const { handler, applied } = counter();
    aws.dynamodb.fault = failing(isCommit, 'drop-reply', 1);
    expect(await protect({}, handler)(restEvent({ key: null }))).toEqual(created(1));
    expect(await applied()).toBe(1);
    expect(aws.dynamodb.calls.map(({ input }) => input.TransactItems.length)).toEqual([1, 1]);
  });

  test('writes take the values that the document client takes', async () => {
    const { Key } = counter();
    const values = {
      n: 1.5,
      big: 2n ** 70n,
      exact: NumberValue.from('0.12345678901234567890123'),
      none: undefined,
    };
    const Item = {
      ...Key,
      ...values,
      bytes: Buffer.from('hi'),
      set: new Set(['a']),
      map: { list: [null, true] },
    };
    await protect({}, (run, _event, { idempotency }) =>
      idempotency.commit(created(run), [{ Put: { TableName, Item } }]),
    )(restEvent());
    const raw = { caller: { S: Key.caller }, name: { S: Key.name } };
    expect((await aws.documents.send(new GetItemCommand({ TableName, Key: raw }))).Item).toEqual({
      ...raw,
      n: { N: '1.5' },
      big: { N: '1180591620717411303424' },
      exact: { N: '0.12345678901234567890123' },
      bytes: { B: Uint8Array.of(104, 105) },
      set: { SS: ['a'] },
      map: { M: { list: { L: [{ NULL: true }, { BOOL: true }] } } },
    });
  });

  test("a user's failed condition writes nothing, lines up with the writes, and frees the key", async () => {
    const { writes, applied } = counter();
    const send = protect({}, (run, _event, { idempotency }) =>
      idempotency.commit(created(run), run === 1 ? [...writes, impossible()] : writes),
    );
    const event = restEvent();
    const error = await send(event).catch((thrown) => thrown);
    expect(error.name).toBe('TransactionCanceledException');
    expect(error.CancellationReasons.map(({ Code }) => Code)).toEqual(['None', 'ConditionalCheckFailed']);
    expect(await applied()).toBe(0);
    expect([gist(await send(event)), await applied()]).toEqual(['201', 1]);
  });

  test('a rejected commit may be followed by another, and a successful one may not', async () => {
    const { writes, applied } = counter();
    const errors = [];
    const send = protect({}, async (run, _event, { idempotency: { commit } }) => {
      const attempts = [
        [impossible()],
        [{ Put: { TableName: 'absent', Item: { id: 'a' } } }],
        writes,
        writes,
      ];
      for (const attempt of attempts)
        await commit(created(run), attempt).catch((error) => errors.push(error));
      return created(run);
    });
    await send(restEvent());
    expect(errors.map(({ name }) => name)).toEqual([
      'TransactionCanceledException',
      'ResourceNotFoundException',
      'IdempotencyError',
    ]);
    expect([errors[2].code, await applied()]).toEqual(['commit_invalid', 1]);
  });

  test('99 writes fit, and 100 are refused before anything is sent', async () => {
    const send = protect({ storeTimeoutMs: 20_000 }, (run, _event, { idempotency }) =>
      idempotency.commit(
        created(run),
        Array.from({ length: 101 - run }, () => counter().writes[0]),
      ),
    );
    const event = restEvent();
    await expect(send(event)).rejects.toMatchObject({
      code: 'commit_invalid',
      message: expect.stringContaining('99'),
    });
    expect(aws.operations()).not.toContain('TransactWriteItems');
    expect(gist(await send(event))).toBe('201');
  });

  test.each([
    ['a lost reply', 'drop-reply'],
    ["a duplicate's claim", cancelled('None', 'TransactionConflict')],
    ['a conflict on the business item', cancelled('TransactionConflict', 'None')],
    ['its own earlier try', { status: 400, code: 'TransactionInProgressException' }],
    [
      'a condition that failed while the lock was not judged',
      cancelled('ConditionalCheckFailed', 'ThrottlingError'),
    ],
  ])('a commit that meets %s goes through, once', async (_what, fault) => {
    const { handler, applied } = counter();
    const send = protect({}, handler);
    const event = restEvent();
    aws.dynamodb.fault = failing(isCommit, fault, 1);
    expect([gist(await send(event)), gist(await send(event)), await applied()]).toEqual([
      '201',
      '201 replayed',
      1,
    ]);
  });

  test("a busy item of the user's gives DynamoDB's error, and frees the key", async () => {
    const send = protect({ storeTimeoutMs: 3000 }, counter().handler);
    const event = restEvent();
    // The clock jumps with the first conflict, so that no later try is cut off by the end of the time.
    const realNow = performance.now.bind(performance);
    aws.dynamodb.fault = (call) => {
      if (!isCommit(call)) return undefined;
      jest.spyOn(performance, 'now').mockImplementation(() => realNow() + 3000);
      return cancelled('TransactionConflict', 'None');
    };
    const error = await send(event).catch((thrown) => thrown);
    expect(error.CancellationReasons).toEqual([{ Code: 'TransactionConflict' }]);
    aws.dynamodb.fault = undefined;
    expect(gist(await send(event))).toBe('201');
  });

  test('a transaction that DynamoDB refuses over our own record is not tried again', async () => {
    aws.dynamodb.fault = failing(isCommit, cancelled('None', 'ValidationError'));
    await expect(protect({}, counter().handler)(restEvent())).rejects.toMatchObject({
      name: 'TransactionCanceledException',
    });
    expect(aws.dynamodb.calls.filter(isCommit)).toHaveLength(1);
  });

  test('an applied commit is recognised even where request tokens are ignored', async () => {
    const { handler, applied } = counter();
    aws.dynamodb.fault = failing(isCommit, {
      ...cancelled('ConditionalCheckFailed', 'ConditionalCheckFailed'),
      applied: true,
    });
    expect([gist(await protect({}, handler)(restEvent())), await applied()]).toEqual(['201', 1]);
  });

  test.each([
    ['was applied', 'drop-reply', '201 replayed', 1],
    ['was not applied', 'reset', IN_PROGRESS, 0],
  ])('a commit of unknown outcome that %s never releases the key', async (_what, fault, retry, effects) => {
    const { handler, applied } = counter();
    const send = protect({ storeTimeoutMs: 800 }, handler);
    const event = restEvent();
    aws.dynamodb.fault = failing(isCommit, fault);
    await expect(send(event)).rejects.toMatchObject({ code: 'store_unavailable' });
    expect([gist(await send(event)), await applied(), send.runs]).toEqual([retry, effects, 1]);
    expect(aws.operations()).not.toContain('DeleteItem');
  });

  test.each([
    ['lets the error out', (committing) => committing],
    ['catches the error', (committing) => committing.catch(() => ({ statusCode: 200, body: 'wrong' }))],
  ])('with the lock lost nothing is written, and a handler that %s gives 409', async (_how, handle) => {
    const { handler, applied } = counter();
    const hold = gate();
    const send = protect({}, async (run, ...rest) => {
      if (run === 1) await hold.wait();
      return handle(handler(run, ...rest));
    });
    const event = restEvent();
    const first = await overtake(send, event, hold);
    expect([gist(first), await applied()]).toEqual([IN_PROGRESS, 1]);
    expect((await send(event)).body).toBe(created(2).body);
  });

  test.each([
    ['an unknown commit, with a 400', 'drop-reply', () => ({ statusCode: 400 })],
    ['a rejection, with a 402', LANDED_LATE, () => ({ statusCode: 402 })],
    ['a rejection, with a 409', LANDED_LATE, () => ({ statusCode: 409 })],
    [
      'a rejection, with another commit',
      LANDED_LATE,
      (commit) => commit({ statusCode: 200 }, counter().writes),
    ],
  ])(
    'a handler that answers %s is overruled if the commit was applied after all',
    async (_what, fault, answer) => {
      const { handler, applied } = counter();
      const send = protect({ storeTimeoutMs: 800 }, (run, event, context) =>
        handler(run, event, context).catch(() => {
          aws.dynamodb.fault = undefined;
          return answer(context.idempotency.commit);
        }),
      );
      const event = restEvent();
      aws.dynamodb.fault = failing(isCommit, fault);
      expect([gist(await send(event)), gist(await send(event)), await applied()]).toEqual([
        IN_PROGRESS,
        '201 replayed',
        1,
      ]);
    },
  );

  test('an overflowing response is uploaded before the transaction', async () => {
    const { writes, applied } = counter();
    const response = { statusCode: 201, body: randomUUID().repeat(10_000) };
    const send = protect({}, (_run, _event, { idempotency }) => idempotency.commit(response, writes));
    const event = restEvent();
    aws.s3.fault = async ({ method }) => (method === 'PUT' && (await applied()) > 0 ? 'reset' : undefined);
    await send(event);
    expect([(await send(event)).body === response.body, await applied()]).toEqual([true, 1]);
    expect(aws.s3.calls.map(({ method }) => method)).toEqual(['PUT', 'GET']);
  });
});

describe.each(EVERYWHERE)('%s', (_name, protect) => {
  test.each([
    ['throws', () => Promise.reject(new Error('late'))],
    ['returns 500', () => ({ statusCode: 500 })],
  ])('the committed response stands if the handler then %s', async (_how, then) => {
    const { handler } = counter();
    const send = protect({}, (...args) => handler(...args).then(then));
    const event = restEvent();
    await send(event).catch(() => {});
    expect([(await send(event)).body, send.runs]).toEqual([created(1).body, 1]);
  });

  test('a commit that the handler forgot to await is waited for, and a later one is refused', async () => {
    let commit;
    const send = protect({}, (run, _event, { idempotency }) => {
      commit = idempotency.commit;
      if (run === 1) commit(created(run), counter().writes);
      return run === 1 ? { statusCode: 500 } : created(run);
    });
    const event = restEvent();
    await send(event);
    expect(gist(await send(event))).toBe('201 replayed');
    await send(restEvent());
    await expect(commit(created(3), [])).rejects.toMatchObject({ code: 'commit_invalid' });
  });

  test('a derived key is the same on a retry, and differs by caller, key, request and name', async () => {
    const send = protect({}, (_run, _event, { idempotency: { derivedKey } }) => ({
      statusCode: 503,
      body: `${derivedKey('charge')} ${derivedKey('refund')}`,
    }));
    const key = randomUUID();
    const requests = [
      { key },
      {},
      { key, context: { identity: { apiKeyId: 'b' } } },
      { key: null },
      { key: null },
    ];
    const keysFor = async (request) => (await send(restEvent(request))).body.split(' ');
    const derived = [];
    for (const request of requests) derived.push(...(await keysFor(request)));
    expect(new Set(derived).size).toBe(10);
    expect(derived.join('')).toMatch(/^[\da-f]{320}$/);
    expect(await keysFor({ key })).toEqual(derived.slice(0, 2));
    skipSeconds(86_401);
    expect(await keysFor({ key, body: '{}' })).not.toContain(derived[0]);
  });
});

describe.each(ON_EVENTS)('%s', (_name, protect) => {
  test.each([
    ['with a key', undefined],
    ['without one', null],
  ])('a fetch Response is refused %s, and nothing is written', async (_how, key) => {
    const { writes, applied } = counter();
    const send = protect({}, (_run, _event, { idempotency }) =>
      idempotency.commit(Response.json({}), writes),
    );
    await expect(send(httpApiEvent({ key }))).rejects.toMatchObject({ code: 'commit_invalid' });
    expect(send.store?.writes.length ?? (await applied())).toBe(0);
  });
});
