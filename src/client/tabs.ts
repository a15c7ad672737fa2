import { readEntry } from './entry.ts';
import type { TextStorage } from './options.ts';
import { countdown, sleep } from './time.ts';

/** The part of Web Locks that is used, which Node's types lack. */
interface Locks {
  request(name: string, options: { ifAvailable: true }, use: (lock: unknown) => Promise<void>): Promise<void>;
}

/** Far longer than a write to `localStorage` takes to reach the other tabs. */
const SPREAD_MS = 1000;

/**
 * Resolves once `name` has an entry, or this call alone may save one. Each tab reads a copy of `localStorage` that
 * lags, so without this two tabs could both find nothing, and each make a key. Only secure pages have locks.
 */
export async function awaitTurn(storage: TextStorage, name: string, signal: AbortSignal): Promise<void> {
  const page = globalThis as { document?: unknown; navigator?: { locks?: Locks } };
  const locks = page.document ? page.navigator?.locks : undefined;
  // No timer paces this, because a hidden tab's timers are so slow that it could miss the entry altogether.
  while (locks && !signal.aborted && !readEntry(storage, name))
    if (await tryLock(locks, name, () => readEntry(storage, name))) return;
}

/** A lock that is granted is kept until the entry has spread to the other tabs, or has gone again. */
function tryLock(locks: Locks, name: string, isSaved: () => unknown): Promise<unknown> {
  return new Promise((resolve) => {
    locks
      .request(`idempotency-layer:${name}`, { ifAvailable: true }, async (lock) => {
        resolve(lock);
        if (!lock) return;
        const timeLeftMs = countdown(SPREAD_MS);
        do await sleep(10, null);
        while (timeLeftMs() > 0 && isSaved());
      })
      // A frame that is denied locks has no `localStorage` to share either.
      .catch(resolve);
  });
}
