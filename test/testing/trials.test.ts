import { jest } from '@jest/globals';
import middy from '@middy/core';
import serializer from '@middy/http-response-serializer';
import { finisher, idempotency, job, withIdempotency } from 'idempotency-layer';
import { crashTest, memoryStore, testContext, testEvent, useMemoryStore } from 'idempotency-layer/testing';
import { BROKEN, RIGHT } from './handlers.ts';
import { exactly, sdkError, services } from './services.ts';
import { CREATED, put } from './shop.ts';
import { crashTestOf, expectBroken, expectRight, SHELLS } from './verdicts.ts';

const invoke = (handler) => handler(testEvent({ key: 'k' }), testContext());
const ofHandler = (make, read = (response) => response) =>
  crashTest(({ store }) => ({ send: () => invoke(make(store)).then(read), verify() {} }));

afterEach(() => void jest.useRealTimers().restoreAllMocks());

describe('the clock', () => {
  test('moves for each way of reading it, and is put back after a failure', async () => {
    jest.useFakeTimers({ now: 0 });
    const [found, seen] = [Date, []];
    const testing = crashTest(({ store }) => ({
      send() {
        seen.push([
          Date.now(),
          Date.parse(new Date().toISOString()),
          Date.parse(Date()),
          +new Date(5),
          new Date() instanceof found,
        ]);
        return SHELLS.wrapper(() => CREATED, store)();
      },
      verify: () => false,
    }));
    await expect(testing).rejects.toThrow('verify returned false');
    expect(seen).toEqual([
      [0, 0, 0, 5, true],
      [61_000, 61_000, 61_000, 5, true],
    ]);
    expect(Date).toBe(found);
  });

  test('stays within a short ttlSeconds', async () => {
    const shell = (route, store) => () =>
      invoke(withIdempotency((_, c) => route(c.idempotency), { store, ttlSeconds: 10 }));
    await expectRight(RIGHT['runs steps in parallel'], shell);
  });

  test('is put back after tests that run side by side', async () => {
    const [found, print] = [Date, console.error];
    await Promise.all([
      expectRight(RIGHT['makes an id in a step before its job']),
      expectBroken(BROKEN['puts the minute in its key']),
      expectRight(RIGHT['mails at most once']),
    ]);
    expect(Date).toBe(found);
    expect(console.error).toBe(print);
  });
});

test('a handler without a store option is tested as it is, and gets its former store back', async () => {
  let card;
  const handler = withIdempotency((_, { idempotency }) =>
    idempotency.step('charge', card.make).then(() => CREATED),
  );
  const former = useMemoryStore();
  const create = jest.spyOn(former, 'create');
  const points = await crashTest(() => {
    ({ card } = services());
    return { send: () => invoke(handler), verify: () => card.count() === 1 };
  });
  expect(points).toContain('a throw after the effect of step "charge"');
  expect(create).not.toHaveBeenCalled();
  await invoke(handler);
  expect(create).toHaveBeenCalled();
  former.restore();
});

test('a throw before an effect has a code, and a throw after it has none', async () => {
  const codes = {};
  const note = (error) => {
    codes[/throw (\w+)/.exec(error.message)?.[1]] = error.code;
    throw error;
  };
  const work = ({ card }, { step }) => step('charge', card.make).then(() => CREATED, note);
  await expectRight({ work, verify: exactly({ card: 1 }) });
  expect(codes).toMatchObject({ before: 'idempotency_crash_test', after: undefined });
});

describe('a replay', () => {
  const SALE = { statusCode: 201, body: { id: 1 } };
  const committing = (_, context) => context.idempotency.commit({ ...SALE }, put('sale'));

  test('fails if what was committed is serialised only afterwards', async () => {
    const late = async (...given) => ({ ...(await committing(...given)), body: '{"id":1}' });
    await expect(ofHandler((store) => withIdempotency(late, { store }))).rejects.toThrow(
      'on a crash after the response was committed: the replay is not a response that a gateway accepts: its body is of type object',
    );
  });

  test.each([
    [SALE, 'its body is of type object'],
    [{ ...CREATED, headers: { Link: ['a', 'b'] } }, 'its header Link is not a string'],
  ])('fails if the handler returns %j', async (response, flaw) => {
    await expect(ofHandler((store) => withIdempotency(() => response, { store }))).rejects.toThrow(flaw);
  });

  test("passes under Middy's serialiser", async () => {
    const serializers = [{ regex: /json/, serializer: ({ body }) => JSON.stringify(body) }];
    const chain = (store) =>
      middy(committing)
        .use(idempotency({ store }))
        .use(serializer({ serializers, defaultContentType: 'application/json' }));
    expect(await ofHandler(chain)).toContain('after the response was committed');
  });

  test('passes if it is send that parses the body', async () => {
    const parsed = (response) => ({ ...response, body: JSON.parse(response.body) });
    const points = await ofHandler((store) => withIdempotency(() => CREATED, { store }), parsed);
    expect(points).toContain('after the response was stored');
  });
});

