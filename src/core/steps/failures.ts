import { badStep, IdempotencyError, nameOf, withCauses } from '../base/error.ts';
import { keptOf } from '../base/kept-error.ts';
import { type Entries, type Entry, JOURNAL_IS_FULL } from '../lock/journal.ts';
import { isStepLabel } from '../lock/labels.ts';
import type { RecordWriter } from '../lock/record-writer.ts';

/** A step or a commit that threw in this attempt. */
export interface Failure {
  readonly label: string;
  readonly error: unknown;
  readonly outer?: string | undefined;
  /** Its step has `retry`, so only a rollback saves it. */
  readonly isRetried?: boolean | undefined;
  /** Its work has returned, so it has had its effect whatever the error says. */
  readonly hasReturned?: boolean | undefined;
  /** Throws if the work has had its effect after all. */
  lookAgain?: (() => Promise<void>) | undefined;
}

/** With these codes and names, what failed may have been done or may yet be, so the code must not go on as if it never will. */
const UNDECIDED = new Set<unknown>([
  ...['in_progress', 'store_unavailable', 'lock_lost', 'commit_invalid', 'key_expired', 'result_unavailable'],
  ...['OutcomeUnknown', 'IdempotencyAlreadyInProgressError', 'IdempotencyPersistenceLayerError'],
]);

/**
 * Failures that are not saved yet. If the code goes on from one, as to a refund after a failed shipment, the next
 * attempt has to take the same path, so the failure is saved first. This package's own errors never are.
 */
export class Failures {
  readonly #writer: RecordWriter | undefined;
  /** Each label that has failed, and how many had before it. */
  readonly #places = new Map<string, number>();
  readonly #unsaved = new Map<string, Failure>();
  readonly #checking = new Map<Failure, Promise<void>>();
  readonly #saving = new Map<Failure, Promise<void>>();

  constructor(writer: RecordWriter | undefined) {
    this.#writer = writer;
  }

  /** How many steps and commits have failed so far. */
  get count(): number {
    return this.#places.size;
  }

  /** Whether the code has been told of a step's failure that may be none. */
  get hasUndecided(): boolean {
    return this.unsavedExceptRetried().some((failure) => isStepLabel(failure.label) && isUndecided(failure));
  }

  add(failure: Failure): void {
    const { label } = failure;
    if (!this.#writer) return;
    if (!this.#places.has(label)) this.#places.set(label, this.count);
    this.#unsaved.set(label, failure);
  }

  /** Those that the code may rely on. A step with `retry` stands for the steps inside it too. */
  unsavedExceptRetried(): Failure[] {
    const isRetried = (label: string): boolean | undefined => this.#unsaved.get(label)?.isRetried;
    return [...this.#unsaved.values()].filter(
      ({ label, outer }) =>
        !isRetried(label) && !(outer && this.#writer?.journal.outerSteps(label).some(isRetried)),
    );
  }

  /** Calls a step again, without its last failure. That failure stands again if the call is refused. */
  async without(label: string, callAgain: () => Promise<unknown>): Promise<unknown> {
    const failure = this.#unsaved.get(label);
    this.#unsaved.delete(label);
    // It may be on its way to the store, and must land first.
    if (failure) await Promise.all([this.#checking.get(failure), this.#saving.get(failure)]);
    return callAgain().catch((error: unknown) => {
      if (failure && error instanceof IdempotencyError && (isUndecided(failure) || !this.#unsaved.has(label)))
        this.#unsaved.set(label, failure);
      throw error;
    });
  }

  /**
   * Throws if the code must not go on from one of these. It comes before any is saved, because an outer step has
   * not failed if the `recover` of the step that threw inside it finds the effect.
   */
  async check(failures: readonly Failure[]): Promise<void> {
    await this.#onceEach(failures, this.#checking, async (failure) => {
      if (isUndecided(failure)) throw failure.error;
      await failure.lookAgain?.();
    });
  }

  /**
   * Saves those that were among the first `count` to fail. A step saves only the failures that came before its
   * first call: so each round of a retry loop around a fallback saves them, and parallel retries do not.
   */
  async saveFirst(count: number, failures: readonly Failure[]): Promise<void> {
    const first = failures.filter(
      ({ label, error }) =>
        (this.#places.get(label) as number) < count && !(error instanceof IdempotencyError),
    );
    await this.#onceEach(first, this.#saving, async (failure) => {
      const { label } = failure;
      const entries = this.#entriesOf(failure);
      if (entries.length === 0)
        throw badStep(label, `failed, and its error could not be saved, because ${JOURNAL_IS_FULL}`);
      await this.#writer?.save(entries);
      if (this.#unsaved.get(label) === failure) this.#unsaved.delete(label);
    });
  }

  /** For a rollback, which nothing may stop, and whose undos ask `recover` themselves. */
  entries(): Entries {
    return [...this.#unsaved.values()].flatMap((failure) => this.#entriesOf(failure));
  }

  /** Several steps may go on from one failure, and all wait for the one `work`. If it throws, the attempt is spoiled. */
  async #onceEach(
    failures: readonly Failure[],
    begun: Map<Failure, Promise<void>>,
    work: (failure: Failure) => Promise<void>,
  ): Promise<void> {
    const writer = this.#writer as RecordWriter;
    const current = failures.filter((failure) => this.#unsaved.get(failure.label) === failure);
    function stop({ label }: Failure, cause: unknown): never {
      const advice = isStepLabel(label)
        ? `The code went on from the error of step ${label}, which may have had its effect. If nothing depends on that step, give it { retry: true }.`
        : '';
      writer.spoil(cause, advice);
      if (!(cause instanceof IdempotencyError)) writer.checkSound();
      throw cause;
    }
    for (const failure of current)
      if (!begun.has(failure))
        begun.set(
          failure,
          work(failure).catch((cause) => stop(failure, cause)),
        );
    await Promise.all(current.map((failure) => begun.get(failure)));
  }

  #entriesOf({ label, error, outer }: Failure): Entries {
    if (error instanceof IdempotencyError) return [];
    const failed: Entry = { state: 'failed', json: JSON.stringify(keptOf(error)), outer };
    return this.#writer?.journal.reserve(label, failed) ? [[label, failed]] : [];
  }
}

function isUndecided({ error, hasReturned }: Failure): boolean {
  const kindOf = (cause: unknown): unknown =>
    cause instanceof IdempotencyError ? cause.code : nameOf(cause);
  return hasReturned || withCauses(error).some((cause) => UNDECIDED.has(kindOf(cause)));
}
