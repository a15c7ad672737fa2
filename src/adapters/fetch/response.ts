import { setImmediate as nextTurn } from 'node:timers/promises';
import { joined } from '../../core/base/bytes.ts';
import { badCommit } from '../../core/base/error.ts';
import { MAX_BODY_BYTES } from '../../http/body.ts';
import type { Recording } from '../app/recording.ts';
import { relay } from '../app/relay.ts';
import type { HeaderMap } from '../app/request.ts';
import { type Head, hasBody, type Outgoing } from '../app/response.ts';

/** By its tag, because servers put classes of their own in the place of the global ones. */
export function isA(name: 'Request' | 'Response', value: unknown): boolean {
  return Object(value)[Symbol.toStringTag] === name;
}

/** A timer such as `hono/timeout` throws a 504 or a 408, however short its time. */
export function isTimeout(error: unknown): boolean {
  const { status } = Object(error) as { status?: unknown };
  return status === 504 || status === 408;
}

export function headOf({ status, headers }: Response): Head {
  const cookies = headers.getSetCookie();
  return {
    status,
    headers: { ...Object.fromEntries(headers), ...(cookies.length > 0 && { 'set-cookie': cookies }) },
  };
}

function pairsOf({ headers }: Head): [string, string][] {
  return Object.entries(headers).flatMap(([name, values]) =>
    [values ?? []].flat().map((value): [string, string] => [name, String(value)]),
  );
}

export function responseOf(response: Outgoing): Response {
  const { status, headers, body } = response;
  // As text, a body without a type would be given one.
  const content = typeof body === 'string' && !headers['content-type'] ? Buffer.from(body) : body;
  return new Response(hasBody(status) ? content : null, { status, headers: pairsOf(response) });
}

/** Reads the argument of `commit`. It adds the headers that are `set` so far, as Hono does only later. */
export async function committedOf(given: unknown, set: HeaderMap): Promise<Outgoing> {
  const response = Object(given) as Response;
  if (typeof response.clone !== 'function' || response.bodyUsed) {
    throw badCommit(
      'takes an unread Response, such as Response.json(sale, { status: 201 }), or c.json(sale, 201) in Hono',
    );
  }
  const body = Buffer.from(await response.clone().arrayBuffer());
  const { status, headers } = headOf(response);
  return { status, headers: { ...set, ...headers }, body };
}

/** Records the handler's response, and gives what to send in its place. */
export async function recorded(response: Response, recording: Recording): Promise<Response> {
  const { body, status, statusText } = response;
  const head = headOf(response);
  function again(content: Buffer | ReadableStream | null): Response {
    const toSend = recording.headToSend(head);
    return new Response(content, {
      status,
      statusText,
      headers: toSend === head ? response.headers : pairsOf(toSend),
    });
  }
  const content = body ? await readIfReady(body) : undefined;

  if (content === undefined || Buffer.isBuffer(content)) {
    const refusal = await recording.whole({ ...head, body: content });
    return refusal ? responseOf(refusal) : again(content ?? null);
  }
  recording.begin(head);
  const refusal = recording.isRefused() ? await recording.abandon() : undefined;
  const stream = relay(content, recording);
  if (!refusal) return again(ReadableStream.from(stream));
  stream.destroy();
  return responseOf(refusal);
}

/** Every `Response` has a stream. One that ends within this turn of the event loop was never really streamed. */
async function readIfReady(body: ReadableStream<Uint8Array>): Promise<Buffer | AsyncIterable<Uint8Array>> {
  const reader = body.getReader();
  const turnEnded = nextTurn(undefined);
  const chunks: Uint8Array[] = [];
  let reading = reader.read();
  for (let sizeBytes = 0; ; reading = reader.read()) {
    // A failure is met again by whoever reads on.
    const read = await Promise.race([reading, turnEnded]).catch(() => undefined);
    if (read?.done) return joined(chunks);
    if (!read || sizeBytes > MAX_BODY_BYTES) break;
    // Servers take text from a stream too.
    chunks.push(typeof read.value === 'string' ? Buffer.from(read.value) : read.value);
    sizeBytes += read.value.length;
  }

  return (async function* () {
    try {
      yield* chunks;
      for (let read = await reading; !read.done; read = await reader.read()) yield read.value;
    } finally {
      reader.cancel().catch(() => {});
    }
  })();
}
