import { deriveKey } from '../base/digest.ts';
import { describeError, hasCode, IdempotencyError } from '../base/error.ts';
import { logError } from '../base/log.ts';
import { nextTurn } from '../base/turns.ts';
import type { Call, Retry } from '../call/call.ts';
import { isSameResult, type Result, storeResult } from '../call/result.ts';
import { transact } from '../call/transact.ts';
import { afterFailure, afterProgress, countedAsStuck, type TryFailure } from '../record/job-state.ts';
import { saltOf } from '../record/old-formats.ts';
import { type Completion, type IdempotencyRecord, isRunning, type Lock, leased } from '../record/record.ts';
import type { TransactWrite, WriteResult } from '../record/store.ts';
import { asDraft, asFinal, draftIn, withoutLease } from './draft.ts';
import { type Entries, hasHappened, Journal } from './journal.ts';
import type { AttemptState, Writer } from './writer.ts';

/** The right to run an operation. All its writes are fenced: they apply only to the record that it last knew. */
export class RecordWriter implements Writer {
  readonly lock: Lock;
  readonly journal: Journal;

  readonly #call: Call;
  #state: AttemptState = 'sound';
  /** What new work is refused with, once the attempt is spoiled. */
  #spoiler: IdempotencyError | undefined;
  /** Something may have happened outside, so a failure must not forget the request. */
  #isBound: boolean;
  /** `undefined` once it has been deleted. */
  #record: IdempotencyRecord | undefined;
  /** A commit under hooks that is, or may be, in the store. */
  #draft: Completion | undefined;
  /** How many steps and undos had finished when this try began. Finishing another resets the job's strikes. */
  readonly #happenedBefore: number;
  /** The last result that the code has been given, if no write has carried it yet. */
  #unsavedResult: Entries | undefined;
  #lastVersion: number;
  #lastWrite: Promise<unknown> = Promise.resolve();
  #lastEnding: Result | 'released' | undefined;
  #stored: Result | undefined;
  #nextSave: { readonly entries: Entries[]; readonly written: Promise<void> } | undefined;

  constructor(call: Call, lock: Lock) {
    this.#call = call;
    this.#record = this.lock = lock;
    this.#lastVersion = lock.version ?? 0;
    this.journal = Journal.open(lock.steps) as Journal;
    this.#happenedBefore = lock.job ? this.journal.happenedCount : Infinity;
    this.#isBound = lock.earlier !== undefined || lock.job !== undefined;
    this.journal.onLarge = () =>
      logError(
        "This operation's saved steps have passed 16 KB, and every further step writes them all again. Return ids from steps instead of whole objects, or use fewer steps.",
        lock.id,
      );
  }

  get state(): AttemptState {
    return this.#state;
  }

  get spoiler(): IdempotencyError | undefined {
    return this.#spoiler;
  }

  /** Whether the record is known to hold a result of this attempt's. */
  get isCompleted(): boolean {
    return this.#record?.state === 'completed';
  }

  get hasUnsavedResult(): boolean {
    return this.#unsavedResult !== undefined;
  }

  /** Whether the record is known to hold `result`. */
  holds(result: Result): boolean {
    return this.#stored !== undefined && isSameResult(this.#stored, result);
  }

  /** Whether the lease that it last wrote is still running. */
  get isHeld(): boolean {
    return this.#record !== undefined && isRunning(this.#record, Date.now());
  }

  get hasLease(): boolean {
    const record = this.#record;
    return (
      this.#state !== 'lost' &&
      Boolean(record?.state === 'completed' ? record.draftUntilMs : record?.heldUntilMs)
    );
  }

  /** Whether its lock's lease has run out, with no later write to show that no other attempt took over. */
  get hasLapsed(): boolean {
    return this.hasLease && !this.isHeld && !this.isCompleted;
  }

  deriveKey(...names: string[]): string {
    this.#isBound = true;
    return derivedKeyOf(this.lock, ...names);
  }

