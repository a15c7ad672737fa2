import { jest } from '@jest/globals';
import cors from '@middy/http-cors';
import errorHandler from '@middy/http-error-handler';
import serializer from '@middy/http-response-serializer';
import { idempotency, once, withIdempotency } from 'idempotency-layer';
import { CRASH, failingOnce, faultyStore, put, sdkError } from '../../core/operations.ts';
import { lambdaContext, restEvent } from '../../support/events.ts';
import { gate, gist, header, IN_PROGRESS, skipSeconds, UNAVAILABLE, useLog } from '../../support/harness.ts';
import { EVERY_MIDDY } from '../../support/middy.ts';

useLog();

const json = () =>
  serializer({
    serializers: [{ regex: /^application\/json$/, serializer: ({ body }) => JSON.stringify({ data: body }) }],
    defaultContentType: 'application/json',
  });
const errors = () => errorHandler({ logger: false });
const commitIn = ({ idempotency }, body = { id: 1 }) =>
  idempotency.commit({ statusCode: 201, body }, put('sale')());

describe.each(EVERY_MIDDY)('%s', (_name, { middy }) => {
  /** `hooks` gets the middleware, and puts it among the others. */
  function chain(hooks, handler, options) {
    const store = faultyStore();
    const event = restEvent();
    const made = middy(handler, { timeoutEarlyInMillis: 0 }).use(hooks(idempotency({ store, ...options })));
    return Object.assign(() => made(structuredClone(event), lambdaContext()), { store });
  }

  const ORDERS = [
    ['outside', (ours) => [cors({ origin: '*' }), json(), errors(), ours], '{"data":{"id":1}}'],
    ['inside', (ours) => [ours, cors({ origin: '*' }), json(), errors()], '{"data":{"id":1}}'],
    ['but no serialiser', (ours) => [cors({ origin: '*' }), ours], '{"id":1}'],
  ];
  function expectUsable(replay, body) {
    expect([gist(replay), replay.body, header(replay, 'Access-Control-Allow-Origin')]).toEqual([
      '201 replayed',
      body,
      '*',
    ]);
  }

  test.each(ORDERS)(
    'a commit whose attempt died is replayed through hooks %s',
    async (_where, hooks, body) => {
      const hold = gate();
      const send = chain(hooks, (_event, context) => commitIn(context).then(hold.wait));
      send();
      await hold.reached;
      expect(gist(await send())).toBe(IN_PROGRESS);
      skipSeconds(33);
      expectUsable(await send(), body);
    },
  );

  test.each(ORDERS)(
    'a commit whose handler threw is replayed at once through hooks %s',
    async (_where, hooks, body) => {
      const send = chain(hooks, (_event, context) => commitIn(context).then(() => Promise.reject(CRASH)));
      await send().catch(() => {});
      expectUsable(await send(), body);
    },
  );

  test('a commit of unknown outcome that was applied is replayed at once', async () => {
    const send = chain(
      (ours) => [ours],
      (_event, context) => commitIn(context),
      { storeTimeoutMs: 50 },
    );
    const { transact } = send.store;
    send.store.transact = (...given) => transact(...given).then(() => Promise.reject(new Error('reset')));
    await expect(send()).rejects.toMatchObject({ code: 'store_unavailable' });
    expect(gist(await send())).toBe('201 replayed');
  });

  test.each([[0], [20_000]])(
    'a duplicate that waits %i ms never sees what a slow hook removes',
    async (waitMs) => {
      const hold = gate();
      const redact = {
        after: ({ response }) => hold.wait().then(() => void Object.assign(response, { body: 'clean' })),
      };
      const send = chain(
        (ours) => [redact, ours],
        (_event, context) => commitIn(context, 'secret'),
        { waitMs },
      );
      const first = send();
      await hold.reached;
      const duplicate = send();
      if (!waitMs) expect(gist(await duplicate)).toBe(IN_PROGRESS);
      hold.open();
      await first;
      expect((await (waitMs ? duplicate : send())).body).toBe('clean');
    },
  );

  test.each([[201], [409]])(
    'a hook that fails after a committed %i leaves the marker',
    async (statusCode) => {
      const send = chain(
        (ours) => [ours, errors(), { after: () => Promise.reject(CRASH) }],
        (_event, context) => context.idempotency.commit({ statusCode, body: 'secret' }),
      );
      expect([gist(await send()), gist(await send())]).toEqual(['500', UNAVAILABLE]);
    },
  );

  function checkout() {
    const [charge, mail] = [jest.fn(), failingOnce(sdkError({ statusCode: 404, expose: true }))];
    async function handler(_event, { idempotency: { step } }) {
      await step('charge', charge);
      await mail();
      return { statusCode: 201 };
    }
    return { charge, handler };
  }

  test.each([
    ['inside', (ours) => [cors({ origin: '*' }), ours, errors()]],
    ['outside', (ours) => [cors({ origin: '*' }), errors(), ours]],
  ])(
    "an SDK's 404 that an error handler %s answers leaves the steps, and asks for a retry",
    async (_where, hooks) => {
      const { charge, handler } = checkout();
      const send = chain(hooks, handler);
      const { statusCode, headers } = await send();
      expect([statusCode, headers['Retry-After'], headers['Access-Control-Expose-Headers']]).toEqual([
        404,
        '1',
        'Retry-After',
      ]);
      expect([gist(await send()), charge.mock.calls.length]).toEqual(['201', 1]);
    },
  );

  test('the same 404 from the wrapper, under those hooks, asks a browser for a retry and leaves the error alone', async () => {
    const shared = sdkError({ statusCode: 404 });
    const work = (_event, { idempotency }) => idempotency.step('a', () => Promise.reject(shared));
    const handler = middy(withIdempotency(work, { store: faultyStore() })).use([
      cors({ origin: '*' }),
      errors(),
    ]);
    expect(
      await handler(restEvent({ headers: { Origin: 'https://shop.example.com' } }), lambdaContext()),
    ).toMatchObject({
      statusCode: 404,
      body: shared.message,
      headers: { 'Retry-After': '1', 'Access-Control-Expose-Headers': 'Retry-After' },
    });
    expect(shared).not.toHaveProperty('headers');
  });

  test("once's refusal is a 409 without a key too, under an error handler", async () => {
    const bill = once('bill', () => bill('k'), { key: String, store: faultyStore() });
    const handler = middy(() => bill('k')).use([idempotency({ store: faultyStore() }), errors()]);
    expect(gist(await handler(restEvent({ key: null }), lambdaContext()))).toBe(IN_PROGRESS);
  });

  test.each([
    ['thrown', (error) => Promise.reject(error)],
    ['returned', () => ({ statusCode: 500 })],
  ])('a pool’s next step saves no failure while a slow hook has the %s answer', async (_how, answer) => {
    const a = failingOnce(CRASH);
    const slow = () => new Promise((resolve) => setTimeout(resolve, 30));
    const send = chain(
      (ours) => [ours, errors(), { after: slow, onError: slow }],
      (_event, { idempotency: { step } }) => {
        const first = step('a', a);
        return Promise.all([first, first.catch(() => {}).then(() => step('b', () => 1))]).then(
          () => ({ statusCode: 201 }),
          answer,
        );
      },
    );
    expect([gist(await send()), gist(await send())]).toEqual(['500', '201']);
  });
});
