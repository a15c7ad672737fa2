// What every way in must get right by itself. The behaviour suite holds the core's rules, and goes through
// all of these variants only under `npm run test:full`.
import { randomBytes, randomUUID } from 'node:crypto';
import { jest } from '@jest/globals';
import { memoryStore } from '../../src/testing.ts';
import { useAws } from '../support/aws.ts';
import { httpApiEvent, restEvent } from '../support/events.ts';
import {
  created,
  EVERY_ADAPTER,
  gate,
  gist,
  header,
  IN_PROGRESS,
  overtake,
  REUSED,
  STORE_DOWN,
  skipSeconds,
  useLog,
} from '../support/harness.ts';

const aws = useAws();
useLog();

const failure = new Error('failed');
const firstRun = (first) => (run) => (run === 1 ? first(run) : created(run));
const holding = (hold) => firstRun((run) => hold.wait().then(() => created(run)));

describe.each(EVERY_ADAPTER)('%s', (_name, protect) => {
  test.each([restEvent, httpApiEvent])(
    'a repeated %p gets the first status, headers and body',
    async (make) => {
      const send = protect();
      const event = make();
      const first = await send(event);
      expect(first).toEqual(created(1));
      expect(await send(event)).toEqual({
        ...first,
        headers: { ...first.headers, 'Idempotent-Replayed': 'true' },
      });
    },
  );

  test('a large binary response is replayed byte for byte', async () => {
    const body = randomBytes(450_000).toString('base64');
    const send = protect({}, () => ({ statusCode: 200, body, isBase64Encoded: true }));
    const event = restEvent();
    await send(event);
    const replay = await send(event);
    expect([gist(replay), replay.isBase64Encoded, replay.body === body]).toEqual([
      '200 replayed',
      true,
      true,
    ]);
  });

  test('the key is refused for another body, path or query, but not for the same JSON respelled', async () => {
    const send = protect();
    const request = { key: randomUUID(), body: '{"a":1,"b":2}' };
    const answer = async (changes) => gist(await send(restEvent({ ...request, ...changes })));
    await answer();
    for (const changes of [{ body: '{"a":1}' }, { path: '/refunds' }, { query: 'all=1' }]) {
      expect(await answer(changes)).toBe(REUSED);
    }
    expect([await answer({ body: '{ "b": 2, "a": 1 }' }), send.runs]).toEqual(['201 replayed', 1]);
  });

  test('two callers with one key each get their own response', async () => {
    const send = protect({ scope: (event) => event.headers.User });
    const key = randomUUID();
    const bodies = [];
    for (const User of ['a', 'b', 'a', 'b'])
      bodies.push((await send(restEvent({ key, headers: { User } }))).body);
    expect(bodies).toEqual([1, 2, 1, 2].map((run) => created(run).body));
  });

  test('a request without a key runs every time, or never if a key is required', async () => {
    const [optional, required] = [protect(), protect({ required: true })];
    const event = restEvent({ key: null });
    expect([await optional(event), await optional(event)]).toEqual([created(1), created(2)]);
    expect([gist(await required(event)), required.runs]).toEqual(['400 idempotency_key_missing', 0]);
  });

  test('a duplicate of a running request is told to retry', async () => {
    const hold = gate();
    const send = protect({}, holding(hold));
    const event = restEvent();
    const first = send(event);
    await hold.reached;
    const duplicate = await send(event);
    hold.open();
    expect([gist(duplicate), header(duplicate, 'Retry-After')]).toEqual([IN_PROGRESS, '1']);
    expect([gist(await first), gist(await send(event)), send.runs]).toEqual(['201', '201 replayed', 1]);
  });

  test("an attempt that outlives its lease leaves its successor's response standing", async () => {
    const hold = gate();
    const send = protect({}, holding(hold));
    const event = restEvent();
    await overtake(send, event, hold);
    expect([(await send(event)).body, send.runs]).toEqual([created(2).body, 2]);
  });

  test("the lock lasts as long as Lambda's deadline", async () => {
    const hold = gate();
    const send = protect({}, holding(hold));
    const event = restEvent();
    const first = send(event, { getRemainingTimeInMillis: () => 600_000 });
    await hold.reached;
    skipSeconds(500);
    const duplicate = await send(event);
    hold.open();
    expect([gist(duplicate), gist(await first)]).toEqual([IN_PROGRESS, '201']);
  });

  test("the handler's error passes on and frees the key", async () => {
    const send = protect(
      {},
      firstRun(() => Promise.reject(failure)),
    );
    const event = restEvent();
    await expect(send(event)).rejects.toBe(failure);
    expect(await send(event)).toEqual(created(2));
  });

  test.each([
    [404, '404 replayed'],
    [503, '201'],
  ])('after a %i, a repeat gets %s', async (statusCode, repeat) => {
    const send = protect(
      {},
      firstRun(() => ({ statusCode })),
    );
    const event = restEvent();
    expect([gist(await send(event)), gist(await send(event))]).toEqual([String(statusCode), repeat]);
  });

  test('a retry carries on after a saved step', async () => {
    const charge = jest.fn(() => 'receipt');
    const send = protect({}, async (run, _event, { idempotency }) => {
      const body = await idempotency.step('charge', charge);
      if (run === 1) throw failure;
      return { statusCode: 201, body };
    });
    const event = restEvent();
    await expect(send(event)).rejects.toBe(failure);
    expect(await send(event)).toMatchObject({ statusCode: 201, body: 'receipt' });
    expect(charge).toHaveBeenCalledTimes(1);
  });

  test.each([
    ['answers over it', () => ({ statusCode: 200, body: '{"paid":false}' })],
    ["lets the next step's error out", ({ step }) => step('mark failed', () => null)],
  ])('a handler that catches the timeout of a step and %s is told to retry', async (_how, goOn) => {
    const charge = jest.fn(async () => created(1)).mockRejectedValueOnce(new Error('timed out'));
    const send = protect({}, (_run, _event, { idempotency }) =>
      idempotency.step('charge', charge).catch(() => goOn(idempotency)),
    );
    const event = restEvent();
    const refusal = await send(event);
    expect([gist(refusal), header(refusal, 'Retry-After')]).toEqual([IN_PROGRESS, '1']);
    // No other try exists, so the words must not say that one is running.
    expect(JSON.parse(refusal.body).detail).toContain('or stopped before its result was known');
    expect(await send(event)).toEqual(created(1));
  });

  test('a record of a newer release gets an answer that clients retry', async () => {
    const current = { state: 'unreadable', reason: 'it is from a newer release', needs: 'newer_release' };
    const send = protect({
      store: { ...memoryStore(), create: async () => ({ type: 'conflict', current }) },
    });
    const refusal = await send(restEvent());
    expect([gist(refusal), header(refusal, 'Retry-After'), send.runs]).toEqual([STORE_DOWN, '1', 0]);
    expect(JSON.parse(refusal.body).detail).toContain('could not be reached or read');
  });

  test('a committed response is replayed, and its writes apply once', async () => {
    const Item = { caller: 'test', name: randomUUID() };
    const send = protect({}, (run, _event, { idempotency }) =>
      idempotency.commit(created(run), [{ Put: { TableName: 'sample-data', Item } }]),
    );
    const event = restEvent();
    expect(await send(event)).toEqual(created(1));
    expect(await send(event)).toMatchObject(created(1));
    const written = send.store?.writes.map(({ Put }) => Put.Item) ?? [await aws.item('sample-data', Item)];
    expect([written, send.runs]).toEqual([[Item], 1]);
  });

  test('when the store is down, the answer is 503 and the handler does not run', async () => {
    aws.dynamodb.fault = () => 'reset';
    const send = protect({ store: undefined, storeTimeoutMs: 50 });
    expect([gist(await send(restEvent())), send.runs]).toEqual([STORE_DOWN, 0]);
  });
});
