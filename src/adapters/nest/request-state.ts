import type { IdempotencyContext as FullContext } from '../../core/attempt/context.ts';
import { badCommit } from '../../core/base/error.ts';
import type { Admitted } from '../app/admit.ts';
import type { MethodRun } from './method-run.ts';

/** What `@Idempotency()` gives. There is no `commit`, because Nest makes the response only after the method. */
export type IdempotencyContext = Omit<FullContext, 'commit'>;

/** What the interceptor leaves on a request for the method. Without a key there is no `run`. */
export interface NestRequestState extends Pick<Admitted, 'answerError'> {
  readonly idempotency: IdempotencyContext;
  readonly run: MethodRun | undefined;
}

/** A registered symbol, because an app may load both the ES module and the CommonJS build. */
export const REQUEST_STATE: unique symbol = Symbol.for('idempotency-layer.nest.request-state');

export function requestStateOf(request: unknown): NestRequestState | undefined {
  return Object(request)[REQUEST_STATE];
}

export function withoutCommit(idempotency: FullContext): FullContext {
  const problem =
    'cannot be used in NestJS, which builds the response only after the method returns. Use a step with the writes option';
  return { ...idempotency, commit: () => Promise.reject(badCommit(problem)) };
}