  checkSound(): void {
    if (this.#state === 'lost') throw lockLost();
    if (this.#spoiler) throw this.#spoiler;
  }

  spoil(cause: unknown, reason?: string): void {
    if (this.#state !== 'sound') return;
    this.#state = 'spoiled';
    this.#spoiler = spoilerFor(cause, reason);
    // The handler may catch the error, and its caller only learns to retry.
    const message = 'The attempt is spoiled, so it starts no more work, and its response is not stored.';
    logError(reason ? `${message} ${reason}` : message, this.lock.id, cause);
  }

  note(entries: Entries): Promise<void> {
    return this.#inTurn(async () => void this.journal.note(entries));
  }

  /** Saves that wait for their turn go in one write. If that fails, the release still carries them. */
  save(entries: Entries, writes: readonly TransactWrite[] = []): Promise<void> {
    if (writes.length > 0)
      return this.#inTurn(async () => {
        await this.#writeJournal(() => new Journal(this.journal).note(entries), writes);
        this.journal.note(entries);
      });
    this.#nextSave ??= {
      entries: [],
      written: this.#inTurn(() => {
        this.journal.note(this.#nextSave?.entries.flat() ?? []);
        this.#nextSave = undefined;
        return this.#writeJournal(() => this.journal);
      }),
    };
    this.#nextSave.entries.push(entries);
    return this.#nextSave.written;
  }

  async saveSoon(entries: Entries): Promise<void> {
    // Without the lease, a successor may have saved another result.
    if (!this.#mayGoOn || !this.isHeld) return this.save(entries);
    await this.#inTurn(async () => {
      this.journal.note(entries);
      this.#unsavedResult = entries;
    });
    const saveIfLeft = async (): Promise<void> => {
      if (this.#unsavedResult === entries && this.#mayGoOn) await this.#writeJournal(() => this.journal);
    };
    // If this write fails, the attempt is spoiled or lost, which the code learns at its next call.
    nextTurn()
      .then(() => this.#inTurn(saveIfLeft))
      .catch(() => {});
  }

  async holdKeyForWork(): Promise<void> {
    // A renewal's reply can itself come after the lease that it wrote has ended.
    while (this.hasLapsed) await this.#orSpoil(this.renew());
  }

  /** With `isStuck`, the attempt's job is counted as stuck from now on. */
  renew(isStuck = false): Promise<void> {
    const call = this.#call;
    return this.#inTurn(async () => {
      if (!this.hasLease) return;
      const untilMs = Date.now() + call.leaseMs();
      const renewed = (): IdempotencyRecord => {
        if (this.#record?.state === 'completed') return asDraft(this.#record, untilMs);
        const lock = this.#lockWith(this.journal);
        return leased(
          isStuck && lock.job ? { ...lock, job: countedAsStuck(lock.id, lock.job) } : lock,
          untilMs,
        );
      };
      await this.#write(renewed, call.timeLeftMs() > 0 ? call.retry : call.retryLonger);
    });
  }

  async commit(result: Result, writes: readonly TransactWrite[]): Promise<void> {
    this.checkSound();
    const completion = await this.#completionWith(result);
    const next = (): Completion => {
      this.checkSound();
      const { heldUntilMs } = this.#record as Lock;
      return this.#call.settings.commitsDraft ? asDraft(completion, heldUntilMs) : completion;
    };
    try {
      await this.#inTurn(() => this.#write(next, this.#call.retryLonger, writes));
      this.#state = 'committed';
      this.#lastEnding = this.#stored = result;
    } catch (error) {
      // Any other error is DynamoDB's refusal of the writes, after which the work may commit again.
      if (!(error instanceof IdempotencyError)) this.#draft = undefined;
      else if (this.#state === 'sound') this.#state = 'commit_unknown';
      throw error;
    }
  }

  /** Stores `result`, unless the record has it already. */
  async complete(result: Result): Promise<void> {
    const last = this.#lastEnding;
    const isStored = typeof last === 'object' && isSameResult(last, result);
    if (isStored && !this.#draft) return;
    const completion = isStored ? asFinal(this.#draft as Completion) : await this.#completionWith(result);
    await this.#inTurn(async () => {
      this.#lastEnding = result;
      await this.#write(() => {
        this.checkSound();
        return completion;
      }, this.#call.retryLonger);
      this.#stored = result;
    }).catch((error: unknown) => {
      if (this.#state === 'spoiled') {
        this.#lastEnding = last;
        return;
      }
      this.#call.note({ completionFailed: true });
      if (hasCode(error, 'lock_lost'))
        logError('The response was not stored: the lock was lost.', this.lock.id);
      else logError('The response could not be stored.', this.lock.id, error);
    });
  }

  /** No response will follow the committed one, so duplicates need not wait for it. */
  async endDraft(): Promise<void> {
    if (!this.#draft?.draftUntilMs) return;
    await this.#inTurn(async () => {
      const draft = this.#draft;
      if (!draft?.draftUntilMs) return;
      const ended = withoutLease(draft, ++this.#lastVersion);
      this.#draft = ended;
      const write = await this.#call.retry((signal) =>
        this.#call.settings.store.replace(ended, draft, signal),
      );
      if (write.type === 'written' && this.isCompleted) this.#record = ended;
    }).catch((error) => logError('Repeats are refused until the lease ends.', this.lock.id, error));
  }

  /** With `isUnsettled`, the code has ended without knowing what became of a step or a job. */
  async release(isUnsettled: boolean): Promise<void> {
    await this.#inTurn(async () => {
      if (this.#lastEnding || this.#state === 'lost') return;
      this.#lastEnding = 'released';
      await this.giveUp(this.journal.size > 0 ? this.#call.retryLonger : this.#call.retry, isUnsettled);
    }).catch((error: unknown) => {
      if (this.#state === 'lost') return;
      logError('The key could not be released, so it is held until its lease ends.', this.lock.id, error);
    });
  }

  /** Deletes the lock or, if the key is bound to its request, only ends the lease. */
  async giveUp(retry: Retry, isUnsettled: boolean): Promise<void> {
    const { lock, journal } = this;
    const { store } = this.#call.settings;
    const expected = this.#record as Lock;
    const failure = (): TryFailure => {
      if (this.#spoiler?.code === 'key_expired') return 'expired';
      const isUndoing = journal.isRollingBack && journal.stepsToUndo().length > 0;
      return isUnsettled || isUndoing || this.#spoiler ? 'unsettled' : 'plain';
    };
    const released = (): Lock => ({
      ...this.#lockWith(journal),
      heldUntilMs: 0,
      earlier: lock.earlier ?? 'failed',
      job: lock.job && afterFailure(lock.id, lock.job, failure()),
    });
    const isBound = this.#isBound || journal.size > 0;
    if (!isBound && (await retry((signal) => store.remove(lock.id, expected, signal))))
      this.#record = undefined;
    // The delete also misses if a late write of our own has landed, which only this write can find out.
    else await this.#write(released, retry);
  }

  get #mayGoOn(): boolean {
    return this.#state === 'sound' && !this.#lastEnding;
  }

  async #writeJournal(journal: () => Journal, writes: readonly TransactWrite[] = []): Promise<void> {
    if (this.#lastEnding)
      throw new IdempotencyError('step_invalid', 'A step ended after the answer. Await it.');
    const next = (): Lock => {
      this.checkSound();
      return this.#lockWith(journal());
    };
    await this.#orSpoil(this.#write(next, this.#call.retryLonger, writes));
  }

  /** The code may take an outage for the step's failure, and answer that a charge which went through did not. */
  #orSpoil(writing: Promise<void>): Promise<void> {
    return writing.catch((error: unknown) => {
      if (error instanceof IdempotencyError) this.spoil(error);
      throw error;
    });
  }

  #lockWith(journal: Journal): Lock {
    const lock = { ...(this.#record as Lock), steps: journal.pack() };
    if (!lock.job || journal.happenedCount <= this.#happenedBefore) return lock;
    return leased({ ...lock, job: afterProgress(lock.job) }, lock.heldUntilMs);
  }

  async #completionWith(result: Result): Promise<Completion> {
    const { id, format, owner, fingerprint, access, startedAtMs, job, expiresAtSeconds } = this.lock;
    // A job's result must outlast the unfinished operation that may come back for it, whoever finishes the job.
    const heldUntilMs = job
      ? expiresAtSeconds * 1000
      : Math.ceil(startedAtMs + this.#call.settings.ttlSeconds * 1000);
    const times = { startedAtMs, heldUntilMs, expiresAtSeconds: Math.ceil(heldUntilMs / 1000) };
    const stored = await storeResult(this.#call, id, result);
    const digests = { fingerprint, strictFingerprint: this.lock.strictFingerprint, access };
    return { state: 'completed', id, format, owner, ...digests, ...times, result: stored };
  }

  /** Steps may run side by side, but each write has to know the one before it. */
  #inTurn<T>(write: () => Promise<T>): Promise<T> {
    const written = this.#lastWrite.then(write);
    this.#lastWrite = written.catch(() => {});
    return written;
  }

  /**
   * The one write: the next record, with the user's `writes` if there are any.
   * Throws `lock_lost`, the store's failure, or its refusal of `writes`.
   */
  async #write(
    next: () => IdempotencyRecord,
    retry: Retry,
    writes: readonly TransactWrite[] = [],
  ): Promise<void> {
    const { store } = this.#call.settings;
    while (this.#state !== 'lost') {
      const expected = this.#record;
      const record = { ...next(), version: ++this.#lastVersion };
      if (!this.isCompleted) this.#draft = draftIn(record) ?? this.#draft;
      const put = (signal: AbortSignal): Promise<WriteResult> =>
        expected ? store.replace(record, expected, signal) : store.create(record, Date.now(), signal);
      const isTransaction = expected && writes.length > 0;
      const write = await (isTransaction ? transact(this.#call, writes, { record, expected }) : retry(put));

      const current = write.type === 'written' ? record : write.current;
      if (current?.state === 'unreadable' || current?.owner !== record.owner) break;
      this.#draft = draftIn(current);
      // A conflict with the very record that was sent means that an earlier try was applied. Otherwise a
      // write that had been given up on has landed: a commit then stands, and anything else is built on.
      const isSent = current.version === record.version;
      if (!isSent && (current.state !== expected?.state || current.version === expected.version)) break;
      this.#record = current;
      if (isSent) {
        this.#unsavedResult = undefined;
        return;
      }
      if (current.state === 'in_progress') this.#adoptLateSteps(current);
    }
    if (this.#state !== 'committed') this.#state = 'lost';
    throw lockLost();
  }

  /** The code was told that these had failed, so whatever it went on to decide may be wrong. */
  #adoptLateSteps(landed: Lock): void {
    for (const [label, entry] of Journal.open(landed.steps) ?? []) {
      if (!hasHappened(entry) || hasHappened(this.journal.get(label))) continue;
      this.journal.note([[label, entry]]);
      this.spoil(`the writes of step ${label} were applied after it had failed`);
    }
  }
}

/** FROZEN: with another key, a retry's provider would do the work again. */
export function derivedKeyOf(lock: Lock, ...names: string[]): string {
  return deriveKey(lock.id, saltOf(lock), ...names);
}

function spoilerFor(cause: unknown, reason: string | undefined): IdempotencyError {
  // These two need a person and not a retry, so their own words must reach one.
  if (hasCode(cause, 'step_invalid') || hasCode(cause, 'key_expired')) return cause as IdempotencyError;
  const code = hasCode(cause, 'store_unavailable') ? 'store_unavailable' : 'lock_lost';
  if (reason) return new IdempotencyError(code, reason);
  const message = `This attempt was stopped, and a retry will continue the operation. The cause was: ${describeError(cause)}`;
  return new IdempotencyError(code, message, { cause });
}

function lockLost(): IdempotencyError {
  return new IdempotencyError(
    'lock_lost',
    'This attempt no longer holds the lock. A retry will continue the operation.',
  );
}
