import { IdempotencyError } from '../base/error.ts';
import { toResultJson } from '../base/json.ts';
import { nextTurn } from '../base/turns.ts';
import type { Call } from '../call/call.ts';
import { hasHappened } from '../lock/journal.ts';
import { undoLabel } from '../lock/labels.ts';
import type { Writer } from '../lock/writer.ts';
import { type EarlierSteps, MOMENT_MS } from './earlier-steps.ts';
import { type Failure, type Failures, staysInDoubt } from './failures.ts';
import { expiredStep } from './key-age.ts';
import type { OpenJobs } from './open-jobs.ts';
import { type Progress, patienceMs } from './progress.ts';
import {
  cameLate,
  hasUnconditionalUndo,
  isInside,
  mattersTo,
  mattersToRollback,
  nearestWith,
  rolledBack,
  type Step,
  undoWithResult,
} from './step.ts';
import { lookUp } from './step-options.ts';

export interface GateParts {
  readonly call: Call;
  readonly writer: Writer;
  readonly progress: Progress;
  readonly failures: Failures;
  readonly jobs: OpenJobs;
  readonly earlier: EarlierSteps;
}

/** What the step runner works with. Each part changes only its own state. */
export interface Parts extends GateParts {
  readonly gate: Gate;
}

/**
 * Nothing goes on past a step in doubt. A step is in doubt from its start until its result, its undo, a `recover`
 * that finds nothing or an error that proves its failure settles it. Each `before` method guards one way of going on,
 * and spoils the attempt if the code must not go that way.
 */
export class Gate {
  readonly #parts: GateParts;
  /** A step that was at work when the code answered, as when a timer wins a race. */
  #outrun: Step | undefined;

  constructor(parts: GateParts) {
    this.#parts = parts;
  }

  /** `seen` are the failures that were unsaved when the step was called. */
  async beforeWork(step: Step, seen: readonly Failure[]): Promise<void> {
    const { call, writer, jobs, earlier } = this.#parts;
    this.checkMayWork(step);
    await jobs.checkNoneOpen(step.label, step.outer);
    if (earlier.barsNewStep(step)) {
      const error = await earlier.waitToBegin(step);
      this.checkMayWork(step);
      this.#stop(error);
      await jobs.checkNoneOpen(step.label, step.outer);
    }
    await this.#goOnFrom(seen, step, () => this.#stop(expiredStep(call, writer, step), step));
  }

  beforeReplay(step: Step, seen: readonly Failure[]): Promise<void> {
    return this.#goOnFrom(seen, step);
  }

  /** The step's work has returned. Its result will stand for the steps inside it, which no retry calls again. */
  async beforeResult(step: Step): Promise<void> {
    const { call, writer, progress, failures, earlier } = this.#parts;
    if (!writer.lock || writer.journal.isRollingBack) return;
    const [outrun] = progress.workingFor(step);
    if (outrun) {
      // Its result can be saved only while the attempt is sound, and then the retry need not run it again.
      await progress.waitForInner(step, patienceMs(call));
      const reason = stillRunning(outrun, `step ${step.label} returned`);
      if (mattersTo(undefined, step)) writer.spoil(undefined, reason);
      throw new IdempotencyError('lock_lost', reason);
    }
    this.#stop(earlier.errorInside(step), step);
    if (failures.count > 0)
      await failures.check(failures.behind(step).filter((inner) => isInside(inner.step, step)));
  }

  async beforeCommit(isDecline: boolean): Promise<void> {
    const { writer, progress, failures, jobs, earlier } = this.#parts;
    writer.checkSound();
    await jobs.checkNoneOpen();
    this.#stop(isDecline ? earlier.errorForGivingUp('decline') : earlier.errorForSuccess());
    // Without steps, a refused commit hides no effect.
    if (!writer.journal.isRollingBack && progress.stepCount > 0) await failures.check(failures.behind());
  }

