import {
  ENCRYPTED_FORMAT,
  type FoundRecord,
  type IdempotencyRecord,
  ifNewer,
} from '../../core/record/record.ts';
import { type Keyring, NONE } from './keyring.ts';
import type { Secret } from './secret.ts';

/** A message starts with this as a line of JSON. The journal or the result follows, if there is one. */
type Header = [
  format: number | null,
  fingerprint: string,
  strictFingerprint: string | null,
  access: string,
  saltOrDigest: string | null,
  status: number | null,
];

const LINE_END = 0x0a;
const LISTS = 'encryptionSecrets or IDEMPOTENCY_ENCRYPTION_SECRETS';

/**
 * The record in format 4. It has only members that a plain record has, so that any store can hold it: the message
 * takes the place of the journal or the result, and the secret's id that of the fingerprint.
 */
export function encryptRecord(record: IdempotencyRecord, secret: Secret): IdempotencyRecord {
  const [bytes, ...own] =
    record.state === 'completed'
      ? [record.result.data, record.result.digest, record.result.status]
      : [record.steps, record.salt, undefined];
  const header = JSON.stringify([
    record.format,
    record.fingerprint,
    record.strictFingerprint,
    record.access,
    ...own,
  ]);
  const plain = bytes ? Buffer.concat([Buffer.from(`${header}\n`), bytes]) : Buffer.from(header);
  const message = secret.encrypt(placeOf(record.id, record), plain);
  const hidden = {
    format: ENCRYPTED_FORMAT,
    fingerprint: secret.id,
    strictFingerprint: undefined,
    access: 'encrypted',
  };
  return record.state === 'completed'
    ? { ...record, ...hidden, result: { sizeBytes: record.result.sizeBytes, data: message } }
    : { ...record, ...hidden, salt: undefined, steps: message };
}

/**
 * What was found under `id`, as the core knows it. A missing secret is reported in the record and not thrown, so
 * that whoever goes through many records gets to the others.
 */
export async function openRecord(
  id: string,
  found: FoundRecord,
  keyring: Keyring,
  signal: AbortSignal,
): Promise<FoundRecord> {
  if (found.state === 'unreadable') return found;
  const newer = ifNewer(found.format);
  if (newer) return newer;
  if (found.format !== ENCRYPTED_FORMAT) {
    // Anyone who can write to the table can make a plain record.
    if (await keyring.find(NONE, signal)) return found;
    return {
      state: 'unreadable',
      reason: `it is not encrypted, and '${NONE}' is not in ${LISTS}`,
      needs: 'secret',
    };
  }
  const secret = await keyring.find(found.fingerprint, signal);
  if (!secret)
    return {
      state: 'unreadable',
      reason: `it is encrypted with a secret that is not in ${LISTS}`,
      needs: 'secret',
    };
  return (
    (secret !== NONE && decryptRecord(id, found, secret)) || {
      state: 'unreadable',
      reason: 'its encrypted data is damaged',
    }
  );
}

function decryptRecord(id: string, record: IdempotencyRecord, secret: Secret): IdempotencyRecord | undefined {
  const message = record.state === 'completed' ? record.result.data : record.steps;
  const plain = message && secret.decrypt(placeOf(id, record), message);
  if (!plain) return undefined;
  const end = plain.indexOf(LINE_END);
  const bytes = end < 0 ? undefined : plain.subarray(end + 1);
  const header = JSON.parse(plain.toString('utf8', 0, bytes && end)) as Header;
  const [format, fingerprint, strictFingerprint, access, saltOrDigest, status] = header;
  const shown = {
    id,
    format: format ?? undefined,
    fingerprint,
    strictFingerprint: strictFingerprint ?? undefined,
    access,
  };
  if (record.state === 'in_progress')
    return { ...record, ...shown, salt: saltOrDigest ?? undefined, steps: bytes };
  const { sizeBytes } = record.result;
  return {
    ...record,
    ...shown,
    result: { status: status ?? undefined, sizeBytes, digest: saltOrDigest ?? undefined, data: bytes },
  };
}

/** The job's name is visible, but it chooses the code that gets the input, so it must not be changed either. */
function placeOf(id: string, record: IdempotencyRecord): string[] {
  return record.state === 'in_progress' && record.job
    ? [record.state, id, record.job.name]
    : [record.state, id];
}
