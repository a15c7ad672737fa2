import { hash } from 'node:crypto';
import aws4 from 'aws4';
import { type AwsReply, exchange, type WireRequest } from './exchange.ts';

export type Service = 'dynamodb' | 's3' | 'lambda';

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
}

export interface Endpoint {
  readonly url: URL;
  /** The one to sign for. */
  readonly region: string;
}

/** Its path ends in a slash, as the SDK sends it. */
export function endpointAt(address: URL | string, region: string): Endpoint {
  const url = new URL(address);
  if (!url.pathname.endsWith('/')) url.pathname += '/';
  return { url, region };
}

/** Where a request goes, and as whom. */
export interface AwsTarget {
  readonly endpoint: Endpoint;
  readonly credentials: Credentials;
}

export interface AwsRequest {
  readonly service: Service;
  readonly method: string;
  /** Signing adds to these. */
  readonly headers: Record<string, string>;
  readonly body: string | Uint8Array | undefined;
}

/** The names of a request's headers in the order of a signature: as they are sent, and as it lists them. */
interface HeaderOrder {
  readonly names: readonly (readonly [sent: string, signed: string])[];
  readonly list: string;
}

/** There is one for each kind of request that this package makes, which is a handful. */
const headerOrders = new Map<string, HeaderOrder>();

function orderOf(headers: object): HeaderOrder {
  const sent = Object.keys(headers);
  const kind = sent.join();
  let order = headerOrders.get(kind);
  if (!order) {
    const names = sent
      .map((name) => [name, name.toLowerCase()] as const)
      .sort((a, b) => (a[1] < b[1] ? -1 : 1));
    order = { names, list: names.map(([, signed]) => signed).join(';') };
    headerOrders.set(kind, order);
  }
  return order;
}

/** aws4's signer, without the costs that show in every request. */
class Signer extends aws4.RequestSigner {
  #order: HeaderOrder | undefined;

  #headerOrder(): HeaderOrder {
    this.#order ??= orderOf(this.request.headers as object);
    return this.#order;
  }

  /** Every header is signed. */
  override signedHeaders(): string {
    return this.#headerOrder().list;
  }

  /** No value has white space inside it, so the long session token is not searched for any. */
  override canonicalHeaders(): string {
    const headers = this.request.headers as Record<string, unknown>;
    return this.#headerOrder()
      .names.map(([sent, signed]) => `${signed}:${String(headers[sent]).trim()}`)
      .join('\n');
  }

  /** The service and the Region are always given, so they need not be guessed from the host. */
  override matchHost(): [string, string] {
    return ['', ''];
  }

  /** With a one-shot hash, where aws4 makes a `Hash` object. */
  override stringToSign(): string {
    const digest = hash('sha256', this.canonicalString());
    return `AWS4-HMAC-SHA256\n${this.getDateTime()}\n${this.credentialString()}\n${digest}`;
  }
}

export function sendSigned(
  { endpoint: { url, region }, credentials }: AwsTarget,
  { service, method, headers, body }: AwsRequest,
  signal: AbortSignal,
): Promise<AwsReply> {
  // The signer would work these two out itself, more slowly.
  headers['X-Amz-Date'] = timestamp();
  headers['X-Amz-Content-Sha256'] = hash('sha256', body ?? '');
  const path = url.pathname + url.search;
  const request = { service, region, method, host: url.host, path, headers, body: body as Buffer };
  const signed = new Signer(request, credentials).sign() as WireRequest;
  // A signature never covers this header.
  const traceId = lambdaTraceId();
  if (traceId) signed.headers['X-Amzn-Trace-Id'] = traceId;
  return exchange(url, signed, signal);
}

let stamped = { second: 0, text: '' };

function timestamp(): string {
  const second = Math.floor(Date.now() / 1000);
  if (second !== stamped.second) {
    stamped = { second, text: new Date(second * 1000).toISOString().replace(/[-:]|\.000/g, '') };
  }
  return stamped.text;
}

interface LambdaGlobals {
  awslambda?: { InvokeStore?: { getXRayTraceId(): string | undefined } };
}

/** Lambda detects recursive loops by this id. Where invocations share a process, only the store has it. */
function lambdaTraceId(): string | undefined {
  return (
    (globalThis as LambdaGlobals).awslambda?.InvokeStore?.getXRayTraceId() ?? process.env._X_AMZN_TRACE_ID
  );
}
