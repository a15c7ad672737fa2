import type { Job } from '../attempt/context.ts';
import { runAttempt } from '../attempt/protocol.ts';
import { refuseInstances } from '../base/instances.ts';
import { logError } from '../base/log.ts';
import { Call, type Deadline } from '../call/call.ts';
import type { PassCounts } from '../call/metrics.ts';
import type { Settings } from '../call/settings.ts';
import { claim, rewrite } from '../lock/claim.ts';
import { Journal } from '../lock/journal.ts';
import { RecordWriter } from '../lock/record-writer.ts';
import {
  finishersTry,
  hasSpentLastTries,
  isDue,
  type JobState,
  mustRunAlone,
  parked,
} from '../record/job-state.ts';
import type { Lock } from '../record/record.ts';
import { jobOperation, runJob } from './run-job.ts';

/** What to count the job as, if anything. */
export type TryResult = keyof PassCounts | 'not its turn' | 'missing' | undefined;

/** Which jobs may begin now. */
export type Turn = (job: JobState) => boolean;

export const BESIDE_OTHERS: Turn = (job) => !mustRunAlone(job);

/** A deployment that knows the name may still be on its way. */
const UNKNOWN_NAME_MS = 3_600_000;

/** One try of a job by the finisher. The index lags, so only the record says whether the job is due. */
export async function tryJob(
  settings: Settings,
  deadline: Deadline | undefined,
  jobs: ReadonlyMap<string, Job>,
  id: string,
  isItsTurn: Turn,
): Promise<TryResult> {
  const reading = new Call(settings, deadline);
  const found = await reading.read(id);
  if (!found) return 'missing';
  if (found.state === 'unreadable') {
    // It cannot be moved to the queue of stuck jobs, so it is counted wherever it is met.
    logError(`The job's record cannot be read: ${found.reason}.`, id);
    return 'stuck';
  }
  if (found.state !== 'in_progress' || !found.job || !isDue(found.job)) return undefined;
  const state = found.job;
  const job = jobs.get(state.name);
  if (!job && Date.now() < state.dueMs + UNKNOWN_NAME_MS) return undefined;
  const obstacle = job
    ? obstacleTo(found, state)
    : `no finisher knows the name ${JSON.stringify(state.name)}`;
  if (!job || obstacle) {
    if (await rewrite(reading, found, { job: parked(id, state) }))
      logError(`The job is stuck: ${obstacle}.`, id, undefined, { job: state.name });
    return undefined;
  }
  if (!isItsTurn(state)) return 'not its turn';

  const call = new Call(
    state.plainOnly ? { ...settings, checkStepResult: refuseInstances } : settings,
    deadline,
  );
  call.include(reading.summary());
  call.note({ id, hasKey: true });
  const next = finishersTry(id, state);
  const operation = jobOperation(
    id,
    (previous) => (previous === found ? { job: next } : undefined),
    found.access,
  );
  const writer = await claim(call, operation, found);
  if (!(writer instanceof RecordWriter)) return undefined;
  const { isDone, idle } = await runJob(
    call,
    job,
    () => next.phase !== 'open',
    (work) => call.reporting(runAttempt(call, writer, work)),
  );
  await idle;
  return isDone || writer.isCompleted ? 'finished' : 'failed';
}

function obstacleTo(lock: Lock, state: JobState): string | undefined {
  if (lock.expiresAtSeconds * 1000 <= Date.now()) return 'its record has expired';
  const journal = Journal.open(lock.steps);
  if (!journal) return 'its steps are damaged';
  // Stopping a rollback would leave the job half undone.
  return hasSpentLastTries(state) && !journal.isRollingBack ? 'its last two tries did not finish' : undefined;
}
