import type { Job, JobCall, JobContext, PreparedJob } from '../attempt/context.ts';
import { IdempotencyError } from '../base/error.ts';
import { checkOptions, inRange, isName } from '../base/rules.ts';
import { type Awaitable, UNFINISHED_SECONDS } from '../call/settings.ts';
import { checkStep } from '../steps/step-options.ts';
import { prepare } from './prepare.ts';
import type { Invoke } from './wake.ts';

export interface JobOptions {
  /** How long the finisher keeps trying. Its first try after this time is its last. By default 6 hours.
   * @example retrySeconds: 3600 */
  readonly retrySeconds?: number | undefined;
}

export type MakeJob =
  /**
   * Defines work that finishes even if its client never returns. Pass the job to `run` or `start`, and list it in
   * a `finisher`. Its name is stored with each unfinished job, so never change it.
   *
   * @example
   * export const book = job('book', async (trip: Trip, { step, commit, rollback, lastTry }) => { … });
   */
  <Input, Result>(
    name: string,
    work: (input: Input, context: JobContext) => Awaitable<Result>,
    options?: JobOptions,
  ) => Job<Input, Result>;

const DEFAULT_RETRY_SECONDS = 21_600;

export function jobOver(invoke: Invoke): MakeJob {
  return (name, work, options = {}) => {
    if (typeof name !== 'string' || !isName(name) || typeof work !== 'function')
      throw new IdempotencyError('options_invalid', 'job takes a name, then the function: job(name, work).');
    checkStep(name, work, {});
    checkOptions(options, { retrySeconds: inRange(0, UNFINISHED_SECONDS) });
    const retrySeconds = options.retrySeconds ?? DEFAULT_RETRY_SECONDS;
    const job = {
      name,
      work,
      retrySeconds,
      prepare: (given: JobCall): PreparedJob => prepare(job, given, invoke),
    };
    return job;
  };
}
