import { joined } from '../../core/base/bytes.ts';
import { isBodyOver, readBody } from '../../http/body.ts';
import { type BodySource, bodyGone, declaredBytes, type HeaderMap } from '../app/request.ts';

/**
 * The body of a `Request`. `read` is called at most once, and gives bytes, text, a parsed value, or `undefined` if
 * something has read the body and kept no copy. It may stop just past `maxBytes`.
 */
export function bodyFrom(headers: HeaderMap, read: (maxBytes: number) => Promise<unknown>): BodySource {
  let reading: Promise<unknown> | undefined;

  function received(maxBytes = Infinity): Promise<unknown> {
    reading ??= read(maxBytes);
    return reading;
  }

  return {
    received,
    async isBodyOver(maxBytes) {
      const declared = declaredBytes(headers);
      return declared === undefined
        ? isBodyOver(maxBytes, (await received(maxBytes)) ?? '')
        : declared > maxBytes;
    },
    async body() {
      const body = await received();
      if (body === undefined) throw bodyGone();
      return readBody(body);
    },
  };
}

/** Node 22.15 cancels a request's body when its clone is collected. */
const clones = new WeakMap<Request, Request>();

/** Reads a clone, so that the request itself stays unread and whole, even if it is longer than `maxBytes`. */
export async function readClone(request: Request, maxBytes: number): Promise<Buffer | undefined> {
  if (request.bodyUsed || request.body?.locked) return undefined;
  if (!request.body) return Buffer.alloc(0);
  const clone = request.clone();
  clones.set(request, clone);
  const reader = (clone.body as ReadableStream<Uint8Array>).getReader();
  const chunks: Uint8Array[] = [];
  for (let sizeBytes = 0; sizeBytes <= maxBytes; ) {
    const { done, value } = await reader.read();
    if (done) return joined(chunks);
    chunks.push(value);
    sizeBytes += value.length;
  }
  // The clone would keep all that the handler goes on to read. This settles only when the request's own body does.
  reader.cancel().catch(() => {});
  return joined(chunks);
}
