import { hasCode } from '../base/error.ts';
import type { Result } from '../call/result.ts';
import type { RecordWriter } from '../lock/record-writer.ts';
import type { HandlerContext } from './handler-context.ts';

/** How the work ended, as its adapter saw it. */
export type Ending = {
  /** What its caller gets: a result; a 4xx, which it would take for final; or an error or 5xx, after which it retries. */
  readonly answer: 'success' | 'decline' | 'fault';
  /** The error that it threw, if the answer is that or was made of it. */
  readonly threw?: { readonly error: unknown } | undefined;
} & (
  | /** Repeats are to get `result`. */ { readonly type: 'done'; readonly result: Result }
  /** `failed` work has stopped, and may be tried again. `unsure` work may be running, so its lock stays. */
  | { readonly type: 'failed' | 'unsure' }
);

/** What an ending comes to, given what the attempt has done. */
export interface JudgedEnding {
  readonly ending: Ending;
  /** The work's own answer may be untrue, so its caller gets this refusal in its place. */
  readonly refusal?: 'in_progress' | 'result_unavailable' | 'key_expired' | undefined;
  /** The answer goes out, but the operation is unfinished, so its caller should repeat it. */
  readonly asksRetry?: boolean;
}

/** The rules that keep an answer from ending an operation that is not whole. */
export function judge(writer: RecordWriter, handler: HandlerContext, told: Ending): JudgedEnding {
  const { answer, threw } = told;
  const { steps } = handler;
  if (writer.state === 'committed') return { ending: told };
  if (writer.state === 'lost' && (handler.reliesOnLock || answer === 'decline')) return refused(told);
  if (writer.spoiler?.code === 'key_expired') return { ending: unstored(told), refusal: 'key_expired' };

  // A 4xx that was made of an error is a fault too, unless the attempt may have misinformed the code that threw it.
  const isFault =
    writer.state === 'spoiled' && hasCode(threw?.error, 'lock_lost')
      ? false
      : answer === 'fault' || (threw !== undefined && writer.state === 'sound');
  if (isUnsettled(writer, handler)) return isFault ? retried(told) : refused(told);
  if (!steps) return { ending: told };

  if (steps.rollback?.by === 'core') {
    // The code has answered as if the operation could go forward, while the core undid it.
    if (isFault && !hasCode(handler.stepErrorBehind(threw)?.error, 'rolled_back')) return retried(told);
    if (told.type === 'unsure') return refused(told);
    return { ending: { type: 'done', result: { sizeBytes: 0 }, answer }, refusal: 'result_unavailable' };
  }
  if (steps.rollback) return { ending: told };
  if (answer === 'success') return steps.hasUndecidedFailure ? refused(told) : { ending: told };

  // A 4xx is stored only if it was returned, not thrown, and every step had been reached and had ended.
  const isUnfinished = hasSteps(writer) && (threw !== undefined || steps.hasUndecidedOrSkippedStep);
  return isUnfinished || steps.answeredBesideWork || handler.hasMisusedStep
    ? retried(told)
    : { ending: told };
}

/** The one check before any answer. An unsettled attempt lets a fault through, and turns anything else into 409. */
function isUnsettled(writer: RecordWriter, { steps }: HandlerContext): boolean {
  if (writer.state === 'spoiled') return true;
  if (writer.state === 'commit_unknown' && hasSteps(writer)) return true;
  return (
    steps !== undefined && (steps.hasOpenJob || (steps.isRollingBack && steps.rollback?.state !== 'done'))
  );
}

function hasSteps({ journal }: RecordWriter): boolean {
  return journal.steps().length > 0;
}

export function refused(told: Ending): JudgedEnding {
  return { ending: unstored(told), refusal: 'in_progress' };
}

function retried(told: Ending): JudgedEnding {
  return { ending: unstored(told), asksRetry: true };
}

function unstored(told: Ending): Ending {
  return told.type === 'done' ? { type: 'failed', answer: told.answer, threw: told.threw } : told;
}
