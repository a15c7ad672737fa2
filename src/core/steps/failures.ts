import { badStep, IdempotencyError, nameOf, withCauses } from '../base/error.ts';
import { keptOf } from '../base/kept-error.ts';
import { type Entries, type Entry, JOURNAL_IS_FULL } from '../lock/journal.ts';
import type { Writer } from '../lock/writer.ts';
import { isInside, mattersTo, type Step } from './step.ts';

/** A step or a commit that threw in this attempt. */
export interface Failure {
  readonly label: string;
  readonly error: unknown;
  /** Absent for a commit. */
  readonly step?: Step | undefined;
  /**
   * - `none`: what happened is known, because the error proves the failure, or only the writes were refused.
   * - `effect`: the work may have had its effect, which a `recover` can find out.
   * - `earlier`: the same, though this try has failed, because an earlier one is in doubt.
   * - `undecided`: the work has returned or may still be going on, so it means nothing if `recover` finds nothing.
   */
  readonly doubt: 'none' | 'effect' | 'earlier' | 'undecided';
  /** Asks the step's `recover`, and throws if that finds the effect. */
  readonly lookAgain?: (() => Promise<void>) | undefined;
}

/** With these codes and names, what failed may yet be done. */
const UNDECIDED = new Set<unknown>([
  ...['in_progress', 'store_unavailable', 'lock_lost', 'commit_invalid', 'key_expired', 'result_unavailable'],
  ...['OutcomeUnknown', 'IdempotencyAlreadyInProgressError', 'IdempotencyPersistenceLayerError'],
]);

export function isUndecided(error: unknown): boolean {
  return withCauses(error).some((cause) =>
    UNDECIDED.has(cause instanceof IdempotencyError ? cause.code : nameOf(cause)),
  );
}

/** Whether the step is in doubt, and no `recover` can settle that. */
export function staysInDoubt({ doubt, lookAgain }: Failure): boolean {
  return doubt === 'undecided' || (doubt !== 'none' && !lookAgain);
}

/**
 * Failures that are not saved yet. If the code goes on from one, as to a refund after a failed shipment, the next
 * attempt has to take the same path, so the failure is saved first. This package's own errors never are.
 */
export class Failures {
  readonly #writer: Writer;
  /** Each label that has failed, and how many had before it. */
  readonly #places = new Map<string, number>();
  readonly #latest = new Map<string, Failure>();
  readonly #unsaved = new Map<string, Failure>();
  readonly #checking = new Map<Failure, Promise<void>>();
  readonly #saving = new Map<Failure, Promise<void>>();

  constructor(writer: Writer) {
    this.#writer = writer;
  }

  /** How many steps and commits have failed so far. */
  get count(): number {
    return this.#places.size;
  }

