import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { gate, gist, IN_PROGRESS, UNAVAILABLE, useLog } from '../../support/harness.ts';
import { FULL_MATRIX } from '../../support/matrix.ts';
import { echo, FRAMEWORKS, ON_BOTH_HOSTS, sale, shop, storeWith } from './support/frameworks.ts';

useLog();

const MB = 1024 * 1024;
/** Text is a chunk; a function is awaited. */
async function* streamOf(...parts) {
  for (const part of parts) {
    if (typeof part === 'string') yield Buffer.from(part);
    else await part();
  }
}

function begin(send, event) {
  const outgoing = send.open(event).on('error', () => {});
  const arriving = once(send.server, 'request');
  return {
    outgoing: outgoing.end(event.body),
    async hangUp() {
      const [{ socket }] = await arriving;
      outgoing.destroy();
      await new Promise((resolve) => socket.once('close', resolve));
    },
  };
}

const ON_HOSTS = ON_BOTH_HOSTS.filter(([, host]) => FULL_MATRIX || host === 'server');

describe.each(ON_HOSTS)('%s, %s', (framework, host) => {
  test.each([
    [6, '200 replayed'],
    [7, UNAVAILABLE],
  ])('a stream of %i MB reaches the client whole, and a repeat gets %s', async (size, answer) => {
    const act = () => ({ stream: streamOf('', () => sleep(1), ...Array(size * 4).fill('a'.repeat(MB / 4))) });
    const send = await shop(framework, host, { act });
    const event = sale();
    expect((await send(event)).body.length).toBe(size * MB);
    expect(gist(await send(event))).toBe(answer);
    expect(send.runs).toBe(1);
  });

  test.each([
    ['a whole response', () => ({ json: {} })],
    ['an empty response', () => ({ empty: true })],
    ['a stream', () => ({ stream: streamOf('a', () => sleep(1), 'b') })],
    [
      'a stream of known length',
      () => ({ stream: streamOf('a', 'b', () => sleep(1)), headers: { 'Content-Length': '2' } }),
    ],
  ])('%s does not end before the record is written', async (_what, act) => {
    const hold = gate();
    const send = await shop(framework, host, { act, store: storeWith('replace', hold.wait) });
    const answering = send(sale());
    await hold.reached;
    expect(await Promise.race([answering, sleep(40, 'held')])).toBe('held');
    hold.open();
    expect((await answering).statusCode).toBeLessThan(300);
  });

  test('500 requests at once for 100 keys run 100 times, each with its own answer', async () => {
    const send = await shop(framework, host, {
      waitMs: 50_000,
      act: (_run, input) => sleep(5, { json: input }),
    });
    const bodies = Array.from({ length: 500 }, (_, n) => `{"n":${n % 100}}`);
    const answers = await Promise.all(bodies.map((body) => send(sale({ key: body, body }), {})));
    expect(answers.map(({ body }) => body)).toEqual(bodies);
    expect(send.runs).toBe(100);
  });
});

