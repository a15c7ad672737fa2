// Releases before 0.5.0 recorded most steps only after their work, so their locks leave some things to be guessed.
import { formatOf } from '../record/old-formats.ts';
import type { Lock } from '../record/record.ts';
import { isUnended, Journal, textOf } from './journal.ts';
import { isStepLabel } from './labels.ts';

/** The lock's journal, or `undefined` if that is damaged. */
export function journalOf(lock: Lock): Journal | undefined {
  const journal = Journal.open(lock.steps);
  if (lock.writesAhead) return journal;
  // There, a missing time proves no failure, and the time of the last attempt is all that is known.
  return journal?.dateKeys(
    lock.startedAtMs,
    (entry, label) => !entry.sinceMs && isStepLabel(label) && (isUnended(entry) || entry.state === 'failed'),
  );
}

/** When an attempt of an earlier release may have started a step that the journal lacks. The journal must be whole. */
export function unrecordedSinceMsAfter(lock: Lock): number | undefined {
  if (lock.writesAhead) return lock.unrecordedSinceMs;
  // From format 3 on, an attempt that released its lock wrote down every step that it had started.
  const isWhole = lock.heldUntilMs === 0 && formatOf(lock) >= 3;
  // A plus sign after a step's time says that an attempt may have died in a step inside it.
  const hidden = textOf(lock.steps)?.match(/(?<=\t)\d+(?=\+$)/gm) ?? [];
  const sinceMs = Math.min(
    lock.unrecordedSinceMs ?? (isWhole ? Infinity : lock.startedAtMs),
    ...hidden.map(Number),
  );
  return sinceMs === Infinity ? undefined : sinceMs;
}
