import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { jest } from '@jest/globals';
import middy7 from '@middy/core';
import { idempotency, once, withIdempotency } from 'idempotency-layer';
import { makeIdempotent } from 'idempotency-layer/powertools';
import { crashTest, memoryStore, testContext, testEvent } from 'idempotency-layer/testing';
import middy6 from 'middy6';
import { CREATED, checkout, expectOneOfEach, fakeShop, parallelCheckout } from './shop.ts';

const handlerOf = (work) => (_, context) => work(context.idempotency);
const sender = (handler) => () => handler(testEvent({ key: 'k' }), testContext());
const viaWrapper = (work, store) => sender(withIdempotency(handlerOf(work), { store }));
const viaMiddy = (middy) => (work, store) => sender(middy(handlerOf(work)).use(idempotency({ store })));
const onceOf = (work, store) => once('checkout', (_, context) => work(context), { store, key: (key) => key });

const SHELLS = [
  ['the wrapper', viaWrapper],
  ['Middy 6', viaMiddy(middy6)],
  ['Middy 7', viaMiddy(middy7)],
  ['once', (work, store) => onceOf(work, store).bind(null, 'k', undefined)],
  [
    'makeIdempotent',
    (work, store) => makeIdempotent(handlerOf(work), { store }).bind(null, 'k', testContext()),
  ],
];

function run(work, { via = viaWrapper, pause, verify = expectOneOfEach } = {}) {
  return crashTest(({ store }) => {
    const shop = fakeShop(pause);
    return { send: via((context) => work(shop, context), store), verify: () => verify(shop, store) };
  });
}

const around = (...changes) => changes.flatMap((change) => [`before ${change}`, `after ${change}`]);
const inStep = (answer) => async (shop, context) => {
  await parallelCheckout(shop, context);
  return answer;
};

beforeEach(() => {
  jest.spyOn(console, 'error');
});
afterEach(() => {
  expect(console.error).not.toHaveBeenCalled();
  jest.restoreAllMocks();
  jest.useRealTimers();
});

describe.each(SHELLS)('through %s', (shell, via) => {
  test('a right checkout passes at every point, under fake timers, and leaves no timer', async () => {
    jest.useFakeTimers({ now: 0 });
    function verify(shop, store) {
      expectOneOfEach(shop);
      expect(store.writes.map(({ Put }) => Put.Item.id)).toEqual(['order', 'paid']);
    }
    const saves = around(
      'the key was claimed',
      'step "order" was begun',
      'step "order" was saved',
      'step "charge" was begun',
      'step "charge" was saved',
      'step "receipt" was begun',
      'the response was committed',
      ...(shell.startsWith('Middy') ? ['the response was stored'] : []),
    );
    const effects = around(...['order', 'charge', 'receipt'].map((name) => `the effect of step "${name}"`));
    const points = await run(checkout, { via, verify });
    expect(points.filter((point) => !point.includes(', then '))).toEqual([
      ...saves,
      ...saves.map((save) => `an outage ${save}`),
      ...effects.map((effect) => `a throw ${effect}`),
    ]);
    expect(Date.now()).toBe(0);
    jest.runAllTicks();
    expect(jest.getTimerCount()).toBe(0);
  });

  test.each([
    ['a charge with no key', (shop) => ({ charge: () => shop.charge() }), 'charge', 'ch_1'],
    ['a mail that is never found', () => ({ findMail: undefined }), 'receipt', 'Received length: 2'],
  ])('%s fails, with the point and the cause', async (_, flaw, name, cause) => {
    const naive = (shop, context) => checkout({ ...shop, ...flaw(shop) }, context);
    const error = await run(naive, { via }).catch((error) => error);
    expect(error.message).toContain(`on a crash before step "${name}" was saved: `);
    expect(stripVTControlCharacters(error.message)).toContain(cause);
    expect(error.cause).toHaveProperty('matcherResult');
  });

  test('work outside any step fails before the response is stored', async () => {
    const naive = (shop) => Promise.all([shop.charge(), shop.mail()]).then(() => ({ ...CREATED }));
    await expect(run(naive, { via })).rejects.toThrow('before the response was stored');
  });

  test('an operation whose first attempt throws is killed in both attempts', async () => {
    async function flaky(shop, context) {
      const response = await parallelCheckout(shop, context);
      if (shop.hasFailed) return response;
      shop.hasFailed = true;
      throw new Error('Busy');
    }
    expect(await run(flaky, { via })).toEqual(
      expect.arrayContaining(around('the key was released', 'the key was claimed (time 2)')),
    );
  });
});

