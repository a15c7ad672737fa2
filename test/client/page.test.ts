import { idempotentFetch } from '../../src/client.ts';
import { withIdempotency } from '../../src/index.ts';
import { memoryStore, testContext, testEvent } from '../../src/testing.ts';
import { runFragment } from '../docs/recipes/recipe.ts';
import { failing, startFaultProxy } from '../support/fault-proxy.ts';
import { otherExamples, serviceExample } from './page.ts';
import { startRoute } from './route.ts';

test('the page has no example that is not run', () => {
  expect(otherExamples).toEqual([]);
});

describe('one service calling another from a step', () => {
  let billing;
  let proxy;

  let order;

  beforeEach(async () => {
    billing = await startRoute('/charges', { store: memoryStore() });
    proxy = await startFaultProxy(billing.url);
    const headers = { 'X-Api-Key': 'local-key-a', 'Content-Type': 'application/json' };
    const handler = withIdempotency(
      async ({ body }, context) => {
        const given = {
          ...context.idempotency,
          context,
          idempotentFetch,
          url: `${proxy.url}/charges`,
          headers,
          body,
        };
        const charged = await runFragment(`return ${serviceExample}`, given);
        return { statusCode: charged.status, body: charged.body };
      },
      { store: memoryStore() },
    );
    order = (timeoutMs = 30_000) => {
      const deadline = Date.now() + timeoutMs;
      const context = { ...testContext(), getRemainingTimeInMillis: () => deadline - Date.now() };
      return handler(testEvent({ key: 'order', body: { amount: 5 } }), context);
    };
  });

  afterEach(() => Promise.all([proxy.close(), billing.close()]));

  test("the function outlives its call's deadline, and the retry waits out the other service's 409", async () => {
    const held = billing.hold();
    await expect(order(2300)).rejects.toMatchObject({ name: 'OutcomeUnknown', reason: 'deadline' });
    await held;

    proxy.fault = () => void (proxy.calls.length === 3 && billing.resume());
    expect(await order()).toMatchObject({ statusCode: 201, body: '{"id":1}' });
    expect(new Set(proxy.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(1);
    expect([proxy.calls.length >= 3, billing.effects]).toEqual([true, ['{"amount":5}']]);
  });

  test("a gateway's 403 is not saved as the step's result", async () => {
    proxy.fault = failing(() => true, { status: 403, code: 'Forbidden' }, 2);
    await expect(order()).rejects.toMatchObject({ name: 'OutcomeUnknown', reason: 'refused' });
    expect(await order()).toMatchObject({ statusCode: 201, body: '{"id":1}' });
  });
});
