/**
 * What a job's record says for the finisher. The record's other members are those of any lock.
 *
 * | Phase   | Means                       | When it is due, the finisher                              |
 * | ------- | --------------------------- | --------------------------------------------------------- |
 * | `open`  | It has tries left           | Tries it: for the last time, after `lastFromMs`           |
 * | `last`  | Its last try has begun      | Gives it one more                                         |
 * | `stuck` | That try has failed or died | Tries on, until it parks the job, which is then never due |
 */
export interface JobState {
  readonly name: string;
  readonly phase: JobPhase;
  /** Where the finisher looks for it: one of its namespace's shards, or the queue of stuck jobs. */
  readonly queue: string;
  /** The end of the lease or, after a failure, of the pause. */
  readonly dueMs: number;
  readonly tries: number;
  /** The finisher's first try from then on is its last. */
  readonly lastFromMs: number;
  /**
   * How many of the finisher's tries in a row have neither ended nor saved a step. A try is counted as it begins,
   * since one that dies can write nothing. The count starts again at the last try.
   */
  readonly strikes?: number | undefined;
  /** A Nest route started it, so its input and results may hold no instance of a class, whoever runs it. */
  readonly plainOnly?: boolean | undefined;
  /** The span that started it, as a W3C `traceparent`. */
  readonly trace?: string | undefined;
}

export const JOB_PHASES = ['open', 'last', 'stuck'] as const;
export type JobPhase = (typeof JOB_PHASES)[number];

export const NEVER_MS = Number.MAX_SAFE_INTEGER;

/**
 * Frozen, since records name their shard. A job is two writes to the index, and one of its keys takes 1,000 a
 * second, so these hold 5,000 jobs a second with room for retries.
 */
const SHARDS = 16;
/** The last try, and one more if that dies. */
const LAST_TRIES = 2;
const FIRST_PAUSE_MS = 30_000;
const LONGEST_PAUSE_MS = 900_000;

export function shardsOf(namespace: string): string[] {
  return Array.from({ length: SHARDS }, (_, shard) => `${namespace}/${shard}`);
}

export function stuckQueueOf(namespace: string): string {
  return `${namespace}/stuck`;
}

/** The phase and queue of the job whose record has this id. */
export function inPhase(id: string, phase: JobPhase): Pick<JobState, 'phase' | 'queue'> {
  const [namespace = '', digest = ''] = id.split('/');
  const shard = (Buffer.from(digest, 'base64url')[0] ?? 0) % SHARDS;
  return { phase, queue: phase === 'stuck' ? stuckQueueOf(namespace) : `${namespace}/${shard}` };
}

export function parked(id: string, job: JobState): JobState {
  return { ...job, ...inPhase(id, 'stuck'), dueMs: NEVER_MS };
}

/** It is only counted as stuck. Its phase, and when it is due, stay as they are. */
export function countedAsStuck(id: string, job: JobState): JobState {
  return { ...job, queue: inPhase(id, 'stuck').queue };
}

export function isCountedAsStuck(id: string, job: JobState): boolean {
  return job.queue === inPhase(id, 'stuck').queue;
}

/** A job that was never tried is due by any clock, since the host that started it may be ahead of this one. */
export function isDue(job: JobState): boolean {
  return job.dueMs <= Date.now() || (job.tries === 0 && job.phase === 'open');
}

export function hasSpentLastTries({ phase, strikes = 0 }: JobState): boolean {
  return phase !== 'open' && strikes >= LAST_TRIES;
}

export function finishersTry(id: string, job: JobState): JobState {
  const phase = job.phase !== 'open' ? 'stuck' : Date.now() >= job.lastFromMs ? 'last' : 'open';
  const strikes = phase === 'last' ? 1 : (job.strikes ?? 0) + 1;
  return { ...job, ...inPhase(id, phase), tries: job.tries + 1, strikes };
}

/** It has no strike, so its failure cannot park the job. A job that was parked already is to stay so. */
export function clientsTry(id: string, job: JobState): JobState {
  const strikes = job.dueMs === NEVER_MS ? LAST_TRIES : 0;
  return { ...job, ...inPhase(id, job.phase), tries: job.tries + 1, strikes };
}

/** The job while a try holds it until `untilMs`. A try that dies with a strike earns the pause of one that throws. */
export function heldUntil(job: JobState, untilMs: number): JobState {
  return { ...job, dueMs: untilMs + (job.strikes ? pauseMsOf(job) : 0) };
}

/** The job once its try has finished a step or an undo. */
export function afterProgress(job: JobState): JobState {
  return { ...job, strikes: 0 };
}

/**
 * How a try failed. An `unsettled` one stopped half-way, or without knowing what had happened, so it is tried on
 * after the last try. No try can get past an `expired` key.
 */
export type TryFailure = 'plain' | 'unsettled' | 'expired';

/** `job` is as the try claimed it. */
export function afterFailure(id: string, job: JobState, failure: TryFailure): JobState {
  const isLast = job.phase !== 'open';
  if (job.strikes && (failure === 'expired' || (isLast && failure === 'plain'))) return parked(id, job);
  const paused = {
    ...job,
    ...inPhase(id, isLast ? 'stuck' : 'open'),
    dueMs: Date.now() + pauseMsOf(job),
    strikes: 0,
  };
  return failure === 'expired' ? countedAsStuck(id, paused) : paused;
}

function pauseMsOf({ tries }: JobState): number {
  return Math.min(FIRST_PAUSE_MS * 2 ** (tries - 1), LONGEST_PAUSE_MS);
}
