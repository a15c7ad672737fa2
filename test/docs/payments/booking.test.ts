import { jest } from '@jest/globals';
import { crashTest, memoryStore, testEvent } from 'idempotency-layer/testing';
import { createTable } from '../../../sample/local/stores.ts';
import { useAws } from '../../support/aws.ts';
import { gist, useLog } from '../../support/harness.ts';
import { blockOf, recipe } from '../recipes/recipe.ts';
import {
  BAD_API_KEY,
  BAD_PARAMETER,
  NO_SEARCH,
  RATE_LIMITED,
  startStripe,
  UNAVAILABLE,
} from './stripe-mock.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const BOOKED = { seats: 1, rooms: 1, charges: 1, refunds: 0, bookings: 1, mails: 1 };
const UNDONE = { seats: 0, rooms: 0, charges: 0, refunds: 0, bookings: 0, mails: 0 };
const REFUNDED = { ...UNDONE, charges: 1, refunds: 1 };

useLog();
let stripe;
beforeEach(async () => {
  stripe = await startStripe();
});
afterEach(() => stripe.close());

/** The shop's own tables and providers. A name in `down` makes that one fail. */
function newWorld() {
  const [seats, rooms, bookings, mails, down] = [new Set(), new Set(), new Set(), new Set(), new Set()];
  function use(name) {
    if (down.has(name)) throw new Error(`The ${name} is down.`);
  }
  const app = {
    stripe: stripe.client,
    readTrip: (event) => ({ userId: 'ada', seat: '12A', amount: 12_000, ...JSON.parse(event.body) }),
    takeSeat: (id) => [
      { Put: { TableName: 'seats', Item: { id }, ConditionExpression: 'attribute_not_exists(id)' } },
    ],
    giveSeatBack: (id) => [{ Delete: { TableName: 'seats', Key: { id } } }],
    saveBooking: (Item) => [{ Put: { TableName: 'bookings', Item } }],
    hotel: {
      async hold(_trip, key) {
        use('hotel');
        rooms.add(key);
        return 'room 1';
      },
      async release(key) {
        rooms.delete(key);
      },
    },
    mailer: {
      async send(_booking, { idempotencyKey }) {
        use('mailer');
        mails.add(idempotencyKey);
      },
    },
  };
  function apply([{ Put, Delete }]) {
    if (Delete) seats.delete(Delete.Key.id);
    else if (Put.TableName === 'seats') seats.add(Put.Item.id);
    else {
      use('table');
      bookings.add(Put.Item.id);
    }
  }
  const landed = (made) =>
    made.filter(({ status = 'succeeded', atMs }) => status === 'succeeded' && atMs <= Date.now());
  const effects = () => ({
    seats: seats.size,
    rooms: rooms.size,
    charges: landed(stripe.payments).length,
    refunds: landed(stripe.refunds).length,
    bookings: bookings.size,
    mails: mails.size,
  });
  return { app, apply, down, effects };
}

const loadBooking = (app, store) => recipe('payments', 'The booking', { app, store });

const request = (body) => testEvent({ key: crypto.randomUUID(), body: { card: 'pm_card', ...body } });

test.each([
  ['undo', undefined],
  ['jobs', '`run`: wait for the result'],
])('the lines that %s.md shows are those of the booking', (page, heading) => {
  const unindented = (code) => code.replace(/^ +/gm, '');
  expect(unindented(blockOf('payments', 'The booking'))).toContain(unindented(blockOf(page, heading)));
});

describe('on DynamoDB', () => {
  const aws = useAws();
  beforeAll(async () => {
    for (const name of ['bookings', 'seats'])
      await createTable(aws.direct.AWS_ENDPOINT_URL_DYNAMODB, name, ['id']);
  });

  test('a decline frees the seat, a booking happens once, and the next buyer is refused', async () => {
    const { app, effects } = newWorld();
    const { send, finish } = await loadBooking(app, undefined);
    const responses = [];
    for (const event of [request({ card: 'pm_declined' }), request(), request()])
      responses.push(gist(await send(event)), gist(await send(event)));
    await finish();

    expect(responses).toEqual(['402', '402 replayed', '201', '201 replayed', '402', '402 replayed']);
    expect(effects()).toMatchObject({ rooms: 1, charges: 1, refunds: 0, mails: 1 });
    expect(await aws.item('bookings', { id: stripe.payments[1].id })).toMatchObject({ seat: '12A' });
  });
});

