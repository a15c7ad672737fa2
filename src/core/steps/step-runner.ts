import { badCommit, badStep, IdempotencyError } from '../base/error.ts';
import { fromJson } from '../base/json.ts';
import { replayedError } from '../base/kept-error.ts';
import type { Call } from '../call/call.ts';
import type { Result } from '../call/result.ts';
import type { Awaitable } from '../call/settings.ts';
import { traced } from '../call/tracing.ts';
import { hasCondition, transact } from '../call/transact.ts';
import { hasHappened, isInDoubt, JOURNAL_IS_FULL } from '../lock/journal.ts';
import { stepName } from '../lock/labels.ts';
import type { RecordWriter } from '../lock/record-writer.ts';
import type { TransactWrite } from '../record/store.ts';
import { doStep, oweUndo, recoverUnsaved } from './do-step.ts';
import { enclosingStep, runInside } from './enclosing.ts';
import type { Failure } from './failures.ts';
import { type Parts, partsFor } from './parts.ts';
import { ReplayOrder } from './replay-order.ts';
import { type OnUndoError, rollBack } from './rollback.ts';
import { rolledBack, type Step, type StepCall } from './step.ts';

const MAX_STEPS = 1000;

/** `by` is `code` if the code called `rollback`, and `core` if it ended without that after an earlier attempt had. */
interface Rollback {
  readonly by: 'code' | 'core';
  readonly state: 'running' | 'done' | 'failed';
  readonly running: Promise<void>;
}

/** Runs the steps of one execution, its rollback and the checks around its commit. */
export class StepRunner {
  readonly #parts: Parts;
  readonly #order: ReplayOrder;
  #rollback: Rollback | undefined;
  #wasWorkingAtAnswer = false;

  constructor(call: Call, writer: RecordWriter | undefined) {
    this.#parts = partsFor(call, writer);
    this.#order = new ReplayOrder(this.#parts.journal);
  }

  get rollback(): Rollback | undefined {
    return this.#rollback;
  }

  get isRollingBack(): boolean {
    return this.#parts.progress.phase === 'halted';
  }

  get hasCalledStep(): boolean {
    return this.#parts.progress.stepCount > 0;
  }

  get hasOpenJob(): boolean {
    return this.#parts.jobs.labels().length > 0;
  }

  /** Whether the code has caught an error that leaves open what became of a step. */
  get hasUndecidedFailure(): boolean {
    return !this.#parts.journal.isRollingBack && this.#parts.failures.hasUndecided;
  }

  /** Whether the code has caught a failure that the next attempt may not meet. */
  get hasUnsavedFailure(): boolean {
    return (
      this.hasCalledStep && !this.isRollingBack && this.#parts.failures.unsavedExceptRetried().length > 0
    );
  }

  /** Whether the code answered while a step was at work, as when a timer wins a race. */
  get answeredBesideWork(): boolean {
    return this.#wasWorkingAtAnswer || this.#parts.progress.isWorking;
  }

  /** A step that is in doubt may have had its effect. One that was skipped has had it, unknown to the code. */
  get hasUndecidedOrSkippedStep(): boolean {
    const { journal } = this.#parts;
    return (
      this.unreachedSteps().length > 0 ||
      journal.steps().some(([, entry]) => !entry.outer && isInDoubt(entry))
    );
  }

  /** The labels of the steps on record that this attempt has not reached. */
  unreachedSteps(): string[] {
    const { journal, progress } = this.#parts;
    const isReached = (label: string): boolean =>
      [label, ...journal.outerSteps(label)].some((step) => progress.step(step));
    return journal.steps().flatMap(([label]) => (isReached(label) ? [] : label));
  }

  /** The label of a step that may have started a job. */
  startedJob(): string | undefined {
    return this.#parts.journal.startedJob();
  }

