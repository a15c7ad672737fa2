// One execution environment. As on Lambda Managed Instances, it runs invocations side by side, and nothing
// ends one that is past its deadline.
import { IdempotencyAlreadyInProgressError } from '@aws-lambda-powertools/idempotency';
import type { Context } from 'aws-lambda';
import { type Answer, eventOf, type Invocation, type WorkerMessage } from '../plan.ts';
import { bookings, finishBookings } from '../workloads/bookings.ts';
import { checkouts } from '../workloads/checkouts.ts';
import { sales } from '../workloads/sales.ts';

const handlers = { ...sales, ...checkouts, ...bookings };

// Deadlines stay on the real clock, which is the runner's.
const realNow = Date.now;
let aheadMs = 0;
Date.now = () => realNow() + aheadMs;

function tell(message: WorkerMessage): void {
  process.send?.(message);
}

/** Powertools leaves its refusal to the application to answer. A gateway makes 502 of any other error. */
function answerTo(error: unknown): Answer {
  if (!(error instanceof IdempotencyAlreadyInProgressError)) return { statusCode: 502 };
  return { statusCode: 409, body: JSON.stringify({ code: 'idempotency_in_progress' }) };
}

process.on('message', async (invocation: Invocation) => {
  const { id, contender, key, deadlineMs, pass } = invocation;
  aheadMs = Math.max(aheadMs, pass?.aheadMs ?? 0);
  const event = { ...eventOf(key), invocation };
  const context = { getRemainingTimeInMillis: () => deadlineMs - realNow() } as Context;
  const handler = pass ? finishBookings : handlers[contender];
  tell({ id, answer: await handler(event, context).catch(answerTo) });
});
process.on('disconnect', () => process.exit());
tell('ready');
