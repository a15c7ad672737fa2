import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { jest } from '@jest/globals';
import express from 'express';
import multer from 'multer';
import { idempotency } from '../../../src/express.ts';
import { restEvent } from '../../support/events.ts';
import { gate, gist, IN_PROGRESS, REUSED, UNAVAILABLE, useLog } from '../../support/harness.ts';
import { HOSTS, onServer } from '../../support/hosts.ts';
import { storeWith } from './support/frameworks.ts';
import { optionsWith, typed, upload, watched } from './support/native.ts';

useLog();

const uploads = mkdtempSync(join(tmpdir(), 'idempotency-uploads-'));
afterAll(() => rmSync(uploads, { recursive: true }));

const echo = (req, res) => res.status(201).json(req.body ?? null);
const appWith = (...handlers) => express().post('/sales', ...handlers);
/** Reads the body for itself, and leaves `body` in its place. */
const reader = (body) => (req, _res, next) =>
  req.on('data', () => {}).on('end', () => next(void Object.assign(req, { body })));
const elsewhere = {
  _handleFile: (_req, { stream }, done) => stream.on('end', () => done(null, { size: 3 })).resume(),
};

describe.each(Object.entries(HOSTS))('%s', (_name, host) => {
  const route = (...handlers) => host('Express', appWith(...handlers));

  test.each([
    ['before', (ours) => [express.json(), ours]],
    ['after', (ours) => [ours, express.json()]],
  ])('a compressed body works with the parser %s ours', async (_where, order) => {
    const send = await route(...order(idempotency(optionsWith())), echo);
    const zipped = (text) =>
      restEvent(typed('application/json', gzipSync(text), { 'Content-Encoding': 'gzip' }));
    expect((await send(zipped('{"a":1}'))).body).toBe('{"a":1}');
    expect(gist(await send(zipped('{"a":1}')))).toBe('201 replayed');
    expect(gist(await send(zipped('{"a":2}')))).toBe(REUSED);
  });

  const keepRaw = (req, _res, rawBody) => Object.assign(req, { rawBody });
  test.each([
    ['a type that the parser skipped', express.json(), (n) => typed('text/csv', `a,${n}`)],
    ["Multer's files on disk", multer({ dest: uploads }).any(), upload],
    ["Multer's files by field", multer().fields([{ name: 'file' }]), upload],
    [
      'the digits in rawBody',
      express.json({ verify: keepRaw }),
      (n) => ({ key: 'k', body: `[900719925474099${n}]` }),
    ],
  ])('%s: all of the body is compared', async (_what, parser, request) => {
    const send = await route(parser, idempotency(optionsWith()), echo);
    await send(restEvent(request(2)));
    expect(gist(await send(restEvent(request(2))))).toBe('201 replayed');
    expect(gist(await send(restEvent(request(3))))).toBe(REUSED);
  });

  test.each([
    ['nothing', reader(undefined), typed('application/json', '{"a":1}')],
    ['an empty object', reader({}), typed('application/json', '{"a":1}')],
    ['only the fields of an upload', reader({ note: 'hi' }), upload('one')],
    ['a file that went elsewhere', multer({ storage: elsewhere }).any(), upload('one')],
  ])('an earlier reader that leaves %s is refused, naming the fix', async (_what, parser, request) => {
    const handler = jest.fn(echo);
    const send = await route(parser, idempotency(optionsWith()), handler);
    expect(await send(restEvent(request))).toMatchObject({
      statusCode: 500,
      body: expect.stringContaining('Register idempotency() before'),
    });
    expect(handler).not.toHaveBeenCalled();
  });

  test.each([
    ['a map', (res) => res.writeHead(201, 'Made', { Link: 'a,b' }).end('6869', 'hex')],
    ['a list', (res) => res.writeHead(201, ['Link', 'a', 'Link', 'b']).end(Buffer.from('hi'))],
    [
      'callbacks',
      (res) =>
        res
          .status(201)
          .set('Link', 'a,b')
          .write('hi', () => res.end(() => {})),
    ],
    ['an error after it', (res) => res.status(201).set('Link', 'a,b').send('hi') && JSON.parse('{')],
    ['a second response', (res) => res.status(201).set('Link', 'a,b').send('hi').status(500).send('again')],
  ])('a response written with %s is sent and replayed', async (_what, answer) => {
    const send = await route(idempotency(optionsWith()), (_req, res) => void answer(res));
    const event = restEvent();
    const expected = { statusCode: 201, headers: { Link: expect.stringMatching(/^a, ?b$/) }, body: 'hi' };
    expect(await send(event)).toMatchObject(expected);
    expect(await send(event)).toMatchObject(expected);
  });

  test.each([{ method: 'GET', body: '' }, { key: null }, {}])(
    '%j gets the 404 of an app without a parser',
    async (request) => {
      const send = await host('Express', express().use(idempotency(optionsWith())));
      expect(gist(await send(restEvent(request)))).toBe('404');
    },
  );

  test.each([
    ['scope', undefined],
    ['authorize', null],
    ['authorize', 'route'],
  ])('no handler runs if %s rejects with %p', async (name, reason) => {
    const handler = jest.fn(echo);
    const options = optionsWith({ [name]: () => Promise.reject(reason) });
    const send = await host('Express', express().use(idempotency(options)).post('/sales', handler));
    expect(gist(await send(restEvent()))).toBe('500');
    expect(handler).not.toHaveBeenCalled();
  });

  test.each([undefined, 11000])(
    'the status %p throws in the handler, and is not stored',
    async (statusCode) => {
      const handler = jest
        .fn(echo)
        .mockImplementationOnce((_req, res) => Object.assign(res, { statusCode }).end());
      const send = await route(idempotency(optionsWith()), handler);
      const event = restEvent();
      expect(gist(await send(event))).toBe('500');
      expect(gist(await send(event))).toBe('201');
    },
  );

  test('a file is sent and replayed', async () => {
    const send = await route(idempotency(optionsWith()), (_req, res) =>
      res.sendFile('LICENSE', { root: '.' }),
    );
    const event = restEvent();
    await send(event);
    expect(await send(event)).toMatchObject({
      body: readFileSync('LICENSE', 'utf8'),
      headers: { 'Idempotent-Replayed': 'true' },
    });
  });

  test('what edits res.json does so once, for a commit too', async () => {
    function envelope(_req, res, next) {
      const { json } = res;
      res.json = (data) => json.call(res, { data });
      next();
    }
    const send = await route(envelope, idempotency(optionsWith()), (req) =>
      req.idempotency.commit({ statusCode: 201, body: 1 }),
    );
    const event = restEvent();
    expect((await send(event)).body).toBe('{"data":1}');
    expect((await send(event)).body).toBe('{"data":1}');
  });

  test("a timeout in connect-timeout's way keeps the lock", async () => {
    let timeOut;
    function timer(req, _res, next) {
      timeOut ??= () => {
        req.timedout = true;
        next(Object.assign(new Error('late'), { status: 503 }));
      };
      next();
    }
    const send = await route(timer, idempotency(optionsWith()), () => timeOut());
    const event = restEvent();
    expect(gist(await send(event))).toBe('503');
    expect(gist(await send(event))).toBe(IN_PROGRESS);
  });

  test('a request that is answered during the claim does not run, and frees the key', async () => {
    const hold = gate();
    const { options, settled } = watched({ store: storeWith('create', hold.wait) });
    const handler = jest.fn();
    const timer = (_req, res, next) => next(void hold.reached.then(() => res.sendStatus(503)));
    const send = await route(timer, idempotency(options), handler);
    expect(gist(await send(restEvent()))).toBe('503');
    hold.open();
    expect(await settled).toBe('released');
    expect(handler).not.toHaveBeenCalled();
  });

  test('a route with its own options goes before the app-wide middleware, and is refused after it', async () => {
    const [own, shared] = [idempotency(optionsWith({ required: true })), idempotency(optionsWith())];
    const app = express()
      .post('/before', own, echo)
      .use(shared)
      .post('/after', own, echo)
      .post('/same', shared, echo);
    const send = await host('Express', app);
    expect(gist(await send(restEvent({ path: '/before', key: null })))).toBe('400 idempotency_key_missing');
    expect(gist(await send(restEvent({ path: '/same' })))).toBe('201');
    expect((await send(restEvent({ path: '/after' }))).body).toContain('before the app-wide middleware');
  });
});

