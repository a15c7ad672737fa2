import { type Meaning, retryAfterMs } from './answer.ts';
import type { Unsettled } from './outcome-unknown.ts';
import { sleep, withTimeout } from './time.ts';

/** A little longer than a gateway waits, so that the gateway's own timeout is heard. */
const RESPONSE_WAIT_MS = 35_000;
/** `fetch` does not say when an upload has ended, so a try allows for a connection of 128 kbit/s. */
const UPLOAD_BYTES_PER_MS = 16;

/** `isKeyAlone` says that nothing but these tries can have sent the key. */
export async function tryUntilFinal(
  send: (signal: AbortSignal) => Promise<[Response, Meaning]>,
  bodyBytes: number,
  timeLeftMs: () => number,
  isKeyAlone: () => boolean | undefined,
  signal: RequestInit['signal'],
): Promise<Response | Unsettled> {
  let response: Response | undefined;
  let cause: unknown;
  let hasAskedAgain = false;
  let tryMs = RESPONSE_WAIT_MS + bodyBytes / UPLOAD_BYTES_PER_MS;

  for (let count = 0; !signal?.aborted && timeLeftMs() > 0; count += 1) {
    const halfBackoffMs = Math.min(500 * 2 ** count, 5000);
    let waitMs = halfBackoffMs;
    try {
      const [answer, meaning] = await withTimeout(Math.min(tryMs, timeLeftMs()), signal, send);
      response = answer;
      if (meaning === 'final') return response;
      if ((meaning === 'refused' || (meaning === 'redirect' && response.redirected)) && !hasAskedAgain) {
        // After a redirect that was followed, the refusal is another URL's, and the first may have run.
        if (count === 0 && !response.redirected && isKeyAlone()) return response;
        // If this response was stored, the next try gets it as a replay, which is final.
        hasAskedAgain = true;
        continue;
      }
      if (meaning !== 'passing') return { reason: meaning, response };
      waitMs = Math.max(waitMs, retryAfterMs(response));
    } catch (error) {
      cause = error;
      // A transfer that was only slow would be cut off at the same point on every try.
      if (Object(error).name === 'AbortError') tryMs *= 2;
    }
    hasAskedAgain = false;
    waitMs += Math.random() * halfBackoffMs;
    if (waitMs >= timeLeftMs()) break;
    await sleep(waitMs, signal);
  }
  return { reason: signal?.aborted ? 'aborted' : 'deadline', response, cause: signal?.reason ?? cause };
}
