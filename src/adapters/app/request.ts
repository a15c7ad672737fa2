import { IdempotencyError } from '../../core/base/error.ts';
import type { Identity } from '../../http/caller.ts';
import { KEY_HEADER } from '../../http/key.ts';
import type { HttpRequest } from '../../http/request.ts';
import type { HttpEvent } from '../lambda/event.ts';
import { identityOf } from '../lambda/identity.ts';

/** By lower-case name. */
export type HeaderMap = Readonly<Record<string, string | number | readonly string[] | undefined>>;

export type BodySource = Required<Pick<HttpRequest, 'isBodyOver' | 'received' | 'body'>>;

export interface Invocation {
  readonly event?: Pick<HttpEvent, 'requestContext'> | undefined;
  readonly context?: HttpRequest['lambda'];
}

type LambdaGlobals = { awslambda?: { InvokeStore?: { getTenantId?(): string | undefined } } };

/** What a framework knows of a request. */
export interface AppRequest extends Pick<HttpRequest, 'method' | 'unsupported' | 'native' | 'committed'> {
  /** The path and query as sent, whatever router has the request now. */
  readonly target: string;
  readonly host: string | undefined;
  readonly headers: HeaderMap;
  /** Names and values in turn, from before repeated headers were joined. */
  rawHeaders(): readonly string[] | undefined;
  /** Where the framework's Lambda adapter would have put Lambda's event and context. */
  readonly invocation: Invocation | undefined;
  readonly source: BodySource;
}

export function requestOf(app: AppRequest): HttpRequest {
  const { method, unsupported, native, target, host, source, committed } = app;
  const { event, context: given } = app.invocation ?? {};
  // Some adapters can fill the context from a header, but no client can send a function.
  const context = typeof given?.getRemainingTimeInMillis === 'function' ? given : undefined;
  // Copied once, because the handler may edit the headers before its response is stored.
  let headers: Map<string, string[]> | undefined;
  return {
    method,
    unsupported,
    native,
    // Where the adapter keeps the context to itself, Lambda's runtime still knows the tenant.
    lambda: context ?? { tenantId: (globalThis as LambdaGlobals).awslambda?.InvokeStore?.getTenantId?.() },
    header(name) {
      const values = headers ? (headers.get(name) ?? []) : valuesOf(app.headers[name]);
      return name === KEY_HEADER && values[0]?.includes(',') ? unjoined(values, app.rawHeaders()) : values;
    },
    ...source,
    details() {
      headers = new Map(Object.entries(app.headers).map(([name, value]) => [name, valuesOf(value)]));
      const [path = ''] = target.split('?', 1);
      const { apiId, stage } = event?.requestContext ?? {};
      const query = target.slice(path.length + 1);
      const gatewayCaller = event ? identityOf(event) : webAdapterCaller(app.headers);
      return { api: [apiId, stage], path, query, host, headers, caller: {}, gatewayCaller };
    },
    committed,
  };
}

/** The body's size, if the headers give it. */
export function declaredBytes(headers: HeaderMap): number | undefined {
  const length = String(headers['content-length']);
  return /^\d+$/.test(length) && !headers['transfer-encoding'] ? Number(length) : undefined;
}

export function bodyGone(): IdempotencyError {
  return new IdempotencyError(
    'options_invalid',
    'The request body was read before idempotency() saw it, and not all of it can be compared. Register idempotency() before the middleware that reads the body, or pass a fingerprint function.',
  );
}

/** The Lambda Web Adapter passes the event's `requestContext` on in a header. Elsewhere a client may send anything. */
function webAdapterCaller({ 'x-amzn-request-context': sent }: HeaderMap): Identity | undefined {
  try {
    return typeof sent === 'string' ? identityOf({ requestContext: JSON.parse(sent) }) : undefined;
  } catch {
    return undefined;
  }
}

function valuesOf(value: HeaderMap[string]): string[] {
  if (value === undefined) return [];
  return typeof value === 'object' ? [...value] : [String(value)];
}

/** The key's headers one by one, unless the app has set another key since. */
function unjoined(values: string[], raw: readonly string[] = []): string[] {
  const sent = raw.filter((_value, at) => at % 2 === 1 && raw[at - 1]?.toLowerCase() === KEY_HEADER);
  return sent.join(', ') === values[0] || sent.join() === values[0] ? sent : values;
}
