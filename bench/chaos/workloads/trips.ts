// The bad month's application, as it stands after each deployment. It has the library's default settings.
import {
  finisher,
  type JobContext,
  job,
  type Store,
  type UndoKeys,
  withIdempotency,
} from 'idempotency-layer';
import type { Booking, Change, Good } from '../month/calendar.ts';
import type { Effect, Providers } from '../month/providers.ts';

const isRefusal = (error: unknown): boolean => Object(error).status === 402;
const put = (Item: Effect) => [{ Put: { TableName: 'ledger', Item } }];

export function release(changes: readonly Change[], store: Store, providers: Providers) {
  const has = (change: Change): boolean => changes.includes(change);

  /** Takes all that can be given back, and gives the ids. */
  async function reserve(booking: Booking, { step }: JobContext): Promise<string[]> {
    const { key, recovers } = booking;
    const buy = (good: Good, is?: Effect['is']) => (token: string) => providers.buy(booking, good, token, is);
    const undo =
      (good: Good, settle: (token: string) => Promise<string | undefined>) =>
      async (result: string | undefined, keys: UndoKeys) => {
        const id = result ?? (await settle(keys.key));
        if (id) await providers.undo(booking, good, id, keys.undoKey);
      };
    const find = (good: Good) => (token: string) => providers.find(booking, good, token);
    const take = (good: Good, options?: { added: true }) =>
      step(good, buy(good), { undo: undo(good, find(good)), ...options });
    // The undo of a charge in doubt sends the charge's key again to learn its outcome, which is safe only for a day.
    const chargeAgain = (token: string) =>
      buy('charge')(token).catch((error) => (isRefusal(error) ? undefined : Promise.reject(error)));

    const ids = [
      await step('seat', () => `seat-${Math.random()}`, {
        // Its work has no effect outside, so it is safe to repeat at any age.
        keySeconds: Infinity,
        writes: (id) => put({ key, good: 'seat', id, is: 'made' }),
        undoWrites: (id) => put({ key, good: 'seat', id, is: 'undone' }),
      }),
      await take('room'),
    ];
    if (!has('drop the car')) ids.push(await take('car'));
    if (has('add insurance, and say so')) ids.push(await take('insurance', { added: true }));
    if (has('add a lounge, and do not say so')) ids.push(await take('lounge'));
    ids.push(
      await (has('give the meal an undo') ? take('meal') : step('meal', buy('meal', 'made for good'))),
      await step(has('rename the charge') ? 'payment' : 'charge', buy('charge'), {
        recover: recovers ? find('charge') : undefined,
        undo: undo('charge', chargeAgain),
      }),
      await take('flight'),
    );
    return ids;
  }

  async function book(booking: Booking, context: JobContext): Promise<{ ids?: string[] }> {
    const { step, commit, rollback, lastTry } = context;
    let ids: string[];
    try {
      ids = await reserve(booking, context);
    } catch (error) {
      if (!isRefusal(error) && !lastTry) throw error;
      await rollback();
      return {};
    }
    // This is past the point of no return, so a failure here never refunds.
    const mail = await step('mail', (token) => providers.buy(booking, 'mail', token, 'made for good'));
    const ticket: Effect = { key: booking.key, good: 'ticket', id: `ticket-${Math.random()}`, is: 'made' };
    return commit({ ids: [...ids, mail, ticket.id] }, put(ticket));
  }

  // The finisher keeps a renamed job under its old name too.
  const original = job('book', book);
  const current = has('rename the job') ? job('book-trip', book) : original;
  return {
    route: withIdempotency(
      async ({ body }: { body: string | null }, { idempotency }) => {
        const result = await idempotency.run(current, JSON.parse(body as string));
        return { statusCode: result.ids ? 201 : 402, body: JSON.stringify(result) };
      },
      { store },
    ),
    finish: finisher([...new Set([original, current])], { store, metrics: true }),
  };
}
