import { badCommit, badStep, hasCode, IdempotencyError } from '../base/error.ts';
import { fromJson } from '../base/json.ts';
import { replayedError } from '../base/kept-error.ts';
import type { Call } from '../call/call.ts';
import type { Result } from '../call/result.ts';
import type { Awaitable } from '../call/settings.ts';
import { hasHappened, isInDoubt, isUnended, JOURNAL_IS_FULL } from '../lock/journal.ts';
import { stepName } from '../lock/labels.ts';
import type { Writer } from '../lock/writer.ts';
import type { TransactWrite } from '../record/store.ts';
import { aroundWork } from './around-work.ts';
import { doStep, oweUndo, recoverUnsaved, refuseAll } from './do-step.ts';
import { EarlierSteps } from './earlier-steps.ts';
import { enclosingStep } from './enclosing.ts';
import { type Failure, Failures, isUndecided } from './failures.ts';
import { Gate, type Parts } from './gate.ts';
import { OpenJobs } from './open-jobs.ts';
import { Progress, patienceMs } from './progress.ts';
import { ReplayOrder } from './replay-order.ts';
import { type OnUndoError, rollBack } from './rollback.ts';
import { mattersTo, rolledBack, type Step, type StepCall } from './step.ts';

const MAX_STEPS = 1000;

/** `by` is `code` if the code called `rollback`, and `core` if it ended without that after an earlier attempt had. */
interface Rollback {
  readonly by: 'code' | 'core';
  readonly state: 'running' | 'done' | 'failed';
  readonly running: Promise<void>;
}

/** Runs the steps of one attempt, its rollback and its commit, each behind the gate. */
export class StepRunner {
  readonly writer: Writer;
  readonly gate: Gate;
  readonly jobs: OpenJobs;
  readonly #parts: Parts;
  readonly #order: ReplayOrder;
  #rollback: Rollback | undefined;

  constructor(call: Call, writer: Writer) {
    const { journal } = writer;
    const progress = new Progress(journal.isRollingBack);
    const earlier = new EarlierSteps(call, journal, progress);
    this.writer = writer;
    this.jobs = new OpenJobs(call, journal, progress.running);
    const parts = { call, writer, progress, earlier, failures: new Failures(writer), jobs: this.jobs };
    this.gate = new Gate(parts);
    this.#parts = { ...parts, gate: this.gate };
    this.#order = new ReplayOrder(journal);
  }

  get rollback(): Rollback | undefined {
    return this.#rollback;
  }

  get isRollingBack(): boolean {
    return this.#parts.progress.isRollingBack;
  }

  get hasCalledStep(): boolean {
    return this.#parts.progress.stepCount > 0;
  }

