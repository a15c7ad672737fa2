import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Call,
  type Fault,
  internalError,
  startFaultProxy,
  throttle,
} from '../../../test/support/fault-proxy.ts';
import { CONTENDERS, tablesOf } from '../plan.ts';
import type { Random } from '../random.ts';
import type { Counts } from '../verdicts/counts.ts';
import { LONGEST_STALL_MS } from './processes.ts';

/** Each fault, and the share of calls that it hits. */
const FAULTS = {
  throttled: [0.02, throttle],
  '500, not applied': [0.01, internalError],
  '500, applied': [0.01, { ...internalError, applied: true }],
  'reply dropped': [0.01, 'drop-reply'],
  'reply never sent': [0.005, 'swallow-reply'],
  delayed: [0.005, undefined],
} as const satisfies Record<string, [number, Fault]>;

type StoreFault = keyof typeof FAULTS;
export type StoreCount = StoreFault | 'Store calls' | 'Store calls with a fault' | 'Queries with a fault';
export const STORE_FAULTS = Object.keys(FAULTS) as StoreFault[];

export interface FaultyStore {
  readonly url: string;
  /** Waits until the delayed calls have landed, since one of them could still double an effect. */
  settle(): Promise<void>;
  close(): Promise<void>;
}

const LANDING_MS = 500;

/** A proxy in front of `target` that gives every call the same odds, whichever table it is for. */
export async function startFaultyStore(
  target: string,
  random: Random,
  counts: Counts<StoreCount>,
  onCall: (input: unknown) => void,
): Promise<FaultyStore> {
  const proxy = await startFaultProxy(target);
  const delays: Promise<void>[] = [];

  function draw(): StoreFault | undefined {
    let left = random();
    return STORE_FAULTS.find((name) => {
      left -= FAULTS[name][0];
      return left < 0;
    });
  }

  proxy.fault = async ({ body, input, operation }: Call) => {
    onCall(input);
    // Its log of calls would grow for the whole run.
    proxy.calls.length = 0;
    const contender = CONTENDERS.find((name) =>
      Object.values(tablesOf(name)).some((table) => body.includes(table)),
    );
    if (!contender) throw new Error('A call named none of the tables.');
    counts.add(contender, 'Store calls');
    const name = draw();
    if (!name) return undefined;
    counts.add(contender, 'Store calls with a fault');
    if (operation === 'Query') counts.add(contender, 'Queries with a fault');
    counts.add(contender, name);
    if (name === 'delayed') {
      const delay = sleep(random() * LONGEST_STALL_MS);
      delays.push(delay);
      await delay;
    }
    return FAULTS[name][1];
  };

  return {
    url: proxy.url,
    close: proxy.close,
    async settle() {
      await Promise.all(delays);
      await sleep(LANDING_MS);
    },
  };
}
