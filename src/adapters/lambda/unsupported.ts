import { IdempotencyError } from '../../core/base/error.ts';
import { isPlain } from '../../core/base/instances.ts';
import { KEY_HEADER } from '../../http/key.ts';
import { isOfDurableFunction } from './durable.ts';
import { isOfWebSocket } from './event.ts';

type Unknown = Record<string, unknown>;

const AUTHORIZER_MEMBERS = ['methodArn', 'routeArn', 'authorizationToken'];
const WARMER_FLAGS = ['warmer', 'warmup', 'ping'];
const USE_ONCE =
  'For a queue, a stream, a direct call, a WebSocket message or an AppSync resolver, use once(), with a scope if callers choose the key';

/** For a kind of function whose every call would go wrong, in any mode. */
export function problemWithFunction(event: unknown, context: unknown): IdempotencyError | undefined {
  const { write, end } = Object(context) as Unknown;
  if (typeof write === 'function' && typeof end === 'function') return streamingUnsupported();
  if (!('DurableExecutionArn' in Object(event)) && !isOfDurableFunction(context)) return undefined;
  return unsupported(
    'A durable function is invoked again for each resume, so it cannot be protected. Start it from a protected route, with a derivedKey as its execution name',
  );
}

export function streamingUnsupported(): IdempotencyError {
  return unsupported(
    "withIdempotency cannot see what a streamifyResponse handler sends. Use idempotency() under Middy's streaming mode, or the Hono, Express or Fastify middleware",
  );
}

/** For an event that cannot be protected, where its sender or the route's options count on protection. */
export function problemWithEvent(input: unknown, expectsKey: boolean): IdempotencyError | undefined {
  const event = Object(input) as Unknown;
  // Not `instanceof`, because naming the class would make Node load its whole fetch client.
  if (typeof event.url === 'string' && typeof Object(event.headers).get === 'function')
    return unsupported(
      "This is a Request, not a Lambda event. Import withIdempotency from 'idempotency-layer/fetch'",
    );
  if ('method' in event && ('raw_path' in event || 'serviceArn' in Object(event.requestContext))) {
    return unsupported(
      'VPC Lattice requests cannot be protected. Serve this route through API Gateway, a Function URL or an ALB',
    );
  }
  // These see the client's headers, but come before the call that does the work.
  if (AUTHORIZER_MEMBERS.some((name) => name in event) || (isOfWebSocket(event) && !event.body))
    return undefined;
  if ([event].flat().some(carriesKey)) {
    return unsupported(
      `This event has an Idempotency-Key header, but is not from a proxy integration, a Function URL or an ALB, so it cannot be protected. ${USE_ONCE}. For a web framework, use its own middleware or 'idempotency-layer/fetch'`,
    );
  }
  if (!expectsKey || isWarmUp(input)) return undefined;
  return unsupported(
    `This event is not an HTTP request, so the key and required options cannot protect it. ${USE_ONCE}. Answer a ping of your own before this middleware`,
  );
}

/** Looks where custom integrations, AppSync, Lambda@Edge and web frameworks keep the client's headers. */
function carriesKey(given: unknown): boolean {
  const event = Object(given);
  const { request, req, node, Records, params } = event;
  const requests = [event, request, req, req?.raw, node?.req, Records?.[0]?.cf?.request];
  return [...requests.map((one) => one?.headers), event.multiValueHeaders, event.header, params?.header].some(
    (headers) =>
      typeof headers?.has === 'function'
        ? headers.has(KEY_HEADER)
        : Object.keys(Object(headers)).some((name) => name.toLowerCase() === KEY_HEADER),
  );
}

function isWarmUp(input: unknown): boolean {
  const event = Object(input) as Unknown;
  if (event['detail-type'] === 'Scheduled Event') return isEmpty(event.detail);
  return (
    isEmpty(input) ||
    event.source === 'serverless-plugin-warmup' ||
    WARMER_FLAGS.some((name) => event[name] === true)
  );
}

/** EventBridge Scheduler writes its empty `detail` as text. A `FormData` has no keys of its own, however full it is. */
function isEmpty(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return (value ?? '') === '' || value === '{}';
  return (Array.isArray(value) || isPlain(value)) && Object.keys(value).length === 0;
}

function unsupported(problem: string): IdempotencyError {
  return new IdempotencyError('event_unsupported', `${problem}.`);
}
