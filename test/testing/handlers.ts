// Handlers as people write them. `work` gets the fake services, then the context; `job` is the same for a job.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'idempotency-layer';
import pLimit from 'p-limit';
import pRetry from 'p-retry';
import { allOrNothing, exactly, sdkError } from './services.ts';
import { put } from './shop.ts';

const answer = (statusCode) => ({ statusCode, body: '{}' });
const DECLINES = { card: sdkError(402, 'card_declined') };
const PAYEES = ['ann', 'bob', 'cy'];
const isDecline = (error) => error.code === 'card_declined';
const onePayment = ({ card, spare }) => assert.equal(card.count() + spare.count(), 1, 'Expected one payment');

const holdRoom = ({ hotel }, step) => step('room', hotel.make, { undo: (_, { key }) => hotel.release(key) });
const charge = ({ card }, step) =>
  step('charge', card.make, {
    recover: card.findOne,
    undo: ({ id }, { undoKey }) => card.cancel(id, undoKey),
  });

/** Holds a room and charges. The options are the parts that a handler gets wrong. */
const booking =
  ({ hold = holdRoom, pay = charge, givesUp = (error, lastTry) => isDecline(error) || lastTry } = {}) =>
  async (world, { step, commit, rollback, lastTry }) => {
    try {
      await hold(world, step);
      await pay(world, step);
      await step('ticket', world.courier.make, { undo: (_, { key }) => world.courier.release(key) });
      return await commit(answer(201), put('booking'));
    } catch (error) {
      if (!givesUp(error, lastTry)) throw error;
      await rollback();
      return answer(402);
    }
  };
const WHOLE = allOrNothing('hotel', 'card', 'courier');
const BOOKED = exactly({ card: 1, hotel: 1, courier: 1 });
const UNDONE = exactly({ card: 0, hotel: 0, courier: 0 });

const shipOrRefund =
  ({ findsParcel = true, keysRefund = true, end = () => answer(402) } = {}) =>
  async ({ card, courier }, { step }) => {
    const { id } = await step('charge', card.make);
    try {
      await step('ship', courier.make, findsParcel ? { recover: courier.findOne } : {});
    } catch (error) {
      await step('refund', (key) => card.cancel(id, keysRefund ? key : undefined));
      return end(error);
    }
    return answer(201);
  };
const PAID_IF_SHIPPED = allOrNothing('card', 'courier');

const withSpare =
  (options) =>
  async ({ card, spare }, { step }) => {
    await step('card', card.make, options(card)).catch(() => step('spare', spare.make));
    return answer(201);
  };

const payAll =
  (options) =>
  async ({ card }, { step }) => {
    const errors = [];
    for (const payee of PAYEES)
      await step(`pay ${payee}`, card.make, options).catch((error) => errors.push(error));
    if (errors.length > 0) throw errors[0];
    return answer(201);
  };

const audited =
  (options) =>
  async ({ card, mail }, { step }) => {
    try {
      await step('charge', card.make, options);
      return answer(201);
    } finally {
      await step('audit', mail.make);
    }
  };

/** A handler that answers 201 after `work`. */
const then201 = (work) => async (world, context) => {
  await work(world, context);
  return answer(201);
};

/** Answers 402 for any error of its charge, in the way that `decline` says. */
const declining =
  (options, decline) =>
  async ({ card }, context) => {
    try {
      await context.step('charge', card.make, options(card));
    } catch {
      return decline(context);
    }
    return context.commit(answer(201), put('paid'));
  };
const commit402 = ({ commit }) => commit(answer(402), put('declined'));
function paidIfRecorded({ card, store }) {
  const sales = store.writes.filter(({ Put }) => Put.Item.id === 'paid');
  assert.equal(card.count(), sales.length, 'Expected a sale for each payment');
}
const recovering = (card) => ({ recover: card.findOne });
const THREE_DAYS = { retrySeconds: 3 * 86_400 };
const COURIER_DOWN = { courier: sdkError(503, 'down') };

const givingUp = (options) =>
  then201((world, { step, rollback, lastTry }) =>
    step('ticket', world.courier.make, options(world)).catch((error) =>
      lastTry ? rollback() : Promise.reject(error),
    ),
  );

