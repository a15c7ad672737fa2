import { randomUUID } from 'node:crypto';
import { withIdempotency } from 'idempotency-layer';
import { crashTest, testContext, testEvent } from 'idempotency-layer/testing';
import { blockOf, itemsIn, runFragment } from './recipe.ts';

const code = blockOf('commit', 'Publish a message with the write');

test('one sale and one message about it, wherever the function dies', async () => {
  const points = await crashTest(({ store }) => {
    const handler = withIdempotency(
      (_event, { idempotency: { commit } }) =>
        runFragment(code, { commit, response: { statusCode: 201 }, sale: { id: randomUUID() } }),
      { store },
    );
    function verify() {
      const sales = itemsIn(store, 'sales');
      expect(sales).toHaveLength(1);
      expect(itemsIn(store, 'outbox')).toEqual([{ id: expect.any(String), saleId: sales[0].id }]);
    }
    return { send: () => handler(testEvent({ key: 'k' }), testContext()), verify };
  });
  expect(points).not.toEqual([]);
});
