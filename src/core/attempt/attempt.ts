import { hasCode } from '../base/error.ts';
import { logError } from '../base/log.ts';
import type { Call } from '../call/call.ts';
import type { InSpan } from '../call/span-parent.ts';
import type { RecordWriter } from '../lock/record-writer.ts';
import { keepRenewing } from '../lock/renewal.ts';
import type { StepRunner } from '../steps/step-runner.ts';
import { type Ending, type Facts, type JudgedEnding, judge, refused } from './ending.ts';
import { type Encode, HandlerContext } from './handler-context.ts';
import type { Verdict } from './verdict.ts';

const MAX_NAMES_LOGGED = 10;

/** One run of an operation's code, from the claim to the last write. */
export class Attempt {
  readonly handler: HandlerContext;
  readonly #call: Call;
  readonly writer: RecordWriter;
  readonly #stopRenewing: () => Promise<void> | undefined;
  #hasEnded = false;
  /** An answer that was refused before the code had ended. */
  #heldBack: Ending['answer'] | undefined;
  #idle: Promise<unknown> | undefined;

  constructor(call: Call, writer: RecordWriter, encode: Encode, inSpan?: InSpan) {
    this.#call = call;
    this.writer = writer;
    this.handler = new HandlerContext(call, writer, encode, inSpan);
    this.#stopRenewing = keepRenewing(call, writer);
  }

  /** Settles once the steps that a failure left running have ended, and the key is released. */
  get idle(): Promise<unknown> | undefined {
    return this.#idle;
  }

