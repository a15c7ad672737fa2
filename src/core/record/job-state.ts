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
  /** The stored form of `Standing`. Read it with `standingOf`. */
  readonly strikes?: number | undefined;
  /** A Nest route started it, so its input and results may hold no instance of a class, whoever runs it. */
  readonly plainOnly?: boolean | undefined;
  /** The span that started it, as a W3C `traceparent`. */
  readonly trace?: string | undefined;
}

/**
 * How the job's latest tries went. A try is counted as it begins, since one that dies can write nothing. The count is
 * wiped when a try saves a step, or fails and is to be followed by another.
 */
interface Standing {
  /** The finisher's tries in a row, before the last try. */
  readonly deaths: number;
  /** The same from the last try on. */
  readonly lastTries: number;
  /** Whether the latest try is one of those. Only such a try can park the job, or be blamed for ending its process. */
  readonly isOnTrial: boolean;
}

/** One number holds all three, since the phase says which count it is. Earlier releases read it so too. */
function standingOf({ phase, strikes = 0 }: JobState): Standing {
  const isOpen = phase === 'open';
  return { deaths: isOpen ? strikes : 0, lastTries: isOpen ? 0 : strikes, isOnTrial: strikes > 0 };
}

/** A count that is left out is wiped. */
export function withCounts(
  job: JobState,
  { deaths = 0, lastTries = 0 }: Partial<Omit<Standing, 'isOnTrial'>>,
): JobState {
  return { ...job, strikes: job.phase === 'open' ? deaths : lastTries };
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

export function hasSpentLastTries(job: JobState): boolean {
  return standingOf(job).lastTries >= LAST_TRIES;
}

/** Said of a job that is due. Its latest try may be what ended the process, and would end the jobs beside it again. */
export function mustRunAlone(job: JobState): boolean {
  return standingOf(job).isOnTrial;
}

export function finishersTry(id: string, job: JobState): JobState {
  const phase = job.phase !== 'open' ? 'stuck' : Date.now() >= job.lastFromMs ? 'last' : 'open';
  const { deaths, lastTries } = standingOf(job);
  const next = { ...job, ...inPhase(id, phase), tries: job.tries + 1 };
  return withCounts(next, { deaths: deaths + 1, lastTries: lastTries + 1 });
}

/** It is not on trial, so its failure cannot park the job. A job that was parked already is to stay so. */
export function clientsTry(id: string, job: JobState): JobState {
  const next = { ...job, ...inPhase(id, job.phase), tries: job.tries + 1 };
  return withCounts(next, job.dueMs === NEVER_MS ? { lastTries: LAST_TRIES } : {});
}

/** The job while a try holds it until `untilMs`. A try that dies on trial earns the pause of one that throws. */
export function heldUntil(job: JobState, untilMs: number): JobState {
  return { ...job, dueMs: untilMs + (standingOf(job).isOnTrial ? pauseMsOf(job) : 0) };
}

/** The job once its try has finished a step or an undo. */
export function afterProgress(job: JobState): JobState {
  return withCounts(job, {});
}

/**
 * How a try failed. An `unsettled` one stopped half-way, or without knowing what had happened, so it is tried on
 * after the last try. No try can get past an `expired` key.
 */
export type TryFailure = 'plain' | 'unsettled' | 'expired';

/** `job` is as the try claimed it. */
export function afterFailure(id: string, job: JobState, failure: TryFailure): JobState {
  const isLast = job.phase !== 'open';
  const isFinal = failure === 'expired' || (isLast && failure === 'plain');
  if (isFinal && standingOf(job).isOnTrial) return parked(id, job);
  const dueMs = Date.now() + pauseMsOf(job);
  const paused = withCounts({ ...job, ...inPhase(id, isLast ? 'stuck' : 'open'), dueMs }, {});
  return failure === 'expired' ? countedAsStuck(id, paused) : paused;
}

function pauseMsOf({ tries }: JobState): number {
  return Math.min(FIRST_PAUSE_MS * 2 ** (tries - 1), LONGEST_PAUSE_MS);
}
