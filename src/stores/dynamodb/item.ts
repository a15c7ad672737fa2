import { JOB_PHASES, type JobPhase, type JobState } from '../../core/record/job-state.ts';
import { formatOf } from '../../core/record/old-formats.ts';
import {
  ENCRYPTED_FORMAT,
  type FoundRecord,
  type IdempotencyRecord,
  ifNewer,
} from '../../core/record/record.ts';

export type Item = Record<string, { S?: string; N?: string; B?: Uint8Array | string } | undefined>;

/** The attributes that the table itself defines. */
export interface TableAttributes {
  /** A string attribute. @default 'id' */
  readonly partitionKey?: string | undefined;
  /** A string attribute, if the table has one. Records hold the constant `idempotency` in it. */
  readonly sortKey?: string | undefined;
  /** The attribute that the table's TTL reads. @default 'expiration' */
  readonly ttl?: string | undefined;
}

export interface ItemFormat {
  readonly partitionKey: string;
  readonly ttl: string;
  key(id: string): Item;
  encode(record: IdempotencyRecord): Item;
  decode(id: string, item: Item): FoundRecord;
}

/** The other attributes have a prefix, which keeps records out of a shared table's indexes. */
const OWN_ATTRIBUTE = /^idem[A-Z]/;
/** The sparse `KEYS_ONLY` index of unfinished jobs. */
export const DUE_INDEX = { name: 'idemDue', partitionKey: 'idemQueue', sortKey: 'idemDueMs' } as const;
export const DEFAULT_ATTRIBUTES = { partitionKey: 'id', ttl: 'expiration' } as const;

export function areValidAttributes(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  const { partitionKey, sortKey, ttl, ...unknown } = value as TableAttributes;
  const names = [partitionKey ?? DEFAULT_ATTRIBUTES.partitionKey, ttl ?? DEFAULT_ATTRIBUTES.ttl];
  if (sortKey !== undefined) names.push(sortKey);
  return (
    Object.keys(unknown).length === 0 &&
    new Set(names).size === names.length &&
    names.every((name) => typeof name === 'string' && name !== '' && !OWN_ATTRIBUTE.test(name))
  );
}

