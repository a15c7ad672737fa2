// What the modes need of an app's own adapter. The rules themselves are tested in test/http/mode.test.ts.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import express from 'express';
import { Hono } from 'hono';
import * as forExpress from '../../../src/express.ts';
import { withIdempotency } from '../../../src/fetch.ts';
import * as forHono from '../../../src/hono.ts';
import { memoryStore } from '../../../src/testing.ts';
import { restEvent } from '../../support/events.ts';
import { gist, REUSED, STORE_DOWN, useLog } from '../../support/harness.ts';
import { onServer } from '../../support/hosts.ts';
import { EVERY_APP } from './support/every-app.ts';
import { FRAMEWORKS, sale, shop } from './support/frameworks.ts';
import { optionsWith } from './support/native.ts';

const log = useLog();

const LENIENT = ['observe', 'off'];
const NOTE = 'n'.repeat(90_000);
const SIZES = [
  ['declared', {}],
  ['chunked', { 'Transfer-Encoding': 'chunked' }],
];
const large = (headers) => ({ headers, body: JSON.stringify({ amount: 1, note: NOTE }) });
const counted = (run) => ({ json: { run } });

async function* slowly(text) {
  for (const char of text) yield await sleep(1, Buffer.from(char));
}

describe.each(EVERY_APP)('%s', (_name, open) => {
  test('observe runs a repeat, and enforce then replays the first response', async () => {
    const store = memoryStore();
    const send = await open(counted, { mode: 'observe', store });
    expect([(await send()).body, (await send()).body]).toEqual(['{"run":1}', '{"run":2}']);
    const replay = await (await open(counted, { store }))();
    expect([gist(replay), replay.body]).toEqual(['201 replayed', '{"run":1}']);
  });

  describe.each(LENIENT)('under %s', (mode) => {
    test.each(SIZES)('a %s body over the limit reaches the handler whole', async (how, headers) => {
      const onOutcome = jest.fn();
      const echo = (_run, { note }) => ({ json: { isWhole: note === NOTE } });
      const send = await open(echo, { mode, maxBodyBytes: 1000, onOutcome });
      expect((await send(large(headers))).body).toBe('{"isWhole":true}');
      const type = mode === 'off' && how === 'chunked' ? 'skipped' : 'request_too_large';
      expect(onOutcome.mock.calls).toMatchObject([[{ type, observed: true }]]);
    });

    test.each(SIZES)('authorize still refuses a %s body over the limit', async (_how, headers) => {
      const [work, authorize] = [jest.fn(counted), jest.fn(() => false)];
      const send = await open(work, { mode, maxBodyBytes: 1000, authorize });
      expect((await send(large(headers))).statusCode).toBe(403);
      expect([work.mock.calls.length, authorize.mock.calls.length]).toEqual([0, 1]);
    });

    test("a repeat's own stream stands", async () => {
      const send = await open((run) => ({ stream: slowly(`run ${run}`) }), { mode });
      expect([(await send()).body, (await send()).body]).toEqual(['run 1', 'run 2']);
    });
  });

  describe.each([
    ['an answer', () => ({ json: { paid: false } })],
    ['a stream', () => ({ stream: slowly('unpaid') })],
    ['an error', (error) => Promise.reject(error)],
  ])('when the error of a barred step becomes %s', (_what, declined) => {
    function charging(charge) {
      return (_run, _input, { step }) => step('charge', charge).then((json) => ({ json }), declined);
    }

    test('observe gives the replay or the refusal in its place', async () => {
      const charge = jest.fn(() => ({ paid: true }));
      const send = await open(charging(charge), { mode: 'observe' });
      const [first, replay] = [await send(), await send()];
      expect(replay).toEqual({ ...first, headers: { ...first.headers, 'Idempotent-Replayed': 'true' } });
      expect([gist(await send({ body: '{"amount":2}' })), charge.mock.calls.length]).toEqual([REUSED, 1]);
    });

    test('off gives 503', async () => {
      const charge = jest.fn();
      const send = await open(charging(charge), { mode: 'off' });
      expect([gist(await send()), charge.mock.calls.length]).toEqual([STORE_DOWN, 0]);
    });
  });
});

