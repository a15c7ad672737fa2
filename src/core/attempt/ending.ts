import { hasCode } from '../base/error.ts';
import type { Result } from '../call/result.ts';
import type { AttemptState } from '../lock/writer.ts';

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

/** What an attempt has done, as far as that bears on how it may end. */
export interface Facts {
  readonly state: AttemptState;
  /** Its lease has run out and its last write is unconfirmed, so another attempt may have ended otherwise. */
  readonly mayBeOvertaken?: boolean | undefined;
  /** It was spoiled because a step's key has expired. */
  readonly hasExpiredKey?: boolean | undefined;
  /** The code has called a step, `commit` or `rollback`, and so counts on being the only attempt. */
  readonly reliesOnLock?: boolean | undefined;
  /** The record has steps, of this attempt or an earlier one. */
  readonly hasSteps?: boolean | undefined;
  /** A job or a rollback is unfinished. */
  readonly isOpen?: boolean | undefined;
  /** `core` if the code ended without calling `rollback`, after an earlier attempt had begun one. */
  readonly rolledBackBy?: 'code' | 'core' | undefined;
  /** The code ended with a step's `rolled_back` error. */
  readonly metRollback?: boolean | undefined;
  /** A step is in doubt or was running at the answer, or one that owes an undo was not reached. */
  readonly passesDoubt?: boolean | undefined;
  /** A step was skipped or misused, or threw and nothing followed from that. */
  readonly hasLooseStep?: boolean | undefined;
}

/** The rules that keep an answer from ending an operation that is not whole. */
export function judge(facts: Facts, told: Ending): JudgedEnding {
  const { state, hasSteps } = facts;
  const { answer, threw } = told;
  if (state === 'committed') return { ending: told };
  const isOvertaken = state === 'lost' || (facts.mayBeOvertaken && answer !== 'fault');
  if (isOvertaken && (facts.reliesOnLock || answer === 'decline')) return refused(told);
  if (facts.hasExpiredKey) return { ending: unstored(told), refusal: 'key_expired' };

  // A 4xx that was made of an error is a fault too, unless the attempt may have misinformed the code that threw it.
  const isFault =
    state === 'spoiled' && hasCode(threw?.error, 'lock_lost')
      ? false
      : answer === 'fault' || (threw !== undefined && state === 'sound' && answer !== 'success');
  const isUnsettled = state === 'spoiled' || (state === 'commit_unknown' && hasSteps) || facts.isOpen;
  if (isUnsettled) return isFault ? retried(told) : refused(told);

  if (facts.rolledBackBy === 'core') {
    // The code has answered as if the operation could go forward, while the core undid it.
    if (isFault && !facts.metRollback) return retried(told);
    if (told.type === 'unsure') return refused(told);
    return { ending: { type: 'done', result: { sizeBytes: 0 }, answer }, refusal: 'result_unavailable' };
  }
  if (facts.rolledBackBy) return { ending: told };
  if (answer === 'success') return facts.passesDoubt ? refused(told) : { ending: told };
  // A 4xx is stored only if it was returned, not thrown, and every step had been reached and had ended.
  const isUnfinished = (hasSteps && threw !== undefined) || facts.passesDoubt || facts.hasLooseStep;
  return isUnfinished ? retried(told) : { ending: told };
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
