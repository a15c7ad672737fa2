import type { Job } from '../attempt/context.ts';
import { hasCode, IdempotencyError } from '../base/error.ts';
import { logError } from '../base/log.ts';
import { Call, type Deadline } from '../call/call.ts';
import { type PassCounts, writePassMetrics } from '../call/metrics.ts';
import type { Settings } from '../call/settings.ts';
import { isRecordId, NAMESPACE_PATTERN } from '../record/record.ts';
import { countStuckJobs, findDueJobs } from './due-jobs.ts';
import { runPass } from './pass.ts';
import { Places } from './places.ts';
import { BESIDE_OTHERS, type TryResult, type Turn, tryJob } from './try-job.ts';

/** Finishes the jobs whose clients have gone. */
export class JobFinisher {
  readonly #settings: Settings;
  readonly #jobs: ReadonlyMap<string, Job>;
  readonly #places = new Places();

  constructor(settings: Settings, jobs: ReadonlyMap<string, Job>) {
    this.#settings = settings;
    this.#jobs = jobs;
  }

  /** Runs the one job that a wake-up names. Any other event is a pass. */
  async handle(event: unknown, deadline: Deadline | undefined): Promise<PassCounts> {
    const { job: id } = Object(event);
    const [namespace = ''] = typeof id === 'string' ? id.split('/') : [];
    if (!NAMESPACE_PATTERN.test(namespace) || !isRecordId(namespace, id)) return this.#pass(deadline);
    if (namespace === this.#settings.namespace) return this.#wake(id, deadline);
    throw new IdempotencyError(
      'store_misconfigured',
      `Job ${id} is in the namespace "${namespace}", but this finisher's is "${this.#settings.namespace}", so it cannot run the job. Give the finisher the route's namespace option or IDEMPOTENCY_NAMESPACE.`,
    );
  }

  async #wake(id: string, deadline: Deadline | undefined): Promise<PassCounts> {
    const result = await this.#places.forWakeUp(() => this.#try(id, deadline, BESIDE_OTHERS));
    // A job is stored before its wake-up is sent, and the read is consistent.
    if (result === 'missing')
      logError("The finisher was woken for a job that is not in its store. Give it the route's table.", id);
    return this.#reported([result]);
  }

  /** One pass over the jobs that are due. */
  async #pass(deadline: Deadline | undefined): Promise<PassCounts> {
    const pass = new Call(this.#settings, deadline);
    const [due, stuck] = await Promise.all([findDueJobs(pass), countStuckJobs(pass)]);
    // Before any job, since a job may hang or end the process.
    const overdueSeconds = Math.max(0, Math.floor((Date.now() - (due.oldestDueMs ?? Infinity)) / 1000));
    writePassMetrics(this.#settings, { JobsStuck: stuck, JobsOverdueSeconds: overdueSeconds });

    // Lambda gives each invocation its own share of the machine. On a server, passes that overlap share one.
    const places = pass.timeLeftMs() === Infinity ? this.#places : new Places();
    const results: TryResult[] = [];
    await runPass(pass, places, due.ids, async (id, isItsTurn) => {
      const result = await this.#try(id, deadline, isItsTurn);
      results.push(result);
      return result;
    });
    const counts = this.#reported(results);
    return { ...counts, stuck: counts.stuck + (results.length > 0 ? await countStuckJobs(pass) : stuck) };
  }

  #reported(results: readonly TryResult[]): PassCounts {
    const count = (kind: TryResult): number => results.filter((result) => result === kind).length;
    const counts = { finished: count('finished'), failed: count('failed'), stuck: count('stuck') };
    writePassMetrics(this.#settings, { JobsFinished: counts.finished, JobsFailed: counts.failed });
    return counts;
  }

  #try(id: string, deadline: Deadline | undefined, isItsTurn: Turn): Promise<TryResult> {
    return tryJob(this.#settings, deadline, this.#jobs, id, isItsTurn).catch((error: unknown) => {
      if (hasCode(error, 'store_misconfigured')) throw error;
      logError('The job could not be claimed.', id, error);
      return 'failed';
    });
  }
}