describe.each(FRAMEWORKS)('%s on a server', (framework) => {
  test('a stream reaches the client as it comes, and is replayed whole', async () => {
    const hold = gate();
    const send = await shop(framework, 'server', { act: () => ({ stream: streamOf('a', hold.wait, 'b') }) });
    const event = sale();
    const [response] = await once(begin(send, event).outgoing, 'response');
    expect(String(await once(response, 'data'))).toBe('a');
    expect(gist(await send(event))).toBe(IN_PROGRESS);
    hold.open();
    await once(response, 'end');
    expect(await send(event)).toMatchObject({ statusCode: 200, body: 'ab' });
  });

  test('a stream that fails midway is cut off, and leaves the marker', async () => {
    const act = () => ({
      stream: streamOf(
        'a',
        () => sleep(10),
        () => JSON.parse('{'),
      ),
    });
    const send = await shop(framework, 'server', { act });
    const event = sale();
    await expect(send(event)).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect(gist(await send(event))).toBe(UNAVAILABLE);
    expect(send.runs).toBe(1);
  });

  test('a stream that fails between its steps is cut off, and the retry finishes them', async () => {
    const effects = [];
    const act = (run, _input, { step }) => ({
      stream: streamOf(
        'a',
        () => sleep(10),
        () => step('charge', () => effects.push('charge')),
        () => run > 1 || JSON.parse('{'),
        () => step('ship', () => effects.push('ship')),
        'b',
      ),
    });
    const send = await shop(framework, 'server', { act });
    const event = sale();
    await expect(send(event)).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect(await send(event)).toMatchObject({ statusCode: 200, body: 'ab' });
    expect([gist(await send(event)), effects]).toEqual(['200 replayed', ['charge', 'ship']]);
  });

  describe.each([[['ours']], [['compression', 'ours']]])('with %j', (order) => {
    test.each([
      ['before a whole response', (wait) => wait().then(() => ({ json: { id: 1 } })), '{"id":1}'],
      ['before an empty response', (wait) => wait().then(() => ({ empty: true })), ''],
      [
        'before a stream',
        (wait) => wait().then(() => ({ stream: streamOf('a', () => sleep(1), 'b') })),
        'ab',
      ],
      [
        'within a stream',
        (wait) => ({ stream: streamOf('a', wait, 'b'.repeat(MB), 'c') }),
        `a${'b'.repeat(MB)}c`,
      ],
    ])(
      'a client that hangs up %s frees nothing, and its retry gets the response',
      async (_when, does, body) => {
        const hold = gate();
        const send = await shop(framework, 'server', { order, act: () => does(hold.wait) });
        const { hangUp } = begin(send, sale({ key: 'k', headers: { 'Accept-Encoding': 'gzip' } }));
        await hold.reached;
        await hangUp();
        expect(gist(await send(sale({ key: 'k' })))).toBe(IN_PROGRESS);
        hold.open();
        await send.settled;
        const replay = await send(sale({ key: 'k' }));
        expect(gist(replay)).toMatch(/^20\d replayed$/);
        expect(replay.body === body).toBe(true);
      },
    );
  });

  test('a handler still gets the body of a client that hung up during the claim', async () => {
    const hold = gate();
    const send = await shop(framework, 'server', { act: echo, store: storeWith('create', hold.wait) });
    const event = sale();
    const { hangUp } = begin(send, event);
    await hold.reached;
    await hangUp();
    hold.open();
    await send.settled;
    expect(JSON.parse((await send(event)).body)).toEqual({ run: 1, input: { amount: 1 } });
  });

  test('an endless stream is stopped at 6 MB once its client has gone', async () => {
    const [hold, stopped] = [gate(), Promise.withResolvers()];
    async function* endless() {
      try {
        yield* streamOf('a', hold.wait);
        for (;;) yield await sleep(1, Buffer.alloc(MB));
      } finally {
        stopped.resolve();
      }
    }
    const send = await shop(framework, 'server', { act: () => ({ stream: endless() }) });
    const event = sale();
    const { hangUp } = begin(send, event);
    await hold.reached;
    await hangUp();
    hold.open();
    await Promise.all([stopped.promise, send.settled]);
    expect(gist(await send(event))).toBe(UNAVAILABLE);
  });

  test('the lease is renewed while the handler runs', async () => {
    const [hold, renewed] = [gate(), Promise.withResolvers()];
    let writes = 0;
    const store = storeWith('replace', () => ++writes === 4 && renewed.resolve());
    const act = () => hold.wait().then(() => ({ json: {} }));
    const send = await shop(framework, 'server', { act, store, leaseSeconds: 0.6 });
    const event = sale();
    const first = send(event);
    await renewed.promise;
    expect(gist(await send(event))).toBe(IN_PROGRESS);
    hold.open();
    expect(gist(await first)).toBe('201');
  });
});
