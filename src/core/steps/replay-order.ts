import { nextTurn } from '../base/turns.ts';
import type { Journal } from '../lock/journal.ts';

/** Lets the steps of a resumed operation go on in the order in which they ended, so that a race keeps its winner. */
export class ReplayOrder {
  readonly #ranks: Map<string, number>;
  #waiting: { readonly rank: number; resolve(): void }[] = [];

  constructor(journal: Journal) {
    this.#ranks = new Map(journal.steps().map(([label], rank) => [label, rank]));
  }

  /** Steps that have yet to end go after those that have, and together. */
  async wait(label: string, hasEnded: boolean): Promise<void> {
    if (this.#ranks.size === 0) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const rank = (hasEnded ? this.#ranks.get(label) : undefined) ?? Infinity;
    if (this.#waiting.push({ rank, resolve }) === 1) this.#letThrough();
    return promise;
  }

  /** One rank in each turn, so that the code after a step runs before the next step ends. */
  async #letThrough(): Promise<void> {
    do {
      await nextTurn();
      const first = Math.min(...this.#waiting.map(({ rank }) => rank));
      for (const { rank, resolve } of this.#waiting) if (rank === first) resolve();
      this.#waiting = this.#waiting.filter(({ rank }) => rank !== first);
    } while (this.#waiting.length > 0);
  }
}
