import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@aws-lambda-powertools/logger';
import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import { Metrics } from '@aws-lambda-powertools/metrics';
import { logMetrics } from '@aws-lambda-powertools/metrics/middleware';
import { jest } from '@jest/globals';
import contentEncoding from '@middy/http-content-encoding';
import headerNormalizer from '@middy/http-header-normalizer';
import jsonBodyParser from '@middy/http-json-body-parser';
import responseSerializer from '@middy/http-response-serializer';
import { idempotency, withIdempotency } from '../../../src/index.ts';
import { memoryStore } from '../../../src/testing.ts';
import { useAws } from '../../support/aws.ts';
import { httpApiEvent, lambdaContext, restEvent } from '../../support/events.ts';
import { failing, isCompletion } from '../../support/fault-proxy.ts';
import {
  created,
  gate,
  gist,
  header,
  IN_PROGRESS,
  overtake,
  REUSED,
  skipSeconds,
  UNAVAILABLE,
  useLog,
} from '../../support/harness.ts';
import { FULL_MATRIX } from '../../support/matrix.ts';
import { MIDDY_VERSIONS } from '../../support/middy.ts';

const aws = useAws();
const log = useLog();

const ORIGIN = 'https://shop.example.com';
const httpError = (statusCode) => Object.assign(new Error('refused'), { statusCode });
const throwing = (error) => () => {
  throw error;
};
const replayOf = (first) => ({ ...first, headers: { ...first.headers, 'Idempotent-Replayed': 'true' } });
const permutations = (items) =>
  items.length === 0
    ? [[]]
    : items.flatMap((item, at) => permutations(items.toSpliced(at, 1)).map((rest) => [item, ...rest]));

/** Acts in the first invocation only. */
function firstTime(hook) {
  return jest.fn().mockImplementationOnce(hook);
}

