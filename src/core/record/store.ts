import type { FoundRecord, IdempotencyRecord, Lock } from './record.ts';

/**
 * Where records live. Each method is one atomic operation, tried once: retries, deadlines and all
 * decisions are the engine's. A method may be called again while an earlier call is still under way.
 * A record comes back with every member that it was given.
 *
 * Throw an `IdempotencyError` for what no retry can mend. Any other error counts as an outage.
 */
export interface Store {
  /** Writes `record` if its id is free, or holds a record whose `expiresAtSeconds` has been reached. */
  create(record: IdempotencyRecord, nowMs: number, signal: AbortSignal): Promise<WriteResult>;
  /** Writes `record` if its id holds the `expected` record. */
  replace(record: IdempotencyRecord, expected: Expected, signal: AbortSignal): Promise<WriteResult>;
  /** Deletes the record if it is the `expected` one, and says whether it did. */
  remove(id: string, expected: Expected, signal: AbortSignal): Promise<boolean>;
  /** A strongly consistent read. */
  read(id: string, signal: AbortSignal): Promise<FoundRecord | undefined>;
  /** Applies everything in the transaction, or nothing. */
  transact(transaction: Transaction, signal: AbortSignal): Promise<TransactionResult>;
  /** Finds the locks that have a `job` in one queue, the earliest due first. It may lag. Only the finisher needs it. */
  findJobs?(query: JobQuery, signal: AbortSignal): Promise<JobPage>;
  /** Holds results too large for a record. Without it they are not kept. */
  readonly objects?: ObjectStore | undefined;
}

/** Registered, because `idempotency-layer/testing` is another bundle than the code that it tests. */
export const AROUND_WORK = Symbol.for('idempotency-layer.aroundWork');

/** What the store of `crashTest` has under `AROUND_WORK`, to make a step's work or its undo throw. */
export type AroundWork = (lock: Lock, label: string, work: () => unknown) => Promise<unknown>;

export type StoreWithHook = Store & { readonly [AROUND_WORK]?: AroundWork | undefined };

/** All three must match. A record without a version matches only an `Expected` without one. */
export type Expected = Pick<IdempotencyRecord, 'owner' | 'state' | 'version'>;

/** `current` is what stood in the way, or `undefined` if nothing is there now. */
export type WriteResult =
  { readonly type: 'written' } | { readonly type: 'conflict'; readonly current: FoundRecord | undefined };

export interface Transaction {
  readonly writes: readonly TransactWrite[];
  /** The same on every try of one transaction, so that the store can apply it once. */
  readonly token: string;
  /** A `replace` to make with the writes. Absent for a request without a key. */
  readonly fence?: { readonly record: IdempotencyRecord; readonly expected: Expected } | undefined;
}

/** `conflict` is about the fence and comes first; `rejected` is about the writes, of which none was applied. */
export type TransactionResult =
  WriteResult | { readonly type: 'rejected'; readonly error: unknown; readonly retryable?: boolean };

export interface JobQuery {
  readonly queue: string;
  /** Only jobs whose `dueMs` is this or less. */
  readonly dueByMs: number;
  /** The `next` of the page before. */
  readonly after?: unknown;
  readonly limit?: number | undefined;
}

export interface JobPage {
  readonly ids: readonly string[];
  /** The `dueMs` of each job in `ids`. Without them, the finisher cannot take the longest overdue job first. */
  readonly dueMs?: readonly number[] | undefined;
  /** `undefined` on the last page. */
  readonly next?: unknown;
}

export interface ObjectStore {
  put(name: string, bytes: Uint8Array, signal: AbortSignal): Promise<void>;
  /** `undefined` only when the object is known not to exist. */
  get(name: string, signal: AbortSignal): Promise<Uint8Array | undefined>;
}

/** One of `TransactItems`, as in `@aws-sdk/lib-dynamodb`: attributes are plain JavaScript values. */
export interface TransactWrite {
  Put?: (WriteAction & { Item: Attributes | undefined }) | undefined;
  Update?: (KeyedAction & { UpdateExpression: string | undefined }) | undefined;
  Delete?: KeyedAction | undefined;
  ConditionCheck?: KeyedAction | undefined;
}

type Attributes = object;

interface WriteAction {
  TableName: string | undefined;
  ConditionExpression?: string | undefined;
  ExpressionAttributeNames?: Record<string, string> | undefined;
  ExpressionAttributeValues?: Attributes | undefined;
  ReturnValuesOnConditionCheckFailure?: 'ALL_OLD' | 'NONE' | undefined;
}

interface KeyedAction extends WriteAction {
  Key: Attributes | undefined;
}
