// What real clients throw, against servers that misbehave in each way.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { json } from 'node:stream/consumers';
import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import axios from 'axios';
import got from 'got';
import ky from 'ky';
import pg from 'pg';
import Stripe from 'stripe';
import { Agent, interceptors, request } from 'undici';
import { keptOf, replayedError } from '../../../src/core/base/kept-error.ts';
import { proofOf } from '../../../src/core/steps/proof.ts';

const [NONE, THIS, EVERY] = ['no try', 'this try', 'every try'];
const JSON_TYPE = { 'content-type': 'application/json' };

/** One for each request, of which the last is repeated. */
let replies = [];
const server = http.createServer((incoming, response) => {
  const reply = replies.length > 1 ? replies.shift() : replies[0];
  incoming.resume().on('end', () => reply(response));
});
const agent = new Agent().compose(interceptors.responseError());
let [port, url] = [];
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  port = server.address().port;
  url = `http://127.0.0.1:${port}/`;
});
afterAll(async () => {
  await agent.destroy();
  server.close().closeAllConnections();
});

const status =
  (code, body = { error: { message: 'No.' } }, headers = {}) =>
  (response) =>
    response.writeHead(code, { ...JSON_TYPE, ...headers }).end(JSON.stringify(body));
const hang = () => {};
const reset = (response) => response.socket.resetAndDestroy();
const LOST_REPLIES = {
  'a reset': reset,
  'a closed socket': (response) => response.socket.end(),
  'a reply that is not HTTP': (response) => response.socket.end('Hello\r\n\r\n'),
  'a 200 that is cut off': (response) =>
    response.writeHead(200, { ...JSON_TYPE, 'content-length': 99 }).write('{', () => response.socket.end()),
  'a 200 that is not JSON': (response) => response.writeHead(200, JSON_TYPE).end('<html>'),
  'a 200 that is not gzip': (response) =>
    response.writeHead(200, { ...JSON_TYPE, 'content-encoding': 'gzip' }).end('<html>'),
};

/** Users of these clients must attach the status themselves. */
function check(status) {
  if (status >= 400) throw Object.assign(new Error('The provider refused.'), { status });
}
const strictJson = { responseType: 'json', transitional: { silentJSONParsing: false }, proxy: false };
const timeoutSignal = (ms) => (ms ? AbortSignal.timeout(ms) : undefined);

const PLAIN_CLIENTS = {
  async fetch({ ms, signal = timeoutSignal(ms) }) {
    const response = await fetch(url, { method: 'POST', signal });
    check(response.status);
    return response.json();
  },
  async undici({ ms, signal = timeoutSignal(ms) }) {
    return (await request(url, { method: 'POST', dispatcher: agent, signal })).body.json();
  },
  async 'node:http'({ ms, signal = timeoutSignal(ms) }) {
    const sent = http.request(url, { method: 'POST', signal }).on('error', () => {});
    const [response] = await once(sent.end(), 'response');
    check(response.statusCode);
    return json(response);
  },
  axios: ({ ms, signal }) => axios.post(url, {}, { ...strictJson, timeout: ms, signal }),
  'axios over fetch': ({ ms, signal }) =>
    axios.post(url, {}, { ...strictJson, adapter: 'fetch', timeout: ms, signal }),
  got: ({ ms, signal }) => got.post(url, { timeout: { request: ms }, signal }).json(),
  ky: ({ ms, signal }) => ky.post(url, { timeout: ms ?? false, signal }).json(),
};

function stripe({ ms }) {
  const settings = { host: '127.0.0.1', port, protocol: 'http', telemetry: false, maxNetworkRetries: 0 };
  const client = new Stripe('sk_test_none', { ...settings, timeout: ms });
  client.getInitialNetworkRetryDelay = () => 0;
  return client.paymentIntents.create({ amount: 5, currency: 'eur' }, { idempotencyKey: 'k' });
}

