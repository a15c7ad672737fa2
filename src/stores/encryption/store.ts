import type { IdempotencyRecord } from '../../core/record/record.ts';
import {
  AROUND_WORK,
  type Expected,
  type Store,
  type StoreWithHook,
  type WriteResult,
} from '../../core/record/store.ts';
import { Keyring, NONE } from './keyring.ts';
import { encryptedObjects } from './objects.ts';
import { encryptRecord, openRecord } from './records.ts';

/** Stores records under the keyring's first key, and gives the core only those that one of its keys opens. */
export function encryptedStore(store: StoreWithHook, own: Keyring): StoreWithHook {
  // The store of `crashTest` reads each journal to choose its faults, and keeps nothing after its trial.
  const keyring = (): Keyring => (store[AROUND_WORK] ? new Keyring({ encryptionSecrets: [NONE] }) : own);
  /** DynamoDB refuses a transaction's token with other bytes, so each try gets those of the first. */
  const fenced = new WeakMap<IdempotencyRecord, IdempotencyRecord>();

  async function toStore(record: IdempotencyRecord, signal: AbortSignal): Promise<IdempotencyRecord> {
    const [key] = await keyring().keys(signal);
    return key === NONE ? record : encryptRecord(record, key);
  }

  async function opened(id: string, write: WriteResult, signal: AbortSignal): Promise<WriteResult> {
    if (write.type === 'written' || !write.current) return write;
    return { type: 'conflict', current: await openRecord(id, write.current, keyring(), signal) };
  }

  return {
    async create(record, nowMs, signal) {
      return opened(record.id, await store.create(await toStore(record, signal), nowMs, signal), signal);
    },

    async replace(record, expected, signal) {
      const write = await store.replace(await toStore(record, signal), only(expected), signal);
      return opened(record.id, write, signal);
    },

    remove: (id, expected, signal) => store.remove(id, only(expected), signal),

    async read(id, signal) {
      const found = await store.read(id, signal);
      if (!found || found.state === 'unreadable') return found;
      const record = await openRecord(id, found, keyring(), signal);
      // A secret is dropped once its records have expired, which may be days before the table deletes them.
      const isGone = record.state === 'unreadable' && found.expiresAtSeconds * 1000 <= Date.now();
      return isGone ? undefined : record;
    },

    async transact(transaction, signal) {
      const { fence } = transaction;
      if (!fence) return store.transact(transaction, signal);
      const fresh = await toStore(fence.record, signal);
      const record = fenced.get(fence.record) ?? fresh;
      fenced.set(fence.record, record);
      const result = await store.transact(
        { ...transaction, fence: { record, expected: only(fence.expected) } },
        signal,
      );
      return result.type === 'rejected' ? result : opened(record.id, result, signal);
    },

    ...(store.findJobs && { findJobs: (...given) => (store as Required<Store>).findJobs(...given) }),

    // Getters, because a test may put another store beneath at any time.
    get [AROUND_WORK]() {
      return store[AROUND_WORK];
    },
    get objects() {
      return store.objects && encryptedObjects(store.objects, keyring());
    },
  };
}

/** The core passes whole records as `Expected`, and the store beneath must not see those. */
function only({ owner, state, version }: Expected): Expected {
  return { owner, state, version };
}
