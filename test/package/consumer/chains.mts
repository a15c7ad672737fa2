// A chain with idempotency() goes wherever one without it does.
import middy from '@middy/core';
import httpCors from '@middy/http-cors';
import httpErrorHandler from '@middy/http-error-handler';
import httpRouter from '@middy/http-router';
import type {
  APIGatewayProxyEvent,
  APIGatewayProxyEventV2,
  APIGatewayProxyHandler,
  APIGatewayProxyHandlerV2,
  APIGatewayProxyResult,
  Context,
} from 'aws-lambda';
import { type IdempotentContext, idempotency, withIdempotency } from 'idempotency-layer';

declare const event: APIGatewayProxyEvent;
declare const context: Context;
declare function createSale(
  event: APIGatewayProxyEvent,
  context: IdempotentContext,
): Promise<APIGatewayProxyResult>;
declare function listSales(event: APIGatewayProxyEvent, context: Context): Promise<APIGatewayProxyResult>;

export const chain = middy<APIGatewayProxyEvent, APIGatewayProxyResult>()
  .use(idempotency())
  .use(httpErrorHandler())
  .handler(createSale);

export const rest: APIGatewayProxyHandler = middy<APIGatewayProxyEvent>()
  .use(idempotency())
  .use(httpCors())
  .handler(createSale);

export const inline: APIGatewayProxyHandler = middy<APIGatewayProxyEvent>()
  .use(idempotency())
  .handler(async (_event, { idempotency }) => idempotency.commit({ statusCode: 201, body: '' }));

export const handlerFirst: APIGatewayProxyHandler = middy(createSale).use(idempotency());

export const httpApi: APIGatewayProxyHandlerV2 = middy<APIGatewayProxyEventV2>()
  .use(idempotency())
  .handler(async (event, context) => context.idempotency.commit({ statusCode: 201, body: event.rawPath }));

export const later: APIGatewayProxyHandler = chain;
export const called: Promise<APIGatewayProxyResult> = chain(event, context);
chain(event, context, { signal: AbortSignal.abort() });
// @ts-expect-error: the rest of the context is still needed.
chain(event, {});
// @ts-expect-error: the event is still checked.
chain('event', context);

declare const withUser: middy.MiddlewareObj<unknown, unknown, Error, Context & { user: string }>;
// @ts-expect-error: what other middleware asks of callers is left as it is.
middy().use(withUser).use(idempotency())(event, context);
// @ts-expect-error: without the middleware there is no context.idempotency.
middy<APIGatewayProxyEvent>().handler(createSale);

export const protectedRoute = middy<APIGatewayProxyEvent>()
  .use(httpCors())
  .handler(
    httpRouter([
      { method: 'POST', path: '/sales', handler: chain },
      { method: 'POST', path: '/refunds', handler: middy(createSale).use(idempotency()) },
      { method: 'POST', path: '/orders', handler: withIdempotency(createSale) },
      { method: 'GET', path: '/sales', handler: listSales },
    ]),
  );

export const protectedRouter: APIGatewayProxyHandler = middy<APIGatewayProxyEvent>()
  .use(idempotency())
  .handler(
    httpRouter([
      { method: 'POST', path: '/sales', handler: middy(createSale) },
      { method: 'GET', path: '/sales', handler: listSales },
    ]),
  );

export const wrapperInside = middy<APIGatewayProxyEvent, APIGatewayProxyResult>()
  .use(httpCors())
  .handler(
    withIdempotency(async (event: APIGatewayProxyEvent, { idempotency }, { signal }) => {
      // @ts-expect-error: the signal is typed, not `any`.
      signal.abortd;
      return idempotency.commit({ statusCode: signal.aborted ? 504 : 201, body: event.path });
    }),
  );

declare function cancellable(
  event: APIGatewayProxyEvent,
  context: IdempotentContext,
  middy: { signal: AbortSignal },
): Promise<APIGatewayProxyResult>;
export const declaredInside = middy<APIGatewayProxyEvent>()
  .use(httpCors())
  .handler(withIdempotency(cancellable));
export const annotatedLater: APIGatewayProxyHandler[] = [protectedRoute, wrapperInside, declaredInside];

// A team's shared list of middleware, and its own name for a finished chain.
export const shared: middy.MiddlewareObj<APIGatewayProxyEvent, APIGatewayProxyResult>[] = [
  idempotency(),
  httpCors(),
];
export const fromShared = middy(listSales).use(shared);

type Route = middy.MiddyfiedHandler<APIGatewayProxyEvent, APIGatewayProxyResult, Error, IdempotentContext>;
export const routes: Route[] = [
  chain,
  middy(createSale).use(idempotency()),
  middy<APIGatewayProxyEvent, APIGatewayProxyResult>().use(idempotency()),
  middy<APIGatewayProxyEvent, APIGatewayProxyResult>(listSales).use(idempotency()).use(httpCors()),
  middy<APIGatewayProxyEvent, APIGatewayProxyResult, Error, IdempotentContext>(createSale).use(idempotency()),
];
export const protectRoute = (route: Route): Route => route.use(idempotency()).use(shared);
export function protectAny<Event, Result>(
  route: middy.MiddyfiedHandler<Event, Result, Error, IdempotentContext>,
): middy.MiddlewareObj<Event, Result>[] {
  route.use(idempotency());
  return [idempotency()];
}
