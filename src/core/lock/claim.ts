import { hasCode } from '../base/error.ts';
import type { Call, Retry } from '../call/call.ts';
import { UNFINISHED_SECONDS } from '../call/settings.ts';
import { saltOf } from '../record/old-formats.ts';
import {
  FORMAT,
  type FoundRecord,
  type IdempotencyRecord,
  isLive,
  isRunning,
  isSameRequest,
  type Lock,
  leased,
  mayAccess,
  type Operation,
} from '../record/record.ts';
import type { WriteResult } from '../record/store.ts';
import type { Journal } from './journal.ts';
import { journalOf, unrecordedSinceMsAfter } from './old-formats.ts';
import { RecordWriter } from './record-writer.ts';

/** Part of the claim's own time, so that giving up still fits within `storeTimeoutMs`. */
const CLEAN_UP_SHARE = 1 / 4;
const CLEAN_UP_MAX_MS = 250;
const FIRST_POLL_MS = 25;
const SLOWEST_POLL_MS = 400;

/**
 * Takes the lock, or gives the record that is in the way. Throws if the store cannot tell.
 * With `known`, a lock that has just been read, it only takes that over and never makes a record.
 */
export async function claim(
  call: Call,
  operation: Operation,
  known?: Lock,
): Promise<RecordWriter | FoundRecord> {
  const { store } = call.settings;
  /** Tries may overlap and take over different records, so each lock that is sent has a token of its own. */
  const owners = new Set<string>();
  const fresh = known ? undefined : newLock(call, operation);
  let lastSent = fresh;
  if (fresh) owners.add(fresh.owner);

  async function take(signal: AbortSignal): Promise<FoundRecord> {
    let sent = fresh;
    let write: WriteResult = fresh
      ? await store.create(fresh, Date.now(), signal)
      : { type: 'conflict', current: known };
    while (write.type === 'conflict') {
      const { current } = write;
      if (current === undefined) throw new Error('The record went away while it was being claimed.');
      // With our own token, an earlier try was applied and its reply was lost.
      if (current.state === 'unreadable' || owners.has(current.owner)) return current;
      if (isLive(current, Date.now())) return current;
      const isOurs = isSameRequest(operation, current) && mayAccess(operation, current);
      // Something may have happened outside, so only the same request may carry on.
      if (!isOurs && isBinding(call, current)) return current;
      const previous = isOurs && isUnfinished(current) ? current : undefined;
      const journal = previous && journalOf(previous);
      if (previous && !journal) return { state: 'unreadable', reason: 'its steps are damaged' };
      sent = newLock(call, operation, previous, journal);
      if (!sent) return current;
      signal.throwIfAborted();
      owners.add(sent.owner);
      lastSent = sent;
      write = await store.replace(sent, current, signal);
    }
    return sent as Lock;
  }

  const began = performance.now();
  const budgetMs = call.budgetMs(1 / 2);
  try {
    const found = await call.retry(take, budgetMs - Math.min(budgetMs * CLEAN_UP_SHARE, CLEAN_UP_MAX_MS));
    return found.state === 'in_progress' && owners.has(found.owner) ? new RecordWriter(call, found) : found;
  } catch (error) {
    if (lastSent && hasCode(error, 'store_unavailable')) {
      // The lock may have been written all the same, and would shut the retry out.
      const inTimeLeft: Retry = (work) => call.retry(work, budgetMs - (performance.now() - began));
      await new RecordWriter(call, lastSent).giveUp(inTimeLeft, true).catch(() => {});
      call.note({ storeError: error });
    }
    throw error;
  }
}

/** Makes the operation's record with no attempt on it, unless there is one. Gives whichever record is there. */
export function storeUnclaimed(call: Call, operation: Operation): Promise<FoundRecord> {
  const fresh = newLock(call, operation) as Lock;
  const job = fresh.job && { ...fresh.job, dueMs: fresh.startedAtMs };
  // As if released, so that the first attempt is not taken for the successor of one that died.
  const lock: Lock = { ...fresh, heldUntilMs: 0, earlier: 'failed', job };
  return call.retry(async (signal) => {
    const write = await call.settings.store.create(lock, Date.now(), signal);
    const record = write.type === 'written' ? lock : write.current;
    if (!record) throw new Error('The record went away while it was being made.');
    return record;
  });
}

