import { digestOfParts } from '../base/digest.ts';
import { heldUntil, type JobState } from './job-state.ts';

/** What is to happen once, as three digests. */
export interface Operation {
  /** `namespace/digest`. */
  readonly id: string;
  /** Of the request. */
  readonly fingerprint: string;
  /** Also covers what `fingerprint` leaves out. It is compared only if both sides have one, as older records do not. */
  readonly strictFingerprint?: string | undefined;
  /** Of what the caller may see. */
  readonly access: string;
  /** Whether the caller may have a record whose `access` differs. */
  admits?(record: IdempotencyRecord): boolean;
  /** Whether a record whose `fingerprint` differs is of this request all the same. */
  matches?(record: IdempotencyRecord): boolean;
  /** What a job's lock holds, given the lock that it carries on from. With `undefined`, that lock is left alone. */
  lockFields?(previous: Lock | undefined): Partial<Lock> | undefined;
}

interface RecordBase extends Pick<Operation, 'id' | 'fingerprint' | 'strictFingerprint' | 'access'> {
  /** The rules that its digests and its result were made by. Absent before format 3: see `formatOf`. */
  readonly format?: number | undefined;
  /** A random token of the attempt that wrote the record. */
  readonly owner: string;
  /** Differs for each of the owner's writes. Absent in format 1. */
  readonly version?: number | undefined;
  readonly startedAtMs: number;
  /** When the key is free again: the end of a lock's lease (0 once released), or of a result's life. */
  readonly heldUntilMs: number;
  /** When the store may drop the record. Never before `heldUntilMs`. */
  readonly expiresAtSeconds: number;
}

export interface Lock extends RecordBase {
  readonly state: 'in_progress';
  /** What became of earlier attempts, if they may have left something behind. */
  readonly earlier?: 'failed' | 'unfinished' | undefined;
  /** Makes the derived keys this operation's own. Absent before format 3: see `saltOf`. */
  readonly salt?: string | undefined;
  /** The journal, packed. */
  readonly steps?: Uint8Array | undefined;
  /** When an attempt began that died, and so may have started steps that the journal lacks. */
  readonly unrecordedSinceMs?: number | undefined;
  /** Its attempt records every step before the step's work. Absent on the locks of earlier releases. */
  readonly writesAhead?: true | undefined;
  readonly job?: JobState | undefined;
}

export interface Completion extends RecordBase {
  readonly state: 'completed';
  readonly result: StoredResult;
  /** Only on a committed response that has not passed Middy's hooks: the end of its attempt's lease, or 0. */
  readonly draftUntilMs?: number | undefined;
}

/** With `data`, the result is in the record; with only `digest`, in an object; with neither, not kept. */
export interface StoredResult {
  readonly status?: number | undefined;
  /** Before compression. */
  readonly sizeBytes: number;
  /** Of the packed bytes, wherever they are. */
  readonly digest?: string | undefined;
  readonly data?: Uint8Array | undefined;
}

export type IdempotencyRecord = Lock | Completion;

/** Something holds the id, but it is damaged or in a newer format. It is never overwritten before it expires. */
export interface UnreadableRecord {
  readonly state: 'unreadable';
  readonly reason: string;
  /** The record is whole, and a deployment that has this can read it. */
  readonly needs?: 'newer_release' | 'secret' | undefined;
}

export type FoundRecord = IdempotencyRecord | UnreadableRecord;

/** Covers the attributes, the packed result and steps, and the digests that records are found and compared by. */
export const FORMAT = 3;
/** A record of an earlier format inside encryption. The core never sees one: see `stores/encryption`. */
export const ENCRYPTED_FORMAT = 4;

/** DynamoDB's 400 KB, less room for the other attributes. */
export const MAX_INLINE_BYTES = 384 * 1024;

/** No `/` or wildcard, so that an IAM rule for `namespace/*` matches one namespace only. */
export const NAMESPACE_PATTERN = /^[A-Za-z0-9][\w.-]{0,127}$/;
export const DEFAULT_NAMESPACE = 'default';

/** What stands for a record whose format is from a later release. */
export function ifNewer(format = 0): UnreadableRecord | undefined {
  if (!(format > ENCRYPTED_FORMAT)) return undefined;
  return {
    state: 'unreadable',
    reason: `it is in format ${format}, from a newer release`,
    needs: 'newer_release',
  };
}

export function recordId(namespace: string, ...parts: string[]): string {
  return `${namespace}/${digestOfParts(...parts)}`;
}

/** Whether text from outside has the form of a record's id in this namespace. */
export function isRecordId(namespace: string, id: string): boolean {
  return id.startsWith(`${namespace}/`) && /^[\w-]{43}$/.test(id.slice(namespace.length + 1));
}

export function isLive(record: IdempotencyRecord, nowMs: number): boolean {
  return record.heldUntilMs > nowMs && record.expiresAtSeconds * 1000 > nowMs;
}

/** Whether an attempt may still be at work on the record. */
export function isRunning(record: IdempotencyRecord, nowMs: number): boolean {
  return isLive(record, nowMs) && (record.state === 'in_progress' || (record.draftUntilMs ?? 0) > nowMs);
}

export function isSameRequest(operation: Operation, record: IdempotencyRecord): boolean {
  const [asked, stored] = [operation.strictFingerprint, record.strictFingerprint];
  if (asked && stored && asked !== stored) return false;
  return record.fingerprint === operation.fingerprint || operation.matches?.(record) === true;
}

export function mayAccess(operation: Operation, record: IdempotencyRecord): boolean {
  return record.access === operation.access || operation.admits?.(record) === true;
}

export function leased(lock: Lock, untilMs: number): Lock {
  const heldUntilMs = Math.ceil(untilMs);
  const expiresAtSeconds = Math.max(lock.expiresAtSeconds, Math.ceil(untilMs / 1000));
  return { ...lock, heldUntilMs, expiresAtSeconds, job: lock.job && heldUntil(lock.job, heldUntilMs) };
}
