import { randomUUID } from 'node:crypto';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { initTRPC } from '@trpc/server';
import { fetchRequestHandler } from '@trpc/server/adapters/fetch';
import { Hono } from 'hono';
import { crashTest, memoryStore, testContext } from 'idempotency-layer/testing';
import { useLog } from '../../support/harness.ts';
import { blockOf, keyedProvider, load, loseNextReply, recipe } from './recipe.ts';

useLog();

/**
 * Each gets a function that loads its recipe, and gives a call of the mutation as a client makes it. The call resolves
 * to the order, and rejects if the client is told of an error.
 */
const WAYS_IN = {
  async 'A server action'(loadWith, id, input) {
    const { order } = await loadWith({ requireUser: async () => ({ id }) });
    const form = new FormData();
    for (const [name, value] of Object.entries(input)) form.set(name, value);
    return order(form);
  },

  async tRPC(loadWith, id, input) {
    const { router, procedure } = initTRPC.create();
    const { order } = await loadWith({ protectedProcedure: procedure });
    const headers = { 'Content-Type': 'application/json' };
    const response = await fetchRequestHandler({
      endpoint: '/',
      req: new Request('http://127.0.0.1/order', { method: 'POST', headers, body: JSON.stringify(input) }),
      router: router({ order }),
      createContext: () => ({ user: { id } }),
    });
    const { result, error } = await response.json();
    if (error) throw new Error(error.message);
    return result.data;
  },

  async AppSync(loadWith, sub, input) {
    const { handler } = await loadWith({});
    const request = { headers: { 'x-amzn-requestid': randomUUID() } };
    return handler({ arguments: input, identity: { sub }, request }, testContext());
  },

  async 'An MCP tool'(loadWith, userId, input) {
    const handler = createMcpHandler(async () => {
      const server = new McpServer({ name: 'shop', version: '1.0.0' });
      await loadWith({ server, userIdOf: ({ extra }) => extra.userId });
      return server;
    });
    const authInfo = { token: randomUUID(), clientId: 'one app', scopes: [], extra: { userId } };
    const fetch = (url, init) => handler.fetch(new Request(url, init), { authInfo });
    const client = new Client({ name: 'agent', version: '1.0.0' });
    await client.connect(new StreamableHTTPClientTransport(new URL('http://127.0.0.1/mcp'), { fetch }));
    const { content, isError } = await client.callTool({ name: 'order', arguments: input });
    await client.close();
    if (isError) throw new Error(content[0].text);
    return JSON.parse(content[0].text);
  },

  async 'Inside a stream'(loadWith, id, { key, item }) {
    const { order } = await loadWith({});
    const app = new Hono().post('/:item', (c, next) => c.set('user', { id }) ?? next(), order);
    const response = await app.request(`/${item}`, { method: 'POST', headers: { 'Idempotency-Key': key } });
    const [, placed] = (await response.text()).match(/(?<=^data: ).*/gm);
    if (!placed) throw new Error('The stream was cut.');
    return JSON.parse(placed);
  },
};

async function shop(store = memoryStore()) {
  const provider = keyedProvider();
  const app = { payments: { charge: provider.call, findByKey: provider.find } };
  const { placeOrder } = await recipe('mutations', 'Write the function once', { app, store });
  return { provider, placeOrder };
}

const input = { key: randomUUID(), item: 'book' };

describe.each(Object.entries(WAYS_IN))('%s', (heading, wayIn) => {
  let provider;
  let order;

  beforeEach(async () => {
    const opened = await shop();
    const modules = { './place-order.js': { placeOrder: opened.placeOrder } };
    const loadWith = (app) => load(blockOf('mutations', heading), { './app.js': app, ...modules });
    provider = opened.provider;
    order = (user, given = input) => wayIn(loadWith, user, given);
  });

  test('two callers with one key each pay once, and get their own order', async () => {
    const orders = [await order('ann'), await order('bob'), await order('ann'), await order('bob')];
    expect(provider.made.map((made) => made.input.userId)).toEqual(['ann', 'bob']);
    expect(orders).toEqual([...provider.made, ...provider.made]);
  });

  test("a retry gets the order whose provider's reply was lost", async () => {
    loseNextReply(provider);
    await expect(order('ann')).rejects.toThrow();
    expect([await order('ann')]).toEqual(provider.made);
  });

  test('a key that comes with another item is refused', async () => {
    await order('ann');
    await expect(order('ann', { ...input, item: 'lamp' })).rejects.toThrow();
    expect(provider.made).toHaveLength(1);
  });
});

test('the function charges once, wherever it dies', async () => {
  const points = await crashTest(async ({ store }) => {
    const { placeOrder, provider } = await shop(store);
    return {
      send: () => placeOrder({ ...input, userId: 'ann' }, testContext()),
      verify: () => expect(provider.made).toHaveLength(1),
    };
  });
  expect(points).toContainEqual(expect.stringContaining('"charge"'));
});
