import { logError } from '../../core/base/log.ts';
import { LONGEST_RUN_MS } from '../../core/call/settings.ts';
import { MAX_BODY_BYTES } from '../../http/body.ts';
import type { HttpEnding } from '../../http/ending.ts';
import type { HttpVerdict, Next } from '../../http/protect.ts';
import type { Reply } from '../../http/response.ts';
import type { HandedOver } from '../hand-over.ts';
import { declaredBytes, type HeaderMap } from './request.ts';
import { type Head, type Outgoing, outgoingOf, replyOf, withHeaders } from './response.ts';

/** A call of `protect` that is waiting for the handler to end. */
type Protection = Extract<HandedOver<Parameters<Next>, HttpEnding, HttpVerdict>, { end: unknown }>;

/** Implemented for Nest, where the adapter sees the handler start and end. Other adapters see only a response. */
export interface HandlerObserver {
  /** How the request really ended, given the ending that its response shows. */
  ending(shown: HttpEnding): HttpEnding;
  /** If something else responded while the handler still runs, this resolves to the handler's own ending. */
  lateEnding(shown: HttpEnding): Promise<HttpEnding> | undefined;
}

/**
 * Collects a handler's response for the record. `whole`, `finish`, `abandon` and `breakOff` each end it, and only the
 * first call has an effect. They resolve once the record is written, to the refusal that replaces the response, if any.
 */
export class Recording {
  /** What the framework has shown of errors and timers. */
  readonly seen: { -readonly [Name in keyof HttpEnding]: HttpEnding[Name] } = {};
  observer: HandlerObserver | undefined;
  readonly #protection: Protection;
  readonly #presetHeaders: HeaderMap;
  readonly #ended = Promise.withResolvers<void>();
  #head: Head | undefined;
  #chunks: Uint8Array[] = [];
  #sizeBytes = 0;
  #timer: NodeJS.Timeout | undefined;
  #ending: Promise<Outgoing | undefined> | undefined;

  constructor(protection: Protection, presetHeaders: HeaderMap) {
    this.#protection = protection;
    this.#presetHeaders = presetHeaders;
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  /** Resolves when nothing more of the response is needed. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** Whether a refusal is already known to replace the response that has begun, so that none of it may be sent. */
  isRefused(): boolean {
    return this.#protection.given[0].refusal(this.#head?.status) !== undefined;
  }

  /** The handler's head as it is to be sent: a 4xx that leaves the operation unfinished asks for a retry. */
  headToSend(head: Head): Head {
    if (head.status < 400) return head;
    const shown = { ...this.seen, reply: replyOf({ ...head, body: undefined }, {}) };
    const added = this.#protection.given[0].addedHeaders(this.observer?.ending(shown) ?? shown);
    return added ? { status: head.status, headers: withHeaders(head.headers, added) } : head;
  }

  /** The handler has thrown, and the framework is yet to make a response of it. */
  noteError(error: unknown): void {
    this.seen.threw = { error };
    this.#protection.given[0].noteHandlerEnd();
  }

  /** The client has gone. A response that is to be stored is recorded on, for the retry. */
  noteHangUp(): void {
    if (this.#protection.given[0].isBarred) this.abandon();
  }

  /** Ends the recording with a response that was sent in one piece. */
  whole(response: Outgoing, keepsKind?: boolean): Promise<Outgoing | undefined> {
    return this.#end(() => replyOf(response, this.#presetHeaders, keepsKind));
  }

  /** Starts to record a response that is sent in chunks. */
  begin(head: Head): void {
    this.#head = head;
    // The lease is not renewed for ever, and a handler that has answered must not run again.
    if (!this.hasEnded) this.#timer ??= setTimeout(() => this.abandon(), LONGEST_RUN_MS).unref();
  }

  /** Says whether the client would take this chunk for the last, so that it must wait for the record. */
  add(chunk: Uint8Array): boolean {
    this.#sizeBytes += chunk.length;
    if (this.#sizeBytes > MAX_BODY_BYTES) this.abandon();
    if (!this.hasEnded) this.#chunks.push(chunk);
    return this.#sizeBytes >= (declaredBytes(this.#head?.headers ?? {}) ?? Infinity);
  }

  finish(): Promise<Outgoing | undefined> {
    return this.#end(() =>
      replyOf({ ...(this.#head as Head), body: Buffer.concat(this.#chunks) }, this.#presetHeaders),
    );
  }

  /** Ends the recording without the full response. If it has begun, its status still says whether the work was done. */
  abandon(): Promise<Outgoing | undefined> {
    return this.#end(() => this.#head && { status: this.#head.status });
  }

  /** Ends the recording of a response that will never be whole, because what was writing it has failed. */
  breakOff(): Promise<Outgoing | undefined> {
    this.seen.brokeOff = this.#head !== undefined;
    return this.abandon();
  }

  #end(reply: () => Reply | undefined): Promise<Outgoing | undefined> {
    if (this.#ending) return this.#ending;
    clearTimeout(this.#timer);
    this.#ended.resolve();
    this.#ending = this.#settle({ ...this.seen, reply: reply() });
    // Whoever ends the response hears of a failure; those who only gave up on it need not.
    this.#ending.catch(() => {});
    this.#chunks = [];
    return this.#ending;
  }

  async #settle(shown: HttpEnding): Promise<Outgoing | undefined> {
    const late = this.observer?.lateEnding(shown);
    if (late) {
      // A timer's answer must not wait for the handler that it gave up on, but the lock must.
      late
        .then(this.#protection.end)
        .catch((error) => logError('The key could not be settled.', undefined, error));
      return undefined;
    }
    const verdict = await this.#protection.end(this.observer?.ending(shown) ?? shown);
    return 'response' in verdict ? outgoingOf(verdict.response, this.#presetHeaders) : undefined;
  }
}
