import type { Transaction, TransactionResult, TransactWrite, WriteResult } from '../record/store.ts';
import type { Call } from './call.ts';

/** DynamoDB takes 100 actions, and one is the record's. Requests without a key get the same limits. */
const MAX_WRITES = 99;

export function problemWithWrites(writes: unknown): string | undefined {
  if (!Array.isArray(writes)) return 'a list of writes';
  if (writes.length <= MAX_WRITES) return undefined;
  return `at most ${MAX_WRITES} writes, not ${writes.length}: a transaction holds 100 actions, and one is the record`;
}

/** Throws the store's refusal of `writes`. One for a passing reason, such as a busy item, is tried again first. */
export async function transact(
  call: Call,
  writes: readonly TransactWrite[],
  fence?: Transaction['fence'],
): Promise<WriteResult> {
  const transaction = { writes, fence, token: call.newToken() };
  let unanswered = 0;
  let rejection: TransactionResult | undefined;
  const result = await call
    .retryLonger(async (signal) => {
      unanswered += 1;
      const answer = await call.settings.store.transact(transaction, signal);
      if (answer.type !== 'rejected' || !answer.retryable) return answer;
      unanswered -= 1;
      rejection = answer;
      throw answer.error;
    })
    .catch((error: unknown) => {
      // If every try was refused, nothing was written. Otherwise that is unknown.
      if (rejection && unanswered === 0) return rejection;
      throw error;
    });
  if (result.type === 'rejected') throw result.error;
  return result;
}