export const RIGHT = {
  'commits a 402 in its catch, and can find a charge whose reply was lost': {
    work: declining(recovering, commit402),
    verify: paidIfRecorded,
  },
  'returns a 402 from its catch, and can find such a charge': {
    work: declining(recovering, () => answer(402)),
    verify: paidIfRecorded,
  },
  'rolls back and commits a 402': {
    work: declining(
      (card) => ({ undo: (_, { key }) => card.release(key) }),
      (context) => context.rollback().then(() => commit402(context)),
    ),
    verify: paidIfRecorded,
  },
  'has a provider that remembers keys for only a minute': {
    work: then201(({ card }, { step }) => step('charge', card.make, { keySeconds: 60 })),
    verify: exactly({ card: 1 }),
  },
  'has an added step that only a retry calls': {
    work: then201(async (world, { step, recovered }) => {
      if (recovered) await step('note', () => 'again', { added: true });
      await holdRoom(world, step);
    }),
    verify: exactly({ hotel: 1 }),
  },
  'starts a booking': { starts: true, job: booking(), verify: BOOKED },
  'starts a job that rolls back a decline': {
    starts: true,
    job: booking(),
    refusals: DECLINES,
    verify: UNDONE,
  },
  'starts a job that gives up on its last try': {
    starts: true,
    job: booking({ hold: () => {} }),
    refusals: COURIER_DOWN,
    verify: UNDONE,
  },
  'starts a job of three days, each of whose steps fails once': {
    starts: true,
    jobOptions: THREE_DAYS,
    async job(world, { step }) {
      world.failed ??= new Set();
      for (const payee of [...PAYEES, 'di'])
        await step(payee, (key) => {
          if (world.failed.has(payee)) return world.card.make(key);
          world.failed.add(payee);
          throw sdkError(503, 'busy');
        });
    },
    verify: exactly({ card: 4 }),
  },
  'charges, mails with a findOne to recover, and commits': {
    async work({ card, mail }, { step, commit }) {
      await step('charge', card.make);
      await step('receipt', mail.post, { recover: mail.findOne });
      return commit(answer(201), put('sale'));
    },
    verify: exactly({ card: 1, mail: 1 }),
  },
  'refunds when shipping fails': { work: shipOrRefund(), verify: PAID_IF_SHIPPED },
  'refunds and answers 409': { work: shipOrRefund({ end: () => answer(409) }), verify: PAID_IF_SHIPPED },
  'falls back to a spare card': {
    work: withSpare((card) => ({ recover: card.findOne })),
    verify: onePayment,
  },
  'pays the others when one payee fails': { work: payAll({ retry: true }), verify: exactly({ card: 3 }) },
  'audits in finally': { work: audited({ retry: true }), verify: exactly({ card: 1, mail: 1 }) },
  'runs steps in parallel': {
    work: then201(({ card, mail }, { step }) =>
      Promise.all([step('charge', card.make), step('receipt', mail.post, { recover: mail.findOne })]),
    ),
    verify: exactly({ card: 1, mail: 1 }),
  },
  'runs steps in a pool': {
    work: then201(({ card }, { step }) => {
      const limit = pLimit(2);
      return Promise.all(PAYEES.map((payee) => limit(() => step(payee, card.make, { retry: true }))));
    }),
    verify: exactly({ card: 3 }),
  },
  'has a retry library around a step': {
    work: then201(({ mail }, { step }) =>
      pRetry(() => step('mail', mail.post, { recover: mail.findOne }), { retries: 2, minTimeout: 0 }),
    ),
    verify: exactly({ mail: 1 }),
  },
  "meets an SDK's 404 once, after the charge": {
    work: then201(async (world, { step }) => {
      await step('charge', world.card.make);
      await step('ship', (key) => {
        if (world.hasAddress) return world.courier.make(key);
        world.hasAddress = true;
        throw sdkError(404, 'no_address');
      });
    }),
    verify: exactly({ card: 1, courier: 1 }),
  },
  'names a step after a saved id, and saves the time': {
    work: then201(async ({ card }, { step }) => {
      const order = await step('order', () => ({ id: randomUUID(), at: Date.now() }));
      await step(`charge ${order.id}`, (key) => card.make(key, order));
    }),
    verify: exactly({ card: 1 }),
  },
  'answers 409 when sold out': {
    work: async (_, { step }) => answer((await step('stock', () => 0)) > 0 ? 201 : 409),
    verify: exactly({ card: 0 }),
  },
  'mails at most once': {
    work: then201(({ mail }, { step }) => step('mail', mail.post, { atMostOnce: true })),
    verify: ({ mail }) => mail.count() <= 1,
  },
  'goes on without its mail, and verify knows': {
    work: then201(({ mail }, { step }) => step('mail', mail.make).catch(() => {})),
    verify: ({ mail }, { point }) => mail.count() === 1 || point.startsWith('a throw before'),
  },
  'calls once inside a step': {
    work: then201(({ card, store }, { step }) =>
      step(
        'pay',
        once('pay', (_, inner) => inner.step('charge', card.make), { store, key: String }),
      ),
    ),
    verify: exactly({ card: 1 }),
  },
  'rolls back a decline': { work: booking(), refusals: DECLINES, verify: UNDONE },
  'rolls back on any error': { work: booking({ givesUp: () => true }), verify: WHOLE },
  'books in a job': { job: booking(), verify: BOOKED },
  'rolls back a decline in a job': { job: booking(), refusals: DECLINES, verify: UNDONE },
  'gives up on the last try of a job': {
    job: booking({ hold: () => {} }),
    refusals: { courier: sdkError(503, 'down') },
    verify: UNDONE,
  },
  'makes an id in a step before its job': {
    before: (_, { step }) => step('id', () => randomUUID()),
    job: then201(({ card }, { step }) => step('charge', card.make)),
    verify: exactly({ card: 1 }),
  },
  'gives up after three days, with keys that last': {
    jobOptions: THREE_DAYS,
    job: givingUp(({ courier }) => ({ keySeconds: Infinity, undo: (_, { key }) => courier.release(key) })),
    refusals: COURIER_DOWN,
    verify: exactly({ courier: 0 }),
  },
  'reads in a step whether a room is held': {
    work: then201(async (world, { step }) => {
      if (!(await step('held', world.hotel.count))) await holdRoom(world, step);
      await step('charge', world.card.make);
    }),
    verify: exactly({ hotel: 1, card: 1 }),
  },
  'skips a step without an undo once its effect is there': {
    work: then201(async ({ hotel, card }, { step }) => {
      if (!hotel.count()) await step('room', hotel.make);
      await step('charge', card.make);
    }),
    verify: exactly({ hotel: 1, card: 1 }),
  },
  // These are careless, but the core lets none of them go on past a step in doubt.
  'would commit a 402 for a charge whose reply was lost': {
    work: declining(() => ({}), commit402),
    verify: paidIfRecorded,
  },
  'would refund a parcel that may have left': {
    work: shipOrRefund({ findsParcel: false }),
    verify: PAID_IF_SHIPPED,
  },
  'would fall back from a card that may have paid': {
    work: withSpare(() => ({})),
    verify: onePayment,
  },
  'gives each try of a retry library its own step': {
    work: then201(({ card }, { step }) =>
      pRetry((n) => step(`charge ${n}`, card.make), { retries: 2, minTimeout: 0 }),
    ),
    verify: exactly({ card: 1 }),
  },
};