function aws({ ms, signal, maxAttempts = 1 }) {
  const client = new DynamoDBClient({
    endpoint: url,
    region: 'eu-west-1',
    credentials: { accessKeyId: 'none', secretAccessKey: 'none' },
    requestHandler: { requestTimeout: ms, throwOnRequestTimeout: true },
    maxAttempts,
  });
  const put = new PutItemCommand({ TableName: 'orders', Item: { id: { S: '1' } } });
  return client.send(put, { abortSignal: signal }).finally(() => client.destroy());
}

/** Also checks that a plain wrapper changes nothing, and that the saved form of the error proves no more. */
async function proofOfRejection(promise) {
  const error = await promise.then(
    () => Promise.reject(new Error('The client did not throw.')),
    (error) => error,
  );
  const proof = proofOf(error);
  expect(proofOf(new Error('The charge failed.', { cause: error }))).toBe(proof);
  const saved = proofOf(replayedError(JSON.stringify(keptOf(error))));
  return { proof, savedSaysMore: [NONE, THIS, EVERY].indexOf(saved) > [NONE, THIS, EVERY].indexOf(proof) };
}

async function proofAfter(call, ...given) {
  replies = given;
  return (await proofOfRejection(call({}))).proof;
}

describe.each(Object.entries({ ...PLAIN_CLIENTS, stripe, aws }))('%s', (name, call) => {
  const nothing = { proof: NONE, savedSaysMore: false };

  test.each(Object.entries(LOST_REPLIES))('%s proves nothing', async (_what, reply) => {
    replies = [reply];
    expect(await proofOfRejection(call({}))).toEqual(nothing);
  });

  test('a timeout proves nothing', async () => {
    replies = [hang];
    expect(await proofOfRejection(call({ ms: 20 }))).toEqual(nothing);
  });

  if (name !== 'stripe')
    test('an abort proves nothing', async () => {
      const controller = new AbortController();
      replies = [() => controller.abort()];
      expect(await proofOfRejection(call({ signal: controller.signal }))).toEqual(nothing);
    });

  test('a status that leaves the outcome open proves nothing', async () => {
    for (const code of [408, 409, 424, 499, 500, 502, 503, 504]) {
      replies = [status(code)];
      expect([code, await proofOfRejection(call({}))]).toEqual([code, nothing]);
    }
  });
});

test.each(Object.entries(PLAIN_CLIENTS))(
  '%s: a refusal proves this try, or every try',
  async (_name, call) => {
    for (const [proof, codes] of [
      [EVERY, [400, 402, 404, 410, 422]],
      [THIS, [401, 403, 405, 412, 413, 423, 425, 429]],
    ])
      for (const code of codes) expect([code, await proofAfter(call, status(code))]).toEqual([code, proof]);
  },
);

test.each(['axios', 'got', 'undici'])('%s: a body that it has read may say less', async (name) => {
  const proofFor = (code) => proofAfter(PLAIN_CLIENTS[name], status(422, { code }));
  expect(await proofFor('idempotency_key_reused')).toBe(THIS);
  expect(await proofFor('request_in_progress')).toBe(NONE);
});

test.each(['axios', 'got', 'ky'])('%s: a 404 for the page after a 303 proves nothing', async (name) => {
  const created = status(303, {}, { location: '/orders/1' });
  expect(await proofAfter(PLAIN_CLIENTS[name], created, status(404))).toBe(NONE);
});

test('got: its own retry after a lost reply is settled only by a final status', async () => {
  const retry = { methods: ['POST'], limit: 1, calculateDelay: ({ computedValue }) => computedValue && 1 };
  const call = () => got.post(url, { retry });
  expect(await proofAfter(call, reset, status(401))).toBe(NONE);
  expect(await proofAfter(call, reset, status(402))).toBe(EVERY);
});