describe('as time passes', () => {
  let [nowMs, world, booking, event] = [];
  beforeEach(async () => {
    nowMs = Date.now();
    jest.spyOn(Date, 'now').mockImplementation(() => nowMs);
    world = newWorld();
    booking = await loadBooking(world.app, memoryStore({ apply: world.apply }));
    event = request();
  });

  const send = (sent = event) => booking.send(sent).then(gist, (error) => error.name);
  const fail = (when, response, ...kinds) => {
    stripe[when] = (kind) => (kinds.length === 0 || kinds.includes(kind) ? response : undefined);
  };
  const mendStripe = () => ['before', 'after'].map((when) => fail(when, undefined));

  /** Runs the finisher every half hour, and gives the number of stuck jobs at the end. */
  async function pass(hours) {
    let counts;
    for (const endMs = nowMs + hours * HOUR; nowMs < endMs; ) {
      nowMs += HOUR / 2;
      counts = await booking.finish();
    }
    return counts.stuck;
  }

  async function expectEnd(effects, response) {
    expect(await pass(1)).toBe(0);
    expect(await send()).toBe(response);
    expect(world.effects()).toEqual(effects);
  }

  async function chargeAndLoseResponse() {
    fail('after', UNAVAILABLE, 'charge');
    expect(await send()).toBe('OutcomeUnknown');
    mendStripe();
  }

  describe.each([0, MINUTE])('with a search that lags %d ms', (lagMs) => {
    test.each([
      ['a declined card', { card: 'pm_declined' }],
      ['an unknown card id', { card: 'pm_unknown' }],
      ['an amount that is too small', { amount: 1 }],
    ])('%s is refused and undone at once', async (_name, body) => {
      stripe.searchLagMs = lagMs;
      const { statusCode, body: refusal } = await booking.send(request(body));
      expect([statusCode, refusal, world.effects()]).toEqual([402, '{"refused":"declined"}', UNDONE]);
    });
  });

  test('a decline whose response was lost is not taken for a payment', async () => {
    event = request({ card: 'pm_declined' });
    await chargeAndLoseResponse();
    await expectEnd(UNDONE, '402');
  });

  test.each([
    ['before the search has it', 0],
    ['after Stripe has forgotten the key', 72 * HOUR],
  ])('a retry finds the payment %s', async (_name, waitMs) => {
    await chargeAndLoseResponse();
    nowMs += waitMs;
    expect(await send()).toBe('201');
    await expectEnd(BOOKED, '201 replayed');
  });

  test.each([
    ['is down', UNAVAILABLE, []],
    ['limits the rate', RATE_LIMITED, []],
    ['rejects the API key', BAD_API_KEY, []],
    ['refuses to search', NO_SEARCH, ['search']],
  ])('a charge in doubt is kept while Stripe %s for 30 hours', async (_name, response, kinds) => {
    await chargeAndLoseResponse();
    fail('before', response, ...kinds);
    expect([await pass(5), await pass(2), await pass(23)]).toEqual([0, 1, 1]);
    mendStripe();
    await expectEnd(BOOKED, '201');
  });

  test('a 400 that Stripe sends before it looks the key up does not refuse a charge in doubt', async () => {
    await chargeAndLoseResponse();
    fail('before', BAD_PARAMETER, 'charge');
    expect([await send(), await send()]).toEqual(['OutcomeUnknown', 'OutcomeUnknown']);
    await expectEnd(BOOKED, '201');
  });

  test('a 400 that Stripe replays refuses a charge in doubt', async () => {
    event = request({ card: 'pm_unknown' });
    await chargeAndLoseResponse();
    await expectEnd(UNDONE, '402');
  });

  test('a charge whose every reply is lost is booked, and is not refunded', async () => {
    fail('after', UNAVAILABLE, 'charge');
    await send();
    await pass(7);
    await expectEnd(BOOKED, '201');
  });

  test('a room whose every reply is lost is released on the last try', async () => {
    const { hold } = world.app.hotel;
    world.app.hotel.hold = (...given) => hold(...given).then(() => Promise.reject(new Error('reply lost')));
    await send();
    await pass(6);
    await expectEnd(UNDONE, '402');
  });

  test('a charge on the last try, which the search cannot show yet, is not rolled back', async () => {
    stripe.searchLagMs = HOUR;
    fail('before', RATE_LIMITED, 'charge');
    await send();
    await pass(5.5);
    mendStripe();
    fail('after', UNAVAILABLE, 'charge');
    await pass(2);
    await expectEnd(BOOKED, '201');
  });

  test.each([0, 3, 6, 20])('a saved 500 whose charge lands after %d hours is booked', async (hours) => {
    stripe.crashes.charge = hours * HOUR;
    expect([await send(), await send()]).toEqual(['OutcomeUnknown', 'OutcomeUnknown']);
    await pass(26);
    await expectEnd(BOOKED, '201');
  });

  test('a saved 500 whose charge never lands is stuck until Stripe forgets the key', async () => {
    stripe.crashes.charge = Infinity;
    await send();
    expect([await pass(23), world.effects().charges, await pass(2)]).toEqual([1, 0, 0]);
    await expectEnd(BOOKED, '201');
  });

  test.each([
    ['succeeded', BOOKED],
    ['requires_payment_method', { ...UNDONE, seats: 1, rooms: 1 }],
  ])('a payment that is processing for two days counts only if it becomes %s', async (status, effects) => {
    await send(request({ card: 'pm_slow' }));
    expect([await pass(48), stripe.payments.length, world.effects().bookings]).toEqual([1, 1, 0]);
    stripe.payments[0].status = status;
    await pass(1);
    expect(world.effects()).toEqual(effects);
  });

  test('a hotel that is down until the last try gives the seat back', async () => {
    world.down.add('hotel');
    await send();
    await pass(6);
    await expectEnd(UNDONE, '402');
  });

  test.each([
    ['at once', () => {}],
    ['though Stripe is down', () => fail('before', UNAVAILABLE, 'refund')],
    ['once, though its responses are lost', () => fail('after', UNAVAILABLE, 'refund')],
    ['once, after a saved 500 that lands', () => Object.assign(stripe.crashes, { refund: HOUR })],
    ['after a saved 500 that does not land', () => Object.assign(stripe.crashes, { refund: Infinity })],
  ])('a booking that cannot be saved is refunded %s', async (_name, disturb) => {
    world.down.add('table');
    disturb();
    await send();
    await pass(40);
    mendStripe();
    await expectEnd(REFUNDED, '402');
  });

  test('a mail outage of seven hours delays only the mail', async () => {
    world.down.add('mailer');
    expect([await send(), await pass(7), world.effects()]).toEqual(['201', 0, { ...BOOKED, mails: 0 }]);
    world.down.clear();
    await expectEnd(BOOKED, '201 replayed');
  });

  test('a mail outage of two days sounds the alarm, and the booking stands', async () => {
    world.down.add('mailer');
    expect([await send(), await pass(48), world.effects()]).toEqual(['201', 1, { ...BOOKED, mails: 0 }]);
  });
});

test.each([
  ['pm_card', [BOOKED, REFUNDED, UNDONE]],
  ['pm_declined', [UNDONE]],
])('with %s, every crash, outage and throw ends whole', async (card, endings) => {
  await crashTest(async ({ store }) => {
    Object.assign(stripe, { payments: [], refunds: [] });
    const { app, apply, effects } = newWorld();
    const { send, finish } = await loadBooking(app, store);
    const event = request({ card });
    return {
      apply,
      finish,
      send: () => send(event),
      verify: () => expect(endings).toContainEqual(effects()),
    };
  });
});
