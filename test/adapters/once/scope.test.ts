import { createHash } from 'node:crypto';
import { jest } from '@jest/globals';
import { Client, InMemoryTransport } from '@modelcontextprotocol/client';
import { McpServer } from '@modelcontextprotocol/server';
import { initTRPC } from '@trpc/server';
import { fetchRequestHandler } from '@trpc/server/adapters/fetch';
import { z } from 'zod';
import { once } from '../../../src/index.ts';
import { memoryStore } from '../../../src/testing.ts';
import { lambdaContext } from '../../support/events.ts';
import { useLog } from '../../support/harness.ts';

useLog();

const Payment = z.object({ key: z.string(), cents: z.number() });
const byUser = { key: ({ input }) => input.key, scope: ({ user }) => user };

/** Each makes `work` a mutation, and gives a call of it that resolves to what its client would see. */
const waysIn = {
  tRPC(work, store) {
    const pay = once('pay', work, { ...byUser, store });
    const { router, procedure } = initTRPC.create();
    const app = router({
      pay: procedure.input(Payment).mutation(({ ctx, input }) => pay({ user: ctx.user, input })),
    });
    return async (user, input) => {
      const headers = { 'content-type': 'application/json' };
      const req = new Request('http://localhost/pay', {
        method: 'POST',
        headers,
        body: JSON.stringify(input),
      });
      const createContext = () => ({ user });
      const response = await fetchRequestHandler({ endpoint: '/', req, router: app, createContext });
      const { result, error } = await response.json();
      return result?.data ?? error.message;
    };
  },

  MCP(work, store) {
    const pay = once('pay', work, { ...byUser, store });
    return async (user, input) => {
      const server = new McpServer({ name: 'shop', version: '1.0.0' });
      server.registerTool('pay', { inputSchema: Payment }, async (input) => ({
        content: [{ type: 'text', text: await pay({ user, input }) }],
      }));
      const client = new Client({ name: 'agent', version: '1.0.0' });
      const [near, far] = InMemoryTransport.createLinkedPair();
      await Promise.all([server.connect(far), client.connect(near)]);
      const { content } = await client.callTool({ name: 'pay', arguments: input });
      await client.close();
      return content[0].text;
    };
  },

  AppSync(work, store) {
    const resolver = once('pay', (event) => work({ user: event.identity.sub, input: event.arguments }), {
      key: (event) => event.arguments.key,
      scope: (event) => event.identity?.sub,
      fingerprint: (event) => JSON.stringify(event.arguments),
      store,
    });
    let requests = 0;
    return (user, input) => {
      const event = {
        arguments: input,
        identity: user ? { sub: user, claims: { sub: user, iat: ++requests } } : null,
        source: null,
        request: { headers: { 'x-amzn-requestid': `request-${requests}` }, domainName: null },
        info: { fieldName: 'pay', parentTypeName: 'Mutation', variables: {}, selectionSetList: [] },
        prev: null,
        stash: {},
      };
      return resolver(event, lambdaContext()).catch((error) => error.message);
    };
  },
};

describe.each(Object.entries(waysIn))('%s', (_name, wayIn) => {
  const payment = { key: 'k', cents: 5 };
  function setUp(wait = () => {}) {
    const work = jest.fn(async ({ user, input }) => {
      await wait();
      return `${user} paid ${input.cents}`;
    });
    return { work, pay: wayIn(work, memoryStore()) };
  }

  test('two callers with one key each pay once, and get their own result', async () => {
    const { work, pay } = setUp();
    for (const user of ['ann', 'bob', 'ann', 'bob']) expect(await pay(user, payment)).toBe(`${user} paid 5`);
    expect(work).toHaveBeenCalledTimes(2);
  });

  test('a caller without a name is refused', async () => {
    const { work, pay } = setUp();
    expect(await pay(undefined, payment)).toMatch(/scope option gave no text/);
    expect(work).not.toHaveBeenCalled();
  });

  test('a key that comes with other arguments is refused, for that caller alone', async () => {
    const { work, pay } = setUp();
    await pay('ann', payment);
    expect(await pay('ann', { ...payment, cents: 6 })).toMatch(/another input.*new operation/);
    expect(await pay('bob', { ...payment, cents: 6 })).toBe('bob paid 6');
    expect(work).toHaveBeenCalledTimes(2);
  });

  test('a repeat of a call that is running is refused', async () => {
    const [began, mayEnd] = [Promise.withResolvers(), Promise.withResolvers()];
    const { work, pay } = setUp(() => began.resolve() ?? mayEnd.promise);
    const first = pay('ann', payment);
    await began.promise;
    expect(await pay('ann', payment)).toMatch(/not finished.*same key/);
    mayEnd.resolve();
    expect(await first).toBe('ann paid 5');
    expect(work).toHaveBeenCalledTimes(1);
  });
});

test.each([[undefined], [null], [''], [' '], [{}], [false], [2 ** 53]])(
  'the scope %j throws, and nothing runs',
  async (user) => {
    const work = jest.fn();
    const pay = once('pay', work, { key: () => 'k', scope: async () => user, store: memoryStore() });
    await expect(pay({})).rejects.toMatchObject({ name: 'IdempotencyError', code: 'scope_required' });
    expect(work).not.toHaveBeenCalled();
  },
);

test('a scope must be a function', () => {
  expect(() => once('pay', () => {}, { key: () => 'k', scope: 'ann' })).toThrow('must be a function');
});

test('each caller sends its own key to a provider, and no text moves between key and scope', async () => {
  const options = { key: ([key]) => key, scope: ([, user]) => user, store: memoryStore() };
  const pay = once('pay', (_input, { step }) => step('charge', (key) => key), options);
  const keys = [await pay(['a', 'bc']), await pay(['ab', 'c']), await pay(['a', 0])];
  expect(new Set(keys).size).toBe(3);
});

test.each([
  [undefined, '["once","pay","k"]'],
  [() => 'ann', '["once","pay","k","ann"]'],
])('the id of a record never changes: %p', async (scope, parts) => {
  const store = memoryStore();
  const create = jest.spyOn(store, 'create');
  await once('pay', () => {}, { key: () => 'k', scope, namespace: 'shop', store })({});
  expect(create.mock.calls[0][0].id).toBe(`shop/${createHash('sha256').update(parts).digest('base64url')}`);
});
