import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Router } from '@aws-lambda-powertools/event-handler/http';
import { jest } from '@jest/globals';
import { Hono } from 'hono';
import { withIdempotency } from '../../../src/fetch.ts';
import { httpApiEvent, lambdaContext, restEvent } from '../../support/events.ts';
import { gate, gist, IN_PROGRESS, REUSED, skipSeconds, UNAVAILABLE, useLog } from '../../support/harness.ts';
import { optionsWith } from './support/native.ts';

useLog();

const post = ({ key = 'k', body = '{"amount":1}', headers } = {}) =>
  new Request('https://shop.example/sales', {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', ...(key && { 'Idempotency-Key': key }), ...headers },
    body,
    duplex: 'half',
  });
const created = () => Response.json({ id: 1 }, { status: 201 });
const route = (handler, options) => withIdempotency(handler, optionsWith(options));
const throwing = (thrown) => jest.fn(created).mockImplementationOnce(() => Promise.reject(thrown));

async function gistOf(answering) {
  const response = await answering;
  const headers = Object.fromEntries(response.headers);
  return gist({ statusCode: response.status, headers, body: await response.text() });
}

test.each(['k', null])(
  'with the key %p, the handler gets the request unread, the context, and the other arguments',
  async (key) => {
    const [request, next] = [post({ key }), { params: { id: '7' } }];
    const handler = jest.fn(async (given, { step }) => Response.json(await step('read', () => given.json())));
    expect(await (await route(handler)(request, next, 'last')).json()).toEqual({ amount: 1 });
    const [given, _idempotency, ...rest] = handler.mock.lastCall;
    expect([given === request, rest]).toEqual([true, [next, 'last']]);
  },
);

test.each(['k', null])("with the key %p, the handler runs in its caller's async context", async (key) => {
  const user = new AsyncLocalStorage();
  const create = route(async (_request, { step }) => new Response(await step('who', () => user.getStore())));
  expect(await (await user.run('ann', create, post({ key }))).text()).toBe('ann');
});

test('scope, access and authorize get the request and the next argument', async () => {
  const callbacks = {
    scope: jest.fn(() => 'ann'),
    access: jest.fn(() => 'all'),
    authorize: jest.fn(() => true),
  };
  const [request, next] = [post(), { user: 'ann' }];
  await route(created, callbacks)(request, next, 'last');
  for (const { mock } of Object.values(callbacks))
    expect(mock.calls.map((args) => [args[0] === request, ...args.slice(1)])).toEqual([[true, next]]);
});

test('a handler and a scope are required', () => {
  expect(() => withIdempotency(created, {})).toThrow('The scope option is required');
  expect(() => withIdempotency(optionsWith(), optionsWith())).toThrow('takes the handler first');
});

test.each([
  ['one object', { request: post() }],
  ["Lambda's event", restEvent()],
  ['nothing', undefined],
])('%s in place of a Request is refused', async (_what, first) => {
  const handler = jest.fn(created);
  await expect(route(handler)(first)).rejects.toMatchObject({
    code: 'event_unsupported',
    message: expect.stringContaining('(c) => handler(c.request, c)'),
  });
  expect(handler).not.toHaveBeenCalled();
});

test('a wrapper inside another is refused, since a replay would skip its options', async () => {
  const inner = route(created, { authorize: () => true });
  await expect(route((request) => inner(request))(post())).rejects.toThrow('twice');
});

test("Hono's context can be the next argument", async () => {
  const create = route(created);
  const app = new Hono().post('/sales', (c) => create(c.req.raw, c));
  expect([await gistOf(app.fetch(post())), await gistOf(app.fetch(post()))]).toEqual(['201', '201 replayed']);
});

describe('the body', () => {
  describe.each(['authorize', 'key', 'scope', 'access', 'fingerprint'])('in %s', (name) => {
    test.each([
      ['as text', (request) => request.text()],
      ['as a stream', (request) => new Response(request.body).text()],
      ['by a library that hides errors', (request) => (async () => request.text())().catch(() => 'none')],
    ])('cannot be taken %s', async (_how, callback) => {
      const handler = jest.fn(created);
      await expect(route(handler, { [name]: callback })(post())).rejects.toMatchObject({
        code: 'options_invalid',
        message: expect.stringMatching(`The ${name} option .*request.clone()`),
      });
      expect(handler).not.toHaveBeenCalled();
    });

    test('can be read from a clone', async () => {
      const create = route(async (request) => new Response(await request.text()), {
        [name]: (request) => request.clone().text(),
      });
      expect(await (await create(post())).text()).toBe('{"amount":1}');
      expect(await gistOf(create(post()))).toBe('200 replayed');
    });
  });

  test('that was read earlier is refused, unless there is a fingerprint function', async () => {
    const request = post();
    await request.text();
    await expect(route(created)(request)).rejects.toThrow('was read before');
    const other = post();
    await other.text();
    expect(await gistOf(route(created, { fingerprint: () => 'same' })(other))).toBe('201');
  });

  test('outlasts a garbage collection, which on Node 22.15 would take it with our clone', async () => {
    setFlagsFromString('--expose-gc');
    const create = route(async (request) => {
      for (let round = 0; round < 2; round += 1) await sleep(1).then(() => runInNewContext('gc()'));
      return new Response(await sleep(5).then(() => request.text()));
    });
    expect(await (await create(post())).text()).toBe('{"amount":1}');
  });

  test('is compared whole when it comes in parts', async () => {
    const create = route(created);
    const inParts = (...parts) => post({ body: ReadableStream.from(parts.map((part) => Buffer.from(part))) });
    await create(inParts('{"a":', '1}'));
    expect(await gistOf(create(inParts('{"a', '": 1', '}')))).toBe('201 replayed');
    expect(await gistOf(create(inParts('{"a":', '2}')))).toBe(REUSED);
  });

  test('is refused once it passes the limit, though it has no end', async () => {
    const body = new ReadableStream({ pull: (stream) => stream.enqueue(Buffer.alloc(400)) });
    expect(await gistOf(route(created, { maxBodyBytes: 1000 })(post({ body })))).toBe(
      '413 request_too_large',
    );
  });
});

