import type { IdempotencyContext } from '../core/attempt/context.ts';
import type { HttpEnding } from './ending.ts';
import type { hooksDue } from './old-formats/hooks.ts';
import type { HttpSettings } from './options.ts';
import { type Problem, type ProblemCode, refusalResponse } from './problem.ts';
import type { HttpRequest } from './request.ts';
import type { HttpResponse, Reply } from './response.ts';

export type HttpVerdict = Skipped | Ran | Replayed | Refused;

/** `next` was not called. The adapter runs the handler unprotected. */
export type Skipped = {
  readonly type: 'skipped';
  readonly idempotency: IdempotencyContext;
  /** The answer to an error of the handler's, if that is a refusal by `run` or `once`. */
  refusalFor(error: unknown): Refused | undefined;
};
/** The handler's own answer stands. `amend` is for one that changes after it was told. */
export type Ran = { readonly type: 'executed' | 'released'; amend(ending: HttpEnding): Promise<HttpVerdict> };
export type Replayed = Pick<Reply, 'bare'> & {
  readonly type: 'replayed';
  readonly response: HttpResponse;
  /** Which of Middy's hooks the stored response has not passed. */
  readonly hooksDue: ReturnType<typeof hooksDue>;
};
/** Also replaces the answer of a handler if that may be untrue. */
export type Refused = {
  readonly type: ProblemCode;
  readonly response: HttpResponse;
  readonly problem: Problem;
};

/** What the client gets in place of the handler's answer. Only under `observe` can a replay follow the handler. */
export type Replacement = Refused | Replayed;

/** A request whose answer is watched. The methods are for an adapter that must act before it can tell how that ended. */
export interface HeldRequest {
  readonly idempotency: IdempotencyContext;
  /** An earlier attempt has left steps on record, finished or not. */
  readonly hasEarlierSteps?: boolean;
  /** It runs only because of the mode, and holds no key, so nothing of its answer is stored. */
  readonly isBarred?: boolean;
  /** What the client will get in place of an answer with this status, if that is known by now. */
  refusal(status: number | undefined): Replacement | undefined;
  /** The headers to set on a 4xx that leaves the operation unfinished. */
  addedHeaders(ending: HttpEnding): Record<string, string> | undefined;
  /** The handler has returned or thrown, though its answer has hooks to pass. */
  noteHandlerEnd(): void;
}

/** Runs the handler. */
export type Next = (held: HeldRequest) => Promise<HttpEnding>;

export function refusalOf(settings: HttpSettings, request: HttpRequest, problem: Problem): Refused {
  const response = refusalResponse(problem, settings.formatError, request.listsHeaders);
  return { type: problem.code, response, problem };
}
