import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { finisher, job } from 'idempotency-layer';
import {
  BOOKINGS,
  type BookingResult,
  type Contender,
  type Invocation,
  type LedgerEntry,
  SALES_CLOSED,
  tablesOf,
} from '../plan.ts';
import { ask } from './ask.ts';
import { type Handler, ours } from './libraries.ts';

/** A job is not told which invocation runs it, and the tally needs to know. */
const running = new AsyncLocalStorage<Invocation>();

function whileSalesAreOpen(TableName: string) {
  return {
    ConditionCheck: { TableName, Key: { id: SALES_CLOSED }, ConditionExpression: 'attribute_not_exists(id)' },
  };
}

/** A declined card, or a ticket after sales have closed. On a retry the error has these members, but no class. */
function isRefusal(error: unknown): boolean {
  const { statusCode, CancellationReasons } = Object(error);
  return statusCode === 402 || CancellationReasons?.[0]?.Code === 'ConditionalCheckFailed';
}

const book = job('book', async (key: string, { step, commit, rollback }): Promise<BookingResult> => {
  const from = { ...(running.getStore() as Invocation), key };
  const { ledger } = tablesOf(from.contender);
  const refused: BookingResult = {
    key,
    endedBy: from.pass ? (from.pass.wakeUp ? 'wake-up' : 'pass') : 'client',
  };
  // The ledger is only added to, under random ids, so a second write cannot hide.
  const put = (kind: LedgerEntry['kind'], id: string = randomUUID()) => ({
    Put: { TableName: ledger, Item: { id, key, kind } },
  });
  try {
    const seat = await step('seat', () => randomUUID(), {
      keySeconds: Infinity,
      writes: (id) => [put('seat', id)],
      undoWrites: () => [put('seat given back')],
    });
    const room = await step('room', (token) => ask('hold', token, from), {
      undo: (_, keys) => ask('release', keys.key, from),
    });
    const charge = await step('charge', (token) => ask('charge', token, from), {
      undo: (id, { undoKey }) => id && ask('refund', undoKey, from, id),
    });
    const ticket = randomUUID();
    const booked = { ...refused, ids: { seat, room, charge, ticket } };
    return await commit(booked, [whileSalesAreOpen(ledger), put('ticket', ticket)]);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    await rollback();
    return refused;
  }
});

export const bookings: Record<(typeof BOOKINGS)[number], Handler> = {
  job: ours('job', async ({ invocation }, { idempotency }) => {
    const result = await running.run(invocation, () => idempotency.run(book, invocation.key));
    return { statusCode: result.ids ? 201 : 402, body: JSON.stringify(result) };
  }),
  start: ours('start', async ({ invocation }, { idempotency }) => {
    const id = await idempotency.start(book, invocation.key);
    return { statusCode: 202, body: JSON.stringify({ id }) };
  }),
};

const finishers = new Map(
  BOOKINGS.map((name) => [name as Contender, finisher([book], { tableName: tablesOf(name).records })]),
);

export const finishBookings: Handler = async ({ invocation }, context) => {
  const finish = finishers.get(invocation.contender);
  await running.run(invocation, () => finish?.(invocation.pass?.wakeUp ?? {}, context));
  return { statusCode: 200 };
};
