import type { IdempotencyError } from '../base/error.ts';
import type { Completion } from '../record/record.ts';
import type { Ending } from './ending.ts';

export type RefusalReason =
  | 'in_progress'
  | 'key_expired'
  | 'key_reused'
  | 'access_changed'
  | 'result_unavailable'
  | 'store_unavailable';

/** What a call came to. */
export type Verdict = Ran | Replayed | Refused;

interface Ran {
  readonly type: 'executed' | 'released';
  /** The record holds what the work ended with. */
  readonly isStored: boolean;
  /** For an ending that changes after it was told. */
  amend(ending: Ending): Promise<Verdict>;
}

interface Replayed {
  readonly type: 'replayed';
  readonly bytes: Buffer;
  readonly record: Completion;
}

export interface Refused {
  readonly type: RefusalReason;
  /** The record is completed, so the work never runs again. */
  readonly isStored?: boolean;
  /** Why the record cannot be read. */
  readonly damage?: string;
  /** What spoiled the attempt. */
  readonly cause?: IdempotencyError | undefined;
}

/** Whether the work ran, and its own answer stands. */
export function hasRun<Given extends { readonly type: string }>(
  verdict: Given,
): verdict is Extract<Given, { readonly type: Ran['type'] }> {
  return verdict.type === 'executed' || verdict.type === 'released';
}
