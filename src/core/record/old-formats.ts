import type { IdempotencyRecord, Lock } from './record.ts';

/** A user's own store holds records of formats 1 and 2 without a `format`. Only format 1 has no version. */
export function formatOf(record: IdempotencyRecord): number {
  return record.format ?? (record.version === undefined ? 1 : 2);
}

/** What a lock's derived keys are made from, beside its id. Formats 1 and 2 had no salt, and used the fingerprint. */
export function saltOf(lock: Lock): string {
  return lock.salt ?? lock.fingerprint;
}
