import { jest } from '@jest/globals';
import { withIdempotency } from 'idempotency-layer';
import { idempotentFetch } from 'idempotency-layer/client';
import { crashTest, memoryStore, testContext, testEvent } from 'idempotency-layer/testing';
import { blocksWith } from '../../lib/support/docs.ts';
import { gist, IN_PROGRESS, skipSeconds, useLog } from '../../support/harness.ts';
import { blockOf, keyedProvider, loseNextReply, runFragment } from './recipe.ts';

useLog();
const event = testEvent({ key: 'k' });

const FRAGMENTS = [
  ['steps', 'Write a step'],
  ['errors', 'A declined card'],
  ['clients', 'Call another service'],
];

/** A route whose handler is `code`, and the provider that it charges. */
function shop(code, store = memoryStore()) {
  const provider = keyedProvider();
  async function billing(request, init) {
    const idempotencyKey = new Request(request, init).headers.get('Idempotency-Key');
    return Response.json(await provider.call({}, { idempotencyKey }));
  }
  const app = {
    payments: { charge: provider.call, findByKey: provider.find },
    idempotentFetch: (url, init, options) => idempotentFetch(url, init, { ...options, fetch: billing }),
    ...{ order: {}, url: 'http://127.0.0.1/charges', headers: {}, body: '{}' },
  };
  const handler = withIdempotency(
    async (_event, context) =>
      (await runFragment(`{ ${code} }`, { context, ...context.idempotency, ...app })) ?? { statusCode: 201 },
    { store },
  );
  return { provider, send: () => handler(event, testContext()) };
}

test('every example that charges is on a page whose tests crash it and lose its replies', () => {
  const elsewhere = ['mutations', 'payments', 'queues'];
  const tutorials = ['tutorials/survive-a-crash', 'tutorials/undo-and-finish'];
  const fragments = FRAGMENTS.map(([page, heading]) => blockOf(page, heading));
  const untested = blocksWith(/step\('charge'|\.(charge|pay|refund)\(/).filter(
    ({ page, code }) =>
      !fragments.includes(code) && ![...elsewhere, ...tutorials].some((name) => page === `docs/${name}.md`),
  );
  expect(untested).toEqual([]);
});

describe.each(FRAGMENTS)('%s: %s', (page, heading) => {
  const code = blockOf(page, heading);

  test('charges once, wherever the function dies', async () => {
    const points = await crashTest(({ store }) => {
      const { send, provider } = shop(code, store);
      return { send, verify: () => expect(provider.made).toHaveLength(1) };
    });
    expect(points).toContainEqual(expect.stringContaining('"charge"'));
  });

  test("charges once, though the provider's reply is lost", async () => {
    const { send, provider } = shop(code);
    loseNextReply(provider);
    await send().catch((error) => expect(error.message).toBe('reply lost'));
    expect([(await send()).statusCode, provider.made.length]).toEqual([201, 1]);
  });
});

test.each(FRAGMENTS.slice(0, 2))(
  '%s: a retry finds a charge whose key is forgotten',
  async (page, heading) => {
    const { send, provider } = shop(blockOf(page, heading));
    loseNextReply(provider);
    await expect(send()).rejects.toThrow('reply lost');
    skipSeconds(3 * 86_400);
    provider.forgetKeys();
    expect([gist(await send()), provider.made.length]).toEqual(['201', 1]);
    jest.restoreAllMocks();
  },
);

test('a caught timeout gets 409, and the retry gets the charge', async () => {
  const { send, provider } = shop(`
    try {
      await step('charge', (key) => payments.charge(order, { idempotencyKey: key }));
    } catch {
      return { statusCode: 200, body: JSON.stringify({ paid: false }) };
    }`);
  loseNextReply(provider);
  expect([gist(await send()), gist(await send()), provider.made.length]).toEqual([IN_PROGRESS, '201', 1]);
});