describe('parallel steps', () => {
  test.each([
    ['end together', undefined],
    ['are still at work when another is saved', sleep],
  ])('pass when they %s', async (_, pause) => {
    expect(await run(parallelCheckout, { pause })).toEqual(
      expect.arrayContaining(
        around('step "charge" was begun', 'step "receipt" was begun', 'step "charge" was saved'),
      ),
    );
  });

  test('fail when one is naive', async () => {
    const naive = (shop, context) => parallelCheckout({ ...shop, charge: () => shop.charge() }, context);
    await expect(run(naive, { pause: sleep })).rejects.toThrow(/on a crash .* step/);
  });

  test('pass in a batch of records that run side by side', async () => {
    const points = await crashTest(({ store }) => {
      const shops = [fakeShop(), fakeShop(sleep)];
      const handle = once('batch', (at, context) => checkout(shops[at], context), { store, key: String });
      return {
        send: () => Promise.all([handle(0), handle(1)]),
        verify: () => shops.forEach(expectOneOfEach),
      };
    });
    expect(points).toContain('after the response was committed (time 2)');
  });
});

test('a large response is killed around its upload too', async () => {
  const large = { statusCode: 200, body: randomBytes(300_000).toString('base64') };
  const points = await run(inStep(large));
  expect(points).toEqual(
    expect.arrayContaining(around('the response was uploaded', 'the response was stored')),
  );
});

test('a stored 4xx is a finished operation', async () => {
  expect(await run(inStep({ statusCode: 402, body: 'Declined' }))).toContain('after the response was stored');
});

test('a killed attempt runs nothing more before verify, even once the core has tried its write again', async () => {
  jest.useFakeTimers();
  const seen = [];
  async function watched(shop, { step }) {
    shop.ends ??= [];
    try {
      await step('charge', shop.charge);
      return { ...CREATED };
    } finally {
      shop.ends.push('finally');
    }
  }
  async function verify(shop) {
    await jest.advanceTimersByTimeAsync(2500);
    seen.push(shop.ends.length);
  }
  const points = await run(watched, { verify });
  expect(Object.fromEntries(points.map((point, at) => [point, seen[at + 1]]))).toMatchObject({
    'before step "charge" was saved': 1,
    'after step "charge" was saved': 1,
    'before the response was stored': 2,
  });
});

test('the retry knows that it took over', async () => {
  const recovered = [];
  await run((_, context) => recovered.push(context.recovered) && { ...CREATED }, { verify() {} });
  expect(recovered.slice(0, 6)).toEqual([false, false, true, false, true, false]);
});

test('a Response is read to its end', async () => {
  const streamed = (work, store) => () => {
    const pull = (stream) => viaWrapper(work, store)().then(() => stream.close());
    return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }));
  };
  expect(await run(checkout, { via: streamed })).toEqual(await run(checkout));
});

describe('it does not pass for want of anything to test', () => {
  let trials = 0;
  const withKey = (key) => (work, store) => () =>
    withIdempotency(handlerOf(work), { store })(testEvent({ key: key() }), testContext());
  const onlyOnce = (work, store) => {
    const sending = viaWrapper(work, store)();
    return () => sending;
  };

  test.each([
    ['no key', checkout, withKey(() => undefined), /no write to the store, and was answered with 201/],
    ['another store', checkout, (work) => viaWrapper(work, memoryStore()), /no write to the store/],
    ['a send that throws', checkout, () => () => Promise.reject(new Error('Typo')), /threw Error: Typo/],
    ['a new key each time', checkout, withKey(randomUUID), /the retry used a new key/],
    ['a send that does not send again', checkout, onlyOnce, /never reached the store/],
    ['a 500 each time', () => ({ statusCode: 500 }), viaWrapper, /not done after 10 sends.*with 500/],
    ['a throw each time', () => Promise.reject(new Error('Down')), viaWrapper, /not done.*Error: Down/],
    [
      'a step that only the first trial reaches',
      (_, { step }) => (trials++ === 0 ? step('warm up', () => CREATED) : CREATED),
      viaWrapper,
      /was begun: that point was not reached again/,
    ],
    [
      'a new key for an inner call',
      () => CREATED,
      (work, store) => viaWrapper(() => onceOf(work, store)(randomUUID()), store),
      /a retry must have made a new key/,
    ],
  ])('%s', async (_, work, via, message) => {
    await expect(run(work, { via, verify() {} })).rejects.toThrow(message);
  });

  test('a verify that returns false', async () => {
    await expect(run(checkout, { verify: () => false })).rejects.toThrow('without a crash: verify returned');
  });

  test('no verify', async () => {
    await expect(crashTest(() => ({ send() {} }))).rejects.toThrow('must return { send, verify }');
  });
});
