import { type CallHandler, type ExecutionContext, Inject, type NestInterceptor } from '@nestjs/common';
import { catchError, defer, finalize, mergeMap, type Observable, of, tap } from 'rxjs';
import { ENDPOINTS, type Endpoints } from './endpoints.ts';
import { type Endpoint, MethodRun } from './method-run.ts';
import { enterPlatform, ignoreFurtherAnswers, type PlatformResponse } from './platform.ts';
import { type NestRequestState, REQUEST_STATE, withoutCommit } from './request-state.ts';
import { outlastClient } from './streams.ts';

type Entry = Promise<NestRequestState | undefined>;

export class IdempotencyInterceptor implements NestInterceptor {
  readonly #endpoints: Endpoints;
  /** A request comes twice under an outer `retry()`, or with the decorator on both its controller and method. */
  readonly #entry = Symbol('entry');

  constructor(endpoints: Endpoints) {
    this.#endpoints = endpoints;
  }

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const endpoint = this.#endpoints.of(context);
    if (!endpoint) return next.handle();
    const [request, response] = context.getArgs<[Record<symbol, Entry>, PlatformResponse]>();

    return defer(() => {
      request[this.#entry] ??= enter(endpoint, request, response);
      return request[this.#entry] as Entry;
    }).pipe(
      mergeMap((state) => {
        if (!state) return of(undefined);
        const { run, answerError } = state;
        if (!run) {
          const answered = (error: unknown) =>
            answerError?.(error) ? ignoreFurtherAnswers(response) : Promise.reject(error);
          return next.handle().pipe(catchError(answered));
        }
        run.noteAwaited();
        return next.handle().pipe(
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

async function enter(endpoint: Endpoint, request: object, response: PlatformResponse): Entry {
  const admitted = await enterPlatform(endpoint.settings, request, response);
  if (!admitted) return ignoreFurtherAnswers(response);
  const idempotency = withoutCommit(admitted.idempotency);
  const run = admitted.recording && new MethodRun(endpoint, admitted.recording, response);
  const state = { idempotency, run, answerError: admitted.answerError };
  Object.assign(request, { idempotency, [REQUEST_STATE]: state });
  return state;
}
