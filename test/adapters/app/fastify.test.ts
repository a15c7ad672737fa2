import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import compress from '@fastify/compress';
import multipart from '@fastify/multipart';
import { jest } from '@jest/globals';
import Fastify from 'fastify';
import { idempotency } from '../../../src/fastify.ts';
import { lambdaContext, restEvent } from '../../support/events.ts';
import { gate, gist, IN_PROGRESS, REUSED, UNAVAILABLE, useLog } from '../../support/harness.ts';
import { HOSTS, onLambda } from '../../support/hosts.ts';
import { optionsWith, typed, upload } from './support/native.ts';

useLog();

const created = async (_request, reply) => reply.code(201).send({});
const ONLY_ID = {
  response: { '2xx': { type: 'object', required: ['id'], properties: { id: { type: 'number' } } } },
};

describe.each(Object.entries(HOSTS))('%s', (_name, host) => {
  function route(...definition) {
    const app = Fastify();
    app.register(idempotency, optionsWith());
    return host('Fastify', app.post('/sales', ...definition));
  }

  describe.each(['onRequest', 'preValidation', 'preHandler'])('a login in %s', (hook) => {
    test.each([
      ['before the plugin', (app, ours, login) => ours(app.addHook(hook, login)).post('/sales', created)],
      ['after the plugin', (app, ours, login) => ours(app).addHook(hook, login).post('/sales', created)],
      ['of the route', (app, ours, login) => ours(app).post('/sales', { [hook]: login }, created)],
      ['of an earlier route', (app, ours, login) => ours(app.post('/sales', { [hook]: login }, created))],
      [
        'of an earlier child',
        (app, ours, login) =>
          ours(app.register(async (child) => void child.addHook(hook, login).post('/sales', created))),
      ],
    ])('%s runs before a replay', async (_where, build) => {
      async function login(request, reply) {
        request.user = request.headers.authorization;
        if (!request.user) return reply.code(401).send();
      }
      const app = Fastify();
      build(app, () => app.register(idempotency, optionsWith({ scope: ({ user }) => user })), login);
      const send = await host('Fastify', app);
      const from = (Authorization) => restEvent({ key: 'k', headers: { Authorization } });
      await send(from('ann'));
      expect(gist(await send(from('ann')))).toBe('201 replayed');
      expect(gist(await send(from(undefined)))).toBe('401');
    });
  });

  test("a route's options go over those of the nearest registration, and false leaves it alone", async () => {
    const app = Fastify();
    app.register(async (child) => {
      await child.register(idempotency, optionsWith({ required: true }));
      child.post('/child', created).post('/loose', { config: { idempotency: { required: false } } }, created);
    });
    app.register(idempotency, optionsWith({ maxBodyBytes: 1 }));
    app
      .post('/small', created)
      .post('/off', { config: { idempotency: false } }, (request) => request.idempotency.derivedKey('a'));
    const send = await host('Fastify', app);
    const answer = async (path, key) => gist(await send(restEvent({ path, key })));
    expect(await answer('/child', null)).toBe('400 idempotency_key_missing');
    expect(await answer('/child', 'k')).toBe('201');
    expect(await answer('/child', 'k')).toBe('201 replayed');
    expect(await answer('/loose', null)).toBe('201');
    expect(await answer('/small', 'k')).toBe('413 request_too_large');
    expect(await answer('/off', 'k')).toBe('200');
    expect(await answer('/off', 'k')).toBe('200');
    expect(await answer('/absent', 'k')).toBe('404');
  });

  test.each([
    ['returns a value', () => 'hi'],
    ['sends later', (_request, reply) => void setTimeout(() => reply.send('hi'))],
    ['sends without returning the reply', async (_request, reply) => void reply.send('hi')],
    [
      'sends a stream without returning the reply',
      async (_request, reply) => void reply.send(new Blob(['hi']).stream()),
    ],
    ['sends and then throws', async (_request, reply) => reply.send('hi') && JSON.parse('{')],
    ['sends twice', (_request, reply) => void reply.send('hi').code(500).send('again')],
    ['returns a Response', async () => new Response('hi')],
    ['returns a web stream', async () => new Blob(['hi']).stream()],
    ['hijacks the reply', (_request, reply) => void reply.hijack().raw.end('hi')],
    [
      'sends its commit',
      async ({ idempotency }, reply) => reply.send(await idempotency.commit({ statusCode: 200, body: 'hi' })),
    ],
  ])('a handler that %s is replayed', async (_what, handler) => {
    const send = await route(handler);
    const event = restEvent();
    const first = await send(event);
    expect(first).toMatchObject({ statusCode: 200, body: 'hi' });
    expect(await send(event)).toEqual({
      ...first,
      headers: { ...first.headers, 'Idempotent-Replayed': 'true' },
    });
  });

  test('the response schema applies to a commit, even one that is never sent', async () => {
    const send = await route({ schema: ONLY_ID }, async ({ idempotency }) => {
      await idempotency.commit({ statusCode: 201, body: { id: 1, passwordHash: 'secret' } });
      throw new Error('late');
    });
    const event = restEvent();
    expect(gist(await send(event))).toBe('500');
    expect(await send(event)).toMatchObject({ statusCode: 201, body: '{"id":1}' });
  });

  const failsOnce = () =>
    jest.fn(async (_request, _reply, payload) => payload).mockRejectedValueOnce(new Error('late'));
  test.each([
    ['its schema', () => ({ schema: ONLY_ID }), UNAVAILABLE],
    ['a preSerialization hook', () => ({ preSerialization: failsOnce() }), UNAVAILABLE],
    ['an onSend hook', () => ({ onSend: failsOnce() }), '201 replayed'],
  ])('a handler does not run again because %s failed', async (_what, definition, retry) => {
    const send = await route(definition(), created);
    const event = restEvent();
    expect(gist(await send(event))).toBe('500');
    expect(gist(await send(event))).toBe(retry);
  });

  const DECLINED = { statusCode: 402, headers: { 'X-Sale': '1' }, body: { id: 1, token: 'secret' } };
  test.each([
    ['is copied', DECLINED, (sent) => structuredClone(sent), '{"id":1,"token":"secret"}'],
    ['is redacted', DECLINED, (sent) => ({ ...sent, body: { id: 1 } }), '{"id":1}'],
    ['has no body and is copied', { statusCode: 402 }, (sent) => ({ ...sent }), ''],
    [
      'has bytes and is copied',
      { ...DECLINED, body: Buffer.from('a') },
      (sent) => JSON.parse(JSON.stringify(sent)),
      'a',
    ],
    ['is put in an envelope', DECLINED, ({ body }) => ({ data: body.id }), '{"data":1}'],
    [
      'looks like its own body',
      { statusCode: 402, body: { statusCode: 402 } },
      ({ body }) => body,
      '{"statusCode":402}',
    ],
  ])('a commit that %s on its way out keeps its status', async (_what, response, serialise, body) => {
    const send = await route(({ idempotency }) => idempotency.commit(response).then(serialise));
    const event = restEvent();
    const first = await send(event);
    expect(first).toMatchObject({ statusCode: 402, body });
    expect(await send(event)).toEqual({
      ...first,
      headers: { ...first.headers, 'Idempotent-Replayed': 'true' },
    });
  });

  test('handlerTimeout keeps the lock', async () => {
    const hold = gate();
    const send = await route({ handlerTimeout: 200 }, hold.wait);
    // On a server, Fastify stops this timer once a body has been read.
    const event = restEvent(typed(undefined, ''));
    expect(gist(await send(event))).toBe('503');
    expect(gist(await send(event))).toBe(IN_PROGRESS);
    hold.open();
  });

  test.each([
    [
      'attached to the body',
      (app) => app.register(multipart, { attachFieldsToBody: true }),
      upload,
      ({ body }) => body.file.toBuffer(),
    ],
    [
      'left as a stream',
      (app) => app.addContentTypeParser('text/csv', (_request, stream, done) => done(null, stream)),
      (content) => typed('text/csv', content),
      ({ body }) => text(body),
    ],
    [
      'compressed',
      (app) => app.register(compress),
      (content) => typed('text/plain', gzipSync(content), { 'Content-Encoding': 'gzip' }),
      ({ body }) => body,
    ],
  ])('content that is %s reaches the handler, and is compared', async (_how, addParser, request, read) => {
    const app = Fastify();
    await addParser(app);
    app.register(idempotency, optionsWith());
    const send = await host('Fastify', app.post('/sales', read));
    expect((await send(restEvent(request('one')))).body).toBe('one');
    expect(gist(await send(restEvent(request('one'))))).toBe('200 replayed');
    expect(gist(await send(restEvent(request('two'))))).toBe(REUSED);
  });
});

