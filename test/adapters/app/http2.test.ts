import { once } from 'node:events';
import { connect, createServer } from 'node:http2';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { idempotency as forFastify } from '../../../src/fastify.ts';
import { withIdempotency } from '../../../src/fetch.ts';
import { idempotency as forHono } from '../../../src/hono.ts';
import { gate, gist, REUSED, useLog } from '../../support/harness.ts';
import { storeWith } from './support/frameworks.ts';
import { watched } from './support/native.ts';

useLog();

const opened = [];
afterAll(() => {
  for (const close of opened.reverse()) close();
});

/** Each answers with what `act(body, reply)` gives. */
const LISTENERS = {
  async Fastify(options, act) {
    const app = Fastify({ http2: true }).register(forFastify, options);
    await app.post('/', (request, reply) => act(request.body, reply)).ready();
    return app.routing;
  },
  Hono(options, act) {
    const app = new Hono().post('/', forHono(options), async (c) => {
      const body = await act(await c.req.text());
      return c.body(typeof body === 'string' ? body : ReadableStream.from(body));
    });
    return getRequestListener(app.fetch);
  },
  fetch(options, act) {
    async function handler(request) {
      const body = await act(await request.text());
      return new Response(typeof body === 'string' ? body : ReadableStream.from(body));
    }
    return getRequestListener(withIdempotency(handler, options));
  },
};

const WAYS_TO_LEAVE = [
  ['cancels its stream', (stream) => stream.destroy(new Error('gone'))],
  ['resets it with no error', (stream) => stream.destroy()],
  ['closes its connection', (stream) => stream.session.destroy()],
];

async function serve(framework, act, given) {
  const { options, settled } = watched(given);
  const server = createServer(await LISTENERS[framework](options, act));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  opened.push(() => server.close());

  function open(headers) {
    const session = connect(`http://127.0.0.1:${server.address().port}`);
    opened.push(() => session.destroy());
    const sent = { ':method': 'POST', 'content-type': 'text/plain', 'idempotency-key': 'k', ...headers };
    return session.request(sent).on('error', () => {});
  }
  async function post(body) {
    const stream = open().end(body);
    const [headers] = await once(stream, 'response');
    return { statusCode: headers[':status'], headers, body: await text(stream) };
  }
  /** Starts a request, and leaves it when `moment` has come. Resolves once the server knows. */
  async function abort(start, moment, leave, headers) {
    const stream = open(headers);
    start(stream);
    const [served] = await once(server, 'stream');
    await moment();
    leave(stream);
    await new Promise((resolve) => served.once('close', resolve));
  }
  return { post, abort, settled };
}

async function* chunks(wait) {
  yield Buffer.from('a');
  await wait();
  yield* [Buffer.alloc(200_000, 'b'), Buffer.from('c')];
}
const STREAMED = `a${'b'.repeat(200_000)}c`;
const raw = (reply) => reply.hijack().raw;

describe.each(Object.keys(LISTENERS))('%s', (framework) => {
  test('a body of undeclared length is compared', async () => {
    const { post } = await serve(framework, async (body) => body);
    const answers = [await post('one'), await post('one'), await post('two')];
    expect(answers.map(gist)).toEqual(['200', '200 replayed', REUSED]);
    expect(answers[1].body).toBe('one');
  });

  describe.each(WAYS_TO_LEAVE)('a client that %s', (_how, leave) => {
    test.each([
      ['before its first byte', '', {}],
      ['in mid-upload', 'o', {}],
      ['in mid-upload, with no key,', 'o', { 'idempotency-key': undefined }],
      ['in mid-upload of a declared length', 'o', { 'content-length': 3 }],
    ])('%s claims nothing', async (_when, part, headers) => {
      const bodies = [];
      const { post, abort } = await serve(framework, async (body) => bodies.push(body) && body);
      await abort(
        (stream) => stream.write(part),
        () => sleep(10),
        leave,
        headers,
      );
      expect([gist(await post('one')), bodies]).toEqual(['200', ['one']]);
    });

    const streams = {
      'a stream': (wait) => Readable.from(chunks(wait)),
      ...(framework === 'Fastify' && {
        'a pipe to reply.raw': (wait, reply) => void Readable.from(chunks(wait)).pipe(raw(reply)),
        'a pipeline to reply.raw': (wait, reply) => pipeline(chunks(wait), raw(reply)),
      }),
    };
    describe.each(Object.entries(streams))('leaves %s for its retry', (_what, stream) => {
      const pause = () => sleep(1);
      test.each([
        [
          'during the claim',
          (wait) => [(_body, reply) => stream(pause, reply), { store: storeWith('create', wait) }],
        ],
        ['before it begins', (wait) => [(_body, reply) => wait().then(() => stream(pause, reply))]],
        ['within it', (wait) => [(_body, reply) => stream(wait, reply)]],
      ])('%s', async (_when, setup) => {
        const hold = gate();
        const { post, abort, settled } = await serve(framework, ...setup(hold.wait));
        await abort(
          (sent) => sent.end('one'),
          () => hold.reached,
          leave,
        );
        hold.open();
        await settled;
        const replay = await post('one');
        expect([gist(replay), replay.body === STREAMED]).toEqual(['200 replayed', true]);
      });
    });
  });
});
