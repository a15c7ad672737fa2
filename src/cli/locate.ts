import { onceId } from '../adapters/once.ts';
import type { Call } from '../core/call/call.ts';
import { type IdempotencyRecord, isRecordId, recordId } from '../core/record/record.ts';
import { type Claims, scopeOfIdentity } from '../http/caller.ts';
import { normaliseKey } from '../http/key.ts';
import type { Flags, FlagValues } from './command.ts';
import { callOf, storeOptionsOf, TABLE_FLAGS } from './table.ts';

export const LOCATE_FLAGS = {
  id: {
    value: 'ID',
    help: "The record's id, NAMESPACE/DIGEST, as a log line, an outcome or the unfinished command shows it. A job's record and a makeIdempotent record can be named only in this way. The id that start returned works too, with --namespace.",
  },
  key: {
    value: 'KEY',
    help: "The client's Idempotency-Key, or what the key option of once returned. For a route, name the caller too: with --scope if the route has a scope option, and otherwise with a flag for each identity that the gateway verified.",
  },
  once: {
    value: 'NAME',
    help: 'With --key: the name that the code gave to once. If that has a scope option, give --scope too.',
  },
  namespace: {
    value: 'NAME',
    help: 'The function\'s namespace, which under CDK is the name of the stack. The default is IDEMPOTENCY_NAMESPACE, or else "default".',
  },
  scope: {
    value: 'SCOPE',
    help: 'With --key: what the scope option of the route, or of once, returned for the caller.',
  },
  'api-key-id': { value: 'ID', help: "With --key: the id of the caller's API key, not its value." },
  claims: {
    value: 'JSON',
    help: "With --key: the claims of the caller's token. Give sub, and also iss and client_id or azp if the token has them.",
  },
  'user-arn': { value: 'ARN', help: "With --key: the caller's IAM user, or assumed role with its session." },
  'identity-pool-id': { value: 'ID', help: "With --key: the caller's id in a Cognito identity pool." },
  'cert-issuer': { value: 'DN', help: "With --key: the issuer of the caller's client certificate." },
  'cert-subject': { value: 'DN', help: "With --key: the subject of the caller's client certificate." },
  ...TABLE_FLAGS,
  bucket: {
    value: 'NAME',
    help: 'The S3 bucket for large responses, which only inspect --body reads. The default is IDEMPOTENCY_BUCKET.',
  },
} satisfies Flags;

type LocateValues = Partial<Record<keyof typeof LOCATE_FLAGS, string>>;

export const LOCATE_USAGE =
  '(--id ID | --key KEY --scope SCOPE | --key KEY --once NAME [--scope SCOPE]) [options]';

/** Reads the record that the flags name, or throws. */
export async function locate(values: FlagValues): Promise<{ call: Call; record: IdempotencyRecord }> {
  const flags = values as LocateValues;
  const call = callOf(values);
  const id = idOf(flags, call.settings.namespace);
  const record = await call.read(id);
  if (record?.state === 'unreadable') throw new Error(`Record ${id} cannot be read: ${record.reason}.`);
  if (record) return { call, record };
  const hint = flags.id?.includes('/')
    ? ''
    : ' Check also that --namespace, and the key, the caller or --once, are exactly what the function saw.';
  throw new Error(
    `There is no record ${id} in ${storeOptionsOf(values).tableName}: it was never made, or has been deleted.${hint}`,
  );
}

function idOf(flags: LocateValues, namespace: string): string {
  const identity = scopeOfIdentity({
    claims: flags.claims === undefined ? undefined : claimsOf(flags.claims),
    identityPoolId: flags['identity-pool-id'],
    userArn: flags['user-arn'],
    apiKeyId: flags['api-key-id'],
    certificate: { issuerDN: flags['cert-issuer'], subjectDN: flags['cert-subject'] },
  });
  const scope = flags.scope ?? identity;
  if (flags.id && (flags.key || scope || flags.once))
    throw new Error('Give either --id, or --key and the caller, not both.');
  if (flags.scope && identity) throw new Error('Give either --scope or the verified identities, not both.');
  if (flags.once && identity) throw new Error('With --once, only --scope can name the caller.');
  // As from a variable that is not set. It must not lead to the record that has no scope.
  if (flags.scope === '') throw new Error('--scope is empty.');
  if (flags.id) return checkedId(flags.id, namespace);
  if (flags.key && flags.once) return onceId(namespace, flags.once, flags.key, flags.scope);
  if (flags.key && scope) return recordId(namespace, scope, normaliseKey(flags.key));
  throw new Error(
    'Name the record with --id, or with --key and the caller (--scope, --api-key-id, --claims, …) or --once.',
  );
}

function checkedId(given: string, namespace: string): string {
  const id = normaliseKey(given.trim());
  if (id.includes('/')) return id;
  if (isRecordId(namespace, `${namespace}/${id}`)) return `${namespace}/${id}`;
  throw new Error(
    "--id takes a record's id, which is NAMESPACE/DIGEST. For a client's key use --key, and for any other text unfinished --find.",
  );
}

function claimsOf(json: string): Claims {
  try {
    const claims = JSON.parse(json) as Claims;
    if (claims.sub) return claims;
  } catch {
    // The same advice applies.
  }
  throw new Error(
    '--claims must be a JSON object with sub, and with iss and client_id or azp if the token has them.',
  );
}
