import { checkOptions } from '../core/base/rules.ts';
import { Call } from '../core/call/call.ts';
import { coreSettings } from '../core/call/settings.ts';
import { listInEnvironment } from '../stores/encryption/keyring.ts';
import { STORE_RULES, type StoreOptions, storeOf } from '../stores/store-of.ts';
import { regionOfArn } from '../stores/transport.ts';
import { sdkTransport } from '../stores/transports/sdk.ts';
import type { Flags, FlagValues } from './command.ts';

export const TABLE_FLAGS = {
  table: {
    value: 'NAME',
    help: "The DynamoDB table's name or ARN. With an ARN, the command uses that ARN's Region. The default is IDEMPOTENCY_TABLE.",
  },
  'partition-key': { value: 'NAME', help: 'The name of the table\'s partition key, if it is not "id".' },
  'sort-key': { value: 'NAME', help: "The name of the table's sort key, if it has one." },
  'ttl-attribute': {
    value: 'NAME',
    help: 'The name of the table\'s TTL attribute, if it is not "expiration".',
  },
} satisfies Flags;

/** Leaves room for a sign-in or an assumed role. */
const STORE_TIMEOUT_MS = 10_000;

export function storeOptionsOf(values: FlagValues): StoreOptions & { tableName: string } {
  const flags = values as Record<string, string | undefined>;
  const tableName = flags.table ?? process.env.IDEMPOTENCY_TABLE;
  if (!tableName) throw new Error('Name the table with --table or IDEMPOTENCY_TABLE.');
  const attributes = {
    partitionKey: flags['partition-key'],
    sortKey: flags['sort-key'],
    ttl: flags['ttl-attribute'],
  };
  const options = { tableName, bucketName: flags.bucket, attributes };
  checkOptions(options, STORE_RULES);
  return options;
}

export function callOf(values: FlagValues, encryptionSecrets?: string[]): Call {
  const options = { namespace: values.namespace as string | undefined, storeTimeoutMs: STORE_TIMEOUT_MS };
  const storeOptions = storeOptionsOf(values);
  // Through the environment, so that the bucket, which is beside the table, is found there too.
  const region = regionOfArn(storeOptions.tableName);
  if (region) process.env.AWS_REGION = region;
  return new Call(coreSettings(options, storeOf({ ...storeOptions, encryptionSecrets }, sdkTransport)));
}

/**
 * A call that writes the record under the secret that it has now. The variable's first entry may be one that the
 * function cannot read, or may be `none`.
 */
export async function callToRewrite(values: FlagValues, id: string): Promise<Call> {
  const [first, ...others] = listInEnvironment().map((entry) => callOf(values, [entry]));
  for (const call of others) if ((await call.read(id))?.state === 'in_progress') return call;
  return first as Call;
}
