import type { Deadline } from '../../core/call/call.ts';
import { type HttpEnding, isMiddyTimeout, LAST_MOMENTS_MS } from '../../http/ending.ts';

/** What an ending should say of Middy's early timeout, given its error, if any. */
export type TimerFacts = (error: unknown, mayBeMiddy4: boolean) => Pick<HttpEnding, 'timedOut' | 'mayRunOn'>;

/**
 * That timeout answers without stopping the handler, whose end no hook then sees. Lambda usually stops it a moment
 * later, but not on Managed Instances. Call this before the handler runs.
 */
export function timerFacts(context: Deadline | undefined): TimerFacts {
  const isManaged = process.env.AWS_LAMBDA_INITIALIZATION_TYPE === 'lambda-managed-instances';
  const deadlineMs = isManaged ? Date.now() + (context?.getRemainingTimeInMillis?.() ?? Infinity) : Infinity;
  return (error, mayBeMiddy4) => {
    // Middy 4's error has only its message to be known by.
    const timedOut = isMiddyTimeout(error) || (mayBeMiddy4 && Object(error).message === 'Timeout');
    // A `timeoutEarlyResponse` looks like the handler's own result, but for its moment.
    const isAtDeadline = Math.abs(deadlineMs - Date.now()) <= LAST_MOMENTS_MS;
    return { timedOut: timedOut || undefined, mayRunOn: isManaged && (timedOut || isAtDeadline) };
  };
}
