import { describeError, IdempotencyError } from '../base/error.ts';
import { isUnwatched } from './aborts.ts';

const FIRST_BACKOFF_MS = 25;
const LONGEST_BACKOFF_MS = 400;
/** A try that starts later than this before the end would only be cut off, with its outcome unknown. */
const SHORTEST_TRY_MS = 20;
/** A reply that is lost without a reset looks like a slow one, so another try joins after this long. */
const PATIENCE_MS = 1000;
/** If two tries are both unanswered, the store is slow, and each further one would make it slower. */
const MOST_AT_ONCE = 2;

/** One that was never aborted and that nothing watches serves the next call too. */
let spare: AbortController | undefined;

/**
 * Tries `work` until it succeeds or `budgetMs` is spent. It must be safe to repeat, even while an earlier try
 * is under way. It is raced against a timer as well as aborted, because the AWS SDK ignores its signal while
 * it backs off.
 */
export function retry<T>(
  work: (signal: AbortSignal) => Promise<T>,
  budgetMs: number,
  maxTries = Infinity,
): Promise<T> {
  if (budgetMs <= 0) return Promise.reject(unavailable('could not be called before the Lambda deadline'));

  return new Promise((resolve, reject) => {
    const controller = spare ?? new AbortController();
    spare = undefined;
    const endsAt = performance.now() + budgetMs;
    let tries = 0;
    let running = 0;
    let settled = false;
    let lastError: unknown;
    let backoff: NodeJS.Timeout | undefined;

    const patienceMs = Math.min(budgetMs / 3, PATIENCE_MS);
    let timer = setTimeout(losePatience, patienceMs);

    function losePatience(): void {
      const leftMs = Math.max(0, endsAt - performance.now());
      const giveUp = (): void =>
        fail(unavailable(`did not answer within ${Math.round(budgetMs)} ms`, lastError));
      timer = leftMs > 2 * patienceMs ? setTimeout(losePatience, patienceMs) : setTimeout(giveUp, leftMs);
      if (running > 0) start();
    }

    function settle(): void {
      if (settled) return;
      settled = true;
      // Node keeps its list of timers of this length for the next call, unless the last one was referenced.
      clearTimeout(timer.unref());
      clearTimeout(backoff);
      if (running > 0) controller.abort();
      else if (isUnwatched(controller.signal)) spare = controller;
    }

    function fail(error: unknown): void {
      settle();
      reject(error);
    }

    async function start(): Promise<void> {
      if (running >= MOST_AT_ONCE || tries >= maxTries) return;
      tries += 1;
      running += 1;
      try {
        const value = await work(controller.signal);
        running -= 1;
        settle();
        resolve(value);
      } catch (error) {
        running -= 1;
        if (!settled) backOff(error);
      }
    }

    function backOff(error: unknown): void {
      lastError = error;
      const pauseMs =
        Math.min(FIRST_BACKOFF_MS * 2 ** (tries - 1), LONGEST_BACKOFF_MS) * (0.5 + Math.random() / 2);
      if (error instanceof IdempotencyError) fail(error);
      else if (tries < maxTries && performance.now() + pauseMs + SHORTEST_TRY_MS < endsAt) {
        clearTimeout(backoff);
        backoff = setTimeout(start, pauseMs);
      } else if (running === 0) fail(unavailable(`failed ${tries} times`, error));
    }

    start();
  });
}

function unavailable(what: string, cause?: unknown): IdempotencyError {
  const reason = cause === undefined ? '' : ` (${describeError(cause)})`;
  return new IdempotencyError('store_unavailable', `The idempotency store ${what}${reason}.`, { cause });
}
