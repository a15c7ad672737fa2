import type { Context } from 'aws-lambda';
import { hasRun } from '../../core/attempt/verdict.ts';
import { IdempotencyError } from '../../core/base/error.ts';
import type { HttpEnding } from '../../http/ending.ts';
import type { HttpSettings } from '../../http/options.ts';
import { type HttpVerdict, type Next, protect } from '../../http/protect.ts';
import { addHeaders, type HttpResponse } from '../../http/response.ts';
import { handOver } from '../hand-over.ts';
import { contextWith, type IdempotentContext, unprotectedContext } from './context.ts';
import { withBrowserHeadersOf } from './guarded-answer.ts';
import { timerFacts } from './middy-timeout.ts';
import { type MiddyRequest, Watch } from './middy-watch.ts';
import { refusalFor } from './reply.ts';
import { requestOf } from './request.ts';

/**
 * Middy infers the handler's context from the last signature, which is how handlers get `context.idempotency`.
 * The first lets the middleware stand in a list that is typed for Lambda's plain context.
 */
interface Hook<Event> {
  (request: MiddyRequest<Event, Context>): Promise<unknown> | undefined;
  (request: MiddyRequest<Event, IdempotentContext>): Promise<unknown> | undefined;
}

export interface IdempotencyMiddleware<Event = unknown> {
  before: Hook<Event>;
  after: Hook<Event>;
  onError: Hook<Event>;
}

// Middy has one type for the handler's context and the caller's, so its callers would have to pass
// `idempotency` too. This lets them leave it out. It changes no other chain, and is ignored without Middy.
declare module '@middy/core' {
  interface MiddyfiedHandler<TEvent, TResult, TErr, TContext> {
    // biome-ignore lint/style/useShorthandFunctionType: only an interface merges with Middy's.
    (event: TEvent, context: CallersContext<TContext>, third?: unknown): Promise<Answered<TResult>>;
  }
}

type CallersContext<Handlers> = Handlers extends IdempotentContext ? Omit<Handlers, 'idempotency'> : never;
/** From an annotation such as `APIGatewayProxyHandler`, Middy infers a `void` that the annotation then refuses. */
type Answered<Result> = Exclude<Result, void> | Extract<Result, undefined>;

/** Where Powertools' middleware leaves what its `after` hook would have done. */
const CLEAN_UPS = ['tracer', 'metrics', 'logger'].map((name) => `powertools-for-aws.${name}`);

export function middleware(given: HttpSettings): IdempotencyMiddleware {
  const settings = { ...given, commitsDraft: true };
  /** For requests that run unprotected: the refusal to send for an error, if it is one. */
  const unwatched = new WeakMap<MiddyRequest, (error: unknown) => HttpResponse | undefined>();

  async function idempotencyBefore(middy: MiddyRequest<unknown, Context>): Promise<unknown> {
    if (Watch.of(middy)) {
      throw new IdempotencyError(
        'options_invalid',
        'idempotency() is registered twice on this handler. Remove one.',
      );
    }
    const request = requestOf(settings, middy.event, middy.context);
    const { source } = request;
    const flow = await handOver<Parameters<Next>, HttpEnding, HttpVerdict>((next) =>
      protect(settings, request, next),
    );

    if (flow.given) {
      const [{ idempotency, refusal, addedHeaders, noteHandlerEnd }] = flow.given;
      middy.context = contextWith(middy.context, idempotency);
      let told: Promise<HttpVerdict> | undefined;
      new Watch(middy, source, {
        // Only a lost lock refuses even an error. Anything else waits for the handler's answer.
        refusal: () => refusal(500),
        timer: timerFacts(middy.context),
        noteHandlerEnd,
        withAddedHeaders(response, ending) {
          const added = addedHeaders(ending);
          return added ? addHeaders(response as HttpResponse, added, request.listsHeaders) : response;
        },
        async tell(ending) {
          told =
            told?.then((verdict) => (hasRun(verdict) ? verdict.amend(ending) : verdict)) ?? flow.end(ending);
          const verdict = await told;
          return 'response' in verdict ? verdict : undefined;
        },
      });
      return undefined;
    }

    const { verdict } = flow;
    if (verdict.type === 'skipped') {
      middy.context = unprotectedContext(middy.context, verdict.idempotency);
      unwatched.set(middy, (error) => {
        const refused = verdict.refusalFor(error);
        return refused && refusalFor(source, refused);
      });
    }
    if (!('response' in verdict)) return undefined;
    if (verdict.type === 'replayed' && !verdict.hooksDue) return returnEarly(middy, verdict.response);

    // A throw reaches every `onError` hook, CORS among them. A committed draft has yet to pass them.
    const refused = 'problem' in verdict ? verdict : undefined;
    new Watch(middy, source, undefined).guard(verdict);
    const error = new Error(
      refused?.problem.detail ?? 'Not a failure: idempotency() is replaying a response.',
    );
    const members = refused && { statusCode: refused.response.statusCode, code: refused.type };
    throw Object.assign(error, { name: 'IdempotencyAnswer', ...members });
  }

  return {
    before: idempotencyBefore,
    after: (middy: MiddyRequest) => Watch.of(middy)?.reachedOwnHook(),
    onError(middy: MiddyRequest) {
      const refusal = unwatched.get(middy)?.(middy.error);
      if (refusal) middy.response = withBrowserHeadersOf(middy.response, refusal);
      return Watch.of(middy)?.reachedOwnHook();
    },
  };
}

async function returnEarly(middy: MiddyRequest, response: HttpResponse): Promise<HttpResponse> {
  middy.response = response;
  for (const name of CLEAN_UPS) {
    try {
      await (middy.internal?.[name] as ((request: MiddyRequest) => unknown) | undefined)?.(middy);
    } catch {
      // Such as Metrics' complaint that nothing was recorded, which is true of a replay.
    }
  }
  return response;
}
