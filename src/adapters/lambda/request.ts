import type { Context } from 'aws-lambda';
import { badCommit } from '../../core/base/error.ts';
import { isOpaque } from '../../core/base/json.ts';
import { Call } from '../../core/call/call.ts';
import { isBodyOver, readBody } from '../../http/body.ts';
import type { HttpSettings } from '../../http/options.ts';
import type { HttpRequest, RequestDetails } from '../../http/request.ts';
import { type HttpEvent, type Source, sourceOf } from './event.ts';
import { identityOf } from './identity.ts';
import { replyOf } from './reply.ts';
import { problemWithEvent, problemWithFunction } from './unsupported.ts';

/** With `insideHooks`, a result is not yet what Lambda will send. */
export function requestOf(
  settings: HttpSettings,
  input: unknown,
  context: Context,
  insideHooks = false,
): HttpRequest & { readonly source: Source } {
  const unfit = problemWithFunction(input, context);
  if (unfit) {
    new Call(settings).report(unfit.code);
    throw unfit;
  }
  const source = sourceOf(input);
  const event = Object(input) as HttpEvent;
  // Read once, because the handler may edit the event before its response is stored.
  let headers: RequestDetails['headers'] | undefined;
  return {
    source,
    method:
      source === 'other'
        ? undefined
        : (source === 'v2' ? event.requestContext?.http?.method : event.httpMethod)?.toUpperCase(),
    unsupported:
      source === 'other'
        ? problemWithEvent(input, settings.required || settings.key !== undefined)
        : undefined,
    native: [event, context],
    lambda: context,
    listsHeaders: source === 'alb' && Boolean(event.multiValueHeaders),
    header: (name) => (headers ?? headersOf(event, name)).get(name) ?? [],
    isBodyOver: (maxBytes) => isBodyOver(maxBytes, event.body ?? '', event.isBase64Encoded),
    body: () => readBody(event.body ?? '', event.isBase64Encoded),
    details() {
      headers = headersOf(event);
      const { apiId, stage, domainName, http } = event.requestContext ?? {};
      const hosts = headers.get('host') ?? [];
      return {
        api: source === 'alb' ? hosts.map((host) => host.toLowerCase()) : [apiId, stage],
        path: event.rawPath ?? event.path ?? http?.path ?? '',
        query: event.rawQueryString || queryFromMaps(event, source === 'alb'),
        host: hosts[0] ?? domainName,
        headers,
        caller: identityOf(event),
      };
    },
    committed(response) {
      if (!isOpaque(response)) return replyOf(response, source, insideHooks);
      throw badCommit(
        `was given a ${response[Symbol.toStringTag]}, which Lambda cannot send. Pass { statusCode, headers, body }`,
      );
    },
  };
}

/** The distinct values of every header, or of `only` one, in whichever case and map they came. */
function headersOf(event: HttpEvent, only?: string): Map<string, string[]> {
  const found = new Map<string, string[]>();
  function add(sent: string, given: unknown): void {
    if (given === undefined || given === null || (only && sent.length !== only.length)) return;
    const name = sent.toLowerCase();
    const values = found.get(name) ?? [];
    for (const value of Array.isArray(given) ? given : [given])
      if (!values.includes(String(value))) values.push(String(value));
    if (values.length > 0) found.set(name, values);
  }
  const { multiValueHeaders: lists, headers, cookies } = event;
  for (const name in lists) add(name, lists[name]);
  // On a REST API this map repeats the other one, unless a hook has edited it.
  for (const name in headers) if (headers[name] !== lists?.[name]?.[0]) add(name, headers[name]);
  add('cookie', cookies);
  return found;
}

function queryFromMaps(event: HttpEvent, isEncoded: boolean): string {
  const pairs: string[] = [];
  const encode = (text: string): string =>
    isEncoded ? text : String(text).replace(/[%&=+]/g, encodeURIComponent);
  const add = (name: string, value: string): number => pairs.push(`${encode(name)}=${encode(value)}`);

  const multiple = new Map(Object.entries(event.multiValueQueryStringParameters ?? {}));
  for (const [name, values] of multiple) for (const value of values ?? []) add(name, value);
  // Handlers read either map, so what only the single-value one says counts too.
  for (const [name, value] of Object.entries(event.queryStringParameters ?? {})) {
    if (value !== undefined && !multiple.get(name)?.includes(value)) add(name, value);
  }
  return pairs.join('&');
}
