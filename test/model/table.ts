import { randomUUID } from 'node:crypto';
import { memoryStore } from 'idempotency-layer/testing';

const conditionFailed = Object.assign(new Error("A condition in the request's writes failed."), {
  name: 'TransactionCanceledException',
});

/** The writes that put `item` in the user's own table. */
export const put = (item) => [{ Put: { TableName: 'ledger', Item: item } }];

/**
 * The store's side of a scenario: `memoryStore`, with what DynamoDB adds to it. `flaw`, if given, changes
 * the `record` or the `expected` of the writes that have one purpose.
 */
export function createTable({ honoursTokens }, flaw) {
  const store = memoryStore();
  const appliedTokens = new Set();
  const ids = new Set();
  /** Every record that has been stored, since a write names the one that it replaces only by its fence. */
  const versions = new Map();
  /** What the index would hold after each write of a job. */
  const indexes = [{}];

  async function flawed(id, write, hasWrites) {
    const current = await store.read(id);
    const isAffected =
      current && flaw?.purpose === purposeOf(write, versions.get(nameOf(write.expected)), hasWrites);
    return isAffected ? { ...write, ...flaw.change(write, current) } : write;
  }

  const METHODS = {
    read: store.read,
    create: store.create,
    async replace(sent, sentExpected) {
      const { record, expected } = await flawed(sent.id, { record: sent, expected: sentExpected });
      return store.replace(record, expected);
    },
    remove: async (id, expected) => store.remove(id, (await flawed(id, { expected })).expected),
    async transact({ writes, fence: sent, token }, _signal, request) {
      if (honoursTokens && appliedTokens.has(token)) return { type: 'written' };
      const fence = await flawed(sent.record.id, sent, true);
      const current = await store.read(sent.record.id);
      const fenceHolds = ['owner', 'state', 'version'].every(
        (name) => current?.[name] === fence.expected[name],
      );
      if (fenceHolds && request.isRefused(writes[0].Put.Item))
        return { type: 'rejected', error: conditionFailed };
      const result = await store.transact({ writes, fence, token: randomUUID() });
      if (result.type === 'written') appliedTokens.add(token);
      return result;
    },
  };

  return {
    /** Gives the call's `result`, its record `before` and `after`, and the user's items that were `written`. */
    async apply(method, args, request) {
      const id = args[0].fence?.record.id ?? args[0].id ?? args[0];
      const [before, count] = [await store.read(id), store.writes.length];
      const result = await METHODS[method](...args, request);
      const after = await store.read(id);
      ids.add(id);
      if (after) versions.set(nameOf(after), after);
      if (before?.job !== after?.job) indexes.push({ ...indexes.at(-1), [id]: after?.job });
      return { result, before, after, written: store.writes.slice(count).map(({ Put }) => Put.Item) };
    },
    /** As the index was `lag` writes ago. */
    findJobs({ queue, dueByMs }, lag = 0) {
      const index = indexes.at(-1 - lag) ?? {};
      return {
        ids: Object.keys(index).filter((id) => index[id]?.queue === queue && index[id].dueMs <= dueByMs),
      };
    },
    /** DynamoDB's TTL deletion, which comes at any time after the expiry. */
    async expire() {
      for (const id of ids) {
        const current = await store.read(id);
        if (current?.expiresAtSeconds * 1000 <= Date.now()) await store.remove(id, current);
      }
    },
  };
}

function nameOf({ owner, state, version }) {
  return `${owner} ${state} ${version}`;
}

function purposeOf({ record, expected }, replaced, hasWrites) {
  if (!record) return 'a release';
  if (record.state === 'completed') {
    if (hasWrites) return 'a commit';
    return expected.state === 'completed' ? 'a rewrite' : 'a completion';
  }
  if (record.owner !== expected.owner) return 'a take-over';
  if (record.heldUntilMs === 0) return 'a release of a bound key';
  if (record.heldUntilMs > replaced?.heldUntilMs) return 'a renewal';
  return hasWrites ? 'a step with writes' : 'a step';
}