/** `fails` is the point, and `says` a part of the advice. With `waits`, the core sets a timer before it stops it. */
export const BROKEN = {
  'skips a step with an undo once its effect is there': {
    work: then201((world, { step }) => world.hotel.count() || holdRoom(world, step)),
    verify: exactly({ hotel: 1 }),
    fails: 'Step "room" ran in an earlier attempt',
    says: 'read that in a step',
  },
  'skips such a step on its way to another': {
    work: then201(async (world, { step }) => {
      if (!world.hotel.count()) await holdRoom(world, step);
      await step('charge', world.card.make);
    }),
    verify: exactly({ hotel: 1, card: 1 }),
    waits: true,
    fails: 'Step "charge" is waiting for the code to reach step "room"',
    says: 'read that in a step',
  },
  'skips a step inside another': {
    work: then201(({ card }, { step }) => step('pay', () => card.count() || step('charge', card.make))),
    verify: exactly({ card: 1 }),
    fails: 'the result of step "pay" cannot be saved',
    says: 'read that in a step',
  },
  'rolls back from a stock check that its own step has made fail': {
    async work({ hotel }, { step, rollback }) {
      if (hotel.count()) return rollback().then(() => answer(410));
      await step('room', hotel.make);
      return answer(201);
    },
    verify: exactly({ hotel: 1 }),
    waits: true,
    fails: 'rollback() cannot begin',
    says: 'read that in a step',
  },
  'answers 404 from such a check': {
    work: async ({ hotel }, { step }) =>
      hotel.count() ? answer(404) : step('room', hotel.make).then(() => answer(201)),
    verify: exactly({ hotel: 1 }),
    needsStatus: true,
    fails: 'The last one was answered with 404',
    says: 'read that in a step',
  },
  'goes on from a decline that has no code': {
    work: withSpare(() => ({})),
    refusals: { card: new Error('Declined') },
    verify() {},
    fails: 'without a crash: the operation was not done',
    says: 'throw an error of your own with a code',
  },
  'answers while a step that fails is still running': {
    work: then201(({ mail }, { step }) => void step('mail', mail.make).catch(() => {})),
    refusals: { mail: sdkError(503, 'down') },
    verify() {},
    fails: 'without a crash: the operation was not done',
    says: 'Step "mail" was still running',
  },
  'rolls back on its last try past a step without an undo': {
    job: givingUp(() => ({})),
    refusals: COURIER_DOWN,
    verify() {},
    fails: 'without a crash: job "book" is stuck',
    says: 'an undo is enough',
  },
  'falls back from an optional card that may have paid': {
    work: withSpare(() => ({ retry: true })),
    verify: onePayment,
    fails: 'a throw after the effect of step "card"',
    says: 'nothing may depend on its failure',
  },
  'starts a job that charges without the key': {
    starts: true,
    job: then201(({ card }, { step }) => step('charge', () => card.make())),
    verify: exactly({ card: 1 }),
    fails: 'a crash before step "charge" was saved: ',
    says: 'step "charge" ran twice',
  },
  'charges before it starts a job': {
    starts: true,
    before: ({ card }, { step }) => step('charge', card.make),
    job: then201(({ hotel }, { step }) => step('room', hotel.make)),
    verify: exactly({ card: 1, hotel: 1 }),
    fails: 'with the client gone',
    says: 'Move that work into the job',
  },
  'rolls back after it has started a job': {
    starts: true,
    job: then201(({ hotel }, { step }) => step('room', hotel.make)),
    after: ({ card }, { step, rollback }) => step('charge', card.make).catch(rollback),
    refusals: DECLINES,
    verify() {},
    fails: 'without a crash: the operation was not done',
    says: 'Call start() after whatever may refuse',
  },
  'tries for longer than its provider remembers a key': {
    jobOptions: THREE_DAYS,
    job: booking(),
    refusals: COURIER_DOWN,
    verify: UNDONE,
    fails: '"ticket" did not start',
    says: 'a smaller retrySeconds',
  },
  'charges without the key': {
    work: then201(({ card }, { step }) => step('charge', () => card.make())),
    verify: exactly({ card: 1 }),
    fails: 'a crash before step "charge" was saved',
    says: 'step "charge" ran twice, as it may. Pass its key',
  },
  'mails outside any step': {
    work: then201(({ mail }) => mail.post()),
    verify: exactly({ mail: 1 }),
    fails: 'a crash before the response was stored',
    says: 'Move each effect into a step',
  },
  'makes its key outside a step': {
    work: then201(({ card }, { step }) => {
      const orderId = randomUUID();
      return step('charge', () => card.make(orderId));
    }),
    verify: exactly({ card: 1 }),
    fails: 'a crash before step "charge" was saved',
    says: 'Make any id or time that it sends in an earlier step',
  },
  'puts the minute in its key': {
    work: then201(({ card }, { step }) =>
      step('charge', () => card.make(new Date().toISOString().slice(0, 16))),
    ),
    verify: exactly({ card: 1 }),
    fails: 'a crash before step "charge" was saved',
    says: 'id or time',
  },
  'sends the time with its key': {
    work: then201(({ card }, { step }) => {
      const at = Math.floor(Date.now() / 1000);
      return step('charge', (key) => card.make(key, { at }));
    }),
    verify: exactly({ card: 1 }),
    fails: 'a crash before step "charge" was saved',
    says: 'id or time',
  },
  'names a step after an id that is not saved': {
    work: then201(({ card }, { step }) => step(`charge ${randomUUID()}`, card.make)),
    verify: exactly({ card: 1 }),
    fails: 'a crash before step "charge ',
    says: 'in the names of steps',
  },
  'recovers by a tag that it did not send': {
    work: then201(({ mail }, { step }) => step('mail', () => mail.post(), { recover: mail.findOne })),
    verify: exactly({ mail: 1 }),
    fails: 'a crash before the response was stored',
    says: 'a recover that finds its effect',
  },
  'catches everything and answers 200': {
    work: (world, context) =>
      then201(async ({ card, courier }, { step }) => {
        await step('charge', card.make);
        await step('ship', courier.make);
      })(world, context).catch(() => answer(200)),
    verify: PAID_IF_SHIPPED,
    fails: 'a throw before the effect of step "ship"',
    says: 'That error has a code',
  },
  'swallows the error of its charge': {
    work: then201(async ({ card, courier }, { step }) => {
      await step('charge', card.make).catch(() => {});
      await step('ship', courier.make);
    }),
    verify: PAID_IF_SHIPPED,
    fails: 'a throw before the effect of step "charge"',
    says: 'must throw it on or undo',
  },
  'refunds without the key': {
    work: shipOrRefund({ keysRefund: false }),
    verify: PAID_IF_SHIPPED,
    fails: 'a throw before the effect of step "ship", then a crash before step "refund" was saved',
    says: 'step "refund" ran twice',
  },
  'refunds and throws the error on': {
    work: shipOrRefund({ end: (error) => Promise.reject(error) }),
    verify: PAID_IF_SHIPPED,
    fails: 'a throw before the effect of step "ship"',
    says: 'The failure of step "ship" is saved',
  },
  'refunds and throws on a refusal that is then replayed for ever': {
    work: shipOrRefund({ end: (error) => Promise.reject(error) }),
    refusals: { courier: sdkError(422, 'no_address') },
    verify: PAID_IF_SHIPPED,
    fails: 'without a crash: the operation was not done',
    says: 'The failure of step "ship" is saved',
  },
  'refunds and throws a 409': {
    work: shipOrRefund({ end: () => Promise.reject(sdkError(409, 'not_shipped')) }),
    verify: PAID_IF_SHIPPED,
    fails: 'a throw before the effect of step "ship"',
    says: 'call rollback() and return a response',
  },
  'refunds outside a step when its commit throws': {
    async work({ card }, { step, commit }) {
      const { id } = await step('charge', card.make);
      return commit(answer(201), put('sale')).catch(async (error) => {
        await card.cancel(id);
        throw error;
      });
    },
    verify: ({ card, store }) =>
      assert.equal(card.count(), store.writes.length, 'Expected a payment for the sale'),
    fails: 'an outage before the response was committed',
    says: 'also get the errors of the store',
  },
  'never pays a payee that failed once': {
    work: payAll({}),
    verify: exactly({ card: 3 }),
    fails: 'a throw before the effect of step "pay ann"',
    says: '{ retry: true }',
  },
  'audits in finally, which saves the failure': {
    work: audited({}),
    verify: exactly({ card: 1, mail: 1 }),
    fails: 'a throw before the effect of step "charge"',
    says: '{ retry: true }',
  },
  'has no undo for its room': {
    work: booking({ hold: ({ hotel }, step) => step('room', hotel.make), givesUp: () => true }),
    verify: WHOLE,
    fails: 'a throw before the effect of step "charge"',
    says: 'undo each earlier effect',
  },
  'has an undo that needs the result': {
    work: booking({
      hold: ({ hotel }, step) =>
        step('room', hotel.make, { undo: (room, { undoKey }) => hotel.cancel(room.id, undoKey) }),
      givesUp: () => true,
    }),
    verify: WHOLE,
    fails: 'a throw before the effect of step "room"',
    says: 'The rollback never undoes step "room"',
  },
  'has an undo without its key': {
    work: booking({
      hold: ({ hotel }, step) => step('room', hotel.make, { undo: (room) => room && hotel.cancel(room.id) }),
    }),
    refusals: DECLINES,
    verify: UNDONE,
    fails: 'a crash before the undo of step "room" was saved',
    says: 'Pass its undoKey',
  },
  'charges before its job': {
    before: ({ card }, { step }) => step('charge', card.make),
    job: then201(({ hotel }, { step }) => step('room', hotel.make)),
    verify: exactly({ card: 1, hotel: 1 }),
    fails: 'a crash before step "charge" was saved, with the client gone',
    says: 'Move that work into the job',
  },
  'mails after its job': {
    job: then201(({ card }, { step }) => step('charge', card.make)),
    after: ({ mail }, { step }) => step('receipt', mail.make),
    verify: exactly({ card: 1, mail: 1 }),
    fails: 'a crash after job "book" was claimed, with the client gone',
    says: 'Only a job goes on without its client',
  },
  'never gives up a job that cannot succeed': {
    job: booking({ givesUp: isDecline }),
    refusals: { courier: sdkError(503, 'down') },
    verify: WHOLE,
    fails: 'without a crash: job "book" is stuck',
    says: 'rollback() on lastTry',
  },
};
