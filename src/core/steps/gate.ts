import type { IdempotencyError } from '../base/error.ts';
import { nextTurn } from '../base/turns.ts';
import type { Call } from '../call/call.ts';
import type { Journal } from '../lock/journal.ts';
import { isStepLabel } from '../lock/labels.ts';
import type { RecordWriter } from '../lock/record-writer.ts';
import type { Failure, Failures } from './failures.ts';
import { expiredStep, isTooOld } from './key-age.ts';
import type { OpenJobs } from './open-jobs.ts';
import type { Progress } from './progress.ts';
import type { RequiredSteps } from './required-steps.ts';
import { cameLate, rolledBack, type Step } from './step.ts';

/** What the code is about to do. A step has `seen` the failures that were unsaved when it was called. */
export type Way =
  | { readonly to: 'work' | 'replay'; readonly step: Step; readonly seen: readonly Failure[] }
  /** The step's work has returned, and its result is to be saved. */
  | { readonly to: 'result'; readonly step: Step }
  | { readonly to: 'commit'; readonly isDecline: boolean }
  | { readonly to: 'rollback' | 'answer' };

export interface GateParts {
  readonly call: Call;
  /** Absent for a request without a key. */
  readonly writer: RecordWriter | undefined;
  readonly journal: Journal;
  readonly progress: Progress;
  readonly failures: Failures;
  readonly jobs: OpenJobs;
  readonly required: RequiredSteps;
}

/**
 * The one check before any effect. The code goes on only if what it has been told is true and will stay true:
 *
 * 1. The attempt is sound, and no job of the operation is unfinished.
 * 2. No step that threw turns out to have had its effect, and none may yet have it.
 * 3. A step's work is no earlier step's under a new name, and its provider still knows its key.
 */
export class Gate {
  readonly #parts: GateParts;

  constructor(parts: GateParts) {
    this.#parts = parts;
  }

  /** Throws if the code must not go this way. */
  async pass(way: Way): Promise<void> {
    const { writer, failures, jobs, required } = this.#parts;
    if (way.to === 'work') await this.#awaitTurn(way.step);
    else if (way.to === 'commit' || way.to === 'rollback') {
      writer?.checkSound();
      await jobs.checkNoneOpen();
    }
    const unreached = way.to === 'commit' && way.isDecline && required.errorForDecline();
    if (unreached) this.#stop(unreached);

    const behind = await this.#failuresBehind(way);
    if (behind.length > 0) await failures.check(behind);
    if (way.to === 'work') this.#checkKeyAge(way.step);
    // Failures are saved before the next step, so that a later attempt takes the same path.
    if (behind.length > 0 && (way.to === 'work' || way.to === 'replay'))
      await failures.saveFirst(way.step.failureCountAtFirstCall, behind);
  }

  /** Also for the moment before work starts, since the attempt may have ended during any wait. */
  checkMayWork(label: string): void {
    this.#parts.writer?.checkSound();
    if (this.#parts.progress.phase === 'halted')
      throw rolledBack(
        `step ${label} does not start. After rollback(), only commit() is allowed. Inside an undo, call the provider directly`,
      );
  }

  async #awaitTurn(step: Step): Promise<void> {
    this.checkMayWork(step.label);
    await this.#parts.jobs.checkNoneOpen(step.label, step.outer);
    if (!this.#parts.required.mustWait(step)) return;
    const error = await this.#parts.required.wait(step);
    this.checkMayWork(step.label);
    if (error) this.#stop(error);
    await this.#parts.jobs.checkNoneOpen(step.label, step.outer);
  }

  /** The failures that the code relies on if it goes this way. */
  async #failuresBehind(way: Way): Promise<readonly Failure[]> {
    const { journal, progress } = this.#parts;
    if (way.to === 'work' || way.to === 'replay') {
      if (way.seen.length === 0) return [];
      // A pool may call a step just as `Promise.all` rejects. If the handler then ends, it has not gone on.
      await nextTurn();
      if (progress.phase === 'ended') throw cameLate(way.step.label);
      return progress.phase === 'open' ? way.seen : [];
    }
    // Once the decision to roll back is saved, no failure changes it. Without steps, a refused commit hides no effect.
    if (journal.isRollingBack || progress.stepCount === 0) return [];
    const failures = this.#parts.failures.unsavedExceptRetried();
    if (way.to === 'result') return failures.filter(({ label }) => progress.isInside(label, way.step));
    if (way.to === 'commit') return failures;
    // A refused commit wrote nothing, so an answer or a rollback may follow it.
    const ofSteps = failures.filter(({ label }) => isStepLabel(label));
    return way.to === 'rollback' ? ofSteps.filter((failure) => !this.#isUndone(failure)) : ofSteps;
  }

  /** Whether a rollback takes back whatever the step did. */
  #isUndone({ label }: Failure): boolean {
    const { journal, progress } = this.#parts;
    const step = progress.step(label) as Step;
    if (step.options.undoWrites && journal.get(label)?.state === 'unsaved') return true;
    return [step, ...progress.outerSteps(step)].some(({ options }) => options.undo);
  }

  #checkKeyAge(step: Step): void {
    const { call, writer, journal } = this.#parts;
    const { label, outer, options } = step;
    const sinceMs = writer?.keySinceMs(step);
    const error = expiredStep(call, step, sinceMs);
    // Its key no longer protects it. So it is in doubt from now on, and any recover is asked, even one added later.
    if ((error || (options.recover && isTooOld(step, sinceMs))) && !journal.has(label))
      journal.note([[label, { state: 'threw', json: '', outer, sinceMs, hidesSteps: true }]]);
    if (!error) return;
    if (options.retry) throw error;
    this.#stop(error);
  }

  #stop(error: IdempotencyError): never {
    this.#parts.writer?.spoil(error);
    throw error;
  }
}
