/**
 * The modes `observe` and `off`. The rules run as ever, but where they would answer in the handler's place, the
 * handler answers. That lasts until it uses its context: steps are safe only under the key's lock, so from then
 * on the rules' answer counts.
 */
import type { IdempotencyContext } from '../core/attempt/context.ts';
import { IdempotencyError } from '../core/base/error.ts';
import { logError } from '../core/base/log.ts';
import { Call } from '../core/call/call.ts';
import { isForbidden } from './authorize.ts';
import type { HttpSettings } from './options.ts';
import { problems } from './problem.ts';
import type { HttpRequest } from './request.ts';
import {
  type HeldRequest,
  type HttpVerdict,
  type Next,
  type Ran,
  type Replacement,
  refusalOf,
} from './verdict.ts';

type Rules = (call: Call, settings: HttpSettings, request: HttpRequest, next: Next) => Promise<HttpVerdict>;

const STORE_TIMEOUT_MS = 500;
const USES = ['step', 'commit', 'rollback', 'run', 'start', 'derivedKey'] as const;
const NEEDS_STORE =
  "This request gets 503, because the mode is 'off' and its handler uses steps, commit, jobs or derived keys, which need the store. Use the mode 'enforce' for this route.";
const OWN_ANSWER: Ran = { type: 'released', amend: async () => OWN_ANSWER };

export async function observe(
  enforce: Rules,
  given: HttpSettings,
  request: HttpRequest,
  next: Next,
): Promise<HttpVerdict> {
  const settings = { ...given, authorize: undefined, waitMs: 0 };
  settings.storeTimeoutMs ??= STORE_TIMEOUT_MS;
  const call = new Call(settings, request.lambda);
  let hasStarted = false;
  let isEnforced = false;
  let isObserved = false;

  const reported = await call.reporting(decide()).catch((error: unknown) => {
    if (!isObserved) throw error;
    return OWN_ANSWER;
  });
  return isObserved ? OWN_ANSWER : lenient(reported as HttpVerdict);

  /** Comes to what the outcome is to say. */
  async function decide(): Promise<HttpVerdict | { readonly type: 'skipped' }> {
    // What `authorize` has not let in stays out in every mode, so its errors are not observed either.
    if (request.unsupported && given.authorize) throw request.unsupported;
    if (await isForbidden(given, request)) {
      startEnforcing();
      return refusalOf(settings, request, problems.forbidden());
    }

    let verdict: HttpVerdict;
    try {
      verdict = await enforce(call, settings, request, runHolding);
    } catch (error) {
      return afterError(error);
    }
    if (!('response' in verdict)) return verdict;
    if (!hasStarted) await runBarred(() => verdict as Replacement);
    const isUnchecked = given.mode === 'off' && verdict.type === 'idempotency_store_unavailable';
    if (isEnforced && isUnchecked) logError(NEEDS_STORE, undefined);
    if (isEnforced) return verdict;
    noteObserved();
    // Nothing is known of a request that `off` has let through, and the store's alarm must not sound for it.
    return isUnchecked ? { type: 'skipped' } : verdict;
  }

  async function afterError(error: unknown): Promise<HttpVerdict> {
    if (hasStarted && isEnforced) throw error;
    logError(`With the mode 'enforce', this request would have failed.`, call.id, error);
    // A queue would take a refusal for a success, so an event that is no request keeps its error.
    const unchecked = () => (request.method ? refusalOf(settings, request, problems.unchecked()) : undefined);
    if (!hasStarted) await runBarred(unchecked);
    if (!isEnforced) noteObserved();
    const refusal = isEnforced && unchecked();
    if (refusal) return refusal;
    throw error;
  }

  function runHolding(held: HeldRequest): ReturnType<Next> {
    hasStarted = true;
    // An earlier attempt's steps must be seen through, even if this one ends before it reaches them.
    if (held.hasEarlierSteps) startEnforcing();
    return next({
      idempotency: watched(held.idempotency),
      refusal: (status) => (isEnforced ? held.refusal(status) : undefined),
      addedHeaders: (ending) => (isEnforced ? held.addedHeaders(ending) : undefined),
      noteHandlerEnd: held.noteHandlerEnd,
    });
  }

  /** Runs a handler that `enforce` would not have run. It may catch the error of a step, so its answer goes too. */
  function runBarred(replacement: () => Replacement | undefined): ReturnType<Next> {
    return next({
      idempotency: watched(barredContext(given)),
      isBarred: true,
      refusal: () => (isEnforced ? replacement() : undefined),
      addedHeaders: () => undefined,
      noteHandlerEnd() {},
    });
  }

  /** An adapter may come back to a verdict after the outcome is reported. */
  function lenient(verdict: HttpVerdict): HttpVerdict {
    if (verdict.type === 'skipped') {
      const refusalFor = (error: unknown) => (isEnforced ? verdict.refusalFor(error) : undefined);
      return { ...verdict, idempotency: watched(verdict.idempotency), refusalFor };
    }
    if (isEnforced) return verdict;
    if ('response' in verdict) return OWN_ANSWER;
    return { ...verdict, amend: (ending) => verdict.amend(ending).then(lenient, () => OWN_ANSWER) };
  }

  function watched(context: IdempotencyContext): IdempotencyContext {
    const uses = USES.map((name) => [
      name,
      (...args: unknown[]) => {
        startEnforcing();
        return Reflect.apply(context[name], context, args);
      },
    ]);
    return { ...context, ...Object.fromEntries(uses) };
  }

  function startEnforcing(): void {
    isEnforced = true;
    settings.storeTimeoutMs = given.storeTimeoutMs;
  }

  function noteObserved(): void {
    isObserved = true;
    call.note({ observed: true });
  }
}

function barredContext({ mode }: HttpSettings): IdempotencyContext {
  function refuse(): never {
    throw new IdempotencyError(
      'lock_lost',
      `This request runs only because the mode is '${mode}', and holds no lock, so it can have no steps, commit, jobs or derived keys. Its client gets a replay or a refusal.`,
    );
  }
  const reject = async (): Promise<never> => refuse();
  return {
    step: reject,
    commit: reject,
    rollback: reject,
    run: reject,
    start: reject,
    derivedKey: refuse,
    recovered: false,
  };
}
