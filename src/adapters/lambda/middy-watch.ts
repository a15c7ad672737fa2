/**
 * No Middy hook is sure to see the response last, or to run at all. But Middy passes every step through
 * `request.response` and `request.error`, so for one request those two become accessors.
 *
 * This relies on what Middy 4 to 7 do:
 * - The handler's result is assigned to `response` before any `after` hook runs.
 * - A throw assigns `undefined` to `response`, then the error to `error`, then runs every `onError` hook.
 * - A hook's return value is put in `response`, and ends the chain. From Middy 6, it is put in `earlyResponse` first.
 * - The last step is `return request.response` in an async function, which calls a `then` that it finds there.
 */
import type { HttpEnding } from '../../http/ending.ts';
import type { Replacement } from '../../http/verdict.ts';
import type { Source } from './event.ts';
import {
  fixedAnswer,
  type GuardedAnswer,
  guardAnswer,
  isUnserialised,
  withBrowserHeadersOf,
  withTextBody,
} from './guarded-answer.ts';
import { EarlyReturnSigns } from './middy-early-return.ts';
import type { TimerFacts } from './middy-timeout.ts';
import { refusalFor, replyOf, statusOf } from './reply.ts';

/** As much of Middy's request as is used, so that these types need no particular Middy. */
export interface MiddyRequest<Event = unknown, RequestContext = unknown> {
  event: Event;
  context: RequestContext;
  response: unknown;
  error: unknown;
  earlyResponse?: unknown;
  internal?: Record<string, unknown>;
}

/** The lock that a request holds. `tell` and `refusal` return what must replace the handler's response, if anything. */
interface HeldKey {
  readonly timer: TimerFacts;
  noteHandlerEnd(): void;
  withAddedHeaders(response: unknown, ending: HttpEnding): unknown;
  /** Brings the record in line with what has become of the request so far. */
  tell(ending: HttpEnding): Promise<Replacement | undefined>;
  refusal(): Replacement | undefined;
}

/** A registered symbol, so that two copies of this package see each other's watch. */
const WATCH = Symbol.for('idempotency-layer.watch');
type Watched = MiddyRequest & { [WATCH]: Watch };

const ACCESSORS: PropertyDescriptorMap = {};
for (const name of ['response', 'error'] as const) {
  ACCESSORS[name] = {
    get(this: Watched) {
      return this[WATCH][name];
    },
    set(this: Watched, value: unknown) {
      this[WATCH][name] = value;
    },
  };
}

export class Watch {
  readonly #request: MiddyRequest;
  readonly #source: Source;
  readonly #heldKey: HeldKey | undefined;
  /** Of what was assigned before an error: any of it may be the handler's result. */
  readonly #statuses: (number | undefined)[] = [];
  readonly #signs = new EarlyReturnSigns();
  #response: unknown;
  #error: unknown;
  #threw: HttpEnding['threw'];
  #guarded: GuardedAnswer | undefined;
  #isPastOwnHook = false;
  #lastStep: Promise<unknown> | undefined;

  static of(request: MiddyRequest): Watch | undefined {
    return (request as Partial<Watched>)[WATCH];
  }

  constructor(request: MiddyRequest, source: Source, heldKey: HeldKey | undefined) {
    this.#request = request;
    this.#source = source;
    this.#heldKey = heldKey;
    this.#response = request.response;
    (request as Watched)[WATCH] = this;
    Object.defineProperties(request, ACCESSORS);
  }

  /** Makes `replacement` the answer, whatever the hooks that are still to run do. */
  guard(replacement: Replacement | undefined): void {
    if (!replacement || this.#guarded) return;
    if ('problem' in replacement)
      this.#guarded = guardAnswer(refusalFor(this.#source, replacement), 'inner hooks');
    else if (!replacement.hooksDue) this.#guarded = fixedAnswer(replacement.response);
    else
      this.#guarded = guardAnswer(
        replacement.response,
        replacement.hooksDue === 'all' ? 'no hooks' : 'inner hooks',
      );
  }

