import { isJob, type Job } from '../core/attempt/context.ts';
import { IdempotencyError } from '../core/base/error.ts';
import { checkOptions } from '../core/base/rules.ts';
import type { Deadline } from '../core/call/call.ts';
import type { PassCounts } from '../core/call/metrics.ts';
import { CORE_RULES, type CoreOptions, coreSettings, type Settings } from '../core/call/settings.ts';
import { JobFinisher } from '../core/jobs/finish.ts';
import { settingsForJob } from '../core/jobs/run-job.ts';
import { STORE_RULES, type StoreOptions, storeOf } from '../stores/store-of.ts';
import type { TransportFactory } from '../stores/transport.ts';

export interface FinisherOptions extends CoreOptions, StoreOptions {}

export type Finisher =
  /**
   * Makes the handler that runs started jobs, and finishes those whose clients have gone. Call it every minute.
   * Given a wake-up event, it runs that one job.
   *
   * @example
   * export const finish = finisher([book]);
   */
  (
    jobs: readonly Job[],
    options?: FinisherOptions,
  ) => (event?: unknown, context?: Deadline) => Promise<PassCounts>;

export function finisherOver(transport: TransportFactory): Finisher {
  return (jobs, options = {}) => {
    if (!Array.isArray(jobs) || jobs.length === 0 || !jobs.every(isJob))
      throw new IdempotencyError(
        'options_invalid',
        'finisher takes a list of what job() returned: finisher([book]).',
      );
    const byName = new Map<string, Job>(jobs.map((job) => [job.name, job]));
    const twin = jobs.find((job) => byName.get(job.name) !== job);
    if (twin)
      throw new IdempotencyError(
        'options_invalid',
        `Two jobs are named ${JSON.stringify(twin.name)}. Give each a name of its own.`,
      );
    const finisher = new JobFinisher(jobSettingsOf(options, transport), byName);
    return (event, context) => finisher.handle(event, context);
  };
}

export function jobSettingsOf(options: FinisherOptions, transport: TransportFactory): Settings {
  checkOptions(options, { ...CORE_RULES, ...STORE_RULES });
  return settingsForJob(coreSettings(options, storeOf(options, transport)));
}
