import type { Attempt } from '../core/attempt/attempt.ts';
import type { IdempotencyContext } from '../core/attempt/context.ts';
import type { Ending } from '../core/attempt/ending.ts';
import { HandlerContext } from '../core/attempt/handler-context.ts';
import { runOnce } from '../core/attempt/protocol.ts';
import { hasRun, type Verdict } from '../core/attempt/verdict.ts';
import { refusalCodeOf } from '../core/base/error.ts';
import { Call } from '../core/call/call.ts';
import type { Result } from '../core/call/result.ts';
import { decodedFor, resultFor } from './coding.ts';
import { answerKind, endingOf, type HttpEnding } from './ending.ts';
import { readKey } from './key.ts';
import { hooksDue } from './old-formats/hooks.ts';
import { operationOf } from './operation.ts';
import type { HttpSettings } from './options.ts';
import { type Problem, type ProblemCode, problemForError, problems, refusalResponse } from './problem.ts';
import type { HttpRequest } from './request.ts';
import { addHeaders, fromResult, type HttpResponse, REPLAYED_HEADER, type Reply } from './response.ts';
import { retryHeaders } from './retry-after.ts';

export type HttpVerdict = Skipped | Ran | Replayed | Refused;

/** `next` was not called. The adapter runs the handler unprotected. */
type Skipped = {
  readonly type: 'skipped';
  readonly idempotency: IdempotencyContext;
  /** The answer to an error of the handler's, if that is a refusal by `run` or `once`. */
  refusalFor(error: unknown): Refused | undefined;
};
/** The handler's own answer stands. `amend` is for one that changes after it was told. */
type Ran = { readonly type: 'executed' | 'released'; amend(ending: HttpEnding): Promise<HttpVerdict> };
type Replayed = Pick<Reply, 'bare'> & {
  readonly type: 'replayed';
  readonly response: HttpResponse;
  /** Which of Middy's hooks the stored response has not passed. */
  readonly hooksDue: ReturnType<typeof hooksDue>;
};
/** Also replaces the answer of a handler if that may be untrue. */
export type Refused = {
  readonly type: ProblemCode;
  readonly response: HttpResponse;
  readonly problem: Problem;
};

/** A request that holds its key. The methods are for an adapter that must act before it can tell how that ended. */
export interface HeldRequest {
  readonly idempotency: IdempotencyContext;
  /** What the client will get in place of an answer with this status, if that is known by now. */
  refusal(status: number | undefined): Refused | undefined;
  /** The headers to set on a 4xx that leaves the operation unfinished. */
  addedHeaders(ending: HttpEnding): Record<string, string> | undefined;
  /** The handler has returned or thrown, though its answer has hooks to pass. */
  noteHandlerEnd(): void;
}

/** Runs the handler. */
export type Next = (held: HeldRequest) => Promise<HttpEnding>;

/** The rules of the `Idempotency-Key` header, for every gateway and framework. */
export function protect(settings: HttpSettings, request: HttpRequest, next: Next): Promise<HttpVerdict> {
  const call = new Call(settings, request.lambda);
  const [native, context] = request.native;
  let judge: (ending: HttpEnding) => Ending;
  let thrown: unknown;
  return call.reporting(decide());

  async function decide(): Promise<HttpVerdict> {
    const { method } = request;
    if (method === undefined) return skip();
    if (await request.isBodyOver(settings.maxBodyBytes))
      return refuse(problems.too_large(settings.maxBodyBytes));
    if (settings.authorize && method !== 'OPTIONS' && !(await settings.authorize(native, context))) {
      return refuse(problems.forbidden());
    }
    if (!settings.methods.includes(method)) return skip();

    const given = settings.key ? [await settings.key(native)] : request.header('idempotency-key');
    const key = readKey(given, settings.keyFormat);
    if (key.type === 'missing') return settings.required ? refuse(problems.key_missing()) : skip();
    call.note({ hasKey: true });
    if (key.type === 'invalid') return refuse(problems.key_invalid(key.cause));

    const verdict = await runOnce(call, () => operationOf(call, settings, request, key), {
      encode,
      run: handle,
    });
    return inHttp(verdict);
  }

  async function handle(idempotency: IdempotencyContext, attempt: Attempt): Promise<Ending> {
    const began = performance.now();
    judge = (ending) => {
      thrown = ending.threw?.error;
      return endingOf(call, settings, request, ending, began, attempt.handler);
    };
    function refusal(status: number | undefined): Refused | undefined {
      const reason = attempt.refusalBeforeSending(answerKind(status));
      return reason && refuse(problems[reason]());
    }
    function addedHeaders({ reply, threw }: HttpEnding): Record<string, string> | undefined {
      const status = reply?.status ?? 0;
      const isOpen =
        status >= 400 &&
        status < 500 &&
        attempt.preview({ type: 'failed', answer: 'decline', threw }).asksRetry;
      return isOpen ? retryHeaders(reply?.response) : undefined;
    }
    return judge(
      await next({
        idempotency,
        refusal,
        addedHeaders,
        noteHandlerEnd: () => attempt.handler.noteHandlerEnd(),
      }),
    );
  }

  async function inHttp(verdict: Verdict): Promise<HttpVerdict> {
    if (hasRun(verdict)) {
      const amend = async (later: HttpEnding): Promise<HttpVerdict> =>
        inHttp(await verdict.amend(judge(later)));
      return (verdict.type === 'released' && refusalFor(thrown)) || { type: verdict.type, amend };
    }
    if (verdict.type !== 'replayed') return refuse(problems[verdict.type](verdict.damage));

    const stored = fromResult(verdict.bytes);
    const readable = decodedFor(request, stored);
    if (!readable) return refuse(problems.coding_not_accepted());
    const replay = addHeaders(readable, { [REPLAYED_HEADER]: 'true' }, request.listsHeaders);
    const response = (await settings.onReplay?.(replay)) ?? replay;
    return { type: 'replayed', response, bare: stored.bare, hooksDue: hooksDue(verdict.record) };
  }

  async function encode(response: unknown): Promise<Result> {
    return resultFor(request, await request.committed(response));
  }

  /** An event that is no request keeps its errors, since a queue would take a refusal for a success. */
  function skip(): Skipped {
    const { context: idempotency } = new HandlerContext(call, undefined, encode);
    return {
      type: 'skipped',
      idempotency,
      refusalFor: (error) => (request.method ? refusalFor(error) : undefined),
    };
  }

  function refusalFor(error: unknown): Refused | undefined {
    const problem = problemForError(refusalCodeOf(error));
    return problem && refuse(problem);
  }

  function refuse(problem: Problem): Refused {
    const response = refusalResponse(problem, settings.formatError, request.listsHeaders);
    return { type: problem.code, response, problem };
  }
}
