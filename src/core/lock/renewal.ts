import { logError } from '../base/log.ts';
import type { Call } from '../call/call.ts';
import { LONGEST_RUN_MS } from '../call/settings.ts';
import type { RecordWriter } from './record-writer.ts';

const RENEWALS_PER_LEASE = 3;
/** Most of Lambda's runtimes have stopped the code by then. The lease leaves time for the write after it. */
const PAST_DEADLINE_MS = 400;
const AFTER_FAILURE_MS = 250;
/** A job's try that is older than this, and past the job's `retrySeconds`, may never end. */
const OVERLONG_MS = 3_600_000;

/**
 * Renews the lease of code that has no deadline, or that outlives it unanswered, as on Managed Instances. The
 * function that is returned stops that. It waits for a renewal that is under way, whose retries would outlive the request.
 */
export function keepRenewing(call: Call, writer: RecordWriter): () => Promise<void> | undefined {
  const { startedAtMs, job } = writer.lock;
  const endsAtMs = startedAtMs + (call.settings.longestRunMs ?? LONGEST_RUN_MS);
  let renewing: Promise<void> | undefined;
  let timer: NodeJS.Timeout | undefined;
  let isStuck = false;

  function renewIn(ms: number): void {
    timer = setTimeout(
      () => {
        renewing = renew();
      },
      Math.min(ms, LONGEST_RUN_MS),
    ).unref();
  }

  async function renew(): Promise<void> {
    if (Date.now() >= endsAtMs || !writer.hasLease || (call.isAnswered && call.timeLeftMs() <= 0)) return;
    if (job && !isStuck && Date.now() >= Math.max(startedAtMs + OVERLONG_MS, job.lastFromMs)) {
      isStuck = true;
      logError('The job is counted as stuck: one try has run for over an hour.', call.id, undefined, {
        job: job.name,
      });
    }
    let nextMs = call.leaseMs() / RENEWALS_PER_LEASE;
    await writer.renew(isStuck).catch((error) => {
      logError('The lease could not be renewed.', call.id, error);
      // Past a deadline a write gets one short try, so the next must come before the lease ends.
      if (call.timeLeftMs() <= 0 && writer.isHeld) nextMs = AFTER_FAILURE_MS;
    });
    if (timer) renewIn(nextMs);
  }

  const timeLeftMs = call.timeLeftMs();
  // In whole seconds, because Node keeps a list for each length of timer.
  const pastDeadlineMs = Math.ceil((timeLeftMs + PAST_DEADLINE_MS) / 1000) * 1000;
  renewIn(timeLeftMs === Infinity ? call.leaseMs() / RENEWALS_PER_LEASE : pastDeadlineMs);
  return () => {
    clearTimeout(timer);
    timer = undefined;
    return renewing;
  };
}
