import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InvokeStore, InvokeStoreBase } from '@aws/lambda-invoke-store';
import { handle } from '@hono/aws-lambda';
import { jest } from '@jest/globals';
import express from 'express';
import { Hono } from 'hono';
import { createTable } from '../../../sample/local/stores.ts';
import { idempotency } from '../../../src/express.ts';
import { withIdempotency } from '../../../src/index.ts';
import { useAws } from '../../support/aws.ts';
import { httpApiEvent, lambdaContext, restEvent } from '../../support/events.ts';
import { gist, REUSED } from '../../support/harness.ts';
import { onLambda } from '../../support/hosts.ts';
import { optionsWith } from './support/native.ts';

const aws = useAws();
beforeAll(() => createTable(aws.direct.AWS_ENDPOINT_URL_DYNAMODB, 'sales', ['id']));

const page = readFileSync('docs/apps.md', 'utf8');
// Inside the project, so that its packages are found.
mkdirSync('.local', { recursive: true });
const directory = mkdtempSync(join(process.cwd(), '.local', 'apps-'));
afterAll(() => rmSync(directory, { recursive: true }));

/** Loads the code under a heading, with `app` as its `./app.js`. */
function example(heading, app = {}) {
  const code = /```js\n(.*?)```/s.exec(page.split(`\n## ${heading}\n`)[1])[1];
  const folder = mkdtempSync(join(directory, 'example-'));
  globalThis.app = app;
  writeFileSync(join(folder, 'app.js'), `export const { ${Object.keys(app)} } = globalThis.app;`);
  writeFileSync(join(folder, 'index.js'), code);
  return import(join(folder, 'index.js'));
}

const user = { id: 'ann' };
const created = (_req, res) => res.status(201).json({});
const shop = () => ({
  newSale: jest.fn((order) => ({ ...order, id: crypto.randomUUID() })),
  put: (Item) => [{ Put: { TableName: 'sales', Item } }],
});
const gatewayEvent = (request) => httpApiEvent({ ...request, context: { domainName: 'api.example.com' } });

test.each([
  ['Hono', (c, next) => c.set('user', user) ?? next()],
  ['Express', (req, _res, next) => next(void Object.assign(req, { user }))],
  ['Fastify', async (request) => void Object.assign(request, { user })],
])('the %s example saves the sale once', async (heading, authenticate) => {
  const app = shop();
  const { handler } = await example(heading, { ...app, authenticate });
  const event = gatewayEvent();
  const sale = JSON.parse((await handler(event, lambdaContext())).body);
  expect(gist(await handler(event, lambdaContext()))).toBe('201 replayed');
  expect(app.newSale.mock.calls).toEqual([[{ amount: 1 }]]);
  expect(await aws.item('sales', { id: sale.id })).toEqual(sale);
});

test('the fetch example saves the sale once', async () => {
  const app = shop();
  const { POST } = await example('Next.js and other fetch handlers', { ...app, userIdOf: () => user.id });
  const init = { method: 'POST', headers: { 'Idempotency-Key': crypto.randomUUID() }, body: '{"amount":1}' };
  const post = () => POST(new Request('http://127.0.0.1/sales', init));
  const sale = await (await post()).json();
  expect([await (await post()).json(), await aws.item('sales', { id: sale.id })]).toEqual([sale, sale]);
  expect(app.newSale.mock.calls).toEqual([[{ amount: 1 }]]);
});

test("with exposeContext, Lambda's tenant counts under serverless-express", async () => {
  const { exposeContext } = await example("Lambda's context under serverless-express");
  const send = await onLambda('Express', express().use(exposeContext, idempotency(optionsWith()), created));
  const event = restEvent();
  await send(event, { ...lambdaContext(), tenantId: 'a' });
  expect(gist(await send(event, { ...lambdaContext(), tenantId: 'b' }))).toBe('409 conflict');
});

test("without it, the tenant is the runtime's", async () => {
  const store = await InvokeStore.getInstanceAsync(true);
  const send = await onLambda('Express', express().use(idempotency(optionsWith()), created));
  const event = restEvent();
  const asTenant = (id) =>
    store.run({ [InvokeStoreBase.PROTECTED_KEYS.TENANT_ID]: id }, () => send(event, lambdaContext()));
  await asTenant('a');
  expect(gist(await asTenant('b'))).toBe('409 conflict');
  expect(gist(await asTenant('a'))).toBe('201 replayed');
});

test('the Web Function example serves where it is told to', async () => {
  process.env.AWS_LAMBDA_HTTP_ENDPOINT = '127.0.0.1:0';
  const app = express().use(idempotency({ scope: () => 'public' }), created);
  const { server } = await example('Web Functions and other servers', { app });
  if (!server.listening) await once(server, 'listening');
  const post = () =>
    fetch(`http://127.0.0.1:${server.address().port}`, {
      method: 'POST',
      headers: { 'Idempotency-Key': 'k' },
    });
  await post();
  const replay = await post();
  server.close().closeAllConnections();
  expect(replay.headers.get('Idempotent-Replayed')).toBe('true');
});

test('a Hono app can still be wrapped from outside', async () => {
  const charge = jest.fn(async (order, key) => ({ ...order, key }));
  const app = new Hono().post('/charges', async (c) => {
    const { derivedKey } = c.env.lambdaContext.idempotency;
    return c.json(await charge(await c.req.json(), derivedKey('charge')), 201);
  });
  const handler = withIdempotency(handle(app));
  const event = gatewayEvent({ path: '/charges' });
  expect(gist(await handler(event, lambdaContext()))).toBe('201');
  expect(gist(await handler(event, lambdaContext()))).toBe('201 replayed');
  expect(gist(await handler({ ...event, body: '{}' }, lambdaContext()))).toBe(REUSED);
  expect(charge.mock.calls).toEqual([[{ amount: 1 }, expect.stringMatching(/^[\da-f]{32}$/)]]);
});
