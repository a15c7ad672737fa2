import { isObservable, lastValueFrom } from 'rxjs';
import { IdempotencyError } from '../../core/base/error.ts';
import type { HttpEnding } from '../../http/ending.ts';
import type { HttpSettings } from '../../http/options.ts';
import { mayRunAfterAnswer } from '../app/admit.ts';
import type { HandlerObserver, Recording } from '../app/recording.ts';

/** A controller's method under `@Idempotent()`. */
export interface Endpoint {
  readonly settings: HttpSettings;
  /** With `@Res()` the method sends the response, before or after it returns. */
  readonly answersItself: boolean;
}

type State = 'waiting' | 'running' | 'returned' | 'threw';

/**
 * One request's run of a controller's method. Interceptors, serialisers and filters stand between the method and
 * the response, so the response alone does not say whether the work was done, or has even stopped.
 */
export class MethodRun implements HandlerObserver {
  readonly #endpoint: Endpoint;
  readonly #recording: Recording;
  readonly #response: { readonly statusCode: number };
  #state: State = 'waiting';
  #running: Promise<unknown> | undefined;
  #threw: HttpEnding['threw'];
  #statusAtReturn: number | undefined;
  /** The state in which the interceptors stopped waiting for the method. A timer may do so during the claim. */
  #leftWhile: State | undefined = 'waiting';

  constructor(endpoint: Endpoint, recording: Recording, response: { readonly statusCode: number }) {
    this.#endpoint = endpoint;
    this.#recording = recording;
    this.#response = response;
    recording.observer = this;
  }

  /** Calls the method, and resolves to its result or the last value of its Observable. */
  async call(method: () => unknown): Promise<unknown> {
    // A timer has answered while the pipes ran, and the key may be free already.
    const isTooLate = this.#leftWhile === 'waiting' || this.#recording.hasEnded;
    if (isTooLate && !mayRunAfterAnswer(this.#endpoint.settings))
      throw new IdempotencyError(
        'lock_lost',
        'The method was not called, because its request was already answered.',
      );
    const { promise, resolve } = Promise.withResolvers<void>();
    // A retrying interceptor may call again while the try that it gave up on still runs.
    this.#running = Promise.all([this.#running, promise]);
    this.#state = 'running';
    this.#threw = this.#recording.seen.threw = undefined;
    try {
      const result = await method();
      // Nest unsubscribes when the client goes, which would stop the work half-way.
      const value = isObservable(result) ? await lastValueFrom(result) : result;
      this.#noteReturn();
      return value;
    } catch (error) {
      // After a timer's answer, a method that has done its work fails as it sends its own.
      if (Object(error).code === 'ERR_HTTP_HEADERS_SENT') this.#noteReturn();
      else this.#state = 'threw';
      this.#threw = { error };
      this.#recording.noteError(error);
      throw error;
    } finally {
      resolve();
    }
  }

  /** The interceptors begin to wait for the method, which an outer `retry()` makes them do again. */
  noteAwaited(): void {
    this.#leftWhile = undefined;
  }

  /** An error on its way to the filters: the method's, a pipe's or an inner interceptor's. */
  noteError(error: unknown): void {
    this.#threw ??= { error };
  }

  noteLeft(): void {
    this.#leftWhile = this.#state;
  }

  lateEnding(shown: HttpEnding): Promise<HttpEnding> | undefined {
    const isOwnAnswer = !shown.timedOut && (this.#endpoint.answersItself || !isFailure(shown));
    if (this.#leftWhile !== 'running' && (this.#state !== 'running' || isOwnAnswer)) return undefined;
    // By then the response has the timer's status, so a return is reported without a status.
    return this.#running?.then(() =>
      this.#statusAtReturn === undefined
        ? { threw: this.#threw, timedOut: false }
        : { statuses: [undefined] },
    );
  }

  ending(shown: HttpEnding): HttpEnding {
    const threw = this.#threw ?? shown.threw;
    // Without an error of a pipe's, this is a timer's answer, which says nothing of the request.
    if (this.#state === 'waiting' && this.#leftWhile && !threw) return { timedOut: false };
    if (this.#state === 'waiting') return { reply: shown.reply, threw, timedOut: false };
    const status = this.#statusAtReturn;
    // Fastify shows a filter's answer as it shows a method's, so its `statuses` are of no use here.
    if (status === undefined || (this.#endpoint.answersItself && !threw))
      return { ...shown, threw, statuses: [] };
    // An outer interceptor's error goes to the filters unseen, and only the changed status shows it.
    const failedLater = isFailure(shown) && shown.reply?.status !== status;
    return { ...shown, reply: failedLater ? undefined : shown.reply, threw, statuses: [status] };
  }

  #noteReturn(): void {
    this.#state = 'returned';
    this.#statusAtReturn = this.#response.statusCode;
  }
}

function isFailure({ reply }: HttpEnding): boolean {
  return (reply?.status ?? 500) >= 400;
}
