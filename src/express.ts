import type { Request } from 'express';
import type { CommittedResponse } from './adapters/app/response.ts';
import { type AppOptions, appSettings } from './adapters/app/settings.ts';
import { type Middleware, middleware } from './adapters/express/middleware.ts';
import type { IdempotencyContext } from './core/attempt/context.ts';

export { IdempotencyError } from './core/base/error.ts';
export { presets } from './http/presets.ts';

export type { CommittedResponse };
export type IdempotencyOptions = AppOptions<Request>;

declare global {
  namespace Express {
    interface Request {
      /** Here `commit` also sends the response. */
      idempotency: IdempotencyContext<CommittedResponse>;
    }
  }
}

/**
 * The Express middleware. Put it after authentication, because a replay skips all later middleware.
 *
 * @example
 * app.post('/sales', authenticate, idempotency({ scope: (req) => req.user.id }), createSale);
 */
export function idempotency(options: IdempotencyOptions): Middleware {
  return middleware(appSettings(options));
}
