import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { IdempotencyContext } from '../../core/attempt/context.ts';
import { KEY_HEADER } from '../../http/key.ts';
import type { HttpSettings } from '../../http/options.ts';
import { type Admitted, admit } from '../app/admit.ts';
import { nodeBody, parsedLeftovers } from '../app/node-body.ts';
import { recordResponse } from '../app/node-response.ts';
import type { Recording } from '../app/recording.ts';
import { relay } from '../app/relay.ts';
import type { BodySource, Invocation } from '../app/request.ts';
import {
  type CommittedResponse,
  committedOf,
  copyOf,
  type Head,
  isCopyOf,
  isSameValue,
  type Outgoing,
  replyOf,
} from '../app/response.ts';
import { shadow } from '../app/shadow.ts';
import { type Done, type Handler, prependHooks, type RouteContext, routeContextOf } from './route.ts';

const REQUEST_STATE = Symbol('request state');
type RequestWithState = FastifyRequest & { [REQUEST_STATE]?: FastifyRequestState };

const watched = new WeakSet<RouteContext>();

/** One request on its way through Fastify's hooks. */
export class FastifyRequestState {
  static of(request: RequestWithState): FastifyRequestState | undefined {
    return request[REQUEST_STATE];
  }

  /** Shows each request's state its response and its errors, before any other hook of the route sees them. */
  static #watch(route: RouteContext): void {
    if (watched.has(route)) return;
    watched.add(route);
    prependHooks(route, {
      preSerialization(request, _reply, payload, done) {
        FastifyRequestState.of(request)?.noteAnswer();
        done(null, payload);
      },
      onError(request, _reply, error, done) {
        FastifyRequestState.of(request)?.noteError(error);
        done();
      },
      onSend(request, _reply, payload, done) {
        const state = FastifyRequestState.of(request);
        if (state) state.send(payload, done);
        else done(null, payload);
      },
    });
  }

  readonly #settings: HttpSettings;
  readonly #isOn: boolean;
  readonly #request: FastifyRequest;
  readonly #reply: FastifyReply;
  readonly #source: BodySource;
  /** A replay or a refusal, on its way to the onSend hooks. */
  #answer: Outgoing | undefined;
  /** Until the handler's response has reached the onSend hooks. */
  #recording: Recording | undefined;
  #leaveRawResponse: (() => void) | undefined;
  #hasAnswered = false;

  constructor(settings: HttpSettings, isOn: boolean, request: RequestWithState, reply: FastifyReply) {
    FastifyRequestState.#watch(routeContextOf(request));
    request[REQUEST_STATE] = this;
    this.#settings = settings;
    this.#isOn = isOn;
    this.#request = request;
    this.#reply = reply;
    this.#source = nodeBody(request.raw, reply.raw, parsedLeftovers(request.raw, request));
  }

  /** Keeps the bytes of a body that may have to be compared. Resolves to false if it has refused the request. */
  async beforeParsing(): Promise<boolean> {
    if (!this.#isOn || this.#settings.mode === 'off') return true;
    if (this.#settings.mode === 'enforce')
      return (await this.#keepBody()) || (await this.enter()) !== undefined;
    // The rules meet the same size or error after the app's hooks, where they are observed.
    await this.#keepBody().catch(() => {});
    return true;
  }

  /** Resolves to whether the body is within the limit. */
  async #keepBody(): Promise<boolean> {
    const { maxBodyBytes, methods, key } = this.#settings;
    const { method, headers } = this.#request;
    if (await this.#source.isBodyOver(maxBodyBytes)) return false;
    if (methods.includes(method) && (key || KEY_HEADER in headers)) await this.#source.received();
    return true;
  }

  /** Resolves as Fastify expects of a handler. A reply is a promise of its own end. */
  async run(handler: Handler): Promise<unknown> {
    const reply = this.#reply;
    const admitted = await this.enter();
    if (!admitted) return reply;
    this.#offer(admitted.idempotency);
    let payload: unknown;
    try {
      const result = handler(this.#request, reply);
      if (result === undefined) return reply;
      payload = await result;
    } catch (error) {
      if (admitted.answerError?.(error)) return reply;
      throw error;
    }
    if (payload !== undefined || !admitted.recording) return payload;
    // Fastify would cut a stream short with an empty response, and send none to a client that has gone.
    return this.#isAnswered() ? reply : reply.send();
  }

  /** The handler has answered, though serialising that may still fail. */
  noteAnswer(): void {
    this.#hasAnswered = true;
    if (this.#recording && !this.#recording.seen.threw)
      this.#recording.seen.statuses = [this.#reply.statusCode];
  }

  noteError(error: unknown): void {
    if (!this.#recording) return;
    this.#recording.noteError(error);
    if (Object(error).code === 'FST_ERR_HANDLER_TIMEOUT') this.#recording.seen.timedOut = true;
  }

  /** The first onSend hook. */
  send(given: unknown, done: Done): undefined {
    const [answer, recording, reply] = [this.#answer, this.#recording, this.#reply];
    this.#answer = this.#recording = undefined;
    this.#hasAnswered = true;
    if (answer) return done(null, answer.body);
    if (!recording) return done(null, given);
    this.#leaveRawResponse?.();

    const payload = this.#unwrapped(given);
    const head = { status: reply.statusCode, headers: copyOf(reply.getHeaders()) };
    const isWhole = payload === undefined || typeof payload === 'string' || Buffer.isBuffer(payload);
    if (!isWhole) recording.begin(head);
    if (!isWhole && isStream(payload)) {
      const isRefused = recording.isRefused();
      if (!isRefused) this.#setHead(recording.headToSend(head));
      const stream = relay(
        Symbol.asyncIterator in payload ? payload : new Readable().wrap(payload),
        recording,
      );
      if (!isRefused) return done(null, stream);
      stream.destroy();
    }

    // A handler that has called `send` and goes on must find the reply sent, as it would without this wait.
    const unshadow = shadow(reply, { sent: true });
    // Whoever awaits the reply then goes on at once. If Fastify found it unsent after that, it would send an empty one.
    const turnEnded = nextTurn();
    (isWhole ? recording.whole({ ...head, body: payload }, true) : recording.abandon())
      .finally(() => turnEnded)
      .finally(unshadow)
      .then((refusal) => {
        this.#setHead(refusal ?? recording.headToSend(head));
        done(null, refusal ? refusal.body : (payload ?? (given && null)));
      })
      .catch(done);
  }

  /** Claims the key and starts to record. Resolves to `undefined` if the request is answered instead. */
  async enter(): Promise<Admitted | undefined> {
    const [request, reply] = [this.#request, this.#reply];
    const admitted = await admit(
      this.#settings,
      {
        native: [request],
        method: this.#isOn ? request.method : undefined,
        target: request.originalUrl,
        host: request.headers.host ?? (request.headers[':authority'] as string | undefined),
        headers: request.headers,
        rawHeaders: () => request.raw.rawHeaders,
        invocation: (request as { awsLambda?: Invocation }).awsLambda,
        source: this.#source,
      },
      {
        headers: () => copyOf(reply.getHeaders()),
        isAnswered: () => this.#isAnswered(),
        answer: (response) => {
          this.#answer = response;
          this.#setHead(response);
          // The body joins at the onSend hooks, so that it is not serialised again.
          reply.send();
        },
        committed: (given, presetHeaders) => replyOf(this.#spelledOut(given), presetHeaders, true),
      },
    );
    this.#recording = admitted?.recording;
    // A handler may write to `reply.raw`, which no hook sees.
    if (this.#recording) this.#leaveRawResponse = recordResponse(reply.raw, this.#recording);
    return admitted;
  }

  #isAnswered(): boolean {
    return this.#hasAnswered || this.#reply.sent || this.#reply.raw.headersSent;
  }

  /** Serialises the argument of `commit` with the route's response schema, which may be what removes a secret. */
  #spelledOut(given: unknown): ReturnType<typeof committedOf> {
    const reply = this.#reply;
    return committedOf(given, reply.getHeaders(), (body, statusCode) => {
      const unshadow = shadow(reply.raw, { statusCode });
      try {
        return reply.serialize(body) as string;
      } finally {
        unshadow();
      }
    });
  }

  /** Sets `request.idempotency`, and makes `send` treat what `commit` returned as a response, not as a body. */
  #offer(idempotency: IdempotencyContext): void {
    const reply = this.#reply;
    const { send } = reply;
    let committed: CommittedResponse | undefined;
    this.#request.idempotency = {
      ...idempotency,
      async commit(given, writes) {
        committed = await idempotency.commit(given, writes);
        // A wrapper around the handler may send it in a shape of its own, and a 402 must not leave as a 200.
        if (!reply.sent) reply.code(given.statusCode);
        return given;
      },
    };
    reply.send = (payload?: unknown) => {
      if (!committed || !isCopyOf(committed, payload) || reply.sent) return send.call(reply, payload);
      // A serialiser may have redacted its copy, but can only have spoiled bytes.
      const { body } = ArrayBuffer.isView(committed.body) ? committed : payload;
      this.#setHead(this.#spelledOut({ ...payload, body }));
      return send.call(reply, body);
    };
  }

  /** Fastify takes a `Response` apart only after the hooks. */
  #unwrapped(payload: unknown): unknown {
    if (Object(payload)[Symbol.toStringTag] !== 'Response') return payload ?? undefined;
    const { status, headers, body } = payload as Response;
    this.#reply.code(status);
    for (const [name, value] of headers) if (!FROM_UPSTREAM.test(name)) this.#reply.header(name, value);
    return body ?? undefined;
  }

  #setHead({ status, headers }: Head): void {
    const reply = this.#reply.code(status);
    const current = reply.getHeaders();
    for (const name of new Set([...Object.keys(current), ...Object.keys(headers)])) {
      if (isSameValue(current[name], headers[name])) continue;
      if (name in current) reply.removeHeader(name);
      if (headers[name] !== undefined) reply.header(name, headers[name]);
    }
  }
}

/** In a fetched `Response`, these describe another connection. */
const FROM_UPSTREAM = /^(?:connection|keep-alive|transfer-encoding|content-length)$/;

function isStream(payload: unknown): payload is Readable {
  return 'pipe' in Object(payload) || 'getReader' in Object(payload);
}
