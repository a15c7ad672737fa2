import type { Handler as AwsHandler, Context } from 'aws-lambda';
import { IdempotencyError } from '../../core/base/error.ts';
import { fromJson } from '../../core/base/json.ts';
import type { Awaitable } from '../../core/call/settings.ts';
import type { HttpSettings } from '../../http/options.ts';
import { protect } from '../../http/protect.ts';
import { addHeaders, type HttpResponse } from '../../http/response.ts';
import { contextWith, type IdempotentContext, unprotectedContext } from './context.ts';
import { withBrowserHeadersOf } from './guarded-answer.ts';
import { watchChain } from './inner-chain.ts';
import { timerFacts } from './middy-timeout.ts';
import { refusalFor, replyOf } from './reply.ts';
import { requestOf } from './request.ts';
import { streamingUnsupported } from './unsupported.ts';

/** `middy` is Middy's third argument, where the wrapper is Middy's handler. */
export type Handler<Event, Result> = (
  event: Event,
  context: IdempotentContext,
  middy: { signal: AbortSignal },
) => Awaitable<Result>;

/** Lambda's own handler types, which declare a callback. None is passed, so the result must be a promise. */
export type LambdaHandler<Event, Result> = [Result] extends [never]
  ? never
  : (event: Event, context: IdempotentContext, callback: never) => ReturnType<AwsHandler<Event, Result>>;

/** A replay has the shape of the handler's own result, and a refusal always has a body. */
export type Wrapped<Event, Result> = (
  event: Event,
  context: Context,
) => Promise<Result | (HttpResponse & { body: string })>;

const STREAMING = Symbol.for('aws.lambda.runtime.handler.streaming');

export function wrap<Event, Result>(
  handler: Handler<Event, Result>,
  settings: HttpSettings,
): Wrapped<Event, Result> {
  if (typeof handler !== 'function') {
    throw new IdempotencyError(
      'options_invalid',
      'withIdempotency takes the handler first, then the options.',
    );
  }
  if (STREAMING in handler) throw streamingUnsupported();
  const run = handler as (event: Event, context: IdempotentContext, ...middy: unknown[]) => Awaitable<Result>;

  const seenInChain = watchChain(handler);

  // The third parameter is not declared: Node 24 on Lambda would take it for a callback, and refuse the handler.
  return async (event, context, ...rest: unknown[]) => {
    const { signal } = Object(rest[0]) as { signal?: AbortSignal };
    const middy = signal ? rest : [];
    const insideHooks = signal !== undefined;
    const request = requestOf(settings, event, context, insideHooks);
    let result: Result | undefined;
    let threw: { error: unknown } | undefined;
    let headersToAdd: (() => Record<string, string> | undefined) | undefined;

    const verdict = await protect(settings, request, async (held) => {
      const chain = seenInChain && { seen: seenInChain(held, request.source), timer: timerFacts(context) };
      try {
        result = await run(event, contextWith(context, held.idempotency), ...middy);
      } catch (error) {
        threw = { error };
      }
      const reply = threw ? undefined : replyOf(result, request.source, insideHooks);
      // Middy's error handler makes a response of an error's `statusCode` and `headers`.
      const response = threw ? Object(threw.error) : reply?.response;
      // A hook around the wrapper may yet add CORS headers for a browser.
      const cors = insideHooks &&
        request.header('origin').length > 0 && { 'Access-Control-Allow-Origin': '' };
      const sent = {
        status: threw ? response.statusCode : reply?.status,
        response: { ...response, headers: { ...cors, ...response?.headers } },
      };
      const cause = chain?.seen.threw ?? threw;
      headersToAdd = () => held.addedHeaders({ reply: sent, threw: cause });
      const timer = chain?.timer(cause?.error, true);
      return { ...chain?.seen, ...timer, reply, threw: cause, timedOut: timer?.timedOut ?? signal?.aborted };
    });

    if (verdict.type === 'skipped') {
      try {
        return await run(event, unprotectedContext(context, verdict.idempotency), ...middy);
      } catch (error) {
        const refused = verdict.refusalFor(error);
        if (!refused) throw error;
        return refusalFor(request.source, refused) as Result;
      }
    }
    if ('problem' in verdict)
      return withBrowserHeadersOf(result, refusalFor(request.source, verdict)) as Result;
    if (verdict.type === 'replayed') {
      const { response, bare } = verdict;
      // The hooks around the handler get what they got the first time.
      if (bare && insideHooks)
        return (bare === 'text' ? response.body : fromJson(response.body ?? '')) as Result;
      return response as Result;
    }
    const added = headersToAdd?.();
    if (!threw)
      return (added ? addHeaders(result as HttpResponse, added, request.listsHeaders) : result) as Result;
    throw added && insideHooks ? withHeaders(threw.error as Error, added) : threw.error;
  };
}

/** A copy, because one error object may be thrown for many requests. */
function withHeaders(error: Error & { headers?: object }, added: object): Error {
  const { message, stack, cause, headers } = error;
  const copy: Error = Object.create(Object.getPrototypeOf(error));
  return Object.assign(copy, error, { message, stack, cause, headers: { ...headers, ...added } });
}
