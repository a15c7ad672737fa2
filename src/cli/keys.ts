import { isInDoubt, type Journal } from '../core/lock/journal.ts';
import { ROLLBACK, stepName } from '../core/lock/labels.ts';
import { unrecordedSinceMsAfter } from '../core/lock/old-formats.ts';
import type { Lock } from '../core/record/record.ts';
import { DEFAULT_KEY_SECONDS } from '../core/steps/key-age.ts';
import { stateOf, timeOf } from './state.ts';

/** A key that may have reached a provider, and that another attempt may send again. */
export interface SentKey {
  readonly of: 'step' | 'undos' | 'unlisted steps';
  readonly step?: string;
  readonly since: string;
}

const KEY_HOURS = DEFAULT_KEY_SECONDS / 3600;

export const KEYS_HELP = `A key line says when a step's key, or the keys of the undos, may first have been sent. After ${KEY_HOURS} hours, or the step's keySeconds, the provider may have forgotten that key, and the step is refused with key_expired unless it has a recover. "Unlisted steps" are those that a release before 0.5.0 may have started, and not recorded, before it died.`;

/** The oldest first. */
export function sentKeys(lock: Lock, journal: Journal): SentKey[] {
  const keys: SentKey[] = [];
  // A rollback of 0.3.0 has only the time of its last attempt.
  function add(key: Pick<SentKey, 'of' | 'step'>, sinceMs = lock.startedAtMs): void {
    keys.push({ ...key, since: timeOf(sinceMs) });
  }
  const owed = journal.stepsToUndo();
  for (const [label, entry] of journal.steps()) {
    if (entry.startsJob) continue;
    // An undo that has no result goes by its step's key.
    const isUsed = owed.includes(label) ? entry.sinceMs : !journal.isRollingBack && isInDoubt(entry);
    if (isUsed) add({ of: 'step', step: stepName(label) }, entry.sinceMs);
  }
  if (journal.isRollingBack) {
    if (owed.length > 0) add({ of: 'undos' }, journal.get(ROLLBACK)?.sinceMs);
  } else {
    const sinceMs = stateOf(lock) === 'in progress' ? lock.unrecordedSinceMs : unrecordedSinceMsAfter(lock);
    if (sinceMs !== undefined) add({ of: 'unlisted steps' }, sinceMs);
  }
  return keys.sort((one, other) => Date.parse(one.since) - Date.parse(other.since));
}

function ageHours({ since }: SentKey): number {
  return (Date.now() - Date.parse(since)) / 3_600_000;
}

export function mayBeForgotten(key: SentKey): boolean {
  return ageHours(key) > KEY_HOURS;
}

export function userOf({ of, step }: SentKey): string {
  return step === undefined ? `the ${of}` : `step ${JSON.stringify(step)}`;
}

export function keyText(key: SentKey): string {
  const age = `${ageHours(key).toFixed(1)} hours${mayBeForgotten(key) ? ', may have expired' : ''}`;
  return `of ${userOf(key)} since ${key.since} (${age})`;
}
