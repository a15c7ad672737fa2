import { logError } from '../base/log.ts';
import type { Call } from '../call/call.ts';
import { mustRunAlone } from '../record/job-state.ts';
import { AT_ONCE, endOrTimeUp, type Places } from './places.ts';
import { BESIDE_OTHERS, type TryResult, type Turn } from './try-job.ts';

/** The time that a job is taken to need until one has been timed: a third of the pass's, within these. */
const LEAST_NEED_MS = 2000;
const MOST_NEED_MS = 30_000;
/** A job that has been due for this long was due at the pass before, too. */
const PASSED_OVER_MS = 60_000;
/** Half of a pass of five minutes, for one that is longer or has no deadline. */
const LONGEST_HEAD_START_MS = 150_000;

const PASSED_OVER: Turn = (job) => mustRunAlone(job) && Date.now() - job.dueMs >= PASSED_OVER_MS;
const ALONE: Turn = () => true;

/**
 * Tries the `due` jobs, oldest first, while there is time and a place for them. One that must run alone goes last,
 * since it may end the process. But a pass in which another job hangs never gets that far, so once such a job has
 * been passed over and is the oldest, it goes first.
 */
export async function runPass(
  pass: Call,
  places: Places,
  due: AsyncIterator<string, undefined>,
  tryJob: (id: string, isItsTurn: Turn) => Promise<TryResult>,
): Promise<void> {
  let needMs = Math.max(LEAST_NEED_MS, Math.min(pass.timeLeftMs() / 3, MOST_NEED_MS));
  let isOutOfTime = false;
  let hasHeadStart = true;
  const next: string[] = [];
  const last: string[] = [];
  const nextId = async (): Promise<string | undefined> => next.shift() ?? (await due.next()).value;

  /** Says whether the pass goes on. A job whose turn it is not joins `later`. */
  async function take(id: string | undefined, isItsTurn: Turn, later: string[]): Promise<boolean> {
    if (id === undefined || isOutOfTime) return false;
    if (pass.timeLeftMs() < needMs) {
      isOutOfTime = true;
      logError('Jobs are left for the next pass, because too little time is left.', id);
      return false;
    }
    const began = performance.now();
    if ((await tryJob(id, isItsTurn)) === 'not its turn') later.push(id);
    needMs = Math.max(needMs, 1.5 * (performance.now() - began));
    return true;
  }

  async function whileThereIsPlace(work: () => Promise<boolean>): Promise<void> {
    while (await places.forPass(work));
  }

  const oldest = await nextId();
  if (oldest === undefined) return;
  next.push(oldest);
  const first = whileThereIsPlace(
    async () => (await take(await nextId(), PASSED_OVER, next)) && next.length === 0 && hasHeadStart,
  );
  // If it hangs, it must not starve the others in its turn.
  await endOrTimeUp(first, Math.min(pass.timeLeftMs() / 2, LONGEST_HEAD_START_MS));
  hasHeadStart = false;
  const workers = Array.from({ length: AT_ONCE }, () =>
    whileThereIsPlace(async () => take(await nextId(), BESIDE_OTHERS, last)),
  );
  // A failure is thrown only once the other jobs have ended, since Lambda would freeze them.
  for (const worker of await Promise.allSettled([first, ...workers]))
    if (worker.status === 'rejected') throw worker.reason;
  if (last.length > 0) await whileThereIsPlace(() => take(last.shift(), ALONE, []));
}
