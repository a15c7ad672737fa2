import type { Rules } from '../core/base/rules.ts';
import type { Store } from '../core/record/store.ts';
import { AWS_STORE_RULES, type AwsStoreOptions, awsStore } from './aws.ts';
import type { TransportFactory } from './transport.ts';

export type StoreOptions = AwsStoreOptions;

export const STORE_RULES: Rules<StoreOptions> = AWS_STORE_RULES;

/** The store that a route, `once`, a finisher or `jobStatus` works on. */
export function storeOf(
  options: StoreOptions & { readonly store?: Store | undefined },
  makeTransport: TransportFactory,
): Store {
  return options.store ?? awsStore(options, makeTransport);
}
