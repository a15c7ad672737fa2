import { deriveKey } from '../base/digest.ts';
import type { Call } from '../call/call.ts';
import type { Result } from '../call/result.ts';
import { transact } from '../call/transact.ts';
import type { Lock } from '../record/record.ts';
import type { TransactWrite } from '../record/store.ts';
import { type Entries, Journal } from './journal.ts';

/**
 * An attempt starts `sound`, and leaves that state at most once, except that any but `committed` may become `lost`.
 *
 * | State            | Because                                            | New work | At the end                  |
 * | ---------------- | -------------------------------------------------- | -------- | --------------------------- |
 * | `sound`          |                                                    | Starts   | Completes or releases       |
 * | `spoiled`        | What the code was told may not be true             | No       | Releases, with its journal  |
 * | `committed`      | Its commit was applied                             | No       | May store a later response  |
 * | `commit_unknown` | The store never said whether it was                | No       | Completes, or stays locked  |
 * | `lost`           | The record is no longer its own to write           | No       | Writes nothing              |
 */
export type AttemptState = 'sound' | 'spoiled' | 'committed' | 'commit_unknown' | 'lost';

/** Where an attempt's steps and its commit go. */
export interface Writer {
  /** As it was claimed. A request without a key has none. */
  readonly lock: Lock | undefined;
  /** What is in the record, and what the next write will add to it. */
  readonly journal: Journal;
  readonly state: AttemptState;
  deriveKey(...names: string[]): string;
  /** Throws if this attempt must start no more work. */
  checkSound(): void;
  /** With `reason`, the code is told that in place of the `cause`, which only the log gets. */
  spoil(cause: unknown, reason?: string): void;
  /** Leaves the entries for the next write. It waits for its turn, so that steps end in the journal's order. */
  note(entries: Entries): Promise<void>;
  /** Saves `entries` and applies `writes`, or neither. */
  save(entries: Entries, writes?: readonly TransactWrite[]): Promise<void>;
  /** For a result that can be looked up again. It goes with the next write, or in its own if none follows at once. */
  saveSoon(entries: Entries): Promise<void>;
  /** Comes before all work. If the lease has ended, a successor may be doing that work already. */
  holdKeyForWork(): Promise<void>;
  commit(result: Result, writes: readonly TransactWrite[]): Promise<void>;
}

/** For a request without a key, which has no retry to recognise: writes apply, nothing is stored and keys are new. */
export function writerWithoutRecord(call: Call): Writer {
  const journal = new Journal();
  const salt = call.newToken();
  async function save(entries: Entries, writes: readonly TransactWrite[] = []): Promise<void> {
    if (writes.length > 0) await transact(call, writes);
    journal.note(entries);
  }
  return {
    lock: undefined,
    journal,
    state: 'sound',
    deriveKey: (...names) => deriveKey(salt, ...names),
    checkSound() {},
    spoil() {},
    note: save,
    save,
    saveSoon: save,
    async holdKeyForWork() {},
    commit: (_result, writes) => save([], writes),
  };
}