describe.each([
  [
    'Hono',
    forHono,
    (...before) => new Hono().post('/sales', ...before, (c) => c.text('made', 201)),
    (c, next) => c.req.raw.text().then(next),
  ],
  [
    'Express',
    forExpress,
    (...before) => express().post('/sales', ...before, (_req, res) => res.status(201).send('made')),
    (req, _res, next) => req.resume().on('end', next),
  ],
])('%s', (framework, { idempotency }, appWith, reader) => {
  const sent = async (...before) =>
    gist(await (await onServer(framework, appWith(...before)))(restEvent({ key: 'k' })));

  test('observe logs a body that was read too early, and the handler answers', async () => {
    expect(await sent(reader, idempotency(optionsWith({ mode: 'observe' })))).toBe('201');
    expect(log.join()).toContain('was read before');
  });

  test.each(LENIENT)('%s logs a second middleware, and leaves the first nothing to replay', async (mode) => {
    const store = memoryStore();
    const both = (mode, second) => [
      idempotency(optionsWith({ mode, store })),
      idempotency(optionsWith({ mode, ...second })),
    ];
    expect(await sent(...both(mode))).toBe('201');
    expect(log.join()).toContain('twice');
    expect(await sent(...both(mode, { authorize: () => false }))).toBe('403 forbidden');
    expect(await sent(...both('enforce'))).toBe('500');
    expect(await sent(...both('enforce', { mode }))).toBe('500');
  });
});

describe('fetch', () => {
  test('under observe, an option that takes the body leaves it to the handler', async () => {
    const options = optionsWith({ mode: 'observe', key: (request) => request.text() });
    const create = withIdempotency(async (request) => new Response(await request.text()), options);
    const response = await create(new Request('https://shop.example', { method: 'POST', body: 'order' }));
    expect([await response.text(), log.join()]).toEqual(['order', expect.stringContaining('The key option')]);
  });

  test.each(LENIENT)(
    'under %s, a handler that is given no Request runs, but can have no steps',
    async (mode) => {
      const charge = jest.fn();
      const route = (handler) => withIdempotency(handler, optionsWith({ mode }));
      expect(await (await route(({ name }) => new Response(name))({ name: 'ann' })).text()).toBe('ann');
      const charging = route((_given, { step }) =>
        step('charge', charge).catch(() => new Response('declined')),
      );
      await expect(charging({})).rejects.toMatchObject({ code: 'event_unsupported' });
      expect(charge).not.toHaveBeenCalled();
    },
  );
});

describe.each(FRAMEWORKS)('%s under off', (framework) => {
  test('a stream is stopped when its client leaves', async () => {
    const stopped = Promise.withResolvers();
    async function* endless() {
      try {
        for (;;) yield await sleep(5, Buffer.from('token'));
      } finally {
        stopped.resolve('stopped');
      }
    }
    const send = await shop(framework, 'server', { mode: 'off', act: () => ({ stream: endless() }) });
    const event = sale();
    const outgoing = send.open(event).on('error', () => {});
    const [response] = await once(outgoing.end(event.body), 'response');
    await once(response, 'data');
    outgoing.destroy();
    expect(await stopped.promise).toBe('stopped');
  });
});

test('off lets the handler answer while an upload is still coming', async () => {
  const handler = withIdempotency(() => new Response('begun'), { mode: 'off', scope: () => 'caller' });
  const upload = { method: 'POST', body: new ReadableStream(), duplex: 'half' };
  const response = await handler(
    new Request('http://localhost/', { ...upload, headers: { 'Idempotency-Key': 'k' } }),
  );
  expect(await response.text()).toBe('begun');
});
