import { setTimeout as sleep } from 'node:timers/promises';
import type { Listening } from '../../../sample/local/http.ts';
import { type Call, startFaultProxy } from '../../../test/support/fault-proxy.ts';

/** A call as the store got it. */
export interface SlowCall {
  /** The id of the record that it is about. */
  readonly id: string;
  /** How many tries of this very call its sender was waiting for, this one included. */
  readonly triesAtOnce: number;
}

export interface SlowStore extends Listening {
  isSlow: boolean;
  readonly calls: SlowCall[];
}

/** The store then serves about 17 calls a second. */
const SLOW_CALL_MS = 60;

/**
 * A proxy in front of `target` that loses nothing. While it is slow it serves one call at a time, even a call whose
 * sender has given up, so each needless try makes every other call wait longer.
 */
export async function startSlowStore(target: string): Promise<SlowStore> {
  const proxy = await startFaultProxy(target);
  const store: SlowStore = { url: proxy.url, close: proxy.close, isSlow: false, calls: [] };
  let queue: Promise<unknown> = Promise.resolve();

  proxy.fault = async ({ body }: Call) => {
    proxy.calls = proxy.calls.filter(({ open }) => open);
    const id = /"id":\{"S":"([^"]+)"/.exec(body.toString())?.[1];
    if (!id) throw new Error('A call named no record.');
    store.calls.push({ id, triesAtOnce: proxy.calls.filter((call) => call.body.equals(body)).length });
    queue = queue.then(() => (store.isSlow ? sleep(SLOW_CALL_MS) : undefined));
    await queue;
    return undefined;
  };
  return store;
}