test.each([
  [
    "a route's unknown option",
    (app) => app.post('/', { config: { idempotency: { ttl: 1 } } }, created),
    '"ttl"',
  ],
  ['a second registration', (app) => app.register(idempotency, optionsWith()), 'twice'],
])('%s stops the app from starting', async (_what, mistake, cause) => {
  const app = await Fastify().register(idempotency, optionsWith());
  await expect((async () => mistake(app).ready())()).rejects.toThrow(cause);
});

test("a route's undefined secrets do not turn the plugin's encryption off", async () => {
  const options = optionsWith({ encryptionSecrets: ['s'.repeat(32)] });
  const create = jest.spyOn(options.store, 'create');
  const app = Fastify().register(idempotency, options);
  app.post('/', { config: { idempotency: { encryptionSecrets: undefined } } }, created);
  await app.inject({ method: 'POST', url: '/', headers: { 'Idempotency-Key': 'k' } });
  expect(create.mock.calls[0][0].format).toBe(4);
});

test("Lambda's tenant and the gateway's stage count", async () => {
  const app = Fastify();
  app.register(idempotency, optionsWith());
  const send = await onLambda('Fastify', app.post('/sales', created));
  const event = restEvent();
  await send(event, { ...lambdaContext(), tenantId: 'a' });
  expect(gist(await send(event, { ...lambdaContext(), tenantId: 'b' }))).toBe('409 conflict');
  const staged = { ...event, requestContext: { ...event.requestContext, stage: 'test' } };
  expect(gist(await send(staged, { ...lambdaContext(), tenantId: 'a' }))).toBe('422 idempotency_key_reused');
});
