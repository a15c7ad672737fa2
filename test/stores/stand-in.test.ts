import { randomBytes } from 'node:crypto';
import { jest } from '@jest/globals';
import middy from '@middy/core';
import * as standard from 'idempotency-layer';
import * as lite from 'idempotency-layer/lite';
import { memoryStore, testContext, testEvent, useMemoryStore } from 'idempotency-layer/testing';
import { created, gist } from '../support/harness.ts';
import { useWire } from './wire.ts';

const wire = useWire();
let store;
beforeEach(() => {
  store = useMemoryStore();
});
afterEach(() => store.restore());

const post = async (handler) => gist(await handler(testEvent({ key: 'k' }), testContext()));
const twice = async (handler) => [await post(handler), await post(handler)];
const sale = async () => created(1);

describe.each([
  ['default', standard],
  ['lite', lite],
])('%s', (_name, { idempotency, withIdempotency, once, job, finisher, jobStatus }) => {
  const withoutTable = middy(sale).use(idempotency());
  const withTable = withIdempotency(sale, { tableName: 'sales' });
  const rows = job('rows', (size) => randomBytes(size).toString('base64'));
  const begin = once('import', (size, { start }) => start(rows, size, { owner: 'ann' }), { key: String });
  const [finish, statusOf] = [finisher([rows]), jobStatus(rows)];

  test('a handler that was made earlier replays, until the next call gives it a new store', async () => {
    expect(await twice(withoutTable)).toEqual(['201', '201 replayed']);
    store = useMemoryStore();
    expect([await twice(withTable), wire.requests]).toEqual([['201', '201 replayed'], []]);
  });

  test('a route, a finisher and a status share it, large results too, and no deployed finisher is woken', async () => {
    process.env.IDEMPOTENCY_FINISHER = 'deployed';
    const id = await begin(900_000);
    await finish();
    expect([(await statusOf(id, 'ann')).result.length, wire.requests]).toEqual([1_200_000, []]);
  });

  test("only the latest store's restore leads back to DynamoDB", async () => {
    const earlier = store;
    store = useMemoryStore();
    earlier.restore();
    await post(withTable);
    expect(wire.requests).toEqual([]);
    store.restore();
    expect([await post(withTable), wire.requests.length]).toEqual(['201', 2]);
  });
});

test('a store option wins, and a wake option is still called', async () => {
  const own = standard.withIdempotency(sale, { store: memoryStore() });
  expect([await post(own), await post(standard.withIdempotency(sale))]).toEqual(['201', '201']);
  const wake = jest.fn();
  await standard.once('a', (input, { start }) => start(standard.job('b', String), input), {
    key: String,
    wake,
  })(1);
  expect(wake).toHaveBeenCalledTimes(1);
});

test('it takes the options of memoryStore, and shows what was committed', async () => {
  const apply = jest.fn();
  store = useMemoryStore({ apply });
  const writes = [{ Put: { TableName: 'sales', Item: { id: 1 } } }];
  await standard.once('sell', (_input, { commit }) => commit('sold', writes), { key: String })(1);
  expect([store.writes, apply.mock.calls]).toEqual([writes, [[writes]]]);
});

test("it is refused on Lambda, but not on SAM's local one", () => {
  process.env.AWS_LAMBDA_INITIALIZATION_TYPE = 'on-demand';
  expect(useMemoryStore).toThrow(expect.objectContaining({ code: 'options_invalid' }));
  process.env.AWS_SAM_LOCAL = 'true';
  store = useMemoryStore();
  expect(store.writes).toEqual([]);
});
