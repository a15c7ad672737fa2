import { isJob, type Job } from '../core/attempt/context.ts';
import { IdempotencyError } from '../core/base/error.ts';
import type { Json } from '../core/base/json.ts';
import { Call } from '../core/call/call.ts';
import { type JobStatus, statusOf } from '../core/jobs/status.ts';
import type { TransportFactory } from '../stores/transport.ts';
import { type FinisherOptions, jobSettingsOf } from './finisher.ts';

/** Gives `undefined` unless `id` is a job that `owner` started. */
export type StatusOf<Result> = (
  id: string | undefined,
  owner: string | number | undefined,
) => Promise<JobStatus<Result> | undefined>;

export type MakeStatusOf =
  /**
   * Makes a function that reads the progress and the result of a job that `start` has started.
   *
   * @example
   * const statusOf = jobStatus(importRows);
   * const status = await statusOf(event.pathParameters.id, userId);
   */
  <Result>(job: Job<never, Result>, options?: FinisherOptions) => StatusOf<Json<Result>>;

export function jobStatusOver(transport: TransportFactory): MakeStatusOf {
  return <Result>(job: Job<never, Result>, options: FinisherOptions = {}) => {
    if (!isJob(job))
      throw new IdempotencyError(
        'options_invalid',
        'jobStatus takes what job() returned: jobStatus(importRows).',
      );
    const settings = jobSettingsOf(options, transport);
    return ((id, owner) => statusOf(new Call(settings), job.name, id, owner)) as StatusOf<Json<Result>>;
  };
}