describe('what is thrown', () => {
  const redirect = (status) => new Response(null, { status, headers: { Location: '/sales/1' } });

  test.each([301, 302, 303].flatMap((status) => [redirect(status), { status, location: '/sales/1' }]))(
    'passes through, and a final redirect is stored (%#)',
    async (thrown) => {
      const create = route(throwing(thrown));
      await expect(create(post())).rejects.toBe(thrown);
      const replay = await create(post());
      expect([replay.headers.get('Location'), await gistOf(replay)]).toEqual([
        '/sales/1',
        `${thrown.status} replayed`,
      ]);
    },
  );

  test.each([
    ['a 307', redirect(307)],
    ['a 404', new Response('gone', { status: 404 })],
    ["an error with another server's redirect", Object.assign(new Error('moved'), { status: 302 })],
    ['nothing', undefined],
  ])('passes through, and %s frees the key', async (_what, thrown) => {
    const create = route(throwing(thrown));
    await expect(create(post())).rejects.toBe(thrown);
    expect(await gistOf(create(post()))).toBe('201');
  });

  test("by a timer keeps the lock, as Hono's does", async () => {
    const create = route(throwing(new Response(null, { status: 504 })));
    await expect(create(post())).rejects.toMatchObject({ status: 504 });
    expect(await gistOf(create(post()))).toBe(IN_PROGRESS);
  });
});

test.each([
  ['nothing', () => undefined],
  ['a plain value', () => ({ id: 1 })],
  ['a network error', () => Response.error()],
  ['a Response that was read', (response = created()) => response.text().then(() => response)],
])('a handler that returns %s does not run again', async (_what, make) => {
  const result = await make();
  const create = route(() => result);
  expect(await create(post())).toBe(result);
  expect(await gistOf(create(post()))).toBe(UNAVAILABLE);
});

test('a stream reaches the client as it is written, and is replayed', async () => {
  const hold = gate();
  async function* parts() {
    yield Buffer.from('a');
    yield hold.wait().then(() => Buffer.from('b'));
  }
  const create = route(() => new Response(ReadableStream.from(parts())));
  const first = await create(post());
  hold.open();
  expect([await first.text(), await (await create(post())).text()]).toEqual(['ab', 'ab']);
});

test("cookies go only to the first client, in Next's second header too", async () => {
  const headers = { 'set-cookie': 'session=1', 'x-middleware-set-cookie': 'session=1' };
  const create = route(() => new Response(null, { status: 204, headers }));
  expect(Object.fromEntries((await create(post())).headers)).toEqual(headers);
  expect(Object.fromEntries((await create(post())).headers)).toEqual({ 'idempotent-replayed': 'true' });
});

test("without Lambda's context, the lease is renewed", async () => {
  const [hold, options] = [gate(), optionsWith({ leaseSeconds: 1 })];
  const create = withIdempotency(() => hold.wait().then(created), options);
  const first = create(post(), { context: { user: 'ann' } });
  await hold.reached;
  await sleep(1200);
  expect(await gistOf(create(post()))).toBe(IN_PROGRESS);
  hold.open();
  expect(await gistOf(first)).toBe('201');
});

describe.each([restEvent, httpApiEvent])("under Powertools' event handler, a %p", (make) => {
  function app(handler) {
    const create = route(handler, { scope: (_request, c) => c.get('user') });
    const router = new Router();
    router.use(({ reqCtx, next }) => {
      reqCtx.set('user', reqCtx.req.headers.get('user') ?? 'ann');
      return next();
    });
    router.post('/sales/:id', (c) => create(c.req, c));
    return (request, context = lambdaContext()) => {
      const event = make({ key: 'k', path: '/sales/7', ...request });
      const requestContext = { domainName: 'shop.example', ...event.requestContext };
      const rest = { resource: '/', routeKey: '$default', pathParameters: null, stageVariables: null };
      return router.resolve(
        { ...(event.version !== '2.0' && rest), routeKey: '$default', ...event, requestContext },
        context,
      );
    };
  }

  test('is replayed to its own caller', async () => {
    const handler = jest.fn(async (request, _idempotency, { params }) =>
      Response.json({ ...params, ...(await request.json()) }, { status: 201 }),
    );
    const send = app(handler);
    const [first, replay] = [await send(), await send()];
    expect([gist(first), gist(replay), replay.body]).toEqual([
      '201',
      '201 replayed',
      '{"id":"7","amount":1}',
    ]);
    expect(gist(await send({ body: '{"amount":2}' }))).toBe(REUSED);
    expect([gist(await send({ headers: { user: 'bob' } })), handler.mock.calls.length]).toEqual(['201', 2]);
  });

  test("is locked until Lambda's deadline", async () => {
    const hold = gate();
    const send = app(() => hold.wait().then(created));
    const first = send({}, { getRemainingTimeInMillis: () => 600_000 });
    await hold.reached;
    skipSeconds(500);
    expect(gist(await send())).toBe(IN_PROGRESS);
    hold.open();
    expect(gist(await first)).toBe('201');
  });
});