function isUnfinished(record: IdempotencyRecord): record is Lock {
  return record.state === 'in_progress' && record.expiresAtSeconds * 1000 > Date.now();
}

/** An unfinished record outlasts the TTL, but only its steps are worth refusing a new request for. */
function isBinding(call: Call, record: IdempotencyRecord): boolean {
  const isPastTtl = Date.now() >= record.startedAtMs + call.settings.ttlSeconds * 1000;
  return isUnfinished(record) && (record.steps !== undefined || !isPastTtl);
}

/** The lock of a new operation, or of one that carries on from `previous` with its steps and derived keys. */
function newLock(call: Call, operation: Operation, previous?: Lock, journal?: Journal): Lock | undefined {
  const ofJob = operation.lockFields ? operation.lockFields(previous) : {};
  if (!ofJob) return undefined;
  const { id, fingerprint, access } = operation;
  const owner = call.newToken();
  const startedAtMs = Date.now();
  // A lock that waits for a job must not outlive that job's result, or its next attempt would run the job again.
  const lifeSeconds = journal?.reliesOnJob ? 0 : Math.max(call.settings.ttlSeconds, UNFINISHED_SECONDS);
  const lock: Lock = {
    state: 'in_progress',
    id,
    format: FORMAT,
    owner,
    version: 1,
    fingerprint,
    strictFingerprint: operation.strictFingerprint,
    access,
    startedAtMs,
    heldUntilMs: 0,
    expiresAtSeconds: Math.max(Math.ceil(startedAtMs / 1000 + lifeSeconds), previous?.expiresAtSeconds ?? 0),
    salt: previous ? saltOf(previous) : owner,
    earlier: previous && ((previous.heldUntilMs === 0 && previous.earlier) || 'unfinished'),
    steps: journal?.pack(),
    writesAhead: true,
    unrecordedSinceMs: previous && unrecordedSinceMsAfter(previous),
    ...ofJob,
  };
  return leased(lock, startedAtMs + call.leaseMs());
}

/** The changes to a lock that make all of its keys as young as they would be if it began now. */
export function withAgesRestarted(journal: Journal): Partial<Lock> {
  const nowMs = Date.now();
  const steps = journal.dateKeys(nowMs, (entry) => entry.sinceMs !== undefined).pack();
  return { startedAtMs: nowMs, unrecordedSinceMs: undefined, steps };
}

/**
 * Changes a lock that no attempt holds, and says whether it was still that lock. The new token shuts out an
 * attempt that has only stalled, which would take the change for a write of its own.
 */
export async function rewrite(call: Call, lock: Lock, changes: Partial<Lock>): Promise<boolean> {
  // A journal that is packed again loses an earlier release's marks of unrecorded steps.
  const unrecordedSinceMs = changes.steps ? unrecordedSinceMsAfter(lock) : lock.unrecordedSinceMs;
  const next = { ...lock, unrecordedSinceMs, ...changes, owner: call.newToken() };
  const write = await call.retry((signal) => call.settings.store.replace(next, lock, signal));
  return (
    write.type === 'written' || (write.current?.state === 'in_progress' && write.current.owner === next.owner)
  );
}

/**
 * Polls by reads, which cost a fifth of a failed write. Resolves to the record that followed `lock`, to
 * `undefined` if the key became free, or to `lock` itself if `waitMs` ran out or the store failed.
 */
export async function waitFor(call: Call, lock: IdempotencyRecord): Promise<FoundRecord | undefined> {
  const endsAt = call.waitEndsAt();
  for (let pauseMs = FIRST_POLL_MS; performance.now() < endsAt; pauseMs *= 1.5) {
    const sleepMs = Math.min(pauseMs, SLOWEST_POLL_MS, endsAt - performance.now());
    await new Promise((resolve) => setTimeout(resolve, Math.max(0, sleepMs)));
    const budgetMs = Math.min(call.budgetMs(), Math.max(endsAt - performance.now(), SLOWEST_POLL_MS));
    const record = await call.read(lock.id, budgetMs).catch(() => null);
    if (record === null) break;
    if (record === undefined || record.state === 'unreadable') return record;
    if (!isLive(record, Date.now())) return undefined;
    if (!isRunning(record, Date.now()) || record.owner !== lock.owner) return record;
  }
  return lock;
}
