import { IdempotencyError } from '../base/error.ts';
import type { Call } from '../call/call.ts';
import { NEVER_MS, shardsOf, stuckQueueOf } from '../record/job-state.ts';
import type { JobPage, JobQuery } from '../record/store.ts';

const PAGE_SIZE = 100;

interface Queue {
  readonly query: JobQuery;
  page: JobPage;
  place: number;
  taken: number;
}

export interface DueJobs {
  /** When the job that has waited longest became due, if the store says. */
  readonly oldestDueMs: number | undefined;
  readonly ids: AsyncGenerator<string, undefined>;
}

/** The jobs that the index has as due, the longest due first, whatever their queues. */
export async function findDueJobs(call: Call): Promise<DueJobs> {
  const { namespace } = call.settings;
  const dueByMs = Date.now();
  const queues = await Promise.all(
    [...shardsOf(namespace), stuckQueueOf(namespace)].map(async (queue): Promise<Queue> => {
      const query = { queue, dueByMs, limit: PAGE_SIZE };
      return { query, page: await pageOf(call, query), place: 0, taken: 0 };
    }),
  );

  async function nextQueue(): Promise<Queue | undefined> {
    let next: Queue | undefined;
    for (const queue of queues) {
      while (queue.place === queue.page.ids.length && queue.page.next !== undefined) {
        queue.page = await pageOf(call, { ...queue.query, after: queue.page.next });
        queue.place = 0;
      }
      if (queue.place < queue.page.ids.length && (!next || rankOf(queue) < rankOf(next))) next = queue;
    }
    return next;
  }
  async function* ids(): AsyncGenerator<string, undefined> {
    for (let queue = first; queue; queue = await nextQueue()) {
      queue.taken += 1;
      yield queue.page.ids[queue.place++] as string;
    }
  }
  const first = await nextQueue();
  return { oldestDueMs: first?.page.dueMs?.[first.place], ids: ids() };
}

/** If the store gives no due times, the queues take turns. */
function rankOf({ page, place, taken }: Queue): number {
  return page.dueMs?.[place] ?? taken;
}

/** From the index's keys alone. */
export async function countStuckJobs(call: Call): Promise<number> {
  let count = 0;
  let after: unknown;
  do {
    const page = await pageOf(call, {
      queue: stuckQueueOf(call.settings.namespace),
      dueByMs: NEVER_MS,
      after,
    });
    count += page.ids.length;
    after = page.next;
  } while (after !== undefined);
  return count;
}

function pageOf(call: Call, query: JobQuery): Promise<JobPage> {
  const { store } = call.settings;
  return call.retry(async (signal) => {
    if (store.findJobs) return store.findJobs(query, signal);
    throw new IdempotencyError(
      'store_misconfigured',
      'The finisher needs a store with the findJobs method. Add it to yours.',
    );
  });
}
