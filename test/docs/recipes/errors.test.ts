import { jest } from '@jest/globals';
import middy from '@middy/core';
import httpErrorHandler from '@middy/http-error-handler';
import { idempotency, withIdempotency } from 'idempotency-layer';
import { memoryStore, testContext, testEvent } from 'idempotency-layer/testing';
import { gist, header, useLog } from '../../support/harness.ts';
import { blockOf, gistsOf, runFragment } from './recipe.ts';

useLog();
const event = testEvent({ key: 'k', body: { item: 'book' } });

describe('what the page says of a handler that charges and then throws a 404', () => {
  const withErrorHandler = (handler) => middy(handler).use(httpErrorHandler({ logger: false }));
  const SET_UPS = {
    middleware: (handler, options) =>
      middy(handler).use([idempotency(options), httpErrorHandler({ logger: false })]),
    'error handler outside the wrapper': (handler, options) =>
      withErrorHandler(withIdempotency(handler, options)),
    'error handler inside the wrapper': (handler, options) =>
      withIdempotency(withErrorHandler(handler), options),
  };
  const inStep = ({ step }, charge) => step('charge', charge);
  const CHARGES = {
    'in a step': inStep,
    'in a step that is rolled back': (context, charge) => inStep(context, charge).then(context.rollback),
    'outside a step': (_context, charge) => charge(),
  };

  test.each([
    ['middleware', 'in a step', '404', 1, '1'],
    ['error handler outside the wrapper', 'in a step', '404', 1, '1'],
    ['error handler inside the wrapper', 'in a step', '404', 1, '1'],
    ['middleware', 'in a step that is rolled back', '404 replayed', 1, undefined],
    ['error handler outside the wrapper', 'in a step that is rolled back', '404', 1, undefined],
    ['middleware', 'outside a step', '404 replayed', 1, undefined],
    ['error handler outside the wrapper', 'outside a step', '404', 2, undefined],
  ])('%s, %s: the retry gets %s, after %i charges', async (setUp, how, retried, charges, retryAfter) => {
    const charge = jest.fn();
    async function buy(_event, context) {
      await CHARGES[how](context.idempotency, charge);
      throw Object.assign(new Error('gone'), { statusCode: 404, expose: true });
    }
    const handler = SET_UPS[setUp](buy, { store: memoryStore() });
    const first = await handler(event, testContext());
    expect([gist(first), header(first, 'Retry-After')]).toEqual(['404', retryAfter]);
    expect(gist(await handler(event, testContext()))).toBe(retried);
    expect(charge).toHaveBeenCalledTimes(charges);
  });
});

/** What two requests get from a handler that is `code`, and returns 201 if that returns nothing. */
function sendTwice(code, app, store = memoryStore()) {
  const handler = withIdempotency(
    async (_event, { idempotency }) =>
      (await runFragment(code, { ...idempotency, ...app })) ?? { statusCode: 201 },
    { store },
  );
  return gistsOf((sent) => handler(sent, testContext()), event, event);
}
const failing = (code) => () => Promise.reject(Object.assign(new Error(code), { code }));

test.each([
  ['A declined card', { payments: { charge: failing('card_declined') } }, '402'],
  [
    "Catching a step's error",
    { carrier: { ship: failing('address_invalid') }, orders: { cancel() {} } },
    '422',
  ],
  ['Optional steps', { analytics: { track: failing('down') } }, '201'],
])('%s ends in a stored response', async (heading, app, status) => {
  const gists = await sendTwice(blockOf('errors', heading), { order: {}, ...app });
  expect(gists).toEqual([status, `${status} replayed`]);
});

test.each([
  ['', '402'],
  ['await rollback();', '402 replayed'],
])('a decline that is caught outside its step, with "%s": the retry gets %s', async (rollback, retried) => {
  const code = `try { await step('charge', charge); } catch { ${rollback} return { statusCode: 402 }; }`;
  expect(await sendTwice(code, { charge: failing('card_declined') })).toEqual(['402', retried]);
});

test.each([
  ['12A', '409'],
  ['12B', '201'],
])("a commit for seat %s, on the testing page's store, stores a %s", async (seat, status) => {
  const store = await runFragment(`${blockOf('testing', 'Test your DynamoDB writes')} return store;`, {
    useMemoryStore: memoryStore,
  });
  const put = (TableName) => ({ Put: { TableName, Item: { seat } } });
  const app = { response: { statusCode: 201 }, takeSeat: put('seats'), saveBooking: put('bookings') };
  const gists = await sendTwice(blockOf('commit', 'When a condition fails'), app, store);
  expect(gists).toEqual([status, `${status} replayed`]);
});