  get response(): unknown {
    if (this.#lastStep) return this.#lastStep;
    const signs = this.#signs;
    if (!this.#isPastOwnHook) signs.noteRead();
    const mayHaveEnded = !this.#isPastOwnHook && signs.mayHaveEnded;
    if (this.#guarded) {
      // Any read may be Middy's last, and only then is it known that no hook will serialise the body.
      const answer = this.#guarded.read();
      return mayHaveEnded || isUnserialised(answer.body)
        ? lendThen(answer, () => this.#finish(answer))
        : answer;
    }
    if (!this.#isPastOwnHook && !mayHaveEnded) return this.#response;

    // Any read may be Middy's last. After one that cannot carry a `then`, it awaits nothing more.
    const carrier = carrierFor(this.#response);
    if (carrier) this.#response = lendThen(carrier, () => this.#finish(carrier));
    else if (this.#isPastOwnHook || signs.mayHaveEndedAfterHandler) this.#tellUnawaited(this.#response);
    return this.#response;
  }

  set response(value: unknown) {
    this.#heldKey?.noteHandlerEnd();
    const endsChain = 'earlyResponse' in this.#request && value === this.#request.earlyResponse;
    // A `before` hook may prepare headers, for a handler that then throws.
    const isOnlyHeaders = typeof value === 'object' && Object.keys(value ?? {}).join() === 'headers';
    const isPrepared = isOnlyHeaders && this.#statuses.length === 0;
    if (!this.#isPastOwnHook) this.#signs.noteAssigned(isPrepared ? undefined : value);
    if (!this.#threw && !endsChain && !isOnlyHeaders) this.#statuses.push(statusOf(value, this.#source));
    if (!this.#guarded) this.guard(this.#heldKey?.refusal());
    this.#guarded?.offer(value);
    this.#response = value;
    if (endsChain) this.#lastStep = this.#finish(value);
  }

  get error(): unknown {
    return this.#error;
  }

  set error(error: unknown) {
    // The `undefined` just assigned was Middy's reset, not a result.
    if (!this.#threw && this.#response === undefined) this.#statuses.pop();
    // Nothing is awaited after an `onError` hook throws, so what is certain by now is written without delay.
    const isRethrown = this.#threw && (error === this.#error || Object(error).originalError === this.#error);
    const isAfterHandler = !this.#threw && this.#statuses.length > 0;
    this.#threw ??= { error };
    this.#error = error;
    if (isRethrown || isAfterHandler) this.#tellUnawaited(undefined);
  }

  /** Later hooks may yet redact the response, so it is told here only if Middy's last step cannot be waited for. */
  async reachedOwnHook(): Promise<void> {
    if (!this.#threw && isThenable(this.#response)) {
      // Middy 7 awaits only a native promise. Another library's is not the handler's result yet.
      this.#statuses.pop();
      this.response = await this.#response;
    }
    if (!this.#threw) this.#statuses.push(statusOf(this.#response, this.#source));
    this.#isPastOwnHook = true;
    // Another throw would skip the last step, and a handler that has succeeded must not lose its marker.
    const threwAfterHandler = this.#threw && this.#statuses.length > 0;
    if (threwAfterHandler || this.#guarded || !carrierFor(this.#response)) await this.#tell(this.#response);
    this.#guarded?.innerHooksDone();
  }

  async #tell(response: unknown): Promise<HttpEnding> {
    const threw = this.#threw;
    const reply = isThenable(response) ? { status: undefined } : replyOf(response, this.#source);
    const isUnanswered = threw && response === undefined;
    const timer = this.#heldKey?.timer(threw?.error, this.#signs.isOldMiddy);
    const ending = { ...timer, reply: isUnanswered ? undefined : reply, threw, statuses: this.#statuses };
    const replacement = await this.#heldKey?.tell(ending);
    if (replacement && 'problem' in replacement)
      this.#guarded ??= guardAnswer(
        withBrowserHeadersOf(response, refusalFor(this.#source, replacement)),
        'all hooks',
      );
    else this.guard(replacement);
    return ending;
  }

  #tellUnawaited(response: unknown): void {
    this.#tell(response).catch(() => {});
  }

  /** Gives `response`, not the latest one: another request that returns the same object may call its `then`. */
  async #finish(response: unknown): Promise<unknown> {
    const ending = await this.#tell(this.#response);
    this.#lastStep = undefined;
    takeThenBack(response);
    const answer = this.#guarded
      ? withTextBody(this.#guarded.read())
      : this.#heldKey?.withAddedHeaders(response, ending);
    if (this.#threw && answer === undefined) throw this.#error;
    takeThenBack(answer);
    return answer;
  }
}

type Then = (resolve: (value: unknown) => void, reject: (error: unknown) => void) => void;

const lent = new WeakMap<object, Then>();
/** A getter, so that it falls silent even if a hook has frozen the object meanwhile. */
const LENT_THEN: PropertyDescriptor = {
  configurable: true,
  get(this: object) {
    return lent.get(this);
  },
};

function isThenable(value: unknown): boolean {
  return typeof Object(value).then === 'function' && !lent.has(value as object);
}

/** The object that can be lent a `then`. Frozen data is copied, but a copy would lose a class's methods. */
function carrierFor(value: unknown): object | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if ((value as { then?: unknown }).then !== lent.get(value)) return undefined;
  if (Object.isExtensible(value)) return value;
  if (Array.isArray(value)) return [...value];
  return (value.constructor?.name ?? 'Object') === 'Object' ? { ...value } : undefined;
}

/** Only until the running code pauses: other requests may share the object, and hooks may await it. */
function lendThen(carrier: object, last: () => Promise<unknown>): object {
  lent.set(carrier, (resolve, reject) => void last().then(resolve, reject));
  queueMicrotask(() => takeThenBack(carrier));
  return Object.defineProperty(carrier, 'then', LENT_THEN);
}

function takeThenBack(carrier: unknown): void {
  if (lent.delete(carrier as object)) Reflect.deleteProperty(carrier as object, 'then');
}
