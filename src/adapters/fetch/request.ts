import type { IncomingMessage } from 'node:http';
import type { AppRequest, HeaderMap, Invocation } from '../app/request.ts';

/** What a Lambda adapter, or Hono's Node server, passes beside a `Request`. */
export interface Origin extends Invocation {
  readonly event?:
    | (Invocation['event'] & { readonly multiValueHeaders?: Record<string, string[]> | null })
    | undefined;
  readonly incoming?: IncomingMessage | undefined;
}

export function partsOf(
  { method, url }: Pick<Request, 'method' | 'url'>,
  headers: HeaderMap,
  origin: Origin,
): Omit<AppRequest, 'native' | 'source' | 'committed'> {
  const { host, pathname, search } = new URL(url);
  return {
    method: method.toUpperCase(),
    target: pathname + search,
    host: String(headers.host ?? host),
    headers,
    rawHeaders: () => rawHeadersIn(origin),
    invocation: origin,
  };
}

function rawHeadersIn({ incoming, event }: Origin): string[] {
  const lists = Object.entries(event?.multiValueHeaders ?? {});
  return incoming?.rawHeaders ?? lists.flatMap(([name, values]) => values.flatMap((value) => [name, value]));
}
