import { hasCode, IdempotencyError } from '../base/error.ts';
import { logError } from '../base/log.ts';
import type { Call } from '../call/call.ts';
import { loadResult } from '../call/result.ts';
import { adoptingSteps } from '../call/span-parent.ts';
import { markFailed, traced } from '../call/tracing.ts';
import { claim, waitFor } from '../lock/claim.ts';
import { RecordWriter } from '../lock/record-writer.ts';
import { type FoundRecord, isRunning, isSameRequest, mayAccess, type Operation } from '../record/record.ts';
import { Attempt } from './attempt.ts';
import type { IdempotencyContext } from './context.ts';
import type { Ending } from './ending.ts';
import type { Encode } from './handler-context.ts';
import type { Verdict } from './verdict.ts';

export interface Work {
  /** Does the operation and says how it ended. */
  run(context: IdempotencyContext, attempt: Attempt): Promise<Ending>;
  readonly encode: Encode;
}

/** The protocol. Every way of using this package comes down to this call. */
export async function runOnce(call: Call, identify: () => Promise<Operation>, work: Work): Promise<Verdict> {
  const writer = await identify()
    .then((operation) => claimOrAnswer(call, operation))
    .catch((error: unknown): Verdict => {
      if (!hasCode(error, 'store_unavailable')) throw error;
      // Running unprotected could charge twice.
      logError('The store is unavailable, so the call could not be checked for a repeat.', call.id, error);
      return { type: 'store_unavailable' };
    });
  return writer instanceof RecordWriter ? runAttempt(call, writer, work) : writer;
}

export function runAttempt(call: Call, writer: RecordWriter, work: Work): Promise<Verdict> {
  const { job } = writer.lock;
  const adopt = call.settings.tracer && adoptingSteps();
  return traced(
    call,
    job ? `job ${job.name}` : 'idempotency attempt',
    async (span) => {
      const attempt = new Attempt(call, writer, work.encode, adopt?.(span));
      const ending = await work.run(attempt.handler.context, attempt).catch(async (error: unknown) => {
        await attempt.end({ type: 'unsure', answer: 'fault' });
        throw error;
      });
      const verdict = await attempt.end(ending);
      span?.setAttributes({ 'idempotency.outcome': verdict.type, 'idempotency.tries': job?.tries });
      if (span && ending.answer === 'fault') markFailed(span, ending.threw?.error);
      return verdict;
    },
    job?.trace,
  );
}

async function claimOrAnswer(call: Call, operation: Operation): Promise<RecordWriter | Verdict> {
  call.note({ id: operation.id });
  const timeGivenMs = call.timeLeftMs();
  let found: RecordWriter | FoundRecord = await claim(call, operation);

  while (!(found instanceof RecordWriter)) {
    if (found.state === 'unreadable') {
      const problem = `The record cannot be read: ${found.reason}.`;
      if (found.needs === 'secret') throw new IdempotencyError('store_misconfigured', problem);
      logError(problem, operation.id);
      // A deployment was rolled back, so a later retry may meet the release that can read it.
      if (found.needs === 'newer_release') return { type: 'store_unavailable' };
      return { type: 'result_unavailable', damage: found.reason };
    }
    if (!isSameRequest(operation, found)) return { type: 'key_reused' };
    if (!isRunning(found, Date.now())) {
      if (!mayAccess(operation, found)) return { type: 'access_changed' };
      if (found.state === 'completed') {
        const bytes = await loadResult(call, found);
        return bytes
          ? { type: 'replayed', bytes, record: found }
          : { type: 'result_unavailable', isStored: true };
      }
    }

    const next: FoundRecord | undefined = await waitFor(call, found);
    // The key may be free now, but work that starts too late would be cut off part-way.
    const isTooLate = next === undefined && call.timeLeftMs() < timeGivenMs / 2;
    if (next === found || isTooLate) return { type: 'in_progress' };
    found = next ?? (await claim(call, operation));
  }
  return found;
}
