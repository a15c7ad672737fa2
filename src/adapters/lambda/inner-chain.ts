import type { HeldRequest } from '../../http/protect.ts';
import type { IdempotentContext } from './context.ts';
import type { Source } from './event.ts';
import type { MiddyRequest } from './middy-watch.ts';
import { statusOf } from './reply.ts';

type Hook = (request: MiddyRequest<unknown, Partial<IdempotentContext> | undefined>) => void;
type Chain = Record<'use' | 'after' | 'onError', (hook: Hook) => unknown>;

/** What happened inside a chain, whose result alone does not show it. */
export interface SeenInChain {
  threw?: { readonly error: unknown };
  /** Of the handler's own result, before any hook had it. */
  statuses?: readonly (number | undefined)[];
}

/**
 * If the wrapped handler is a Middy chain, its error handler would make a thrown 404 look like a chosen one, and a
 * hook's failure like the handler's. Hooks that are added last run first, so these two see what really happened.
 */
export function watchChain(
  handler: object,
): ((held: HeldRequest, source: Source) => SeenInChain) | undefined {
  const chain = handler as Chain;
  if (![chain.use, chain.after, chain.onError].every((method) => typeof method === 'function'))
    return undefined;
  // By `idempotency`, since a hook may replace the context with a copy. The chain may also be called unwrapped.
  const requests = new WeakMap<object, { held: HeldRequest; source: Source; seen: SeenInChain }>();

  function endedWith(context: Partial<IdempotentContext> | undefined) {
    const request = context?.idempotency && requests.get(context.idempotency);
    request?.held.noteHandlerEnd();
    return request;
  }
  chain.after(({ context, response }) => {
    const request = endedWith(context);
    if (request) request.seen.statuses = [statusOf(response, request.source)];
  });
  chain.onError(({ context, error }) => {
    const request = endedWith(context);
    if (request) request.seen.threw = { error };
  });

  return (held, source) => {
    const seen = {};
    requests.set(held.idempotency, { held, source, seen });
    return seen;
  };
}
