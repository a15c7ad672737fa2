import { badCommit, badStep, hasCode, IdempotencyError, refusalError, withCauses } from '../base/error.ts';
import { fromJson } from '../base/json.ts';
import { waitAtMost } from '../base/turns.ts';
import { type Call, OWN_CALL } from '../call/call.ts';
import type { Result } from '../call/result.ts';
import type { Awaitable } from '../call/settings.ts';
import type { InSpan } from '../call/span-parent.ts';
import { problemWithWrites } from '../call/transact.ts';
import { commitLabel, isStepLabel, stepLabel, stepName } from '../lock/labels.ts';
import { type Writer, writerWithoutRecord } from '../lock/writer.ts';
import type { TransactWrite } from '../record/store.ts';
import { patienceMs } from '../steps/progress.ts';
import { cameLate, type StepCall } from '../steps/step.ts';
import { checkStep, type StepOptions } from '../steps/step-options.ts';
import { StepRunner } from '../steps/step-runner.ts';
import { type IdempotencyContext, isJob, type Job, type JobCall, type StartOptions } from './context.ts';

/** Turns what is passed to `commit` into bytes. */
export type Encode = (value: unknown) => Awaitable<Result>;

/** An error that came out of a step, a commit or a rollback, and the label of that. */
export interface Thrown {
  readonly error: unknown;
  readonly label: string;
}

/** One run of the user's code: the context that it gets, and what it has done with that. */
export class HandlerContext {
  readonly context: IdempotencyContext;
  readonly #call: Call;
  readonly #writer: Writer | undefined;
  readonly #encode: Encode;
  readonly #inSpan: InSpan;
  /** In order, with `undefined` for a step that returned. */
  readonly #thrown: (Thrown | undefined)[] = [];
  #committing: Promise<unknown> | undefined;
  #committed: Result | undefined;
  /** Made at first use, so that a request without steps pays nothing for them. */
  #runner: StepRunner | undefined;
  #commits = 0;
  #isAnswered = false;

  /** A request without a key has no `writer`. */
  constructor(call: Call, writer: Writer | undefined, encode: Encode, inSpan: InSpan = (work) => work()) {
    this.#inSpan = inSpan;
    this.#call = call;
    this.#writer = writer;
    this.#encode = encode;
    const recovered = writer?.lock?.earlier === 'unfinished';
    const resumed = Boolean(
      writer?.journal.size && writer.journal.steps().some(([, { state }]) => state !== 'threw'),
    );
    // What is on record bears on how the attempt may end, even if the code calls no step.
    if (writer?.journal.size) this.#steps();
    call.note({ recovered, resumed });
    this.context = {
      step: (name: string, work: (key: string) => unknown, options: StepOptions = {}) =>
        this.#noting(name, () => this.#step({ label: checkStep(name, work, options), work, options })),
      run: (job: Job, input: unknown, options?: StartOptions) =>
        this.#noting(job?.name, () => this.#job('run', job, input, options)),
      start: (job: Job, input: unknown, options?: StartOptions) =>
        this.#noting(options?.name ?? job?.name, () => this.#job('start', job, input, options)),
      rollback: () => this.#noting('rollback', () => this.#rollback()),
      commit: (response: unknown, writes: readonly TransactWrite[] = []) => this.#commit(response, writes),
      derivedKey: (name: string) => this.#steps().writer.deriveKey(name),
      recovered,
      [OWN_CALL]: call,
    } as IdempotencyContext;
  }

  get steps(): StepRunner | undefined {
    return this.#runner;
  }

  get committed(): Result | undefined {
    return this.#committed;
  }

  /** Whether the code counts on being the only attempt. */
  get reliesOnLock(): boolean {
    return this.#commits > 0 || Boolean(this.steps?.rollback || this.steps?.hasCalledStep);
  }

