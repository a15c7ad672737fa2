import { jest } from '@jest/globals';
import { Hono } from 'hono';
import { withIdempotency } from '../../../src/index.ts';
import { memoryStore } from '../../../src/testing.ts';
import { lambdaContext } from '../../support/events.ts';
import { created, gist, ON_EVENTS, useLog } from '../../support/harness.ts';

useLog();

const headers = { 'Idempotency-Key': 'k' };
const appSync = (sent) => ({
  arguments: { amount: 1 },
  request: { headers: sent },
  info: { fieldName: 'pay' },
});
const webSocket = { connectionId: 'c', routeKey: 'pay' };
const unsupported = (fix) => ({ code: 'event_unsupported', message: expect.stringContaining(fix) });

const WITH_KEY = Object.entries({
  'an AppSync resolver': appSync({ 'idempotency-key': 'k' }),
  'a batch of AppSync calls': [appSync({}), appSync(headers)],
  "Serverless Framework's custom integration": { method: 'POST', body: { amount: 1 }, headers },
  "API Gateway's passthrough template": { 'body-json': {}, params: { header: headers } },
  'a template that says header': { body: {}, header: headers },
  "h3's event": { node: { req: { headers } } },
  'Lambda@Edge': { Records: [{ cf: { request: { headers: { 'idempotency-key': [{ value: 'k' }] } } } }] },
  'a WebSocket message': {
    requestContext: webSocket,
    body: '{}',
    multiValueHeaders: { 'Idempotency-Key': ['k'] },
  },
  'a body that poses as a warmer': { ping: true, headers },
});
const WITHOUT_KEY = Object.entries({
  'an AppSync resolver': appSync({}),
  'a direct call': { orderId: 1 },
  'a direct call with a number': 7,
  'a WebSocket message': { requestContext: webSocket, body: '{}' },
  'a Cognito trigger': { triggerSource: 'PostConfirmation_ConfirmSignUp', request: {} },
  'a schedule with content': { 'detail-type': 'Scheduled Event', detail: { bill: 'all' } },
  'a ping that is not true': { ping: 'pong' },
});
const HARMLESS = Object.entries({
  "a REST API's authorizer": { type: 'REQUEST', methodArn: 'arn', httpMethod: 'POST', headers },
  "an HTTP API's authorizer": { routeArn: 'arn', requestContext: { http: { method: 'POST' } }, headers },
  "AppSync's authorizer": {
    authorizationToken: 't',
    requestContext: { apiId: 'a' },
    requestHeaders: headers,
  },
  "a WebSocket's $connect": { requestContext: webSocket, headers },
  'an empty event': {},
  'an empty schedule': { 'detail-type': 'Scheduled Event', detail: {} },
  'serverless-plugin-warmup': { source: 'serverless-plugin-warmup' },
  warmer: { warmer: true, concurrency: 2 },
  warmup: { warmup: true },
  ping: { ping: true },
});

describe.each(ON_EVENTS)('%s', (_name, protect) => {
  test.each(WITH_KEY)('%s is refused if it has a key', async (_what, event) => {
    const send = protect();
    await expect(send(event)).rejects.toMatchObject(unsupported('once()'));
    expect([send.runs, send.outcomes[0].type]).toEqual([0, 'event_unsupported']);
  });

  test.each(WITHOUT_KEY)(
    '%s without a key is refused only by a route that expects one',
    async (_what, event) => {
      expect(gist(await protect()(event))).toBe('201');
      for (const options of [{ required: true }, { key: () => 'k' }])
        await expect(protect(options)(event)).rejects.toMatchObject(unsupported('once()'));
    },
  );

  test.each(HARMLESS)('%s passes', async (_what, event) => {
    expect(gist(await protect({ required: true })(event))).toBe('201');
  });

  describe('under observe', () => {
    const event = appSync(headers);

    test('such an event runs, and is reported', async () => {
      const send = protect({ mode: 'observe' });
      expect(gist(await send(event))).toBe('201');
      expect(send.outcomes).toMatchObject([{ type: 'event_unsupported', observed: true }]);
    });

    test.each([
      ['a response', created(1)],
      ['nothing', undefined],
    ])('it fails if the handler tries a step and returns %s', async (_what, result) => {
      const work = jest.fn();
      const send = protect({ mode: 'observe' }, (_run, _event, { idempotency }) =>
        idempotency.step('charge', work).catch(() => result),
      );
      await expect(send(event)).rejects.toMatchObject(unsupported('once()'));
      expect(work).not.toHaveBeenCalled();
    });

    test('it does not get around authorize', async () => {
      const send = protect({ mode: 'observe', authorize: () => false });
      await expect(send(event)).rejects.toMatchObject(unsupported('once()'));
      expect(send.runs).toBe(0);
    });
  });
});

test.each([
  ['a Request without a key', () => new Request('http://localhost/sales', { method: 'POST' })],
  [
    "a framework's object around a Request",
    () => ({ request: new Request('http://localhost/', { headers }) }),
  ],
])('%s is pointed to the fetch entry', async (_what, newArgument) => {
  const handler = jest.fn();
  const route = withIdempotency(handler, { store: memoryStore() });
  await expect(route(newArgument(), lambdaContext())).rejects.toMatchObject(
    unsupported('idempotency-layer/fetch'),
  );
  expect(handler).not.toHaveBeenCalled();
});

test("Hono's context is refused if its request has a key", async () => {
  const handler = jest.fn((c) => c.text('ran'));
  const app = new Hono().post('/', withIdempotency(handler, { store: memoryStore() }));
  app.onError((error, c) => c.text(error.code));
  expect(await (await app.request('/', { method: 'POST', headers })).text()).toBe('event_unsupported');
  expect(handler).not.toHaveBeenCalled();
});

test.each([FormData, URLSearchParams, Map])("a server action's %p is no empty event", async (Fields) => {
  const fields = new Fields();
  fields.set('key', 'k');
  const action = jest.fn();
  const route = withIdempotency(action, { store: memoryStore(), key: (form) => form.get('key') });
  await expect(route(fields)).rejects.toMatchObject(unsupported('once()'));
  expect(action).not.toHaveBeenCalled();
});