  /** What `ending` would come to now, for an adapter that must shape the answer before the last write. */
  preview(ending: Ending, mayBeOvertaken = false): JudgedEnding {
    const judged = judge(this.#factsFor(ending, mayBeOvertaken), ending);
    return this.#heldBack && !judged.refusal ? refused(ending) : judged;
  }

  /** The refusal that is to replace an answer of this kind, if any. The adapter then sends no part of that answer. */
  refusalBeforeSending(answer: Ending['answer']): JudgedEnding['refusal'] {
    const { state, spoiler } = this.writer;
    this.handler.steps?.gate.noteAnswerBegins();
    // Of a fault too little is known yet, and only a lost lock or an expired key is sure to replace it.
    if (answer === 'fault' && state !== 'lost' && spoiler?.code !== 'key_expired') return undefined;
    const { refusal } = this.preview({ type: 'failed', answer });
    if (refusal) this.#heldBack ??= answer;
    return refusal;
  }

  /** Completes the record, releases it, or leaves it locked. A failure of the store is logged, not thrown. */
  async end(told: Ending): Promise<Verdict> {
    const [writer, handler] = [this.writer, this.handler];
    const isFirst = !this.#hasEnded;
    this.#hasEnded = true;
    handler.noteAnswer();
    await handler.settle(isFirst && told.type !== 'unsure');
    if (isFirst && handler.steps) {
      await this.#resumeRollback(handler.steps, told);
      this.#logPermanentFailure(told);
    }
    // If the gate stops the answer, it has spoiled the attempt, which the judge then sees.
    const isSuccess = (this.#heldBack ?? told.answer) === 'success';
    if (handler.steps && isSuccess && writer.state === 'sound' && !writer.isCompleted)
      await handler.steps.gate.beforeSuccess().catch(() => {});

    const { ending } = this.preview(told);
    const running = ending.type === 'done' ? [] : handler.running();
    let frees = false;
    if (running.length > 0) {
      // With the key free, a retry would run the step beside this attempt. So the lease is kept until it ends.
      const later = (): unknown => (ending.type === 'failed' ? this.end(ending) : this.#stopRenewing());
      this.#idle = Promise.allSettled(running).then(later);
    } else {
      await this.#stopRenewing();
      frees = await this.#write(ending);
      if (isFirst && writer.isCompleted) this.#logSkippedSteps();
    }

    if (this.#call.sideWork && told.type !== 'unsure') await this.#call.sideWork;

    // A job's response is that of its route or its finisher.
    if (!writer.lock.job) this.#call.noteAnswered();

    // The last write may have found the lock lost, or a write of its own that had been given up on.
    const mayEndOtherwise =
      writer.state === 'commit_unknown' || writer.hasUnsavedResult || handler.steps?.hasUnsavedFailure;
    const isUntrue = mayEndOtherwise && ending.type === 'done' && !writer.isCompleted;
    const refusal = isUntrue ? 'in_progress' : this.preview(told, writer.hasLapsed).refusal;
    const isStored = ending.type === 'done' && writer.holds(ending.result);
    if (refusal) return { type: refusal, isStored, cause: writer.spoiler };
    return { type: frees ? 'released' : 'executed', isStored, amend: (later) => this.end(later) };
  }

  #factsFor({ answer, threw }: Ending, mayBeOvertaken: boolean): Facts {
    const { writer, handler } = this;
    const { steps } = handler;
    if (!steps) return { state: writer.state, mayBeOvertaken };
    return {
      state: writer.state,
      mayBeOvertaken,
      hasExpiredKey: writer.spoiler?.code === 'key_expired',
      reliesOnLock: handler.reliesOnLock,
      hasSteps: writer.journal.steps().length > 0,
      isOpen: steps.isOpen,
      rolledBackBy: steps.rollback?.by,
      metRollback: hasCode(handler.stepErrorBehind(threw)?.error, 'rolled_back'),
      passesDoubt: steps.gate.stopsSuccess,
      hasLooseStep: answer !== 'success' && (steps.hasUnendedOrSkippedStep || handler.hasMisusedStep),
    };
  }

  /** Finishes an earlier attempt's rollback, if the code has ended without calling `rollback`. */
  async #resumeRollback(steps: StepRunner, told: Ending): Promise<void> {
    await steps.jobs.lookUp().catch(() => {});
    if (steps.isRollingBack && !steps.rollback && told.type !== 'unsure')
      await steps
        .rollBack('core')
        .catch((error) => logError('The rollback did not finish.', this.#call.id, error));
  }

  #logPermanentFailure(told: Ending): void {
    const { handler } = this;
    const { id } = this.writer.lock;
    const failure =
      told.answer === 'success' || handler.steps?.rollback ? undefined : handler.savedFailureIn(told.threw);
    if (failure && this.preview(told).ending.type !== 'done') {
      logError(
        `The handler did not catch the saved error of ${failure.label}, so every retry will fail in the same way. Catch it, call rollback() and return a response. If nothing depends on that step, give it { retry: true }. To try it again once, run: idempotency-layer retry --id ${id} --step '${failure.label}'`,
        id,
      );
    }
  }

  /** A loop over what is left skips steps rightly, but nothing else would show that one was renamed. */
  #logSkippedSteps(): void {
    const { steps } = this.handler;
    const skipped = steps && !steps.isRollingBack ? steps.unreachedSteps() : [];
    if (skipped.length === 0) return;
    const names =
      skipped.slice(0, MAX_NAMES_LOGGED).join(', ') +
      (skipped.length > MAX_NAMES_LOGGED ? ' and others' : '');
    logError(
      `The operation completed without reaching ${names}, which an earlier attempt ran. If a step was renamed, its effect may have happened twice.`,
      this.#call.id,
    );
  }

  /** Says whether the key is given up. */
  async #write(ending: Ending): Promise<boolean> {
    const writer = this.writer;
    if (writer.state === 'committed') {
      // The committed result stands, unless the work went on to a better one, or hooks were still to check it.
      const isBetter =
        ending.type === 'done' && !ending.threw && (ending.result.bytes || this.#call.settings.commitsDraft);
      await (isBetter ? writer.complete(ending.result) : writer.endDraft());
      return false;
    }
    if (ending.type === 'done') await writer.complete(ending.result);
    const frees =
      writer.state !== 'commit_unknown' &&
      (ending.type === 'failed' || (ending.type === 'done' && writer.state === 'spoiled'));
    const { steps } = this.handler;
    if (frees) await writer.release(Boolean(steps?.hasUndecidedFailure || steps?.jobs.labels().length));
    await writer.endDraft();
    return frees;
  }
}