describe('on a server', () => {
  test.each([
    ['before', (ours) => [express.json(), ours]],
    ['after', (ours) => [ours, express.json()]],
  ])(
    'a client that leaves during the login claims nothing, with the parser %s ours',
    async (_where, order) => {
      const done = Promise.withResolvers();
      const login = jest
        .fn((_req, _res, next) => next())
        .mockImplementationOnce((req, _res, next) => req.socket.once('end', next));
      const app = appWith(login, ...order(idempotency(optionsWith())), (req, res) =>
        done.resolve(echo(req, res)),
      );
      const send = await onServer(
        'Express',
        app.use((_error, _req, _res, _next) => done.resolve()),
      );
      const event = restEvent();
      const outgoing = send.open(event).on('error', () => {});
      outgoing.end(event.body, () => outgoing.socket.end());
      await done.promise;
      const retry = await send(event);
      expect(gist(retry)).toBe('201');
      expect(retry.body).toBe(event.body);
    },
  );

  test.each([
    ['without a key', { key: null }],
    ['past 6 MB', {}],
  ])('a stream %s hears from an unread request that its client has gone', async (_what, request) => {
    const closed = Promise.withResolvers();
    function events(req, res) {
      req.on('close', () => closed.resolve(req.destroyed));
      res.write(Buffer.alloc(7 * 2 ** 20));
    }
    const send = await onServer('Express', appWith(idempotency(optionsWith()), events));
    const event = restEvent({ ...request, headers: { 'Transfer-Encoding': 'chunked' } });
    const outgoing = send.open(event).end(event.body);
    await once(outgoing, 'response');
    outgoing.destroy();
    expect(await closed.promise).toBe(true);
  });

  test('flushed headers reach the client before any body', async () => {
    const hold = gate();
    async function events(_req, res) {
      res.type('text/event-stream').flushHeaders();
      await hold.wait();
      res.end('data: 1\n\n');
    }
    const send = await onServer('Express', appWith(idempotency(optionsWith()), events));
    const event = restEvent();
    const [response] = await once(send.open(event).end(event.body), 'response');
    hold.open();
    await once(response.resume(), 'end');
    expect(await send(event)).toMatchObject({
      body: 'data: 1\n\n',
      headers: { 'Idempotent-Replayed': 'true' },
    });
  });

  test.each([
    ['throws after its first chunk', (res) => res.write('a') && JSON.parse('{'), UNAVAILABLE],
    ['destroys the response before any', (res) => res.destroy(), IN_PROGRESS],
  ])('a handler that %s does not free the key', async (_what, answer, retry) => {
    const { options, settled } = watched();
    const send = await onServer(
      'Express',
      appWith(idempotency(options), (_req, res) => void answer(res)),
    );
    const event = restEvent();
    await expect(send(event)).rejects.toMatchObject({ code: 'ECONNRESET' });
    await settled;
    expect(gist(await send(event))).toBe(retry);
  });

  test.each([
    ['ends', (source) => source.end('b'), '200 replayed'],
    ['fails', (source) => source.destroy(), UNAVAILABLE],
  ])('a plain pipe that %s after its client has hung up is settled', async (_how, finish, retry) => {
    const [source, { options, settled }] = [new PassThrough(), watched()];
    const send = await onServer(
      'Express',
      appWith(idempotency(options), (_req, res) => source.pipe(res)),
    );
    const event = restEvent();
    const outgoing = send.open(event).end(event.body);
    source.write('a');
    const [[{ socket }]] = await Promise.all([once(send.server, 'request'), once(outgoing, 'response')]);
    outgoing.destroy();
    await new Promise((resolve) => socket.once('close', resolve));
    finish(source);
    await settled;
    expect(gist(await send(event))).toBe(retry);
  });
});

