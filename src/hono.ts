import type { Context, MiddlewareHandler } from 'hono';
import { type AppOptions, appSettings } from './adapters/app/settings.ts';
import { middleware } from './adapters/hono/middleware.ts';
import type { IdempotencyContext } from './core/attempt/context.ts';

export { IdempotencyError } from './core/base/error.ts';
export { presets } from './http/presets.ts';

export type IdempotencyOptions = AppOptions<Context>;

declare module 'hono' {
  interface ContextVariableMap {
    idempotency: IdempotencyContext<Response>;
  }
}

/**
 * The Hono middleware. Put it after authentication, because a replay skips all later middleware.
 *
 * @example
 * app.post('/sales', authenticate, idempotency({ scope: (c) => c.get('user').id }), createSale);
 */
export function idempotency(options: IdempotencyOptions): MiddlewareHandler {
  return middleware(appSettings(options));
}
