import { randomUUID } from 'node:crypto';
import { finisher, job, withIdempotency } from '../../src/index.ts';
import { lambdaContext, restEvent } from '../support/events.ts';
import { gist, skipSeconds } from '../support/harness.ts';
import { json } from './support.ts';

export const TRIP = { email: 'ann@example.com', guest: 'José "Pepe" O\'Brien', seat: '12 Æ', price: 19.99 };

/**
 * A route whose job holds a room, charges and issues a ticket, in a namespace of its own. A service that is in `down`
 * throws, and one that is in `hanging` never answers. `audits` adds a step in `finally`, which saves the ticket's
 * failure. `givesUp` rolls back on the last try. The errors prove their failure unless `code` says otherwise.
 */
export function bookingShop({
  audits = false,
  givesUp = false,
  down = ['ticket'],
  hanging = [],
  code = 'down',
} = {}) {
  const namespace = `shop-${randomUUID()}`;
  const shop = {
    namespace,
    down: new Set(down),
    hanging: new Set(hanging),
    effects: [],
    keys: {},
    lastTries: [],
  };
  const hung = Promise.withResolvers();

  async function call(service, key) {
    shop.keys[service] = key;
    if (shop.hanging.has(service)) await new Promise(() => hung.resolve());
    if (shop.down.has(service)) throw Object.assign(new Error(`No ${service} for Ann`), { code });
    shop.effects.push(service);
    return { id: `${service}_Xy7` };
  }

  const book = job('book', async (_trip, { step, rollback, lastTry }) => {
    shop.lastTries.push(lastTry);
    try {
      await step('room', (key) => call('room', key), { undo: (_, { undoKey }) => call('vacate', undoKey) });
      await step('charge', (key) => call('charge', key), {
        undo: (_, { undoKey }) => call('refund', undoKey),
      });
      await step('ticket', (key) => call('ticket', key));
      return 'booked';
    } catch (error) {
      if (!(givesUp && lastTry)) throw error;
      await rollback();
      return 'refunded';
    } finally {
      if (audits) await step('audit', (key) => call('audit', key));
    }
  });
  const route = withIdempotency(
    async (_event, { idempotency }) => ({ statusCode: 201, body: await idempotency.run(book, TRIP) }),
    { namespace },
  );
  const event = restEvent();
  const finish = finisher([book], { namespace });

  return Object.assign(shop, {
    hung: hung.promise,
    send: () => route(structuredClone(event), lambdaContext()).then(gist, ({ message }) => message),
    finish: () => finish({}, lambdaContext()),
    list: async (...flags) => (await json('unfinished', '--namespace', namespace, ...flags)).operations,

    async ids() {
      const operations = await shop.list();
      return { jobId: operations.find(({ job }) => job).id, routeId: operations.find(({ job }) => !job).id };
    },

    /** The client tries once and leaves, and the finisher's last try fails. */
    async getStuck() {
      await shop.send();
      skipSeconds(7 * 3600);
      expect(await shop.finish()).toEqual({ finished: 0, failed: 1, stuck: 1 });
      return shop.ids();
    },
  });
}
