import { AROUND_WORK, type Store, type StoreWithHook } from '../core/record/store.ts';

/** Registered, because `idempotency-layer/testing` is another bundle than the code that it tests. */
const STAND_IN = Symbol.for('idempotency-layer.standIn');

const thread = globalThis as { [STAND_IN]?: Store | undefined };

/** The store that a test has put in the place of AWS, for every entry point in this thread. */
export function standIn(): Store | undefined {
  return thread[STAND_IN];
}

export function setStandIn(store: Store | undefined): void {
  thread[STAND_IN] = store;
}

/** Looks for a stand-in at each call, since a handler is usually made before its test begins. */
export function replaceable(real: Store): StoreWithHook {
  // Both kinds of store can find jobs, which only a user's own need not.
  const current = () => (standIn() ?? real) as StoreWithHook & Required<Pick<Store, 'findJobs'>>;
  return {
    create: (record, nowMs, signal) => current().create(record, nowMs, signal),
    replace: (record, expected, signal) => current().replace(record, expected, signal),
    remove: (id, expected, signal) => current().remove(id, expected, signal),
    read: (id, signal) => current().read(id, signal),
    transact: (transaction, signal) => current().transact(transaction, signal),
    findJobs: (query, signal) => current().findJobs(query, signal),
    get objects() {
      return current().objects;
    },
    get [AROUND_WORK]() {
      return current()[AROUND_WORK];
    },
  };
}

/** Whether this is a deployed function, where nothing may stand in for AWS. SAM's local Lambda is not. */
export function isRealLambda(): boolean {
  return Boolean(process.env.AWS_LAMBDA_INITIALIZATION_TYPE) && !process.env.AWS_SAM_LOCAL;
}
