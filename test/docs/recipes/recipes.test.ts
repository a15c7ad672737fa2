import { randomUUID } from 'node:crypto';
import { jest } from '@jest/globals';
import middy from '@middy/core';
import { idempotency, withIdempotency } from 'idempotency-layer';
import { testEvent } from 'idempotency-layer/testing';
import { useAws } from '../../support/aws.ts';
import { httpApiEvent, lambdaContext, restEvent } from '../../support/events.ts';
import { gist, header, skipSeconds } from '../../support/harness.ts';
import { blockOf, gistsOf, recipe, runFragment } from './recipe.ts';

const aws = useAws();
afterEach(() => jest.restoreAllMocks());

const creating = () => jest.fn(async () => ({ statusCode: 201, body: randomUUID() }));

test.each([
  ['the same person', {}, '201 replayed'],
  ['the same person with a refreshed token', { iat: 2, exp: 3 }, '201 replayed'],
  ['a colleague', { principalId: 'other' }, '409 conflict'],
  ['another tenant', { tenantId: 'other' }, '201'],
])("a Lambda authorizer's tenant: a repeat from %s", async (_name, change, expected) => {
  const code = `return ${blockOf('callers', 'Behind a Lambda authorizer')}`;
  const handler = middy(creating()).use(await runFragment(code, { idempotency }));
  const send = (event) => handler(event, lambdaContext());
  const key = randomUUID();
  const first = { tenantId: 't', principalId: 'p', iat: 1, exp: 2 };
  const from = (authorizer) => restEvent({ key, context: { authorizer } });
  expect(await gistsOf(send, from(first), from({ ...first, ...change }))).toEqual(['201', expected]);
});

async function webhook(receiveEvent) {
  const hasValidSignature = ({ headers }) => headers.signature.startsWith('good');
  const app = { receiveEvent, hasValidSignature };
  return (await recipe('webhooks', 'Handle each event once', { app })).send;
}

function delivery(signature, body, headers?, subscriber = 'a') {
  const path = `/webhooks/payments/${subscriber}`;
  const event = httpApiEvent({ key: null, path, headers: { signature, ...headers }, body });
  return { ...event, pathParameters: { subscriber } };
}

test.each([302, 400, 404, 422, 500])(
  'a webhook that was answered %i is handled when redelivered',
  async (statusCode) => {
    const send = await webhook(creating().mockResolvedValueOnce({ statusCode }));
    const event = delivery('good', JSON.stringify({ id: randomUUID() }));
    expect(await gistsOf(send, event, event, event)).toEqual([`${statusCode}`, '201', '201 replayed']);
  },
);

test('two subscribers each get a webhook with one event id', async () => {
  const send = await webhook(creating());
  const [toA, toB] = ['a', 'b'].map((subscriber) => delivery('good', '{"id":"evt_2"}', {}, subscriber));
  expect(await gistsOf(send, toA, toB, toB)).toEqual(['201', '201', '201 replayed']);
});

test("a webhook's event id", async () => {
  const send = await webhook(creating());
  const answers = await gistsOf(
    send,
    delivery('forged', '{"id":"evt_1"}'),
    delivery('good-1', '{"id":"evt_1","attempt":1}'),
    delivery('good-2', Buffer.from('{"id":"evt_1","attempt":2}'), { 'X-Delivery': '2' }),
    delivery('good-3', '{"id":"evt_1"}', { Host: 'other.example.com' }),
    delivery('good-4', '{}'),
  );
  expect(answers).toEqual([
    '403 forbidden',
    '201',
    '201 replayed',
    '409 conflict',
    '400 idempotency_key_missing',
  ]);
  skipSeconds(3 * 86_400);
  expect(gist(await send(delivery('good-5', '{"id":"evt_1"}')))).toBe('201 replayed');
  skipSeconds(86_400 + 60);
  expect(gist(await send(delivery('good-6', '{"id":"evt_1"}')))).toBe('201');
});

test('moving over from Powertools on its table', async () => {
  const createSale = creating();
  const { send, previous } = await recipe('powertools', 'Switch an HTTP handler', { app: { createSale } });
  const [bridged, unbridged] = [restEvent(), restEvent()];
  const before = await previous(bridged, lambdaContext());
  expect((await send(bridged)).body).toBe(before.body);
  expect(gist(await send(bridged))).toBe('201 replayed');
  expect(createSale).toHaveBeenCalledTimes(1);

  await previous(unbridged, lambdaContext());
  await withIdempotency(createSale)(unbridged, lambdaContext());
  expect(createSale).toHaveBeenCalledTimes(3);
});

test('the Middy chain replays to its own user, after authentication and with CORS headers', async () => {
  const authenticate = {
    before({ event }) {
      if (!event.headers.Login) throw Object.assign(new Error('Log in.'), { statusCode: 401, expose: true });
      event.user = { id: event.headers.Login };
    },
  };
  const { send } = await recipe('middy', 'The middleware', { app: { authenticate, createSale: creating() } });
  const key = randomUUID();
  const from = (Login) => testEvent({ key, headers: { Login }, body: {} });
  const gists = await gistsOf(send, from('ann'), from('ann'), from('bob'), from(undefined));
  expect(gists).toEqual(['201', '201 replayed', '201', '401']);
  expect(header(await send(from('ann')), 'Access-Control-Allow-Origin')).toBe('https://app.example.com');
});

test('secrets from Secrets Manager keep a response out of the table, and it still replays', async () => {
  const getSecret = jest.fn(async () => [randomUUID()]);
  const modules = { '@aws-lambda-powertools/parameters/secrets': { getSecret } };
  const createSale = async () => ({ statusCode: 201, body: 'A sale for Ann' });
  const { send } = await recipe('data', 'Encrypt it', { app: { createSale }, modules });
  const event = restEvent();
  expect(await gistsOf(send, event, event)).toEqual(['201', '201 replayed']);
  const stored = await aws.record(aws.dynamodb.calls[0].input.Item.id.S);
  expect(Buffer.from(stored.idemData).toString()).not.toContain('Ann');
  expect(getSecret).toHaveBeenCalledTimes(1);
});
