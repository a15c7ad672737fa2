import { bytesOf } from '../core/base/bytes.ts';
import { asSerialised } from '../core/base/json.ts';
import type { Result } from '../core/call/result.ts';
import { fromBase64 } from './body.ts';

type HeaderValue = string | number | boolean;

/** A response as it is stored, replayed and refused: that of a Lambda proxy integration. */
export interface HttpResponse {
  statusCode: number;
  statusDescription?: string;
  headers?: Record<string, HeaderValue>;
  multiValueHeaders?: Record<string, HeaderValue[]>;
  body?: string;
  isBase64Encoded?: boolean;
}

/** What a client got. Without `response`, as for a stream, only the fact that the handler ran is kept. */
export interface Reply {
  /** `undefined` for a result that is no response. */
  readonly status: number | undefined;
  readonly response?: HttpResponse | undefined;
  /** In place of `response.body`: the bytes that its text, or its base64, would be decoded to. */
  readonly decoded?: Buffer | undefined;
  /** The handler gave only the body, as text or as a value, for hooks around it to make a response of. */
  readonly bare?: 'text' | 'json' | undefined;
  /** It was compressed though the first request did not ask for that. */
  readonly unasked?: true | undefined;
}

export type StoredReply = Omit<Reply, 'status' | 'decoded'> & { readonly response: HttpResponse };

/** How the bytes after the first line become the body again. */
type BodyForm = 'none' | 'text' | 'base64' | 'bytes' | 'json';

export const REPLAYED_HEADER = 'Idempotent-Replayed';
/** Next.js passes its cookies on in a header of its own. */
const NEVER_STORED = /^(?:set-cookie2?|x-middleware-set-cookie|idempotent-replayed)$/i;
const NEWLINE = 0x0a;

/** One line of JSON (the body's form, all but the body and cookies, and any notes), then the body. */
export function toResult({ status, response, decoded, bare, unasked }: Reply): Result {
  if (!response) return { status, sizeBytes: 0 };
  try {
    const { body, cookies: _cookies, ...head } = response as HttpResponse & { cookies?: unknown };
    if (head.headers) head.headers = storable(head.headers);
    if (head.multiValueHeaders) head.multiValueHeaders = storable(head.multiValueHeaders);
    const { form, content } = decoded
      ? { form: head.isBase64Encoded ? 'base64' : 'text', content: decoded }
      : encodeBody(body, head.isBase64Encoded);
    const line = `${JSON.stringify(bare || unasked ? [form, head, { bare, unasked }] : [form, head])}\n`;

    const sizeBytes = Buffer.byteLength(content);
    const bytes = Buffer.allocUnsafe(Buffer.byteLength(line) + sizeBytes);
    const lineEnd = bytes.write(line);
    if (typeof content === 'string') bytes.write(content, lineEnd);
    else bytes.set(content, lineEnd);
    return { status, sizeBytes, bytes };
  } catch {
    // Lambda could not serialise it either, but the operation has run.
    return { status, sizeBytes: 0 };
  }
}

export function fromResult(bytes: Buffer): StoredReply {
  const lineEnd = bytes.indexOf(NEWLINE);
  const [form, head, notes] = JSON.parse(bytes.toString('utf8', 0, lineEnd)) as [
    BodyForm,
    HttpResponse,
    object?,
  ];
  if (form === 'none') return { ...notes, response: head };
  const content = bytes.subarray(lineEnd + 1);
  const body =
    form === 'bytes' ? Buffer.from(content) : content.toString(form === 'base64' ? 'base64' : 'utf8');
  return { ...notes, response: { ...head, body: form === 'json' ? JSON.parse(body as string) : body } };
}

export function addHeaders(
  response: HttpResponse,
  added: Record<string, string>,
  asLists = false,
): HttpResponse {
  if (!asLists) return { ...response, headers: { ...response.headers, ...added } };
  const lists = Object.entries(added).map(([name, value]) => [name, [value]]);
  return { ...response, multiValueHeaders: { ...response.multiValueHeaders, ...Object.fromEntries(lists) } };
}

function storable<Value>(headers: Record<string, Value>): Record<string, Value> {
  const kept = { ...asSerialised(headers) };
  for (const name in kept) if (NEVER_STORED.test(name)) delete kept[name];
  return kept;
}

/** A body that is not text yet is for a serialiser around the handler, which gets it again in a replay. */
function encodeBody(body: unknown, isBase64Encoded: unknown): { form: BodyForm; content: string | Buffer } {
  if (body === undefined) return { form: 'none', content: '' };
  if (ArrayBuffer.isView(body)) return { form: 'bytes', content: bytesOf(body) };
  if (typeof body === 'string') {
    const decoded = isBase64Encoded ? fromBase64(body) : undefined;
    if (decoded) return { form: 'base64', content: decoded };
    if (body.isWellFormed()) return { form: 'text', content: body };
  }
  return { form: 'json', content: JSON.stringify(body) };
}
