import { deriveKey } from '../base/digest.ts';
import { badStep } from '../base/error.ts';
import { nextTurn } from '../base/turns.ts';
import type { Call } from '../call/call.ts';
import { problemWithWrites, transact } from '../call/transact.ts';
import { type Entries, Journal } from '../lock/journal.ts';
import type { RecordWriter } from '../lock/record-writer.ts';
import type { TransactWrite } from '../record/store.ts';
import type { Progress } from './progress.ts';

/** Where steps are recorded: in the attempt's record or, for a request without a key, only in memory. */
export class Ledger {
  readonly journal: Journal;
  readonly #call: Call;
  readonly #writer: RecordWriter | undefined;
  readonly #progress: Progress;
  #lastDeferred: Entries | undefined;
  #keylessSalt: string | undefined;

  constructor(call: Call, writer: RecordWriter | undefined, progress: Progress) {
    this.#call = call;
    this.#writer = writer;
    this.#progress = progress;
    this.journal = writer?.journal ?? new Journal();
  }

  deriveKey(...names: string[]): string {
    if (this.#writer) return this.#writer.deriveKey(...names);
    this.#keylessSalt ??= this.#call.newToken();
    return deriveKey(this.#keylessSalt, ...names);
  }

  /** Saves a step's `entries` and applies its `writes`, in one transaction. */
  async save(entries: Entries, writes: readonly TransactWrite[] = []): Promise<void> {
    // Other steps may end in the same moment, and can then share the write.
    if (this.#progress.running.size > 1) await nextTurn();
    if (this.#writer) return this.#writer.saveWith(entries, writes);
    if (writes.length > 0) await transact(this.#call, writes);
    this.journal.note(entries);
  }

  /** For a result that its own record holds already. It is saved before more work starts, if any does. */
  async saveLater(entries: Entries): Promise<void> {
    await this.note(entries);
    this.#lastDeferred = entries;
  }

  /** Saves what must be in the record before work starts, and makes sure that the attempt still holds the key. */
  async prepareForWork(savesIntent: boolean): Promise<void> {
    const deferred = this.#lastDeferred;
    if (savesIntent || deferred) await this.#writer?.save([]);
    if (this.#lastDeferred === deferred) this.#lastDeferred = undefined;
    await this.#writer?.holdKeyForWork();
  }

  /** Leaves the entries for the next write. It waits for its turn, so that steps end in the journal's order. */
  async note(entries: Entries): Promise<void> {
    await (this.#writer ?? this.journal).note(entries);
  }
}

export function checkedWrites(label: string, writes: readonly TransactWrite[]): readonly TransactWrite[] {
  const problem = problemWithWrites(writes);
  if (problem) throw badStep(label, `takes ${problem}`);
  return writes;
}
