import { IdempotencyError } from '../core/base/error.ts';
import { type MemoryStore, type MemoryStoreOptions, memoryStore } from '../stores/memory.ts';
import { isRealLambda, setStandIn, standIn } from '../stores/stand-in.ts';

export interface MemoryStoreInUse extends MemoryStore {
  /** Goes back to DynamoDB and S3, unless a later `useMemoryStore` has taken this store's place. */
  restore(): void;
}

/**
 * Gives one new memory store to everything in this thread that has no `store` option, whenever it was made. The
 * store lasts until its `restore()` or the next call, and meanwhile no deployed finisher is woken.
 *
 * @example
 * import { handler } from './sales.js';
 * beforeEach(() => void useMemoryStore());
 */
export function useMemoryStore(options?: MemoryStoreOptions): MemoryStoreInUse {
  if (isRealLambda())
    throw new IdempotencyError(
      'options_invalid',
      'useMemoryStore() is for tests and laptops. On Lambda each instance would have a store of its own, so a repeat would run again.',
    );
  const store = Object.assign(memoryStore(options), {
    restore(): void {
      if (standIn() === store) setStandIn(undefined);
    },
  });
  setStandIn(store);
  return store;
}