  /** The code may have taken such an error for a failure of work that has succeeded. */
  get hasMisusedStep(): boolean {
    const isMisuse = (error: unknown): boolean =>
      hasCode(error, 'step_invalid') || (hasCode(error, 'commit_invalid') && this.#steps().hasCalledStep);
    return this.#thrown.some((thrown) => isMisuse(thrown?.error));
  }

  /** The steps and the rollback that are under way. */
  running(): Promise<unknown>[] {
    return this.steps?.running() ?? [];
  }

  /**
   * The step's error that the code ended with, perhaps as the cause or first member of another. Where no error can be seen, as
   * behind an error handler, it is that of the last step, if that threw and no other is running.
   */
  stepErrorBehind(threw: { readonly error: unknown } | undefined): Thrown | undefined {
    if (!threw) return this.running().length === 0 ? this.#thrown.at(-1) : undefined;
    const thrownAs = (error: unknown): Thrown | undefined =>
      this.#thrown.findLast((thrown) => thrown && thrown.error === error);
    return withCauses(threw.error).map(thrownAs).find(Boolean);
  }

  /** The name of the innermost step, or undo's step, that threw the error that the code ended with. */
  stepThatThrew(threw: { readonly error: unknown }): string | undefined {
    const behind = this.stepErrorBehind(threw);
    const first = behind && this.#thrown.find((thrown) => thrown && thrown.error === behind.error);
    return first && (isStepLabel(first.label) ? stepName(first.label) : first.label);
  }

  /** The saved failure that the code ended with. Where no error can be seen, the last that was replayed. */
  savedFailureIn(threw: { readonly error: unknown } | undefined): Thrown | undefined {
    const candidates = threw ? [this.stepErrorBehind(threw)] : this.#thrown;
    return candidates.findLast((thrown) => Object(thrown?.error).replayed === true);
  }

  /** The handler has ended, though its answer may have hooks to pass. No step goes on from a failure now. */
  noteHandlerEnd(): void {
    this.steps?.noteHandlerEnd();
  }

  /** What the code calls from now on is refused. */
  noteAnswer(): void {
    this.#isAnswered = true;
    this.noteHandlerEnd();
  }

  /** Waits for what the code has left under way. */
  async settle(waitsForSteps: boolean): Promise<void> {
    if (this.#committing) await this.#committing.catch(() => {});
    const running = waitsForSteps ? this.running() : [];
    if (running.length > 0) await waitAtMost(patienceMs(this.#call), Promise.allSettled(running));
  }

  #steps(): StepRunner {
    this.#runner ??= new StepRunner(this.#call, this.#writer ?? writerWithoutRecord(this.#call));
    return this.#runner;
  }

  async #noting(name: unknown, doing: () => Promise<unknown>): Promise<unknown> {
    // Even a call that is refused at once bears on how the attempt may end.
    this.#steps();
    try {
      const result = await this.#inSpan(doing);
      if (this.#thrown.at(-1)) this.#thrown.push(undefined);
      return result;
    } catch (error) {
      this.#thrown.push({ error, label: stepLabel(String(name)) });
      throw error;
    }
  }

  #step(given: StepCall): Promise<unknown> {
    const { label } = given;
    const steps = this.#steps();
    if (this.#committing) throw badStep(label, 'came after commit(). Call commit() last');
    // In a rollback no work starts anyway, and parallel code must still be able to show its undos.
    if (this.#isAnswered && !steps.isRollingBack) throw cameLate(label);
    return steps.step(given);
  }

  #job(how: JobCall['how'], job: Job, input: unknown, options: StartOptions | undefined): Promise<unknown> {
    if (!isJob(job))
      throw new IdempotencyError('step_invalid', `${how}() takes what job() returned, then the input.`);
    if (!this.#writer)
      throw refusalError(
        'idempotency_key_missing',
        'A request that starts a job needs an Idempotency-Key, or a second click would start a second job.',
      );
    const steps = this.#steps();
    const deriveKey = (name: string): string => steps.writer.deriveKey(name);
    const prepared = job.prepare({ how, caller: this.#call, input, options, deriveKey });
    const { label, id } = prepared;
    async function work(trace: string): Promise<unknown> {
      steps.jobs.mark(label, 'open');
      const { isDone, json, threw } = await prepared.work(trace || undefined);
      if (isDone) steps.jobs.mark(label, 'closed');
      if (threw) throw threw.error;
      return fromJson(json);
    }
    return this.#step({
      label,
      work,
      options: { added: options?.added },
      job: { id, how },
    });
  }

  #rollback(): Promise<void> {
    const outer = this.#steps().enclosingStep();
    const started = this.#steps().writer.journal.startedJob();
    const problem =
      (started &&
        `after start() of job ${started}, which nothing takes back. Call start() after whatever may refuse the request`) ||
      (outer && `inside step ${outer}, which it would wait for. Call it from the handler`) ||
      (this.#committing && 'after commit(), which cannot be undone') ||
      (this.#isAnswered && !this.#steps().rollback && 'after the answer. Await it in the handler');
    if (problem) throw new IdempotencyError('step_invalid', `rollback() was called ${problem}.`);
    return this.#steps().rollBack('code', (label, error) => this.#thrown.push({ error, label }));
  }

  async #commit(response: unknown, writes: readonly TransactWrite[]): Promise<unknown> {
    if (this.#committing) throw badCommit('was already called for this request. Put all writes in one call');
    if (this.#isAnswered)
      throw badCommit('was called after the request had been answered. Await it in the handler');
    const problem = problemWithWrites(writes);
    if (problem) throw badCommit(`takes the response, then ${problem}`);
    const label = commitLabel(++this.#commits);
    this.#committing = this.#steps()
      .commit(label, writes, () => this.#encode(response))
      .then((result) => {
        this.#committed = result;
      });
    try {
      await this.#committing;
      return response;
    } catch (error) {
      // A commit that wrote nothing may be followed by another, or by steps.
      if (this.#writer?.state !== 'commit_unknown' && !hasCode(error, 'store_unavailable'))
        this.#committing = undefined;
      this.#thrown.push({ error, label });
      throw error;
    }
  }
}
