// What the runner and its worker processes agree on.
import type { APIGatewayProxyEvent } from 'aws-lambda';

/** These make one DynamoDB write. */
export const SALES = ['commit', 'middleware', 'powertools'] as const;
/** These make a DynamoDB write, a charge, a PostgreSQL transaction and a mail. */
export const CHECKOUTS = ['steps', 'encrypted', 'powertools-checkout'] as const;
/** These take a seat, hold a room, charge a card and issue a ticket, or else undo them, by `run` or by `start`. */
export const BOOKINGS = ['job', 'start'] as const;
export const CONTENDERS = [...SALES, ...CHECKOUTS, ...BOOKINGS] as const;
export type Contender = (typeof CONTENDERS)[number];
/** The contenders run in the fleet. The slow store has a run of its own, and the bad month is simulated. */
export const COLUMNS = [...CONTENDERS, 'slow', 'month'] as const;
export type Column = (typeof COLUMNS)[number];

export function isBooking(contender: Contender): contender is (typeof BOOKINGS)[number] {
  return BOOKINGS.some((booking) => booking === contender);
}

/** Lambda's default. */
export const TIMEOUT_MS = 3000;
/** A finisher starts no job with under 2 s left. With much more than this, no stall would outlast its lease. */
export const PASS_TIMEOUT_MS = 4000;

/** While the ledger has an item with this id, no ticket is issued. */
export const SALES_CLOSED = 'sales-closed';

const [OLD, NEW] = ['the-old-secret-of-the-chaos-run-0', 'the-new-secret-of-the-chaos-run-1'];
/** The `encryptionSecrets` of each deployment. They turn encryption on, and then change the secret. */
export const ROTATION = [
  ['none'],
  ['none', OLD],
  [OLD, 'none'],
  [OLD, NEW, 'none'],
  [NEW, OLD, 'none'],
] as const;

export const BUCKET = 'responses';

/** One in 20 of the encrypted column's responses is too large for its record. */
export function isLarge(key: string): boolean {
  return /[02468]0$/.test(key);
}

/** Each contender has its own tables, so that a call to the store says whose it is. */
export function tablesOf(contender: Contender): { records: string; ledger: string } {
  return { records: `${contender}-records`, ledger: `${contender}-ledger` };
}

export function eventOf(key: string): APIGatewayProxyEvent {
  return {
    httpMethod: 'POST',
    path: '/sales',
    headers: { 'Content-Type': 'application/json', 'Idempotency-Key': key } as object,
    body: JSON.stringify({ key }),
    requestContext: { apiId: 'chaos', stage: 'local', identity: { apiKeyId: 'client' } },
  } as APIGatewayProxyEvent;
}

export interface Operation {
  readonly contender: Contender;
  readonly key: string;
}

/** A business effect, and the key of the operation that it was for. */
export interface LedgerEntry {
  readonly id: string;
  readonly key: string;
  /** Only a booking has more than one kind. */
  readonly kind?: 'seat' | 'seat given back' | 'ticket';
}

/** What a booking's job returns. A refused one has no `ids`. */
export interface BookingResult {
  readonly key: string;
  readonly ids?: Readonly<Record<'seat' | 'room' | 'charge' | 'ticket', string | undefined>>;
  readonly endedBy: 'client' | 'pass' | 'wake-up';
}

export interface Answer {
  readonly statusCode: number;
  readonly body?: string;
}

export interface Task extends Operation {
  /** Makes it a call of the finisher, with the worker's clock set this far ahead, and perhaps a wake-up's event. */
  readonly pass?: { readonly aheadMs: number; readonly wakeUp?: object };
  /** Its place in `ROTATION`. */
  readonly deployment?: number;
}

export interface Invocation extends Task {
  /** No other invocation of the run has it. */
  readonly id: string;
  readonly deadlineMs: number;
}

/** A call to the payment provider, the hotel or the mailer. `from` is evidence for the tally. */
export interface ProviderCall {
  readonly action: 'charge' | 'refund' | 'hold' | 'release' | 'send' | 'find';
  readonly token: string;
  /** The id of the charge to refund. */
  readonly of?: string | undefined;
  readonly from: Invocation;
}

export type WorkerMessage = 'ready' | { readonly id: string; readonly answer: Answer };
