import type { Context } from 'aws-lambda';
import type { IdempotencyContext } from '../../core/attempt/context.ts';

/** The context that a protected handler gets. */
export type IdempotentContext = Context & { readonly idempotency: IdempotencyContext };

/** A copy, because concurrent calls can share one context object. */
export function contextWith(context: Context, idempotency: IdempotencyContext): IdempotentContext {
  const copy = { ...context, idempotency };
  const prototype: unknown = context ? Object.getPrototypeOf(context) : Object.prototype;
  return prototype === Object.prototype ? copy : Object.setPrototypeOf(copy, prototype as object);
}

/** The context for a request that this layer skips. If an outer layer holds a lock, its `idempotency` is kept. */
export function unprotectedContext(context: Context, idempotency: IdempotencyContext): IdempotentContext {
  const outer = (context as Partial<IdempotentContext> | undefined)?.idempotency;
  return contextWith(context, outer ?? idempotency);
}
