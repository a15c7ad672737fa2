import { type CallHandler, type ExecutionContext, Inject, type NestInterceptor } from '@nestjs/common';
import { catchError, defer, finalize, mergeMap, type Observable, of, tap } from 'rxjs';
import { ENDPOINTS, type Endpoint, type Endpoints } from './endpoints.ts';
import { MethodRun } from './method-run.ts';
import { enterPlatform, ignoreFurtherAnswers, type PlatformResponse } from './platform.ts';
import { type NestRequestState, REQUEST_STATE, withoutCommit } from './request-state.ts';
import { outlastClient } from './streams.ts';

export class IdempotencyInterceptor implements NestInterceptor {
  readonly #endpoints: Endpoints;
  /** A request comes twice under an outer `retry()`, or with the decorator on both its controller and method. */
  readonly #entries = new WeakMap<object, Promise<NestRequestState | undefined>>();

  constructor(endpoints: Endpoints) {
    this.#endpoints = endpoints;
  }

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const endpoint = this.#endpoints.of(context);
    if (!endpoint) return next.handle();
    const [request, response] = context.getArgs<[object, PlatformResponse]>();

    let isFirst = false;

    return defer(() => {
      isFirst = !this.#entries.has(request);
      const entry = this.#entries.get(request) ?? enter(endpoint, request, response);
      this.#entries.set(request, entry);
      return entry;
    }).pipe(
      mergeMap((state) => {
        if (!state) return of(undefined);
        const { run, answerError, within } = state;
        if (!run) {
          const answered = (error: unknown) =>
            answerError?.(error) ? ignoreFurtherAnswers(response) : Promise.reject(error);
          return next.handle().pipe(catchError(answered));
        }
        run.noteAwaited();
        // A second entry is inside the span already, and must keep what the app has added to the async context since.
        const results = isFirst ? within(() => next.handle()) : next.handle();
        return results.pipe(
          tap({
            next: (result) => outlastClient(result, response),
            error: (error) => run.noteError(error),
          }),
          finalize(() => run.noteLeft()),
        );
      }),
    );
  }
}
Inject(ENDPOINTS)(IdempotencyInterceptor, undefined, 0);

async function enter(
  { settings, answersItself }: Endpoint,
  request: object,
  response: PlatformResponse,
): Promise<NestRequestState | undefined> {
  const admitted = await enterPlatform(settings, request, response);
  if (!admitted) return ignoreFurtherAnswers(response);
  const idempotency = withoutCommit(admitted.idempotency);
  const run = admitted.recording && new MethodRun(admitted.recording, response, answersItself);
  const state = { idempotency, run, answerError: admitted.answerError, within: admitted.within };
  Object.assign(request, { idempotency, [REQUEST_STATE]: state });
  return state;
}
