import { randomUUID } from 'node:crypto';
import { job } from 'idempotency-layer';
import { put } from './data.ts';
import { airline, bank, type Trip } from './partners.ts';

export type Booking =
  | { status: 'booked'; id: string; seat: string; chargeId: string }
  | { status: 'card_declined' | 'seat_taken' | 'given_up' };

/** Holds a seat, charges the card and saves the booking, or undoes all of it. The route and the finisher both run it. */
export const book = job('book', async (trip: Trip, { step, commit, rollback, lastTry }): Promise<Booking> => {
  try {
    await step('hold', (key) => airline.hold(trip, key), {
      undo: (_, { key }) => airline.release(trip, key),
      // The airline never forgets a key, so the hold and its undo are safe to repeat after any length of time.
      keySeconds: Infinity,
    });
    const chargeId = await step('charge', (key) => bank.charge(trip, key), {
      // If the bank's response is lost, look the charge up. It is then not sent again, and its id is known.
      recover: (key) => bank.findCharge(trip, key),
      undo: (_, { key }) => bank.refund(trip, key),
      // This bank refunds a charge only once, however late it is asked again. Most providers forget a key in a day.
      keySeconds: Infinity,
    });
    const booking = { status: 'booked', id: randomUUID(), seat: trip.seat, chargeId } as const;
    // This is the point of no return. Work that must not refund a booking when it fails, such as a confirmation
    // email, does not belong in this try block.
    return await commit(booking, [put(trip.caller, `booking/${booking.id}`, booking)]);
  } catch (error) {
    const { code } = error as { code?: string };
    const isRefused = code === 'card_declined' || code === 'seat_taken';
    // Any other error may be temporary. Throwing it lets a retry or the finisher continue from the saved steps.
    if (!isRefused && !lastTry) throw error;
    // On the last try a step may be in doubt, as after a timeout. The rollback is allowed because each has an undo.
    await rollback();
    return { status: isRefused ? code : 'given_up' };
  }
});
