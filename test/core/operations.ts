import { jest } from '@jest/globals';
import { once, withIdempotency } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { lambdaContext, restEvent } from '../support/events.ts';
import { skipSeconds } from '../support/harness.ts';

export const sdkError = (members) => Object.assign(new Error('The provider said no.'), members);
export const throwing = (error) => () => Promise.reject(error);
export const put = (name) => () => [{ Put: { TableName: 'ledger', Item: { name } } }];
export const codeOf = (promise) =>
  promise.then(() => 'no error').catch((error) => error.code ?? error.message);
export const DAY = 86_400;
export const CRASH = new Error('crash');
export const UNKNOWN = sdkError({ name: 'OutcomeUnknown' });
/** A Lambda context for a test that waits, as a new step does for half the time that is left. */
export const HURRIED = { getRemainingTimeInMillis: () => 400 };

/** Work that throws `error` on its first call, and then gives `result`. */
export const failingOnce = (error, result = 'ok') => jest.fn(() => result).mockRejectedValueOnce(error);

/** A memory store that refuses the writes named in `refused`, and fails every write while `isDown`. */
export function faultyStore() {
  const memory = memoryStore();
  const store = {
    ...memory,
    refused: new Set(),
    isDown: false,
    replaces: 0,
    applied: () => memory.writes.map(({ Put }) => Put.Item.name),
    async replace(...given) {
      store.replaces += 1;
      if (store.isDown) throw new Error('down');
      return memory.replace(...given);
    },
    async transact(transaction, signal) {
      if (store.isDown) throw new Error('down');
      if (!transaction.writes.some(({ Put }) => store.refused.has(Put.Item.name)))
        return memory.transact(transaction, signal);
      const CancellationReasons = [{ Code: 'ConditionalCheckFailed', Item: { secret: { S: 'x' } } }];
      return {
        type: 'rejected',
        error: sdkError({ name: 'TransactionCanceledException', CancellationReasons }),
      };
    },
  };
  return store;
}

/** Each call of the function that this gives is an attempt at one operation. `work` gets the attempt's number too. */
export function operation(work, options) {
  const store = faultyStore();
  let attempts = 0;
  const run = once('work', (_input, context) => work(context, ++attempts), {
    store,
    storeTimeoutMs: 100,
    key: () => 'key',
    ...options,
  });
  return Object.assign((context) => run('input', context), { store });
}

/** The same behind HTTP. With `key: null`, each call is a request without a key. */
export function route(work, { key, ...options } = {}) {
  const store = options.store ?? faultyStore();
  const event = restEvent({ key });
  let attempts = 0;
  const handler = withIdempotency((_event, { idempotency }) => work(idempotency, ++attempts), {
    store,
    storeTimeoutMs: 100,
    ...options,
  });
  return Object.assign((context = lambdaContext()) => handler(event, context), { store });
}

/** The attempt that `send` starts gets as far as `hold`, and is never heard of again. `seconds` then pass. */
export async function die(send, hold, seconds) {
  send().catch(() => {});
  await hold.reached;
  skipSeconds(seconds);
}

/** A provider that honours a key for 24 hours. With `losesReply`, its next call throws after its effect. */
export function provider() {
  const effects = [];
  const found = (key) => effects.find((effect) => effect.key === key);
  const made = {
    effects,
    losesReply: false,
    find: (key) => found(key)?.id,
    call(key) {
      if (!(found(key)?.atMs > Date.now() - DAY * 1000))
        effects.unshift({ key, id: `ch_${effects.length + 1}`, atMs: Date.now() });
      if (!made.losesReply) return found(key).id;
      made.losesReply = false;
      throw sdkError({ code: 'ETIMEDOUT' });
    },
  };
  return made;
}