test('a 4xx that is thrown on every try after a step passes through an error handler', async () => {
  async function work({ card }, { step }) {
    await step('charge', card.make);
    throw sdkError(402, 'declined');
  }
  await expectRight({ work, verify: exactly({ card: 1 }) }, SHELLS.Middy);
});

test("the user's own errors are printed, and those of the faults are not", async () => {
  const print = jest.spyOn(console, 'error').mockImplementation(() => {});
  const work = ({ card }, { step }) =>
    step('charge', card.make).then(
      () => CREATED,
      (error) => {
        console.error(error);
        console.error('Not charged');
        throw error;
      },
    );
  await expectRight({ work, verify: exactly({ card: 1 }) });
  expect(new Set(print.mock.calls.flat())).toEqual(new Set(['Not charged']));
});

describe('finish', () => {
  const book = job('book', (_, { step }) => step('room', () => CREATED));
  const other = job('other', () => {});
  const running = (context) => context.run(book, {});

  test('adds each point with the client gone, those of undos among them', async () => {
    const points = await crashTestOf(RIGHT['rolls back a decline in a job']);
    const wanted = [
      'after job "book" was claimed',
      'before the rollback was saved',
      'an outage before the undo of step "room" was saved',
      'a throw after the effect of the undo of step "room"',
      'after the result of job "book" was stored',
    ];
    expect(points).toEqual(
      expect.arrayContaining(wanted.flatMap((at) => [at, `${at}, with the client gone`])),
    );
  });

  const starting = async ({ start }) => ({ statusCode: 202, body: await start(book, {}) });

  test('is called after the sends, so the points of a started job are tried with the client there too', async () => {
    const points = await crashTestOf(RIGHT['starts a booking']);
    const wanted = [
      'before job "book" was started',
      'after job "book" was claimed',
      'before step "charge" was saved',
    ];
    expect(points).toEqual(expect.arrayContaining(wanted));
    expect(points).not.toContain('a throw after the effect of step "book"');
  });

  test('is asked for by a route that starts a job', async () => {
    const setUp = ({ store }) => ({ send: SHELLS.wrapper(starting, store), verify() {} });
    await expect(crashTest(setUp)).rejects.toThrow('Return finish');
  });

  test.each([
    ['leaves running', (finish) => (event) => void finish(event).catch(() => {})],
    ['awaits', (finish) => finish],
  ])('works beside a wake that %s the finisher, and for the job of a job', async (_, wakeOf) => {
    const points = await crashTest(({ store }) => {
      const { card, mail } = services();
      const send = job('send', (_, { step }) => step('mail', mail.make));
      const pay = job('pay', (_, { step, start }) => step('charge', card.make).then(() => start(send, {})));
      const finish = finisher([pay, send], { store });
      const route = async (_, { idempotency }) => ({
        statusCode: 202,
        body: await idempotency.start(pay, {}),
      });
      const handler = withIdempotency(route, { store, wake: wakeOf(finish) });
      return {
        send: () => invoke(handler),
        finish,
        verify: () => exactly({ card: 1, mail: 1 })({ card, mail }),
      };
    });
    expect(points).toContain('before step "mail" was saved');
  });

  test('names a step that is new on each try', async () => {
    const work = (_, { step }) => step(`room ${Math.random()}`, () => CREATED, { undo() {} });
    await expect(crashTestOf({ work, verify() {} })).rejects.toThrow(
      /is waiting for the code to reach.*the same steps under the same names/s,
    );
  });

  test.each([
    ['has another store', running, () => finisher([book], { store: memoryStore() }), 'did not look for jobs'],
    ['lacks the job', running, (store) => finisher([other], { store }), 'must list the job'],
    ['has another namespace', running, (store) => finisher([book], { store, namespace: 'x' }), 'namespace'],
    ['has no job to finish', () => CREATED, (store) => finisher([book], { store }), 'send started no job'],
    ['is no function', running, () => 'finish', 'Each must be a function'],
  ])('fails if it %s', async (_, route, finishOf, message) => {
    const setUp = ({ store }) => ({
      send: SHELLS.wrapper(route, store),
      finish: finishOf(store),
      verify() {},
    });
    await expect(crashTest(setUp)).rejects.toThrow(message);
  });
});
