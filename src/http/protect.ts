import type { Attempt } from '../core/attempt/attempt.ts';
import type { IdempotencyContext } from '../core/attempt/context.ts';
import type { Ending } from '../core/attempt/ending.ts';
import { HandlerContext } from '../core/attempt/handler-context.ts';
import { runOnce } from '../core/attempt/protocol.ts';
import { hasRun, type Verdict } from '../core/attempt/verdict.ts';
import { refusalCodeOf } from '../core/base/error.ts';
import { Call } from '../core/call/call.ts';
import type { Result } from '../core/call/result.ts';
import { keepRenewing } from '../core/lock/renewal.ts';
import { isForbidden } from './authorize.ts';
import { decodedFor, resultFor } from './coding.ts';
import { answerKind, endingOf, type HttpEnding } from './ending.ts';
import { KEY_HEADER, readKey } from './key.ts';
import { observe } from './observe.ts';
import { hooksDue } from './old-formats/hooks.ts';
import { operationOf } from './operation.ts';
import type { HttpSettings } from './options.ts';
import { type Problem, problemForError, problems } from './problem.ts';
import type { HttpRequest } from './request.ts';
import { addHeaders, fromResult, REPLAYED_HEADER } from './response.ts';
import { retryHeaders } from './retry-after.ts';
import { type HttpVerdict, type Next, type Refused, refusalOf, type Skipped } from './verdict.ts';

export type { HeldRequest, HttpVerdict, Next, Refused } from './verdict.ts';

/** Every gateway and framework hands its requests to this. */
export function protect(settings: HttpSettings, request: HttpRequest, next: Next): Promise<HttpVerdict> {
  if (settings.mode !== 'enforce') return observe(enforce, settings, request, next);
  const call = new Call(settings, request.lambda);
  return call.reporting(enforce(call, settings, request, next));
}

/** The rules of the `Idempotency-Key` header. */
function enforce(call: Call, settings: HttpSettings, request: HttpRequest, next: Next): Promise<HttpVerdict> {
  const [native] = request.native;
  let judge: (ending: HttpEnding) => Ending;
  let thrown: unknown;
  return decide();

  async function decide(): Promise<HttpVerdict> {
    const { method } = request;
    if (request.unsupported) throw request.unsupported;
    if (method === undefined) return skip();
    if (await request.isBodyOver(settings.maxBodyBytes))
      return refuse(problems.too_large(settings.maxBodyBytes));
    if (settings.authorize && (await isForbidden(settings, request))) return refuse(problems.forbidden());
    if (!settings.methods.includes(method)) return skip();

    const given = settings.key ? [await settings.key(native)] : request.header(KEY_HEADER);
    const key = readKey(given, settings.keyFormat);
    call.note(key.type === 'missing' ? { lacksKey: true } : { hasKey: true });
    if (key.type === 'missing') return settings.required ? refuse(problems.key_missing()) : skip();
    if (key.type === 'invalid') return refuse(problems.key_invalid(key.cause));
    if (settings.mode === 'off') return refuse(problems.unchecked());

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
    const told = await next({
      idempotency,
      hasEarlierSteps: attempt.writer.journal.size > 0,
      refusal,
      addedHeaders,
      noteHandlerEnd: () => attempt.handler.noteHandlerEnd(),
    });
    const ending = judge(told);
    // For a call that is never answered, renewals last as long as any handler may run, or until the process dies.
    if (told.mayRunOn && ending.type === 'unsure')
      keepRenewing(new Call(settings, request.lambda), attempt.writer);
    return ending;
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
    return refusalOf(settings, request, problem);
  }
}
