import type { IdempotencyContext } from '../../core/attempt/context.ts';
import { logError } from '../../core/base/log.ts';
import type { HttpSettings } from '../../http/options.ts';
import { type Next, protect } from '../../http/protect.ts';
import type { HttpResponse, Reply } from '../../http/response.ts';
import { handOver } from '../hand-over.ts';
import { guardOf, refuseSecond } from './guard.ts';
import { Recording } from './recording.ts';
import { type AppRequest, type BodySource, declaredBytes, type HeaderMap, requestOf } from './request.ts';
import { type Outgoing, outgoingOf } from './response.ts';

/** The operations that are needed on a framework's response object. */
export interface AppResponse {
  /** A copy of the headers that are set so far. */
  headers(): HeaderMap;
  isAnswered(): boolean;
  /** Sends a replay or a refusal. */
  answer(response: Outgoing): void;
  /** What to store for the argument of `commit`. `presetHeaders` were set before the handler ran. */
  committed(given: unknown, presetHeaders: HeaderMap): Reply | Promise<Reply>;
}

/** A request whose handler is to run. It has a `recording` if it holds a key. */
export interface Admitted {
  readonly idempotency: IdempotencyContext;
  readonly recording?: Recording;
  /**
   * For a request without a key. If `error` is a refusal by `once`, this sends its 409 or 503 and returns true.
   * For a request with a key, the recording does that.
   */
  readonly answerError?: (error: unknown) => boolean;
}

/** Claims the request's key, if it has one. Resolves to `undefined` if the request is answered instead. */
export async function admit(
  settings: HttpSettings,
  request: Omit<AppRequest, 'committed'>,
  response: AppResponse,
): Promise<Admitted | undefined> {
  let presetHeaders: HeaderMap = {};
  const committed = (given: unknown): Reply | Promise<Reply> => response.committed(given, presetHeaders);
  const { method, native } = request;
  const guard = method === undefined ? undefined : guardOf(native[0] as object, method, settings);
  const misplaced = guard && guard.settings !== settings && (await refuseSecond(guard, settings));
  // The size is what the rules ask for first.
  const source = misplaced
    ? { ...request.source, isBodyOver: () => Promise.reject(misplaced) }
    : sourceFor(settings, request);
  const protection = await handOver((next: Next) =>
    protect(settings, requestOf({ ...request, source, committed }), next),
  );

  function send(verdict: { readonly response: HttpResponse } | undefined): boolean {
    if (!verdict || response.isAnswered()) return false;
    response.answer(outgoingOf(verdict.response, response.headers()));
    return true;
  }

  if (!protection.given) {
    const { verdict } = protection;
    if (verdict.type === 'skipped') {
      return {
        idempotency: verdict.idempotency,
        answerError: (error) => send(verdict.refusalFor(error)),
      };
    }
    if ('response' in verdict) send(verdict);
    return undefined;
  }
  presetHeaders = response.headers();
  const recording = new Recording(protection, presetHeaders);
  if (guard) guard.recording ??= recording;
  const [{ idempotency }] = protection.given;
  if (!response.isAnswered()) return { idempotency, recording };
  await recording.abandon();
  return mayRunAfterAnswer(settings) ? { idempotency } : undefined;
}

/** A timer has answered before the handler began. The key is free again, so a retry would run beside that handler. */
export function mayRunAfterAnswer({ mode }: HttpSettings): boolean {
  if (mode !== 'enforce') return true;
  logError(
    'The handler was not run, because a timer or a middleware had already answered its request.',
    undefined,
  );
  return false;
}

/** Measuring a body of no declared length means waiting for it, and `off` must not hold up an upload. */
function sourceFor({ mode }: HttpSettings, { source, headers }: Omit<AppRequest, 'committed'>): BodySource {
  if (mode !== 'off') return source;
  return { ...source, isBodyOver: (maxBytes) => (declaredBytes(headers) ?? 0) > maxBytes };
}
