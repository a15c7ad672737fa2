/** More would use up a server's memory, and its connections to whatever the jobs call. */
export const AT_ONCE = 10;
/** A job that never ends would otherwise keep its place for good, and ten of them would stop the finisher. */
const LONGEST_STAY_MS = 3_600_000;

/** The places for jobs that run at once. Each method gives `undefined`, and does no work, if it gets no place. */
export class Places {
  #running = 0;
  /** Running or waiting. */
  #ofPasses = 0;
  readonly #waiting: (() => void)[] = [];

  /** A wake-up never waits. Its job stays due, so a pass finds it. */
  async forWakeUp<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (this.#running >= AT_ONCE) return undefined;
    this.#running += 1;
    return stay(work, () => this.#leave());
  }

  /** A pass waits for a place that a woken job has, or a stream of wake-ups would starve the jobs that are older. */
  async forPass<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (this.#ofPasses >= AT_ONCE) return undefined;
    this.#ofPasses += 1;
    if (this.#running < AT_ONCE) this.#running += 1;
    else await new Promise<void>((enter) => this.#waiting.push(enter));
    return stay(work, () => {
      this.#ofPasses -= 1;
      this.#leave();
    });
  }

  #leave(): void {
    const enter = this.#waiting.shift();
    if (enter) enter();
    else this.#running -= 1;
  }
}

async function stay<T>(work: () => Promise<T>, leave: () => void): Promise<T> {
  const working = work();
  await endOrTimeUp(working, LONGEST_STAY_MS);
  leave();
  return working;
}

/** The timer keeps no process alive, as the hung work itself does not. */
export function endOrTimeUp(work: Promise<unknown>, ms: number): Promise<unknown> {
  const { promise, resolve } = Promise.withResolvers();
  const timer = setTimeout(resolve, ms).unref();
  work.then(resolve, resolve);
  return promise.finally(() => clearTimeout(timer));
}