describe('stripe', () => {
  const replayed = { 'Idempotent-Replayed': 'true' };
  const invalid = { type: 'invalid_request_error', code: 'parameter_unknown' };
  const limited = { type: 'invalid_request_error', code: 'rate_limit' };

  test.each([
    [402, { type: 'card_error', code: 'card_declined' }, {}, EVERY],
    [402, { type: 'card_error', code: 'card_declined' }, replayed, EVERY],
    [400, invalid, {}, THIS],
    [400, invalid, replayed, EVERY],
    [404, { type: 'invalid_request_error', code: 'resource_missing' }, {}, THIS],
    [400, { type: 'idempotency_error' }, {}, THIS],
    [401, { type: 'invalid_request_error', code: 'api_key_expired' }, {}, THIS],
    [409, { type: 'idempotency_error', code: 'idempotency_key_in_use' }, {}, NONE],
    [400, limited, {}, NONE],
    [500, { type: 'api_error' }, replayed, NONE],
  ])('%d %j with %j proves %s', async (code, error, headers, proof) => {
    replies = [status(code, { error }, headers)];
    expect(await proofOfRejection(stripe({}))).toEqual({ proof, savedSaysMore: false });
  });

  test('it retries a reset even with retries off, so a rate limit proves nothing', async () => {
    expect(await proofAfter(stripe, reset, status(429, { error: limited }))).toBe(NONE);
    expect(replies).toHaveLength(1);
  });
});

describe('aws', () => {
  const refusal = (name) => status(400, { __type: `com.amazonaws.dynamodb.v20120810#${name}` });

  test.each([
    ['ConditionalCheckFailedException', THIS],
    ['ValidationException', THIS],
    ['ThrottlingException', THIS],
    ['IdempotentParameterMismatchException', THIS],
    ['TransactionInProgressException', NONE],
  ])('%s proves %s', async (name, proof) => {
    expect(await proofAfter(aws, refusal(name))).toBe(proof);
  });

  test('a condition that fails on its own retry may have met the first try', async () => {
    const call = () => aws({ maxAttempts: 2 });
    expect(await proofAfter(call, reset, refusal('ConditionalCheckFailedException'))).toBe(NONE);
  });
});

describe('pg', () => {
  function message(type, body) {
    const head = Buffer.from(`${type}\0\0\0\0`);
    head.writeInt32BE(body.length + 4, 1);
    return Buffer.concat([head, Buffer.from(body)]);
  }
  const ready = message('Z', 'I');
  const refuse = (code) => (socket) =>
    socket.write(Buffer.concat([message('E', `SERROR\0C${code}\0MNo.\0\0`), ready]));

  test.each([
    ['a duplicate key', refuse('23505'), THIS],
    ['a serialization failure', refuse('40001'), THIS],
    ['an exception of a procedure', refuse('P0001'), THIS],
    ['a commit of unknown outcome', refuse('40003'), NONE],
    ['a shutdown', refuse('57P01'), NONE],
    ["a pooler's lost connection", refuse('08P01'), NONE],
    ['a closed socket', (socket) => socket.end(), NONE],
    ['a reset', (socket) => socket.resetAndDestroy(), NONE],
    ['a timeout', hang, NONE],
  ])('%s', async (_what, reply, proof) => {
    const database = net.createServer((socket) => {
      socket.on('error', () => {});
      socket.once('data', () => {
        socket.write(Buffer.concat([message('R', '\0\0\0\0'), ready]));
        socket.once('data', () => reply(socket));
      });
    });
    await once(database.listen(0, '127.0.0.1'), 'listening');
    const where = { host: '127.0.0.1', port: database.address().port, user: 'shop', ssl: false };
    const client = new pg.Client({ ...where, query_timeout: reply === hang ? 20 : 0 }).on('error', () => {});
    await client.connect();
    const found = await proofOfRejection(client.query('COMMIT'));
    await client.end();
    database.close();
    expect(found).toEqual({ proof, savedSaysMore: false });
  });
});
