import type { Fleet } from '../fleet/fleet.ts';
import { ROTATION } from '../plan.ts';
import type { Random } from '../random.ts';

export interface Rotation {
  /** For each operation, the entries that its invocations had first in their lists, and so wrote with. */
  readonly writers: ReadonlyMap<string, ReadonlySet<string>>;
  /** The fleet's `invoke`, which gives each invocation of the encrypted column one of the lists. */
  readonly invoke: Fleet['invoke'];
}

/**
 * Deploys each list of secrets in turn as the operations go by. A deployment takes over the traffic bit by bit, so
 * the tries of one operation go back and forth between two lists.
 */
export function rotateSecrets(invoke: Fleet['invoke'], operations: number, random: Random): Rotation {
  const writers = new Map<string, Set<string>>();
  return {
    writers,
    invoke(task) {
      if (task.contender !== 'encrypted') return invoke(task);
      const deployment = Math.floor((writers.size / operations) * (ROTATION.length - 1) + random());
      const [writer] = ROTATION[deployment] as (typeof ROTATION)[number];
      writers.set(task.key, (writers.get(task.key) ?? new Set<string>()).add(writer));
      return invoke({ ...task, deployment });
    },
  };
}