  /** Whether a job or a rollback is unfinished. */
  get isOpen(): boolean {
    return this.jobs.labels().length > 0 || (this.isRollingBack && this.#rollback?.state !== 'done');
  }

  /** Whether a step has thrown although its work has returned, or may still be going on. */
  get hasUndecidedFailure(): boolean {
    const isOpen = ({ step, doubt }: Failure): boolean => step !== undefined && doubt === 'undecided';
    return !this.writer.journal.isRollingBack && this.#parts.failures.behind().some(isOpen);
  }

  /** Whether the code has caught a failure that the next attempt may not meet. */
  get hasUnsavedFailure(): boolean {
    return this.hasCalledStep && !this.isRollingBack && this.#parts.failures.behind().length > 0;
  }

  /** Whether a step on record was skipped, or has neither a result nor a failure that the code went on from. */
  get hasUnendedOrSkippedStep(): boolean {
    const { progress } = this.#parts;
    return (
      this.unreachedSteps().length > 0 ||
      this.writer.journal
        .steps()
        .some(
          ([label, entry]) => !entry.outer && isUnended(entry) && mattersTo(undefined, progress.step(label)),
        )
    );
  }

  /** The labels of the steps on record that this attempt has not reached. */
  unreachedSteps(): string[] {
    const { journal } = this.writer;
    const isReached = (label: string): boolean =>
      [label, ...journal.outerSteps(label)].some((step) => this.#parts.progress.step(step));
    return journal.steps().flatMap(([label]) => (isReached(label) ? [] : label));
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

  /** No step goes on from a failure now. */
  noteHandlerEnd(): void {
    // Before the first step, this may be a hook that prepares a response.
    if (this.hasCalledStep) this.#parts.progress.enter('ended');
    this.gate.noteAnswerBegins();
  }

  /** Gives what an earlier attempt saved of the step, or else does it. */
  async step(given: StepCall): Promise<unknown> {
    const { writer, progress, failures, earlier, gate } = this.#parts;
    const { label, options, job } = given;
    const outer = this.enclosingStep();
    const [before, state] = [progress.step(label), progress.stateOf(label)];
    if (before && job?.how === 'run')
      throw badStep(label, 'is a job that was run twice. An operation can call run() only once for each job');
    if (before && (state === 'running' || state === 'returned')) {
      // Save pending failures even though this call is refused, or a later attempt could ship a refunded order.
      await gate.beforeReplay(before, failures.behind(before.around[0]));
      const fix = job
        ? 'each start a name of its own, with the name option'
        : 'each step a name of its own, such as `charge-1`';
      throw badStep(label, `was used twice. Give ${fix}`);
    }
    // `start` saves a job's id and `run` its result, and a step in place of either would do the job's work again.
    const saved = writer.journal.get(label);
    if (saved && (Boolean(saved.startsJob) !== (job?.how === 'start') || (saved.state === 'job' && !job)))
      throw badStep(
        label,
        'was changed to or from start() or run() since this operation began. Restore the earlier call for it',
      );
    if (!before && progress.stepCount >= MAX_STEPS)
      refuseAll(writer, label, `is over the limit of ${MAX_STEPS} steps. Do more in each one`);
    if (outer && (options.undo || options.undoWrites))
      throw badStep(label, `is inside step ${outer}, so a retry could not reach its undo. Move it out`);

    const failureCountAtFirstCall = before?.failureCountAtFirstCall ?? failures.count;
    const outerStep = progress.step(outer ?? '');
    const around = outerStep ? [outerStep, ...outerStep.around] : [];
    const step = { ...given, key: writer.deriveKey(stepName(label)), outer, around, failureCountAtFirstCall };
    const seen = failures.behindCallOf(step);
    earlier.noteReached(step);
    const replayOrDo = (): Promise<unknown> => this.#replayOrDo(step, state === 'threw', seen);
    const triesAgain = state === 'threw' && progress.phase !== 'halted';
    return progress.track(step, triesAgain ? () => failures.without(label, replayOrDo) : replayOrDo);
  }

  /** Commits what `encode` gives, if the operation allows it. A refusal is a failure that the code may go on from. */
  async commit(
    label: string,
    writes: readonly TransactWrite[],
    encode: () => Awaitable<Result>,
  ): Promise<Result> {
    const { call, writer, progress, failures, gate } = this.#parts;
    const refused = writer.journal.get(label);
    if (refused) throw replayedError(refused.json);
    if (this.isRollingBack && this.#rollback?.state !== 'done') {
      await gate.beforeCommit(false);
      throw rolledBack('commit() works only after rollback() has finished');
    }
    try {
      const running = progress.workingFor()[0]?.label ?? this.enclosingStep();
      if (running) throw badCommit(`was called while step ${running} was running. Await every step first`);
      const started = writes.length > 0 && writer.journal.startedJob();
      if (started)
        throw badCommit(
          `cannot take writes after start() of job ${started}, because that job may run before them. Make those writes in a step before start()`,
        );
      // Optional steps may still be running, and can be saved only until the record is completed.
      await progress.waitUntil(() => progress.working().length === 0, patienceMs(call));
      const result = await encode();
      await gate.beforeCommit((result.status ?? 0) >= 400);
      await writer.commit(result, writes);
      return result;
    } catch (error) {
      if (!(error instanceof IdempotencyError) || error.code === 'commit_invalid')
        failures.add({ label, error, doubt: isUndecided(error) ? 'undecided' : 'none' });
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
    const { writer, progress, failures, gate } = parts;
    const { journal } = writer;
    const { label, options } = step;
    writer.checkSound();
    const saved = journal.get(label);
    // The rollback began before this step was deployed, and the code must get past it to reach the undos after it.
    if (!saved && options.added && journal.isRollingBack && !this.#rollback) return undefined;
    // In a rollback no work can run again, and the code must meet the same errors to reach the same undos.
    const isFailed =
      saved?.state === 'failed' &&
      (this.isRollingBack || journal.isSettled(label) || !(options.retry || hasJustThrown));
    const hasEnded = isFailed || hasHappened(saved);
    if (isFailed || saved?.state === 'done') progress.noteIdle(step);
    // A deployment may have added the undo since the step ran.
    if (saved) oweUndo(journal, step);
    await this.#order.wait(label, hasEnded);
    await (hasEnded ? gate.beforeReplay(step, seen) : gate.beforeWork(step, seen)).catch((error: unknown) => {
      // An earlier attempt's step now counts as reached, though nothing has settled it.
      if (!hasJustThrown && !hasCode(error, 'rolled_back') && isInDoubt(journal.get(label)))
        failures.add({ label, error, step, doubt: 'undecided' });
      throw error;
    });

    if (isFailed) {
      progress.noteReplay(label);
      throw replayedError(saved.json);
    }
    if (saved?.state === 'done') return fromJson(saved.json);
    try {
      const { state, json } = await aroundWork(parts, label, (callWork, span) =>
        saved?.state === 'unsaved' ? recoverUnsaved(parts, step, saved) : doStep(parts, step, callWork, span),
      );
      if (state === 'done') return fromJson(json);
      throw badStep(
        label,
        `has run and will not run again, but its result was not saved: ${fromJson(json) ?? JOURNAL_IS_FULL}. Return a little JSON, such as an id, and give the step a recover that finds it`,
      );
    } catch (error) {
      // Whatever it throws, even an error of its recover, such a step has had its effect.
      if (journal.get(label)?.state === 'unsaved') failures.add({ label, error, step, doubt: 'undecided' });
      throw error;
    }
  }
}
