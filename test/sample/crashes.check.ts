// The routes that move money, unchanged, under crashTest. The sample's own table is the embedded DynamoDB.
import { randomUUID } from 'node:crypto';
import { TransactWriteCommand } from '@aws-sdk/lib-dynamodb';
import { crashTest, testContext, testEvent } from 'idempotency-layer/testing';
import { useAws } from '../support/aws.ts';

const { jest } = import.meta;
const aws = useAws();
const sample = {};

beforeAll(async () => {
  for (const level of ['log', 'error']) jest.spyOn(console, level).mockImplementation(() => {});
  for (const name of ['billing', 'bookings', 'data', 'finisher', 'partners'])
    sample[name] = await import(`../../sample/api/${name}.ts`);
});

const apply = (TransactItems) => aws.documents.send(new TransactWriteCommand({ TransactItems }));

/** Each trial has a caller of its own, and so data of its own. */
function newCaller() {
  const id = randomUUID();
  const statuses = [];
  return {
    id,
    statuses,
    list: (kind) => sample.data.list(id, kind),
    async post({ handler }, resource, body, pathParameters) {
      const event = { ...testEvent({ key: 'k', path: resource, body }), resource, pathParameters };
      event.requestContext.identity.apiKeyId = id;
      const response = await handler(event, testContext());
      statuses.push(response.statusCode);
      return response;
    },
  };
}

test.each([
  ['that pays a sale in full is made once', 1000, 201, 1000],
  ['of more than is left is never made', 1001, 409, 0],
])('a payment %s', async (_what, amountCents, status, paidCents) => {
  const points = await crashTest(async () => {
    const caller = newCaller();
    const sale = { id: 's', amountCents: 1000, paidCents: 0, status: 'open' };
    await apply([sample.data.put(caller.id, 'sale/s', sale)]);
    return {
      send: () => caller.post(sample.billing, '/sales/{id}/payments', { amountCents }, { id: 's' }),
      apply,
      async verify() {
        expect(await caller.list('sale')).toEqual([{ ...sale, paidCents }]);
        expect(await caller.list('payment')).toHaveLength(paidCents ? 1 : 0);
        expect(caller.statuses.at(-1)).toBe(status);
      },
    };
  });
  expect(points).toContain('before the response was committed');
});

describe('a booking', () => {
  const NOTHING = { holds: 0, charges: 0, bookings: 0 };
  const takeSeat = ({ id }) => sample.partners.airline.hold({ caller: id, seat: '1A' }, 'another');
  const refuse = () => Promise.reject(new Error('The table refuses every booking.'));

  test.each([
    ['is held, charged and saved once', { card: 'good' }, { holds: 1, charges: 1, bookings: 1 }],
    ['with a declined card gives its seat back', { card: 'declined' }, NOTHING],
    ['of a taken seat leaves that hold alone', { card: 'good', before: takeSeat }, { ...NOTHING, holds: 1 }],
    ['that cannot be saved is refunded on its last try', { card: 'good', save: refuse }, NOTHING],
  ])('%s', async (_what, { card, before, save = apply }, expected) => {
    const points = await crashTest(async () => {
      const caller = newCaller();
      await before?.(caller);
      return {
        send: () => caller.post(sample.bookings, '/bookings', { seat: '1A', card }),
        finish: () => sample.finisher.handler(),
        apply: save,
        async verify() {
          const [holds, charges, bookings] = await Promise.all(
            ['hold', 'charge', 'booking'].map(caller.list),
          );
          const kept = charges.filter(({ refunded }) => !refunded);
          expect({ holds: holds.length, charges: kept.length, bookings: bookings.length }).toEqual(expected);
        },
      };
    });
    expect(points).toContain('a throw before the effect of step "hold", with the client gone');
  });
});
