// Making a signal is slow, and so is adding a listener to one, so one signal and one listener serve many calls in turn.
import { getEventListeners } from 'node:events';

const cancellers = new WeakMap<AbortSignal, Set<() => void>>();

function cancelAll(this: AbortSignal): void {
  for (const cancel of cancellers.get(this) ?? []) cancel();
}

/** What is called when `signal` aborts. A request adds itself as it begins, and deletes itself as it ends. */
export function cancellersOf(signal: AbortSignal): Set<() => void> {
  let own = cancellers.get(signal);
  if (!own) {
    own = new Set();
    cancellers.set(signal, own);
    signal.addEventListener('abort', cancelAll);
  }
  return own;
}

/** Whether a later call may have this signal: its abort would reach nothing that this call has left behind. */
export function isUnwatched(signal: AbortSignal): boolean {
  if (cancellers.get(signal)?.size) return false;
  return getEventListeners(signal, 'abort').every((listener) => listener === cancelAll);
}