  add(given: Failure): void {
    const { label } = given;
    // Without a record no retry could settle a doubt, or take another path.
    if (!this.#writer.lock) return;
    // A later try that proves nothing does not decide an earlier one.
    const isStillUndecided = given.doubt !== 'none' && this.#latest.get(label)?.doubt === 'undecided';
    const failure: Failure = isStillUndecided ? { ...given, doubt: 'undecided' } : given;
    if (!this.#places.has(label)) this.#places.set(label, this.count);
    this.#latest.set(label, failure);
    this.#unsaved.set(label, failure);
  }

  all(): Failure[] {
    return [...this.#unsaved.values()];
  }

  /** Those that the handler may rely on or, with `place`, the work of that step. */
  behind(place?: Step): Failure[] {
    return this.all().filter(({ step }) => mattersTo(place, step));
  }

  /** Those that the code goes on from by calling `step`. Trying a step again is not going on from its own failure. */
  behindCallOf(step: Step): Failure[] {
    const isAfter = (later: Step, label: string): boolean =>
      (this.#places.get(label) ?? Infinity) < later.failureCountAtFirstCall;
    // Steps that were first called side by side do not depend on each other, so each may have a retry loop.
    const isBeside = (other: Step): boolean => !isAfter(step, other.label) && !isAfter(other, step.label);
    return this.behind(step.around[0]).filter(
      ({ label, step: other }) =>
        label !== step.label &&
        !(other && (isInside(other, step) || isInside(step, other) || isBeside(other))),
    );
  }

  /** Calls a step again, without its last failure. That failure stands again if the call is refused. */
  async without(label: string, callAgain: () => Promise<unknown>): Promise<unknown> {
    const failure = this.#unsaved.get(label);
    this.#unsaved.delete(label);
    // It may be on its way to the store, and must land first.
    if (failure) await Promise.all([this.#checking.get(failure), this.#saving.get(failure)]);
    return callAgain().catch((error: unknown) => {
      if (failure && error instanceof IdempotencyError && !this.#unsaved.has(label))
        this.#unsaved.set(label, failure);
      throw error;
    });
  }

  /**
   * Throws if one of these is in doubt. It comes before any is saved, because an outer step has not failed if the
   * `recover` of the step that threw inside it finds the effect.
   */
  async check(failures: readonly Failure[]): Promise<void> {
    await this.#onceEach(failures, this.#checking, async (failure) => {
      if (staysInDoubt(failure)) throw failure.error;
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
      await this.#writer.save(entries);
      if (this.#unsaved.get(label) === failure) this.#unsaved.delete(label);
    });
  }

  /** For a rollback, which nothing may stop, and whose undos ask `recover` themselves. */
  entries(): Entries {
    return this.all().flatMap((failure) => this.#entriesOf(failure));
  }

  /** Several steps may go on from one failure, and all wait for the one `work`. */
  async #onceEach(
    failures: readonly Failure[],
    begun: Map<Failure, Promise<void>>,
    work: (failure: Failure) => Promise<void>,
  ): Promise<void> {
    const current = failures.filter((failure) => this.#unsaved.get(failure.label) === failure);
    for (const failure of current)
      if (!begun.has(failure))
        begun.set(
          failure,
          work(failure).catch((cause) => this.#stop(failure, cause)),
        );
    await Promise.all(current.map((failure) => begun.get(failure)));
  }

  #stop(failure: Failure, cause: unknown): never {
    const reason = reasonToStop(failure);
    // Inside an optional step, only that step is stopped.
    if (mattersTo(undefined, failure.step)) this.#writer.spoil(cause, reason);
    if (cause instanceof IdempotencyError) throw cause;
    this.#writer.checkSound();
    throw new IdempotencyError('lock_lost', reason ?? '');
  }

  #entriesOf({ label, error }: Failure): Entries {
    if (error instanceof IdempotencyError) return [];
    const { journal } = this.#writer;
    const failed: Entry = { ...journal.get(label), state: 'failed', json: JSON.stringify(keptOf(error)) };
    return journal.reserve(label, failed) ? [[label, failed]] : [];
  }
}

/** It leaves out the step's own error, which may quote a provider's reply, because callers of `once` see these words. */
function reasonToStop({ label, step, doubt, lookAgain }: Failure): string | undefined {
  if (!step) return undefined;
  const when = doubt === 'earlier' ? ' on an earlier try, which this error says nothing about' : '';
  const sentences = [
    `The code went on from the error of step ${label}, which may have had its effect${when}.`,
    'Let that error leave the handler, so that a retry finishes the step.',
    doubt !== 'undecided' &&
      !lookAgain &&
      'To go on instead, catch the error inside the step and return a value, or give the step a recover. Before rollback(), an undo is enough.',
    doubt === 'effect' &&
      !lookAgain &&
      "If you know that nothing happened, throw an error of your own with a code such as 'sold_out', and with no status or cause.",
    'If nothing depends on the step, give it { retry: true }.',
  ];
  return sentences.filter(Boolean).join(' ');
}
