import { badStep, type IdempotencyError } from '../base/error.ts';
import type { Call } from '../call/call.ts';
import { hasHappened, type Journal } from '../lock/journal.ts';
import { AROUND_WORK } from '../record/store.ts';
import type { Progress } from './progress.ts';
import type { Step } from './step.ts';

/** How long a new step waits for parallel code to reach the required ones. */
const PATIENCE_MS = 10_000;
/** Under `crashTest`, a wait in vain must end before the test's own time limit hides the error. */
const TEST_PATIENCE_MS = 1000;

/**
 * The steps on record that every attempt must reach: those that owe an undo, and jobs without a saved result. A new
 * step ahead of them looks like one of them under a new name, which would have its effect again under a new key.
 */
export class RequiredSteps {
  readonly #call: Call;
  readonly #journal: Journal;
  readonly #progress: Progress;
  readonly #onRecord: ReadonlySet<string>;
  readonly #unreached: Set<string>;

  constructor(call: Call, journal: Journal, progress: Progress) {
    this.#call = call;
    this.#journal = journal;
    this.#progress = progress;
    this.#onRecord = new Set(journal.steps().map(([label]) => label));
    this.#unreached = new Set([...journal.stepsToUndo(), ...journal.awaitedJobs().map(({ label }) => label)]);
  }

  noteReached({ label, options, job }: Step): void {
    this.#unreached.delete(label);
    // Such a step may fail on one attempt and succeed on the next, so the path after it may rightly differ.
    if (options.retry && !job && this.#onRecord.has(label)) this.#unreached.clear();
  }

  mustWait(step: Step): boolean {
    return (
      !this.#onRecord.has(step.label) && this.#firstUnreached() !== undefined && !this.#progress.isAdded(step)
    );
  }

  /** Gives the error for `step` if the wait was in vain. */
  async wait({ label }: Step): Promise<IdempotencyError | undefined> {
    const progress = this.#progress;
    const usualMs = AROUND_WORK in this.#call.settings.store ? TEST_PATIENCE_MS : PATIENCE_MS;
    const patienceMs = Math.min(usualMs, this.#call.timeLeftMs() / 2);
    await progress.waitUntil(() => progress.phase !== 'open' || !this.#firstUnreached(), patienceMs);
    const missed = this.#firstUnreached();
    if (!missed) return undefined;
    return badStep(
      label,
      `is new to this operation, and did not start because the code has not reached step ${missed}, which an earlier attempt ran. If you renamed that step or job, restore its name. If ${label} is really new, or only some attempts reach it, pass it { added: true }. If ${missed} is gone for good, settle its effect by hand and run: idempotency-layer retry --id ${this.#call.id} --skip ${missed}`,
    );
  }

  /** A 4xx must not be stored over an effect that the code does not know of, and that a rollback could undo. */
  errorForDecline(): IdempotencyError | undefined {
    const missed = this.#firstUnreached();
    if (!missed || this.#journal.isRollingBack) return undefined;
    return badStep(
      missed,
      'ran in an earlier attempt, so commit() cannot store a 4xx before the code has reached it. Put the check that refuses the request inside a step, or call rollback() after that step',
    );
  }

  /** Nothing calls the steps inside a step that has ended. */
  #firstUnreached(): string | undefined {
    const journal = this.#journal;
    const hasEnded = (label: string): boolean =>
      hasHappened(journal.get(label)) || journal.get(label)?.state === 'failed';
    for (const label of this.#unreached) if (!journal.outerSteps(label).some(hasEnded)) return label;
    return undefined;
  }
}
