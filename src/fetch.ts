import { type AppOptions, appSettings } from './adapters/app/settings.ts';
import { type Handler, wrap } from './adapters/fetch/wrapper.ts';

export { IdempotencyError } from './core/base/error.ts';
export { presets } from './http/presets.ts';

/** `scope`, `access` and `authorize` get the request and the argument after it. */
export type IdempotencyOptions<Req = Request, Next = unknown> = AppOptions<Req, Next>;

/**
 * Protects a function from a `Request` to a `Response`. The handler gets the request, then the idempotency
 * context, then the other arguments. Check permissions in `authorize`, because a replay skips the handler.
 *
 * @example
 * export const POST = withIdempotency(createSale, { scope: (request) => userIdOf(request) });
 */
export function withIdempotency<Req extends Request = Request, Next = unknown, More extends unknown[] = []>(
  handler: Handler<Req, [next: Next, ...More]>,
  options: IdempotencyOptions<Req, Next>,
): (
  request: Req,
  ...rest: unknown extends Next ? [next?: Next, ...More] : [next: Next, ...More]
) => Promise<Response> {
  return wrap(handler as Handler<Request, unknown[]>, appSettings(options));
}