describe.each(MIDDY_VERSIONS)('%s', (_name, version) => {
  const { major, middy, httpCors, httpErrorHandler, securityHeaders } = version;
  // Without a fallback, Middy 4's lets a fault through.
  const errorHandler = () =>
    httpErrorHandler({ logger: (error) => log.push(error), fallbackMessage: 'failed' });
  const cors = () => httpCors({ origins: [ORIGIN, 'https://other.example.com'] });

  /** Sends one request, and counts the handler's runs. */
  function chain(middlewares, handler = created, plugin = {}) {
    const event = restEvent({ headers: { Origin: ORIGIN } });
    const wrapped = middy(async (...args) => handler(++send.runs, ...args), plugin).use(middlewares);
    const send = (changes, context = lambdaContext()) =>
      wrapped({ ...structuredClone(event), ...changes }, context);
    return Object.assign(send, { runs: 0 });
  }

  const sides = (other) => [
    [other(), idempotency()],
    [idempotency(), other()],
  ];

  test('in every order, a replay equals the first response and refusals get the same headers', async () => {
    const woken = jest.fn();
    const orders = permutations([
      () => idempotency({ store: memoryStore() }),
      cors,
      securityHeaders,
      errorHandler,
      () => [headerNormalizer(), jsonBodyParser()],
      () => ({ after: ({ response }) => void Object.assign(response, { body: `[${response.body}]` }) }),
      () => ({ onError: ({ error }) => void woken(error.statusCode, error.code) }),
    ]);
    expect(orders).toHaveLength(5040);
    // A prime stride shares no factor with 5,040, so the sample varies in every position.
    for (const order of orders.filter((_order, at) => FULL_MATRIX || at % 101 === 0)) {
      woken.mockClear();
      const send = chain(order.flatMap((make) => make()));
      const first = await send();
      const { Location: _location, ...shared } = first.headers;
      expect(first).toMatchObject({
        body: `[${created(1).body}]`,
        headers: { 'Access-Control-Allow-Origin': ORIGIN, 'X-Content-Type-Options': 'nosniff' },
      });

      expect(await send()).toEqual(replayOf(first));
      expect(woken).not.toHaveBeenCalled();

      const refusal = await send({ body: '{"amount":2}' });
      expect(refusal.headers).toEqual({ ...shared, 'Content-Type': 'application/problem+json' });
      expect([gist(refusal), send.runs]).toEqual([REUSED, 1]);
      expect(woken.mock.calls).toEqual([[422, 'idempotency_key_reused']]);
    }
    expect(log).toEqual([]);
  });

  test('under observe, a repeat that calls a step gets the same replay as under enforce, in every order', async () => {
    const bracket = () => ({
      after: ({ response }) => void Object.assign(response, { body: `[${response.body}]` }),
    });
    const observing = () => idempotency({ mode: 'observe', store: memoryStore() });
    for (const order of permutations([observing, cors, errorHandler, bracket])) {
      const send = chain(
        order.map((make) => make()),
        (run, _event, { idempotency: { step } }) => {
          const charging = step('charge', () => created(run));
          return run === 2 ? charging : charging.catch(() => ({ statusCode: 402, body: 'declined' }));
        },
      );
      const first = await send();
      expect([await send(), await send()]).toEqual([replayOf(first), replayOf(first)]);
    }
  });

  const withSecret = () => ({ statusCode: 201, body: '{"id":1,"passwordHash":"x"}' });
  const redacted = (response) => ({ ...response, body: '{"id":1}' });

  test.each([
    ['edits', ({ response }) => void Object.assign(response, redacted(response))],
    ['assigns', (request) => void Object.assign(request, { response: redacted(request.response) })],
    ['returns', ({ response }) => redacted(response)],
    ['freezes', (request) => void Object.freeze(Object.assign(request.response, redacted(request.response)))],
    [
      'awaits, and later edits,',
      async (request) => {
        await (async () => request.response)();
        request.response.body = '{"id":1}';
      },
    ],
  ])('when a hook on either side %s the response, the replay is what the client got', async (_how, after) => {
    for (const middlewares of sides(() => ({ after }))) {
      const send = chain(middlewares, withSecret);
      const first = await send();
      expect(aws.dynamodb.calls.filter(({ open }) => open)).toEqual([]);
      expect(first).toEqual({ statusCode: 201, body: '{"id":1}' });
      expect(Object.getOwnPropertyNames(first)).not.toContain('then');
      expect(await send()).toEqual(replayOf(first));
    }
  });

  test.each([
    ['an object on REST', { id: 1 }, restEvent],
    ['an object on an HTTP API', { id: 1 }, httpApiEvent],
    ['a frozen list', Object.freeze([1]), httpApiEvent],
    ['text', 'text', restEvent],
    ['nothing', undefined, httpApiEvent],
  ])(
    'a result that is %s, of which a hook makes a 201, replays as that 201',
    async (_what, result, makeEvent) => {
      const after = (request) => {
        request.response = { statusCode: 201, body: JSON.stringify({ data: request.response ?? null }) };
      };
      const handler = jest.fn(async () => result);
      const expected = { statusCode: 201, body: JSON.stringify({ data: result ?? null }) };
      const [used, wrapped] = [makeEvent(), makeEvent()];
      const withMiddleware = middy(handler).after(after).use(idempotency());
      expect(await withMiddleware(used, lambdaContext())).toEqual(expected);
      expect(await withMiddleware(used, lambdaContext())).toEqual(replayOf(expected));
      const withWrapper = middy(withIdempotency(handler)).after(after);
      expect(await withWrapper(wrapped, lambdaContext())).toEqual(expected);
      expect(await withWrapper(wrapped, lambdaContext())).toEqual(expected);
      expect(handler).toHaveBeenCalledTimes(2);
    },
  );

  test('text that an earlier hook replaces with other text is rewritten', async () => {
    const after = (request) => void Object.assign(request, { response: 'redacted' });
    const handler = middy(async () => 'secret')
      .after(after)
      .use(idempotency({ store: memoryStore() }));
    const event = httpApiEvent();
    expect(await handler(event, lambdaContext())).toBe('redacted');
    await sleep(0);
    expect(await handler(event, lambdaContext())).toMatchObject({ body: 'redacted' });
  });

  test('requests that return one shared object at once each store their own response', async () => {
    const shared = { statusCode: 201 };
    const handler = middy(async () => shared)
      .after(async () => sleep(5))
      .use(idempotency());
    const events = Array.from({ length: 20 }, () => restEvent());
    const sendAll = () => Promise.all(events.map((event) => handler(event, lambdaContext()).then(gist)));
    expect(await sendAll()).toEqual(events.map(() => '201'));
    expect(await sendAll()).toEqual(events.map(() => '201 replayed'));
  });

  test('a request that reads a shared object as another returns it never gives that one its response', async () => {
    const shared = { statusCode: 201, body: 'shared' };
    for (let ticks = 0; ticks < 60; ticks++) {
      const both = gate();
      const handler = middy(async () => shared)
        .after(async (request) => {
          await both.wait();
          if (request.event.path !== '/own') return;
          for (let tick = 0; tick < ticks; tick++) await undefined;
          request.response = { ...request.response, body: 'own' };
        })
        .use(idempotency({ store: memoryStore() }));
      const answers = ['/shared', '/own'].map((path) => handler(restEvent({ path }), lambdaContext()));
      await sleep(0);
      both.open();
      expect(await Promise.all(answers)).toMatchObject([{ body: 'shared' }, { body: 'own' }]);
    }
  });

  class Created {
    #id = 1;
    toJSON() {
      return { statusCode: 201, body: `{"id":${this.#id}}` };
    }
  }

  test.each([
    ['the handler', () => Object.freeze(new Created()), () => {}],
    [
      'an earlier hook',
      () => new Created(),
      async ({ response }) => sleep(0).then(() => void Object.freeze(response)),
    ],
  ])('an instance of a class that %s has frozen is sent and stored intact', async (_who, handler, after) => {
    const send = chain([{ after }, idempotency({ store: memoryStore() })], handler);
    expect(await send()).toBeInstanceOf(Created);
    await sleep(0);
    expect(await send()).toEqual(replayOf(new Created().toJSON()));
  });

  test('a result that is a promise of another library is awaited once, and may fail', async () => {
    const then = jest.fn((resolve) => resolve(created(1)));
    then.mockImplementationOnce((_resolve, reject) => reject(new Error('broken')));
    const handler = middy(() => ({ then })).use(idempotency());
    const event = httpApiEvent();
    await expect(handler(event, lambdaContext())).rejects.toThrow('broken');
    expect(await handler(event, lambdaContext())).toEqual(created(1));
    expect(await handler(event, lambdaContext())).toEqual(replayOf(created(1)));
    expect(then).toHaveBeenCalledTimes(2);
  });

  test('a promise that an earlier hook assigns is not stored as an empty object', async () => {
    const after = (request) => void Object.assign(request, { response: Promise.resolve(created(2)) });
    const handler = middy(async () => created(1))
      .after(after)
      .use(idempotency({ store: memoryStore() }));
    const event = httpApiEvent();
    expect(await handler(event, lambdaContext())).toEqual(created(2));
    await sleep(0);
    expect(gist(await handler(event, lambdaContext()))).toBe(UNAVAILABLE);
  });

  test("no duplicate gets an error's answer before an earlier hook has redacted it", async () => {
    const hold = gate();
    const onError = async ({ response }) => {
      if (response.statusCode === 404) await hold.wait().then(() => (response.body = 'redacted'));
    };
    const send = chain([{ onError }, idempotency(), errorHandler()], throwing(httpError(404)));
    const first = send();
    await hold.reached;
    const duplicate = await send();
    hold.open();
    expect(gist(duplicate)).toBe(IN_PROGRESS);
    expect(await first).toMatchObject({ body: 'redacted' });
    expect(await send()).toEqual(replayOf(await first));
  });

  test.each([
    ['makes a 500 of', ({ response }) => void Object.assign(response, { statusCode: 500 })],
    ['withdraws', (request) => void Object.assign(request, { response: undefined })],
    ['throws over', throwing(new Error('late'))],
  ])('a 404 that an earlier onError hook %s is not replayed', async (_how, onError) => {
    const send = chain([{ onError }, idempotency({ store: memoryStore() }), errorHandler()], (run) =>
      run === 1 ? Promise.reject(httpError(404)) : created(run),
    );
    await send().catch(() => {});
    await sleep(0);
    expect(gist(await send())).toBe('201');
  });

  test('a member that is undefined, which Lambda leaves out, does not spoil a response', async () => {
    const send = chain([idempotency()], () => ({ body: 'made', cookies: undefined }));
    await send();
    expect(gist(await send())).toBe('200 replayed');
  });

  test('a handler that returned only headers does not run again when an earlier hook fails', async () => {
    const after = throwing(new Error('late'));
    const send = chain([{ after }, idempotency({ store: memoryStore() })], () => ({
      headers: { ETag: '"1"' },
    }));
    await expect(send()).rejects.toThrow('late');
    await sleep(0);
    expect(gist(await send())).toBe(UNAVAILABLE);
  });

  test.each([
    ['alone', (wrapped) => wrapped],
    ["as Middy's handler", (wrapped) => middy(wrapped)],
  ])("around a chain, the wrapper %s keeps the lock after that chain's timeout", async (_where, serve) => {
    const inner = middy(gate().wait, { timeoutEarlyInMillis: 29_990 });
    const handler = serve(withIdempotency(inner, { store: memoryStore() }));
    const event = restEvent();
    await expect(handler(event, lambdaContext())).rejects.toThrow(/Timeout|aborted/);
    expect(gist(await handler(event, lambdaContext()))).toBe(IN_PROGRESS);
  });

  test.each([
    ['nothing', undefined, undefined],
    ['null', null, null],
    ['bytes', Buffer.from('pdf'), expect.objectContaining({ statusCode: 409 })],
    ['a Map', new Map([['id', 1]]), expect.objectContaining({ statusCode: 409 })],
  ])('hooks around the wrapper get no other value on a replay, for %s', async (_what, result, repeat) => {
    const handler = middy(withIdempotency(async () => result, { store: memoryStore() }));
    const event = httpApiEvent();
    await handler(event, lambdaContext());
    expect(await handler(event, lambdaContext())).toEqual(repeat);
  });

  test('an onError hook that rethrows fails no replay, on either side', async () => {
    for (const middlewares of sides(() => ({ onError: ({ error }) => throwing(error)() }))) {
      const send = chain(middlewares);
      expect([gist(await send()), gist(await send())]).toEqual(['201', '201 replayed']);
    }
  });

  test('a thrown 404 replays, with the error handler and CORS in every order', async () => {
    for (const order of permutations([idempotency, cors, errorHandler])) {
      const send = chain(
        order.map((make) => make()),
        throwing(httpError(404)),
      );
      const first = await send();
      expect(await send()).toEqual(replayOf(first));
      expect([first.statusCode, send.runs]).toEqual([404, 1]);
    }
  });

  test('an early timeout after 28 of 60 s, answered with 503, keeps the lock', async () => {
    const realNow = performance.now.bind(performance);
    const send = chain([idempotency()], () => {
      jest.spyOn(performance, 'now').mockImplementation(() => realNow() + 28_000);
      return { statusCode: 503 };
    });
    expect(gist(await send({}, { getRemainingTimeInMillis: () => 32_000 }))).toBe('503');
    expect(gist(await send())).toBe(IN_PROGRESS);
  });

  test("as Middy's handler, the wrapper runs every hook on a replay and passes the signal on", async () => {
    const after = jest.fn();
    const handler = jest.fn(async () => created(1));
    const wrapped = middy().after(after).handler(withIdempotency(handler));
    const event = restEvent();
    await wrapped(event, lambdaContext());
    expect(gist(await wrapped(event, lambdaContext()))).toBe('201 replayed');
    expect(after).toHaveBeenCalledTimes(2);
    expect(handler.mock.calls).toEqual([[event, expect.anything(), { signal: expect.any(AbortSignal) }]]);
  });

  test.each([
    ['keeps the lock if the signal was aborted', ({ signal }) => once(signal, 'abort'), IN_PROGRESS],
    ['otherwise frees the key, however late', () => sleep(150), '201'],
  ])("as Middy's handler, a failure of the wrapper %s", async (_how, wait, retry) => {
    const settled = Promise.withResolvers();
    const failing = jest.fn(async () => created(2));
    failing.mockImplementationOnce((_event, _context, third) =>
      wait(third).then(() => ({ statusCode: 504 })),
    );
    const wrapped = middy(withIdempotency(failing, { onOutcome: settled.resolve, store: memoryStore() }));
    const event = restEvent();
    await wrapped(event, { getRemainingTimeInMillis: () => 900 }).catch(() => {});
    await settled.promise;
    expect(gist(await wrapped(event, lambdaContext()))).toBe(retry);
  });

  test('CORS for any origin adds nothing to a replay either', async () => {
    const send = chain([idempotency(), httpCors({ origin: '*' })]);
    const first = await send();
    expect((await send()).headers).toEqual({ ...first.headers, 'Idempotent-Replayed': 'true' });
  });

  test('a serialiser and compression on either side give a replay with the same body', async () => {
    const serializer = () =>
      responseSerializer({
        serializers: [{ regex: /json/, serializer: ({ body }) => JSON.stringify(body) }],
        defaultContentType: 'application/json',
      });
    for (const at of [0, 1, 2]) {
      const middlewares = [contentEncoding(), serializer()].toSpliced(at, 0, idempotency());
      const send = chain(middlewares, () => ({ statusCode: 201, body: { text: 'a'.repeat(500) } }));
      const gzip = { ...lambdaContext(), preferredEncoding: 'gzip' };
      const first = await send({}, gzip);
      expect(first.headers['Content-Encoding']).toBe('gzip');
      expect(await send({}, gzip)).toEqual({
        ...first,
        headers: { ...first.headers, 'Idempotent-Replayed': 'true' },
      });
    }
  });

  test('an earlier middleware that throws 401 costs no store call', async () => {
    const send = chain([errorHandler(), { before: throwing(httpError(401)) }, idempotency()]);
    expect([gist(await send()), aws.operations(), log.length]).toEqual(['401', [], 1]);
  });

  test.each([
    ['answers 429', () => ({ statusCode: 429 }), '201'],
    ['answers 200', () => ({ statusCode: 200 }), '200 replayed'],
    ['throws', throwing(new Error('broken')), '201'],
  ])('a later before hook that %s leaves no lock', async (_how, hook, retry) => {
    const send = chain([idempotency(), { before: firstTime(hook) }]);
    await send().catch(() => {});
    expect(gist(await send())).toBe(retry);
  });

  test('an inner after hook that returns a value still completes the record', async () => {
    const send = chain([idempotency(), { after: () => ({ statusCode: 202, body: 'ended' }) }]);
    expect(await send()).toEqual({ statusCode: 202, body: 'ended' });
    expect(aws.dynamodb.calls.map(({ open }) => open)).toEqual([false, false]);
    expect([gist(await send()), send.runs]).toEqual(['202 replayed', 1]);
  });

  test.each([
    [500, '201'],
    [404, '404 replayed'],
  ])('an inner onError hook that returns %i settles the record by that status', async (statusCode, retry) => {
    const handler = firstTime(throwing(new Error('broken')));
    const send = chain(
      [idempotency(), { onError: () => ({ statusCode }) }],
      (run) => handler() ?? created(run),
    );
    expect([gist(await send()), gist(await send())]).toEqual([String(statusCode), retry]);
  });

  test.each([
    ['returns', () => ({ statusCode: 500, body: 'oops' })],
    ['assigns', (request) => void Object.assign(request, { response: { statusCode: 500, body: 'oops' } })],
    ['edits in', ({ response }) => void Object.assign(response, { statusCode: 500, body: 'oops' })],
    [
      'builds, step by step,',
      (request) => {
        request.response.statusCode = request.error.statusCode ?? 500;
        request.response.body = 'oops';
      },
    ],
    ['writes only the body of', ({ response }) => void Object.assign(response, { body: 'oops' })],
    ['keeps the status of', ({ response }) => ({ statusCode: response.statusCode, body: 'oops' })],
  ])('an onError hook that %s a 500 replaces no replay or refusal', async (_how, onError) => {
    for (const middlewares of sides(() => ({ onError }))) {
      const send = chain(middlewares);
      await send();
      const replay = await send();
      expect([gist(replay), replay.body]).toEqual(['201 replayed', created(1).body]);
      expect(gist(await send({ body: '{}' }))).toBe(REUSED);
    }
  });

  test('once the handler has succeeded, no hook that fails afterwards causes a second run', async () => {
    const failures = [throwing(new Error('late')), throwing(httpError(422)), () => ({ statusCode: 500 })];
    for (const after of failures) {
      for (const extra of [[], [errorHandler()]]) {
        const [outer, inner] = sides(() => ({ after })).map((middlewares) =>
          chain([...middlewares, ...extra]),
        );
        for (const send of [outer, inner]) await send().catch(() => {});
        // The hook never finished the response, so what the handler returned is not safe to show.
        expect([gist(await outer()), gist(await inner())]).toEqual([UNAVAILABLE, UNAVAILABLE]);
        expect([outer.runs, inner.runs]).toEqual([1, 1]);
      }
    }
  });

  test.each([
    ['after the handler succeeded, the marker is written', created, UNAVAILABLE],
    ['after the handler threw, the key is released', throwing(new Error('broken')), '201'],
  ])('when an inner onError hook throws %s', async (_when, first, retry) => {
    const settled = Promise.withResolvers();
    const inner = {
      after: firstTime(throwing(new Error('late'))),
      onError: firstTime(({ error }) => throwing(error)()),
    };
    if (first !== created) delete inner.after;
    const send = chain([idempotency({ onOutcome: settled.resolve }), inner], (run) =>
      (run === 1 ? first : created)(run),
    );
    await expect(send()).rejects.toThrow(first === created ? 'late' : 'broken');
    await settled.promise;
    skipSeconds(60);
    expect(gist(await send())).toBe(retry);
  });

  // Before Middy 6, a prepared response is the answer, and the handler does not run.
  if (major >= 6)
    test("a response that a before hook prepares is not taken for the handler's", async () => {
      const preparing = (response) => ({ before: (request) => void Object.assign(request, { response }) });
      const broken = chain([idempotency(), preparing({ headers: {} })], (run) =>
        run === 1 ? Promise.reject(new Error('broken')) : created(run),
      );
      const succeeding = chain([
        idempotency(),
        preparing({ statusCode: 500 }),
        { after: throwing(new Error('late')) },
      ]);
      for (const send of [broken, succeeding]) await send().catch(() => {});
      expect([gist(await broken()), gist(await succeeding())]).toEqual(['201', UNAVAILABLE]);
    });

  test('an early timeout answered with 503 keeps the lock if the run took most of its time', async () => {
    const never = gate();
    const plugin = { timeoutEarlyInMillis: 1100, timeoutEarlyResponse: () => ({ statusCode: 503 }) };
    const send = chain([idempotency()], never.wait, plugin);
    expect([gist(await send({}, lambdaContext(2800))), gist(await send())]).toEqual(['503', IN_PROGRESS]);
  });

  test.each([
    ['throws', throwing(new Error('late'))],
    ['returns a 500', () => ({ statusCode: 500 })],
  ])('a handler that returned nothing has succeeded too, though a hook %s', async (_how, after) => {
    const send = chain([idempotency(), { after }], () => undefined);
    await send().catch(() => {});
    expect([gist(await send()), send.runs]).toEqual([UNAVAILABLE, 1]);
  });

  test('a handler that throws runs again, with the error handler on either side', async () => {
    for (const middlewares of sides(errorHandler)) {
      const send = chain(middlewares, (run) =>
        run === 1 ? Promise.reject(new Error('broken')) : created(run),
      );
      expect([gist(await send()), gist(await send())]).toEqual(['500', '201']);
    }
  });

  test.each([
    ['thrown', {}],
    ['answered with 504', { timeoutEarlyResponse: () => ({ statusCode: 504 }) }],
    ['answered with 408', { timeoutEarlyResponse: () => ({ statusCode: 408 }) }],
    ['thrown as an HTTP error', { timeoutEarlyResponse: throwing(httpError(504)) }],
  ])('an early timeout, %s, keeps the lock and is never replayed', async (_how, plugin) => {
    for (const timeoutEarlyInMillis of [900, 10_000]) {
      const never = gate();
      const handler = (run) => (run === 1 ? never.wait() : created(run));
      const send = chain(
        [idempotency({ shouldStore: (status) => status !== 500 }), errorHandler()],
        handler,
        {
          ...plugin,
          timeoutEarlyInMillis,
        },
      );
      let timeLeft = timeoutEarlyInMillis + 150;
      never.reached.then(() => sleep(1)).then(() => (timeLeft -= 150));
      await send({}, { getRemainingTimeInMillis: () => timeLeft });
      expect([gist(await send()), send.runs]).toEqual([IN_PROGRESS, 1]);
      skipSeconds(13);
      expect(gist(await send())).toBe('201');
    }
  });

  const committing = (run, _event, context) =>
    context.idempotency.commit({ ...created(run), body: '{"id":1,"secret":2}' }, [
      { Put: { TableName: 'sample-data', Item: { caller: 'test', name: 'item' } } },
    ]);

  test('a final write follows a commit, whether or not hooks change the response', async () => {
    for (const middlewares of [
      [idempotency(), errorHandler()],
      [cors(), idempotency(), securityHeaders()],
    ]) {
      aws.dynamodb.calls.length = 0;
      const send = chain(middlewares, committing);
      const first = await send();
      expect(aws.operations()).toEqual(['PutItem', 'TransactWriteItems', 'PutItem']);
      expect(await send()).toEqual(replayOf(first));
    }
  });

  test.each([
    ['a field', (response) => Object.assign(response, { body: '{"id":1}' })],
    ['the status', (response) => Object.assign(response, { statusCode: 200 })],
    ['a header', (response) => delete response.headers.Location],
    ['the set of headers', (response) => Object.assign(response.headers, { ETag: '"1"' })],
  ])('when an inner hook changes %s of a committed response, the record follows', async (_what, edit) => {
    const send = chain([idempotency(), { after: ({ response }) => void edit(response) }], committing);
    const first = await send();
    expect(aws.operations()).toEqual(['PutItem', 'TransactWriteItems', 'PutItem']);
    expect(await send()).toEqual({ ...first, headers: { ...first.headers, 'Idempotent-Replayed': 'true' } });
  });

  test('a rewrite that fails is reported as a failed completion', async () => {
    const onOutcome = jest.fn();
    aws.dynamodb.fault = failing(isCompletion, { status: 400, code: 'AccessDeniedException' });
    await chain([idempotency({ onOutcome }), { after: () => ({ statusCode: 200 }) }], committing)();
    expect(onOutcome.mock.calls).toEqual([[expect.objectContaining({ completionFailed: true })]]);
  });

  test('a commit that lost the lock answers 409 with CORS in every order, and logs no error', async () => {
    for (const order of permutations([idempotency, cors, errorHandler])) {
      const hold = gate();
      const handler = async (run, ...rest) =>
        run === 1 ? hold.wait().then(() => committing(run, ...rest)) : created(run);
      const send = chain(
        order.map((make) => make()),
        handler,
      );
      const response = await overtake(send, {}, hold);
      expect([gist(response), header(response, 'Access-Control-Allow-Origin')]).toEqual([
        IN_PROGRESS,
        ORIGIN,
      ]);
    }
    expect(log).toEqual([]);
  });

  test("Powertools' logger and metrics, registered first, are flushed on a replay and cannot fail it", async () => {
    const metrics = new Metrics({ namespace: 'test' });
    const logger = new Logger({ logLevel: 'SILENT' });
    const publish = jest.spyOn(metrics, 'publishStoredMetrics').mockImplementation(() => metrics);
    const reset = jest.spyOn(logger, 'resetKeys');
    const send = chain([
      logMetrics(metrics),
      injectLambdaContext(logger, { resetKeys: true }),
      idempotency(),
    ]);
    await send();
    publish.mockImplementation(throwing(new RangeError('No metrics were recorded.')));
    expect(gist(await send())).toBe('201 replayed');
    expect([publish.mock.calls.length, reset.mock.calls.length]).toEqual([2, 2]);
  });

  test('after a body parser, content is still compared and bytes mode names the order', async () => {
    const send = chain([jsonBodyParser(), idempotency()]);
    await send({ body: '{"a":1e400,"b":2}' });
    expect(gist(await send({ body: '{"b":2,"a":1e400}' }))).toBe('201 replayed');
    expect(gist(await send({ body: '{"a":null,"b":2}' }))).toBe(REUSED);
    await expect(chain([jsonBodyParser(), idempotency({ fingerprint: 'bytes' })])()).rejects.toThrow(
      'register idempotency() before the body parser',
    );
  });

  test('registering it twice is refused and leaves no lock', async () => {
    const send = chain([idempotency(), idempotency()]);
    await expect(send()).rejects.toMatchObject({ code: 'options_invalid' });
    expect(aws.operations()).toEqual(['PutItem', 'DeleteItem']);
  });
});