  /** The label of the step in whose work this is called. */
  enclosingStep(): string | undefined {
    return enclosingStep(this.#parts);
  }

  /** The steps and the rollback that are under way. */
  running(): Promise<unknown>[] {
    const steps = [...this.#parts.progress.running.values()];
    return this.#rollback?.state === 'running' ? [...steps, this.#rollback.running] : steps;
  }

  deriveKey(...names: string[]): string {
    return this.#parts.ledger.deriveKey(...names);
  }

  markJob(label: string, state: 'open' | 'closed'): void {
    this.#parts.jobs.mark(label, state);
  }

  lookUpJobs(): Promise<void> {
    return this.#parts.jobs.lookUp();
  }

  /** No step goes on from a failure now. */
  noteHandlerEnd(): void {
    // Before the first step, this may be a hook that prepares a response.
    if (this.hasCalledStep) this.#parts.progress.end();
    this.noteAnswerBegins();
  }

  noteAnswerBegins(): void {
    this.#wasWorkingAtAnswer = this.answeredBesideWork;
  }

  /** Comes before an answer is stored. If the answer rests on a failure that may be none, the attempt is spoiled. */
  async checkAnswer(): Promise<void> {
    await this.#parts.gate.pass({ to: 'answer' }).catch(() => {});
  }

  /** Gives what an earlier attempt saved of the step, or else does it. */
  async step(given: StepCall): Promise<unknown> {
    const { journal, progress, failures, required, gate } = this.#parts;
    const { label, options, job } = given;
    const outer = this.enclosingStep();
    const [before, state] = [progress.step(label), progress.stateOf(label)];
    if (before && job?.how === 'run')
      throw badStep(label, 'is a job that was run twice. An operation can call run() only once for each job');
    if (before && (state === 'running' || state === 'returned')) {
      // Save pending failures even though this call is refused, or a later attempt could ship a refunded order.
      await gate.pass({ to: 'replay', step: before, seen: failures.unsavedExceptRetried() });
      const fix = job
        ? 'each start a name of its own, with the name option'
        : 'each step a name of its own, such as `charge-1`';
      throw badStep(label, `was used twice. Give ${fix}`);
    }
    // `start` saves a job's id and `run` its result, and a step in place of either would do the job's work again.
    const saved = journal.get(label);
    if (saved && (Boolean(saved.startsJob) !== (job?.how === 'start') || (saved.state === 'job' && !job)))
      throw badStep(
        label,
        'was changed to or from start() or run() since this operation began. Restore the earlier call for it',
      );
    if (!before && progress.stepCount >= MAX_STEPS)
      throw badStep(label, `is over the limit of ${MAX_STEPS} steps. Do more in each one`);
    if (outer && (options.undo || options.undoWrites))
      throw badStep(label, `is inside step ${outer}, so a retry could not reach its undo. Move it out`);

    const failureCountAtFirstCall = before?.failureCountAtFirstCall ?? failures.count;
    const step = { ...given, key: this.deriveKey(stepName(label)), outer, failureCountAtFirstCall };
    // Calling a step again is not going on from its failure, or from that of a step inside it.
    const seen = failures
      .unsavedExceptRetried()
      .filter((failure) => failure.label !== label && !progress.isInside(failure.label, step));
    required.noteReached(step);
    const replayOrDo = (): Promise<unknown> => this.#replayOrDo(step, state === 'threw', seen);
    return progress.track(step, state === 'threw' ? () => failures.without(label, replayOrDo) : replayOrDo);
  }

  /** Commits what `encode` gives, if the operation allows it. A refusal is a failure that the code may go on from. */
  async commit(
    label: string,
    writes: readonly TransactWrite[],
    encode: () => Awaitable<Result>,
  ): Promise<Result> {
    const { call, writer, journal, progress, failures, gate } = this.#parts;
    const refused = journal.get(label);
    if (refused) throw replayedError(refused.json);
    if (this.isRollingBack && this.#rollback?.state !== 'done') {
      await gate.pass({ to: 'commit', isDecline: false });
      throw rolledBack('commit() works only after rollback() has finished');
    }
    try {
      if (progress.isWorking) throw badCommit('was called while a step was running. Await every step first');
      const started = writes.some(hasCondition) && this.startedJob();
      if (started)
        throw badCommit(
          `has a write with a condition, but nothing could take back job ${started} if that were refused. Call start() after whatever may refuse the request, such as a step with these writes`,
        );
      const result = await encode();
      await gate.pass({ to: 'commit', isDecline: (result.status ?? 0) >= 400 });
      if (writer) await writer.commit(result, writes);
      else if (writes.length > 0) await transact(call, writes);
      return result;
    } catch (error) {
      if (!(error instanceof IdempotencyError) || error.code === 'commit_invalid')
        failures.add({ label, error });
      throw error;
    }
  }

  rollBack(by: Rollback['by'], onUndoError: OnUndoError = () => {}): Promise<void> {
    if (this.#rollback) return this.#rollback.running;
    const running = rollBack(this.#parts, onUndoError);
    const reach = (state: Rollback['state']): void => {
      this.#rollback = { by, state, running };
    };
    reach('running');
    running.then(
      () => reach('done'),
      () => reach('failed'),
    );
    return running;
  }

  async #replayOrDo(step: Step, hasJustThrown: boolean, seen: readonly Failure[]): Promise<unknown> {
    const parts = this.#parts;
    const { writer, journal, progress, failures, gate } = parts;
    const { label, options } = step;
    writer?.checkSound();
    const saved = journal.get(label);
    // The rollback began before this step was deployed, and the code must get past it to reach the undos after it.
    if (!saved && options.added && journal.isRollingBack && !this.#rollback) return undefined;
    // In a rollback no work can run again, and the code must meet the same errors to reach the same undos.
    const isFailed =
      saved?.state === 'failed' &&
      (this.isRollingBack || journal.isSettled(label) || !(options.retry || hasJustThrown));
    const hasEnded = isFailed || hasHappened(saved);
    if (isFailed || saved?.state === 'done') progress.noteSaved(label);
    // A deployment may have added the undo since the step ran.
    if (saved) oweUndo(journal, step);
    await this.#order.wait(label, hasEnded);
    await gate.pass({ to: hasEnded ? 'replay' : 'work', step, seen });

    if (isFailed) {
      progress.noteReplay(label);
      throw replayedError(saved.json);
    }
    if (saved?.state === 'done') return fromJson(saved.json);
    try {
      const { state, json } = await traced(parts.call, `step ${stepName(label)}`, (span) =>
        runInside(parts, label, () =>
          saved?.state === 'unsaved' ? recoverUnsaved(parts, step, saved) : doStep(parts, step, span),
        ),
      );
      if (state === 'done') return fromJson(json);
      throw badStep(
        label,
        `has run and will not run again, but its result was not saved: ${fromJson(json) ?? JOURNAL_IS_FULL}. Return a little JSON, such as an id, and give the step a recover that finds it`,
      );
    } catch (error) {
      // Whatever it throws, even an error of its recover, such a step has had its effect.
      if (journal.get(label)?.state === 'unsaved')
        failures.add({ label, error, outer: step.outer, isRetried: options.retry, hasReturned: true });
      throw error;
    }
  }
}
