import type { Completion, IdempotencyRecord } from '../record/record.ts';

// A draft is a committed response that has yet to pass Middy's hooks. Duplicates wait until its lease ends.

export function asDraft(completion: Completion, untilMs: number): Completion {
  return { ...completion, draftUntilMs: Math.ceil(untilMs) };
}

/** A draft that the hooks left as it was is not compressed or uploaded again. */
export function asFinal(draft: Completion): Completion {
  return { ...draft, draftUntilMs: undefined };
}

export function draftIn(record: IdempotencyRecord): Completion | undefined {
  return record.state === 'completed' && record.draftUntilMs !== undefined ? record : undefined;
}

/** No other response will follow, so duplicates may have this one. */
export function withoutLease(draft: Completion, version: number): Completion {
  return { ...draft, draftUntilMs: 0, version };
}
