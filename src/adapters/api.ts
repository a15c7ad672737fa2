import type { Context } from 'aws-lambda';
import type { HttpOptions } from '../http/options.ts';
import type { StoreOptions } from '../stores/store-of.ts';
import type { TransportFactory } from '../stores/transport.ts';
import type { HttpEvent } from './lambda/event.ts';
import { type IdempotencyMiddleware, middleware } from './lambda/middleware.ts';
import { type Handler, type LambdaHandler, type Wrapped, wrap } from './lambda/wrapper.ts';
import { settingsOf } from './settings.ts';

export interface IdempotencyOptions<Event = HttpEvent> extends HttpOptions<Event, Context>, StoreOptions {}

/** What the default and lite entry points both offer, each over its own way of reaching AWS. */
export interface Api {
  /**
   * The Middy middleware. Register it after your own authentication, and before the rest.
   *
   * @example
   * export const handler = middy<APIGatewayProxyEvent>()
   *   .use(idempotency())
   *   .use(httpJsonBodyParser())
   *   .use(httpErrorHandler())
   *   .handler(createSale);
   */
  idempotency<Event = HttpEvent>(options?: IdempotencyOptions<Event>): IdempotencyMiddleware;
  /**
   * The same protection for any async handler, with or without Middy around it.
   *
   * @example
   * export const handler = withIdempotency(createSale);
   */
  withIdempotency<Event = HttpEvent, Result = unknown>(
    handler: Handler<Event, Result>,
    options?: IdempotencyOptions<Event>,
  ): Wrapped<Event, Result>;
  /** The same for a handler with one of Lambda's own types, such as `APIGatewayProxyHandler`. */
  withIdempotency<Event = HttpEvent, Result = never>(
    handler: LambdaHandler<Event, Result>,
    options?: IdempotencyOptions<Event>,
  ): Wrapped<Event, Result>;
}

export function idempotencyOver(transport: TransportFactory): Api['idempotency'] {
  return (options) => middleware(settingsOf(options, transport));
}

export function withIdempotencyOver(transport: TransportFactory): Api['withIdempotency'] {
  return <Event, Result>(handler: unknown, options?: IdempotencyOptions<Event>) =>
    wrap(handler as Handler<Event, Result>, settingsOf(options, transport));
}