describe('a route that sends again after its 400', () => {
  describe.each([
    ['json', (res) => res.status(201).json({ id: 1 })],
    ['redirect', (res) => res.redirect('/sales/1')],
    ['writeHead', (res) => res.writeHead(201).end()],
  ])('with %s', (_how, sendAgain) => {
    test.each(['k', null])('throws there, with the key %p', async (key) => {
      const [ship, errors] = [jest.fn(), []];
      function create(_req, res) {
        res.status(400).json({ error: 'no amount' });
        sendAgain(res);
        ship();
      }
      const app = appWith(idempotency(optionsWith()), create);
      const send = await onServer(
        'Express',
        app.use((error, _req, _res, _next) => errors.push(error.code)),
      );
      const first = await send(restEvent({ key }));
      expect([gist(first), first.body]).toEqual(['400', '{"error":"no amount"}']);
      expect([errors, ship.mock.calls]).toEqual([['ERR_HTTP_HEADERS_SENT'], []]);
      expect(gist(await send(restEvent({ key })))).toBe(key ? '400 replayed' : '400');
    });
  });
});

test.each(['enforce', 'observe', 'off'])(
  'under %s, a route may close its socket right after its answer',
  async (mode) => {
    function refuseUpload(req, res) {
      res.status(413).send('Too large');
      req.socket.end();
    }
    const send = await onServer('Express', appWith(idempotency(optionsWith({ mode })), refuseUpload));
    expect(await send(restEvent())).toMatchObject({ statusCode: 413, body: 'Too large' });
  },
);
