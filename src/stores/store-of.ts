import type { Rules } from '../core/base/rules.ts';
import type { Store } from '../core/record/store.ts';
import { AWS_STORE_RULES, type AwsStoreOptions, awsStore } from './aws.ts';
import { ENCRYPTION_RULES, type EncryptionOptions, Keyring } from './encryption/keyring.ts';
import { encryptedStore } from './encryption/store.ts';
import type { TransportFactory } from './transport.ts';

export interface StoreOptions extends AwsStoreOptions, EncryptionOptions {}

export const STORE_RULES: Rules<StoreOptions> = { ...AWS_STORE_RULES, ...ENCRYPTION_RULES };

/**
 * The store that a route, `once`, a finisher or `jobStatus` works on. One without secrets is wrapped too, since it
 * must refuse the encrypted records that it meets.
 */
export function storeOf(
  options: StoreOptions & { readonly store?: Store | undefined },
  makeTransport: TransportFactory,
): Store {
  return encryptedStore(options.store ?? awsStore(options, makeTransport), new Keyring(options));
}
