import type { Ending } from '../core/attempt/ending.ts';
import type { HandlerContext } from '../core/attempt/handler-context.ts';
import { nameOf, refusalCodeOf } from '../core/base/error.ts';
import { logError } from '../core/base/log.ts';
import type { Call } from '../core/call/call.ts';
import { resultFor } from './coding.ts';
import type { HttpSettings } from './options.ts';
import type { HttpRequest } from './request.ts';
import type { Reply } from './response.ts';

/** What became of a request, as far as its adapter can see. */
export interface HttpEnding {
  /** What the client gets. Absent if an error went unanswered. */
  readonly reply?: Reply | undefined;
  readonly threw?: { readonly error: unknown } | undefined;
  /** The statuses that the response had before anything threw, the handler's own among them. */
  readonly statuses?: readonly (number | undefined)[] | undefined;
  /** Whether something stopped waiting for the handler. Absent if that has to be guessed. */
  readonly timedOut?: boolean | undefined;
  /** The response had begun, and then its source failed. */
  readonly brokeOff?: boolean | undefined;
  /** If something did, nothing will stop the handler, and its end will not be seen. */
  readonly mayRunOn?: boolean | undefined;
}

/** A timer that guards the deadline fires shortly before it, and may be answered with anything. */
export const LAST_MOMENTS_MS = 1000;
/** One that guards a gateway's 29 s can fire long before the deadline. */
const LONG_RUN_MS = 10_000;
/** A 408 or 504 that comes sooner than this is the handler's own answer, not a timer's. */
const SHORTEST_TIMER_MS = 100;

/** Says what a response or an error means for the key. The handler `began` on the `performance` clock. */
export function endingOf(
  call: Call,
  settings: HttpSettings,
  request: HttpRequest,
  ending: HttpEnding,
  began: number,
  handler: HandlerContext,
): Ending {
  const { reply, threw, statuses = [] } = ending;
  const timedOut = isMiddyTimeout(threw?.error) || ending.timedOut;
  const ranForMs = performance.now() - began;
  const saysTimeout = (status: unknown): boolean =>
    (status === 408 || status === 504) && (timedOut ?? ranForMs >= SHORTEST_TIMER_MS);

  /** A result without a status counts too: the handler came to its end, whatever the gateway makes of it. */
  function isFinal(status: number | undefined): boolean {
    if (status === handler.committed?.status && handler.committed) return true;
    try {
      return status === undefined || (!saysTimeout(status) && Boolean(settings.shouldStore(status)));
    } catch (error) {
      logError('The shouldStore option threw, so the response is stored.', call.id, error);
      return true;
    }
  }

  // The stream may have had steps left to call, which only a retry can reach.
  if (ending.brokeOff && handler.reliesOnLock)
    return { type: timedOut ? 'unsure' : 'failed', answer: 'fault', threw };
  if (reply && !threw && isFinal(reply.status))
    return { type: 'done', result: resultFor(request, reply), answer: answerKind(reply.status) };
  // The handler's own result may hold what the hook that failed would have removed, so only a marker is kept.
  const finals = statuses.filter(isFinal);
  if (finals.length > 0) return { type: 'done', result: { sizeBytes: 0 }, answer: answerKind(finals[0]) };
  if (refusalCodeOf(threw?.error)) return { type: 'failed', answer: 'fault', threw };

  // An error handler that is yet to see the error will answer with its status.
  const thrownStatus: unknown = Object(threw?.error).statusCode;
  const status =
    reply?.status ?? (typeof thrownStatus === 'number' && thrownStatus >= 400 ? thrownStatus : 500);
  const answer = answerKind(status);
  if (threw && !timedOut && reply?.status !== undefined && isFinal(reply.status))
    return { type: 'done', result: resultFor(request, reply), answer, threw };

  const timeLeftMs = call.timeLeftMs();
  const isLate = timeLeftMs <= LAST_MOMENTS_MS || ranForMs >= Math.min(LONG_RUN_MS, timeLeftMs);
  const mayBeTimeout = isLate || saysTimeout(reply?.status) || saysTimeout(thrownStatus);
  // A step's own error shows that the handler has stopped, however late it comes.
  const cameFromStep = (threw || !timedOut) && handler.stepErrorBehind(threw) !== undefined;
  return { type: (timedOut ?? mayBeTimeout) && !cameFromStep ? 'unsure' : 'failed', answer, threw };
}

export function answerKind(status = 200): Ending['answer'] {
  return status < 400 ? 'success' : status < 500 ? 'decline' : 'fault';
}

/** It may come from any chain inside the protected code, not only from the one that we are part of. */
export function isMiddyTimeout(error: unknown): boolean {
  return nameOf(error) === 'TimeoutError' && Object((error as Error).cause).package === '@middy/core';
}
