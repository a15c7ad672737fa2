import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest } from 'node:http2';
import { finished } from 'node:stream';
import { joined } from '../../core/base/bytes.ts';
import { type Body, isBodyOver, readBody } from '../../http/body.ts';
import { type BodySource, bodyGone, declaredBytes } from './request.ts';
import { shadow } from './shadow.ts';

/** What a parser that ran earlier has left of the body. */
export interface Leftovers {
  isOver(maxBytes: number): boolean;
  /** Throws unless it stands for the whole body. */
  body(): Body | Promise<Body>;
}

/** The body of a request on Node's server or under a Lambda adapter, left in place for the app's own parser. */
export function nodeBody(req: IncomingMessage, res: ServerResponse, leftovers: Leftovers): BodySource {
  let peeking: Promise<Buffer> | undefined;

  function peeked(maxBytes: number): Promise<Buffer> | undefined {
    const isTaken = req.readableDidRead || req.readableFlowing || req.readableEnded || req.readableEncoding;
    if (!isTaken) peeking ??= peek(req, res, maxBytes).finally(() => checkNotReset(req));
    return peeking;
  }

  function sizeBytes(): number | undefined {
    const mayBeUndeclared = req.headers['transfer-encoding'] || req.httpVersionMajor > 1;
    return declaredBytes(req.headers) ?? (mayBeUndeclared ? undefined : 0);
  }

  return {
    isBodyOver(maxBytes) {
      const declared = sizeBytes();
      if (declared !== undefined) return declared > maxBytes;
      return peeked(maxBytes)?.then((bytes) => bytes.length > maxBytes) ?? leftovers.isOver(maxBytes);
    },
    async received() {
      if (await peeked(Infinity)) outlastClient(req);
      else checkNotReset(req);
    },
    async body() {
      const bytes = await peeked(Infinity);
      if (bytes?.length) return readBody(bytes);
      const isWhole = bytes !== undefined || req.readableEnded;
      // A Lambda adapter may leave the stream empty and put the body in `req.body`, so the headers must agree.
      if (!req.readableDidRead && (isWhole ? !sizeBytes() : sizeBytes() === 0)) return readBody('');
      if (!isWhole) throw bodyGone();
      return leftovers.body();
    },
  };
}

/** For a parser that put its result in `body`. */
export function parsedLeftovers(
  req: IncomingMessage,
  request: { body?: unknown; rawBody?: unknown },
): Leftovers {
  // `rawBody` is where apps keep the bytes for a signature check. Parsing may have rounded their numbers.
  const kept = (): unknown => (isWritten(request.rawBody) ? request.rawBody : request.body);
  return {
    isOver: (maxBytes) => isBodyOver(maxBytes, kept() ?? ''),
    body() {
      const body = kept();
      if (!isWritten(body) && (body === undefined || isMultipart(req) || mayBeDefault(req, body)))
        throw bodyGone();
      return readBody(body);
    },
  };
}

export function isMultipart(req: IncomingMessage): boolean {
  return /^\s*multipart\//i.test(req.headers['content-type'] ?? '');
}

function isWritten(body: unknown): boolean {
  return typeof body === 'string' || ArrayBuffer.isView(body);
}

/** Some parsers leave `{}` for a body that they did not take. One that did take it has stopped listening. */
function mayBeDefault(req: IncomingMessage, body: unknown): boolean {
  if (typeof body !== 'object' || body === null || Array.isArray(body) || Object.keys(body).length > 0)
    return false;
  const wasParsed = req.readableFlowing && req.listenerCount('data') === 0;
  return !(wasParsed && /json/i.test(req.headers['content-type'] ?? ''));
}

/** Reads to the end, or to just past `maxBytes`, and puts it all back before the stream can say that it ended. */
function peek(req: IncomingMessage, res: ServerResponse, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  // No public property tells that the last byte has arrived but not been read.
  const hasArrived = (): boolean =>
    (req as unknown as { _readableState: { ended: boolean } })._readableState.ended;

  function take(): Buffer | undefined {
    if (!hasArrived()) req.read(0);
    while (req.readableLength > 0 && sizeBytes <= maxBytes) {
      const chunk: Buffer = req.read();
      chunks.push(chunk);
      sizeBytes += chunk.length;
    }
    if (!hasArrived() && sizeBytes <= maxBytes) return undefined;
    const bytes = joined(chunks);
    if (bytes.length > 0) req.unshift(bytes);
    // Node discards what is left of a body only if nothing has read from it.
    res.once('finish', () => req.resume());
    return bytes;
  }

  return new Promise((resolve, reject) => {
    if (req.destroyed) throw hungUp();
    const atOnce = take();
    if (atOnce) return resolve(atOnce);
    const stopWatching = finished(req, { writable: false }, (error) => {
      req.off('readable', onReadable);
      reject(error ?? hungUp());
    });
    function onReadable(): void {
      const bytes = take();
      if (!bytes) return;
      req.off('readable', onReadable);
      stopWatching();
      resolve(bytes);
    }
    req.on('readable', onReadable);
  });
}

/** Over HTTP/2, Node ends the body of a request that was reset as if it were whole. */
export function checkNotReset(req: IncomingMessage | undefined): void {
  const { stream } = Object(req) as Partial<Http2ServerRequest>;
  if (!stream?.aborted) return;
  // On Node 22.15, an answer to a stream that is closed but not yet destroyed throws, and ends the process.
  stream.destroy();
  throw hungUp();
}

/**
 * When a client hangs up, Node drops its unread body, and parsers skip a request whose socket is not readable.
 * The handler would then refuse a body that it never saw, and that refusal would be stored.
 */
function outlastClient(req: IncomingMessage): void {
  const { socket, destroy } = req;
  if (req.readableEnded || req.httpVersionMajor !== 1) return;
  // Lambda adapters and `inject` make up a socket, with a fixed `readable` or none, and it never hangs up.
  if (socket?.readable === undefined || Object.hasOwn(socket, 'readable')) return;
  // A parser that came earlier may have skipped the body already.
  if (!socket.readable) throw hungUp();
  req.once('end', shadow(socket, { readable: true }));
  req.destroy = (error) => (socket.destroyed && !req.readableEnded ? req : destroy.call(req, error));
}

function hungUp(): Error {
  return new Error('The client hung up before its request was read.');
}
