import { logError } from '../base/log.ts';
import { waitAtMost } from '../base/turns.ts';
import type { Call } from '../call/call.ts';
import type { WakeEvent } from '../call/settings.ts';

/** Invokes a Lambda function asynchronously, with one try. It resolves once Lambda has queued the event. */
export type Invoke = (functionName: string, event: WakeEvent, signal: AbortSignal) => Promise<void>;

const PATIENCE_MS = 1000;
/** One pass of the finisher, which is as long as a job waits without its wake-up. */
const PAUSE_MS = 60_000;
/** No more than there are connections, so that a wake-up does not spend its patience waiting for one. */
const AT_ONCE = 50;

const NOT_WOKEN = "The finisher could not be woken, so the job waits for the finisher's next pass.";
const PAUSED = 'Wake-ups pause for a minute.';
const ROUTE_TO_LAMBDA =
  "A function in a VPC needs a route to Lambda's API, such as an endpoint for com.amazonaws.REGION.lambda.";

interface WakeUps {
  /** The latest ones, oldest first. */
  readonly latest: Promise<void>[];
  hasFailed: boolean;
}

const ofAttempt = new WeakMap<Call, WakeUps>();
/** By the `wake` option or the function's name. Each request would otherwise wait for what cannot be reached. */
const pausedUntilMs = new Map<unknown, number>();

/** Tells the finisher of a job, beside the attempt's other work. If that fails, the next pass finds the job. */
export function wakeFinisher(call: Call, id: string, invoke: Invoke): void {
  const { wake } = call.settings;
  const functionName = process.env.IDEMPOTENCY_FINISHER ?? '';
  const target = wake ?? functionName;
  if (!target) return;
  const wakeUps = ofAttempt.get(call) ?? { latest: [], hasFailed: false };
  ofAttempt.set(call, wakeUps);

  async function send(): Promise<void> {
    if (wakeUps.hasFailed || Date.now() < (pausedUntilMs.get(target) ?? 0)) return;
    const controller = new AbortController();
    const patienceMs = Math.min(PATIENCE_MS, call.timeLeftMs() / 2);
    let answer: 'delivered' | { readonly error: unknown } | undefined;
    async function deliver(): Promise<void> {
      try {
        await (wake ? wake({ job: id }) : invoke(functionName, { job: id }, controller.signal));
        answer = 'delivered';
        // However late it is, it shows that wake-ups arrive.
        pausedUntilMs.delete(target);
      } catch (error) {
        answer = { error };
      }
    }
    await waitAtMost(patienceMs, deliver());
    if (answer === 'delivered') return;
    controller.abort();
    if (wakeUps.hasFailed) return;
    wakeUps.hasFailed = true;
    // A wait that the deadline cut short says nothing about the next one.
    const pauses = !answer && patienceMs === PATIENCE_MS;
    if (pauses) pausedUntilMs.set(target, Date.now() + PAUSE_MS);
    const advice = wake ? PAUSED : `${PAUSED} ${ROUTE_TO_LAMBDA}`;
    const cause = answer ? answer.error : `no answer within ${Math.round(patienceMs)} ms`;
    logError(pauses ? `${NOT_WOKEN} ${advice}` : NOT_WOKEN, id, cause);
  }

  // The others wait for the first, which shows whether they would arrive, and later ones for a free place.
  const { latest } = wakeUps;
  const before = latest.length === AT_ONCE ? latest.shift() : latest[0];
  const sending = before ? before.then(send) : send();
  latest.push(sending);
  call.endAfter(sending);
}