  /** A rollback may follow a step in doubt whose undo will run. Of any other, it must be known how it ended. */
  async beforeRollback(): Promise<void> {
    const { call, writer, progress, failures, jobs, earlier } = this.#parts;
    // With no failure to go by, the code may have taken a slow step for a failed one.
    const outrun = this.#failedSteps().length === 0 ? progress.workingFor() : [];
    const haveEnded = (): boolean => progress.working().filter(mattersToRollback).every(hasUnconditionalUndo);
    await progress.waitUntil(haveEnded, Infinity);
    await progress.waitUntil(
      () => !earlier.errorForGivingUp('rollback'),
      Math.min(MOMENT_MS, call.timeLeftMs() / 4),
    );
    // A retry loop may call its step again at once, which hides its failure until that call has ended.
    while (!haveEnded()) await progress.waitUntil(haveEnded, Infinity);
    // A step that is reached from here on is refused its work, which settles nothing.
    const missed = earlier.errorForGivingUp('rollback');
    progress.enter('halted');

    const stands = (step: Step): boolean =>
      writer.journal.get(step.label)?.state === 'done' &&
      !nearestWith('undo', step) &&
      !nearestWith('undoWrites', step);
    const standing = outrun.find(stands);
    if (standing) writer.spoil(undefined, stillRunning(standing, 'rollback() was called'));
    writer.checkSound();
    await jobs.checkNoneOpen();
    this.#stop(missed);
    for (const failure of this.#failedSteps(mattersToRollback)) {
      if (await this.#willBeUndone(failure)) continue;
      await failures.check([failure]).catch((error: unknown) => {
        // Only an optional step has left the attempt sound.
        writer.spoil(failure.error, undoIsInDoubt(failure));
        writer.checkSound();
        throw error;
      });
    }
  }

  /** The code has begun to answer, so it cannot know what a step that is at work will come to. */
  noteAnswerBegins(): void {
    this.#outrun ??= this.#parts.progress.workingFor()[0];
  }

  /** Whether `beforeSuccess` is sure to stop the answer. It may also do so after asking a `recover`. */
  get stopsSuccess(): boolean {
    const { progress, earlier } = this.#parts;
    if (progress.isRollingBack) return false;
    if (this.#outrun || progress.workingFor().length > 0 || this.#failedSteps().some(staysInDoubt))
      return true;
    return earlier.errorForSuccess() !== undefined;
  }

  /** Comes before an answer that is neither a 4xx nor a fault. Those pass a step in doubt, but are then not stored. */
  async beforeSuccess(): Promise<void> {
    const { writer, progress, failures, earlier } = this.#parts;
    if (progress.isRollingBack) return;
    this.noteAnswerBegins();
    if (this.#outrun) return writer.spoil(undefined, stillRunning(this.#outrun, 'the code answered'));
    await failures.check(this.#failedSteps());
    this.#stop(earlier.errorForSuccess());
  }

  /** Also for the moment before work starts, since the attempt may have ended during any wait. */
  checkMayWork(step: Step): void {
    const { writer, progress } = this.#parts;
    writer.checkSound();
    if (!progress.isRollingBack) return;
    if (progress.phase !== 'deciding' || !this.#isAwaited(step))
      throw rolledBack(
        `step ${step.label} does not start. After rollback(), only commit() is allowed. Inside an undo, call the provider directly`,
      );
  }

  /** Whether a rollback must learn how the step ended, and only its work can say. */
  #isAwaited(step: Step): boolean {
    const { earlier } = this.#parts;
    const undoer = nearestWith('undo', step);
    if (undoer) return !hasUnconditionalUndo(undoer) && earlier.outlastsRecover(undoer.label);
    return (
      mattersTo(undefined, step) && [step, ...step.around].some(({ label }) => earlier.wasInDoubt(label))
    );
  }

  async #willBeUndone(failure: Failure): Promise<boolean> {
    const { journal } = this.#parts.writer;
    const step = failure.step as Step;
    if (hasUnconditionalUndo(step)) return true;
    if (step.options.undoWrites && journal.get(step.label)?.state === 'unsaved') return true;
    const undoer = nearestWith('undo', step);
    if (!undoer) return false;
    if (hasHappened(journal.get(undoer.label)) || journal.get(undoLabel(undoer.label))?.json) return true;
    // The undo runs only if the recover finds something, and finding nothing does not settle every doubt.
    return staysInDoubt(failure) ? this.#findForUndo(undoer) : undoer === step;
  }

  /** Keeps what it finds, because a search that lags may miss it the next time. */
  async #findForUndo(step: Step): Promise<boolean> {
    const found = await lookUp(step.key, step.options).catch(() => {});
    if (found === undefined) return false;
    const { writer } = this.#parts;
    await writer.note(undoWithResult(writer.journal, step, toResultJson(found)));
    return true;
  }

  /** The failures are saved before the step, so that a later attempt takes the same path. */
  async #goOnFrom(seen: readonly Failure[], step: Step, checkBeforeSaving?: () => void): Promise<void> {
    const { progress, failures } = this.#parts;
    if (seen.length === 0) return checkBeforeSaving?.();
    // A pool may call a step just as `Promise.all` rejects. If the handler then ends, it has not gone on.
    await nextTurn();
    if (progress.phase === 'ended') throw cameLate(step.label);
    const behind = progress.phase === 'open' ? seen : [];
    await failures.check(behind);
    checkBeforeSaving?.();
    await failures.saveFirst(step.failureCountAtFirstCall, behind);
  }

  /** A refused commit wrote nothing, so an answer or a rollback may follow it. No failure changes a saved rollback. */
  #failedSteps(matters = (step: Step): boolean => mattersTo(undefined, step)): Failure[] {
    const { writer, failures } = this.#parts;
    return writer.journal.isRollingBack ? [] : failures.all().filter(({ step }) => step && matters(step));
  }

  /** If the error is about an optional `step`, only that step is stopped. */
  #stop(error: IdempotencyError | undefined, step?: Step): void {
    if (!error) return;
    if (mattersTo(undefined, step)) this.#parts.writer.spoil(error);
    throw error;
  }
}

function undoIsInDoubt({ label }: Failure): string {
  return `Step ${label} may have had its effect, and no recover has found it, so rollback() cannot tell whether to run the undo. A retry will call the step again.`;
}

function stillRunning({ label }: Step, event: string): string {
  return `Step ${label} was still running when ${event}, so the code cannot know whether it has had its effect. Await the step, and put any timeout inside its work. If nothing depends on the step, give it { retry: true }.`;
}
