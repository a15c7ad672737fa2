import type { ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import { bytesOf } from '../../core/base/bytes.ts';
import { logError } from '../../core/base/log.ts';
import type { Recording } from './recording.ts';
import { cutOff } from './relay.ts';
import type { HeaderMap } from './request.ts';
import { copyOf, type Head, hasBody, isSameValue, type Outgoing } from './response.ts';
import { shadow } from './shadow.ts';

type Method = (...args: unknown[]) => unknown;
type Methods = Record<'writeHead' | 'flushHeaders' | 'write' | 'end' | 'destroy' | 'emit', Method>;

/** A head that is held back must act as one that has left, so that a route which sends twice stops there. */
const AS_IF_SENT = {
  headersSent: true,
  setHeader: refuseHeaders,
  appendHeader: refuseHeaders,
  removeHeader: refuseHeaders,
  // Sessions and older compression call this before each write, for as long as Node itself has no head.
  _implicitHeader() {},
};

function refuseHeaders(): never {
  const error = new Error('The headers cannot change, because the response has already been sent.');
  throw Object.assign(error, { code: 'ERR_HTTP_HEADERS_SENT' });
}

/** Replaces the response's status and headers. */
export function setHead(res: ServerResponse, { status, headers }: Head): void {
  res.statusCode = status;
  for (const name of res.getHeaderNames()) if (headers[name] === undefined) res.removeHeader(name);
  for (const [name, value] of Object.entries(headers)) {
    if (value !== undefined && !isSameValue(res.getHeader(name), value)) res.setHeader(name, value);
  }
}

export function send(res: ServerResponse, response: Outgoing, end: Method = res.end as Method): void {
  setHead(res, response);
  if (hasBody(response.status)) res.setHeader('Content-Length', Buffer.byteLength(response.body ?? ''));
  end.call(res, response.body);
}

/**
 * Records what is written to a Node response, and delays its end until the record is written. A replay passes
 * through the wrappers that are already on `res`, but not through those that later middleware adds.
 * Call the returned function if the response is recorded in another way. Calls then pass straight through.
 */
export function recordResponse(
  res: ServerResponse,
  recording: Recording,
  beforeEnd?: () => void,
): () => void {
  const methods = res as unknown as Methods;
  const { flushHeaders, write, end, destroy, emit } = methods;
  const { socket } = res.req;
  /** Over HTTP/2, a request has a stream of its own on a shared socket. */
  const { stream } = res as { stream?: { readonly destroyed: boolean } };
  /**
   * `held`: the handler has ended the response. `relayed`: calls pass through, but a hang-up is still hidden.
   * `aside`: everything passes through.
   */
  let state: 'recording' | 'held' | 'relayed' | 'aside' = 'recording';
  let head: Head | undefined;
  let isOpen = false;
  let isGone = false;
  /** The events of a hang-up, kept back until the response is recorded. */
  const owedEvents: unknown[] = [];
  /** True while an original method runs. It may call the other methods, and those calls must not be recorded. */
  let isPassing = false;
  let unshadowHead = (): void => {};
  const unsent: Uint8Array[] = [];

  function pass(method: Method, ...args: unknown[]): unknown {
    isPassing = true;
    try {
      return method.apply(res, args);
    } finally {
      isPassing = false;
    }
  }

  /** As Node does before the first byte. Later middleware adds its headers in this call. */
  function fixHead(): Head {
    if (!head) res.writeHead(res.statusCode);
    return head ?? noteHead();
  }

  function noteHead(): Head {
    head = { status: res.statusCode, headers: copyOf(res.getHeaders()) };
    recording.begin(head);
    unshadowHead = shadow(res, AS_IF_SENT);
    return head;
  }

  /** Whether bytes can go to the client now. The head waits until then, so that a refusal can replace it. */
  function open(): boolean {
    if (isGone || (!isOpen && recording.isRefused())) return false;
    if (!isOpen) {
      unshadowHead();
      setHead(res, recording.headToSend(head as Head));
    }
    isOpen = true;
    return true;
  }

  function stepAside(): void {
    state = 'aside';
    unshadowHead();
    if (isGone) Object.assign(res, { destroyed: true, _closed: true });
    isGone = false;
    for (const event of owedEvents.splice(0)) emit.call(res, event);
  }

  /** So that a pipe or a loop goes on to the end of what is to be stored. */
  function hideHangUp(): void {
    isGone = true;
    Object.assign(res, { destroyed: false, _closed: false });
  }

  async function finish(
    fixed: Head,
    rest: Uint8Array | string | undefined,
    callback: unknown,
  ): Promise<void> {
    state = 'held';
    beforeEnd?.();
    // Express closes the socket for an error after the response, and a route does so to stop an upload. Both take
    // the response to have left.
    let mustClose = false;
    const { destroy: close } = socket;
    const unshadowSocket = shadow(stream ? {} : socket, {
      destroy(error?: Error) {
        if (state !== 'held' || error) return close.call(socket, error);
        mustClose = true;
        return socket;
      },
      end() {
        mustClose = true;
        return socket;
      },
    });
    const unshadowEnd = shadow(res, { writableEnded: true });
    const isAllAtOnce = !isOpen && unsent.length === 0;
    if (!isAllAtOnce && rest) recording.add(Buffer.from(rest));
    const refusal = await (isAllAtOnce
      ? recording.whole({ ...fixed, body: typeof rest === 'object' ? bytesOf(rest) : rest })
      : recording.finish()
    ).finally(() => {
      unshadowEnd();
      unshadowSocket();
      stepAside();
    });

    if (refusal && isOpen) res.destroy(cutOff());
    else if (refusal) {
      res.statusMessage = '';
      send(res, refusal, end);
    } else {
      if (!isOpen) setHead(res, recording.headToSend(fixed));
      const last = unsent.length > 0 ? Buffer.concat([...unsent, Buffer.from(rest ?? '')]) : rest;
      if (typeof callback === 'function') res.once('finish', callback as Method);
      end.call(res, last);
    }
    if (mustClose) socket.end();
  }

  const recorders: Methods = {
    writeHead(status, ...rest) {
      if (head) refuseHeaders();
      // As Node reads it. Node's own check would come after the record was written, with nobody left to hear.
      const code = (status as number) | 0;
      if (code < 100 || code > 999) throw new RangeError(`Invalid status code: ${status}`);
      res.statusCode = code;
      if (typeof rest[0] === 'string') res.statusMessage = rest.shift() as string;
      addHeaders(res, (rest[0] ?? rest[1]) as HeaderMap | unknown[] | undefined);
      noteHead();
      return res;
    },
    flushHeaders() {
      fixHead();
      // With no body to come, the head is the whole response.
      const isAll = !hasBody(res.statusCode) || recording.add(Buffer.alloc(0));
      if (state === 'recording' && !isAll && open()) pass(flushHeaders);
    },
    write(...args) {
      if (state === 'held') return false;
      const { content, callback } = contentOf(args);
      // A copy, because the writer may use its buffer again.
      const chunk = Buffer.from(content as Uint8Array);
      const { status } = fixHead();
      const isLast = recording.add(chunk) || !hasBody(status);
      if (isGone && recording.hasEnded) stepAside();
      else if (isLast || !open()) unsent.push(chunk);
      // The chunks are kept anyway, so until then a slow client need not hold the writer up.
      else if (recording.hasEnded) return pass(write, chunk, ...(callback ? [undefined, callback] : []));
      else pass(write, chunk);
      if (callback) process.nextTick(callback);
      return true;
    },
    end(...args) {
      if (state === 'held') return res;
      const { content, callback } = contentOf(args);
      if (content && typeof content !== 'string' && !ArrayBuffer.isView(content)) return pass(end, content);
      finish(fixHead(), content || undefined, callback).catch((error: Error) => {
        logError('The response could not be sent.', undefined, error);
        recording.abandon();
        stepAside();
        destroy.call(res, error);
      });
      return res;
    },
    destroy(error) {
      if (state === 'held') return res;
      // With no response begun, nothing says that the work has stopped.
      if (!head) recording.seen.timedOut = true;
      stepAside();
      const cut = (): unknown => destroy.call(res, error);
      recording.breakOff().then(cut, cut);
      return res;
    },
    emit(...args) {
      // Over HTTP/2 a hang-up also emits `finish`, at which a pipe lets go of the response.
      const isHangUp = args[0] === 'close' || (args[0] === 'finish' && stream);
      if (!isHangUp || state === 'held') return emit.apply(res, args);
      recording.noteHangUp();
      const isByClient = stream || socket.readableEnded || 'syscall' in Object(socket.errored);
      if (recording.hasEnded || (head && !isByClient)) {
        // Express closes the socket after an error, but so does a server's timer while the handler runs on.
        if (!recording.seen.threw) recording.seen.timedOut = true;
        recording.breakOff();
        stepAside();
        return emit.apply(res, args);
      }
      owedEvents.push(args[0]);
      hideHangUp();
      // A writer that waits for room would otherwise wait for ever.
      return emit.call(res, 'drain');
    },
  };

  for (const name of Object.keys(recorders) as (keyof Methods)[]) {
    const original = methods[name];
    methods[name] = (...args) => {
      const isWatched = state === 'relayed' ? name === 'emit' : state !== 'aside';
      const isOurs = isWatched && !isPassing && !(isOpen && name === 'writeHead');
      return isOurs ? recorders[name](...args) : original.apply(res, args);
    };
  }
  res.on('pipe', (source: Readable) => {
    if (state !== 'recording') return;
    if (!head) recording.begin({ status: res.statusCode, headers: {} });
    // A plain pipe does not tell its destination that the source has failed.
    source.once('close', () => {
      if (source.readableEnded !== false || state !== 'recording') return;
      recording.breakOff();
      if (isGone) stepAside();
    });
  });
  // An unread body outlasts its client, and keeps the request from emitting `close` until it is let go.
  res.once('close', () => recording.hasEnded && res.req.resume());
  if ((stream ?? res).destroyed) hideHangUp();
  return () => {
    state = 'relayed';
    unshadowHead();
    // Nest destroys a stream that it is sending when the response closes, and the rest would not be stored.
    recording.ended.then(stepAside);
  };
}

/** The arguments of `write` and `end`. Text is left as it is only if it is UTF-8. */
function contentOf(args: unknown[]): {
  content: Uint8Array | string | undefined;
  callback: Method | undefined;
} {
  const callback = args.find((argument) => typeof argument === 'function') as Method | undefined;
  const [given, encoding] = args;
  const isOtherText =
    typeof given === 'string' && typeof encoding === 'string' && !/^utf-?8$/i.test(encoding);
  const content = isOtherText ? Buffer.from(given, encoding as BufferEncoding) : given;
  return { content: content === callback ? undefined : (content as Uint8Array | string), callback };
}

/** `writeHead` takes a map, a list of pairs, or names and values in turn. */
function addHeaders(res: ServerResponse, headers: HeaderMap | unknown[] | undefined): void {
  if (!Array.isArray(headers)) {
    for (const [name, value] of Object.entries(headers ?? {})) res.setHeader(name, value as string);
    return;
  }
  const list = (Array.isArray(headers[0]) ? headers.flat() : headers) as string[];
  for (let at = 0; at < list.length; at += 2) res.removeHeader(list[at] as string);
  for (let at = 0; at < list.length; at += 2) res.appendHeader(list[at] as string, list[at + 1] as string);
}