export function itemFormat(attributes: TableAttributes = {}): ItemFormat {
  const {
    partitionKey = DEFAULT_ATTRIBUTES.partitionKey,
    sortKey,
    ttl = DEFAULT_ATTRIBUTES.ttl,
  } = attributes;

  function key(id: string): Item {
    const item: Item = { [partitionKey]: { S: id } };
    if (sortKey) item[sortKey] = { S: 'idempotency' };
    return item;
  }

  function encode(record: IdempotencyRecord): Item {
    const item = key(record.id);
    item[ttl] = { N: String(record.expiresAtSeconds) };
    item.idemFormat = { N: String(formatOf(record)) };
    if (record.version !== undefined) item.idemVersion = { N: String(record.version) };
    item.idemState = { S: record.state };
    item.idemOwner = { S: record.owner };
    item.idemRequest = { S: record.fingerprint };
    if (record.strictFingerprint) item.idemStrict = { S: record.strictFingerprint };
    item.idemAccess = { S: record.access };
    item.idemStartMs = { N: String(record.startedAtMs) };
    item.idemUntilMs = { N: String(record.heldUntilMs) };
    if (record.state === 'completed') {
      const { status, sizeBytes, digest, data } = record.result;
      item.idemSize = { N: String(sizeBytes) };
      if (status !== undefined) item.idemStatus = { N: String(status) };
      if (digest !== undefined) item.idemDigest = { S: digest };
      if (data !== undefined) item.idemData = { B: data };
      if (record.draftUntilMs !== undefined) item.idemDraftMs = { N: String(record.draftUntilMs) };
    } else {
      if (record.earlier) item.idemEarlier = { S: record.earlier };
      if (record.steps) item.idemSteps = { B: record.steps };
      if (record.salt) item.idemSalt = { S: record.salt };
      if (record.unrecordedSinceMs) item.idemUnrecordedMs = { N: String(record.unrecordedSinceMs) };
      if (record.writesAhead) item.idemAhead = { N: '1' };
      if (record.job) Object.assign(item, jobAttributes(record.job));
    }
    return item;
  }

  function decode(id: string, item: Item): FoundRecord {
    const damaged: string[] = [];
    function text(name: string, type: 'S' | 'N' = 'S'): string {
      const value = item[name]?.[type];
      if (value === undefined) damaged.push(name);
      return value ?? '';
    }
    const number = (name: string): number => Number(text(name, 'N'));

    const format = number('idemFormat');
    const newer = ifNewer(format);
    if (newer) return newer;
    if (!Number.isInteger(format) || format < 1) damaged.push('idemFormat');
    const state = text('idemState');
    // What an encrypted record holds may be of format 1.
    const hasVersion = format === ENCRYPTED_FORMAT ? item.idemVersion : format !== 1;
    const base = {
      id,
      format,
      owner: text('idemOwner'),
      version: hasVersion ? number('idemVersion') : undefined,
      fingerprint: text('idemRequest'),
      strictFingerprint: item.idemStrict?.S,
      access: text('idemAccess'),
      startedAtMs: number('idemStartMs'),
      heldUntilMs: number('idemUntilMs'),
      expiresAtSeconds: number(ttl),
    };
    const earlier = item.idemEarlier && (item.idemEarlier.S === 'failed' ? 'failed' : 'unfinished');
    const steps = bytesIn(item.idemSteps);
    if (item.idemSteps && !steps) damaged.push('idemSteps');
    // Without its salt, an operation's derived keys would change.
    const salt = format === 3 && state === 'in_progress' && !item.idemSize ? text('idemSalt') : undefined;
    const job = item.idemJob && {
      name: text('idemJob'),
      phase: text('idemPhase') as JobPhase,
      queue: text(DUE_INDEX.partitionKey),
      dueMs: number(DUE_INDEX.sortKey),
      tries: number('idemTries'),
      lastFromMs: number('idemLastFromMs'),
      strikes: item.idemStrikes && number('idemStrikes'),
      plainOnly: item.idemPlainOnly && true,
      trace: item.idemTrace?.S,
    };
    if (job && !JOB_PHASES.includes(job.phase)) damaged.push('idemPhase');
    const unrecordedSinceMs = item.idemUnrecordedMs && number('idemUnrecordedMs');
    let record: IdempotencyRecord = {
      ...base,
      state: 'in_progress',
      earlier,
      salt,
      steps,
      unrecordedSinceMs,
      writesAhead: item.idemAhead && true,
      job,
    };
    if (state === 'completed') {
      const result = {
        status: item.idemStatus && number('idemStatus'),
        sizeBytes: number('idemSize'),
        digest: item.idemDigest?.S,
        data: bytesIn(item.idemData),
      };
      // The TTL attribute decides when a result ends; the other only refines its last second.
      const heldUntilMs = Math.max(base.heldUntilMs, (base.expiresAtSeconds - 1) * 1000);
      record = {
        ...base,
        state,
        heldUntilMs,
        result,
        draftUntilMs: item.idemDraftMs && number('idemDraftMs'),
      };
    } else if (state !== 'in_progress' || item.idemSize) damaged.push('idemState');
    return damaged.length === 0 ? record : { state: 'unreadable', reason: `its ${damaged[0]} is damaged` };
  }

  return { partitionKey, ttl, key, encode, decode };
}

function jobAttributes(job: JobState): Item {
  return {
    idemJob: { S: job.name },
    idemPhase: { S: job.phase },
    [DUE_INDEX.partitionKey]: { S: job.queue },
    [DUE_INDEX.sortKey]: { N: String(job.dueMs) },
    idemTries: { N: String(job.tries) },
    idemLastFromMs: { N: String(job.lastFromMs) },
    ...(job.strikes && { idemStrikes: { N: String(job.strikes) } }),
    ...(job.trace && { idemTrace: { S: job.trace } }),
    ...(job.plainOnly && { idemPlainOnly: { N: '1' } }),
  };
}

function bytesIn(value: Item[string]): Uint8Array | undefined {
  return typeof value?.B === 'string' ? Buffer.from(value.B, 'base64') : value?.B;
}
