import type { Job } from '../attempt/context.ts';
import { hasCode } from '../base/error.ts';
import { logError } from '../base/log.ts';
import { Call, type Deadline } from '../call/call.ts';
import { type PassCounts, writePassMetrics } from '../call/metrics.ts';
import type { Settings } from '../call/settings.ts';
import { isRecordId } from '../record/record.ts';
import { countStuckJobs, findDueJobs } from './due-jobs.ts';
import { type TryResult, tryJob } from './try-job.ts';

const AT_ONCE = 10;
/** The time that a job is taken to need until one has been timed: a third of the pass's, within these. */
const LEAST_NEED_MS = 2000;
const MOST_NEED_MS = 30_000;

/** Finishes the jobs whose clients have gone. */
export class JobFinisher {
  readonly #settings: Settings;
  readonly #jobs: ReadonlyMap<string, Job>;
  #wokenCount = 0;

  constructor(settings: Settings, jobs: ReadonlyMap<string, Job>) {
    this.#settings = settings;
    this.#jobs = jobs;
  }

  /** Runs the one job that a wake-up names. Any other event is a pass. */
  handle(event: unknown, deadline: Deadline | undefined): Promise<PassCounts> {
    const { job: id } = Object(event);
    const isWakeUp = typeof id === 'string' && isRecordId(this.#settings.namespace, id);
    return isWakeUp ? this.#wake(id, deadline) : this.#pass(deadline);
  }

  async #wake(id: string, deadline: Deadline | undefined): Promise<PassCounts> {
    const counts = { finished: 0, failed: 0, stuck: 0 };
    // A burst would use up a server's memory. The jobs that are left stay due, so a pass finds them.
    if (this.#wokenCount >= AT_ONCE) return counts;
    this.#wokenCount += 1;
    const result = await this.#try(id, deadline, false).finally(() => {
      this.#wokenCount -= 1;
    });
    if (result && result !== 'must run alone') counts[result] += 1;
    return this.#reported(counts);
  }

  /** One pass over the jobs that are due. */
  async #pass(deadline: Deadline | undefined): Promise<PassCounts> {
    const pass = new Call(this.#settings, deadline);
    const [due, stuck] = await Promise.all([findDueJobs(pass), countStuckJobs(pass)]);
    // Before any job, since a job may hang or end the process.
    const overdueSeconds = Math.max(0, Math.floor((Date.now() - (due.oldestDueMs ?? Infinity)) / 1000));
    writePassMetrics(this.#settings, { JobsStuck: stuck, JobsOverdueSeconds: overdueSeconds });

    const counts = { finished: 0, failed: 0, stuck: 0 };
    const suspects: string[] = [];
    let needMs = Math.max(LEAST_NEED_MS, Math.min(pass.timeLeftMs() / 3, MOST_NEED_MS));
    let hasMetJob = false;
    const work = async (ids: AsyncIterable<string> | string[], isAlone: boolean): Promise<void> => {
      for await (const id of ids) {
        if (pass.timeLeftMs() < needMs)
          return logError('Jobs are left for the next pass, because too little time is left.', id);
        hasMetJob = true;
        const began = performance.now();
        const result = await this.#try(id, deadline, isAlone);
        if (result === 'must run alone') suspects.push(id);
        else if (result) counts[result] += 1;
        needMs = Math.max(needMs, 1.5 * (performance.now() - began));
      }
    };
    // A failure is thrown only once the other jobs have ended, since Lambda would freeze them.
    for (const worker of await Promise.allSettled(
      Array.from({ length: AT_ONCE }, () => work(due.ids, false)),
    ))
      if (worker.status === 'rejected') throw worker.reason;
    await work(suspects, true);

    return {
      ...this.#reported(counts),
      stuck: counts.stuck + (hasMetJob ? await countStuckJobs(pass) : stuck),
    };
  }

  #reported(counts: PassCounts): PassCounts {
    writePassMetrics(this.#settings, { JobsFinished: counts.finished, JobsFailed: counts.failed });
    return counts;
  }

  #try(id: string, deadline: Deadline | undefined, isAlone: boolean): Promise<TryResult> {
    return tryJob(this.#settings, deadline, this.#jobs, id, isAlone).catch((error: unknown) => {
      if (hasCode(error, 'store_misconfigured')) throw error;
      logError('The job could not be claimed.', id, error);
      return 'failed';
    });
  }
}
