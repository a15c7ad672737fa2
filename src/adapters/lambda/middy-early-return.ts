/**
 * Middy 4 and 5 have no `earlyResponse`. They assign a hook's return value to `response` as a hook itself might,
 * and skip the other hooks, ours too. Nothing tells their version, so this goes by two habits of theirs:
 * - They read `response` before the handler runs, when nothing has been assigned to it.
 * - They assign a return value in a microtask of its own, while a hook usually reads the response as well.
 *
 * A wrong "yes" costs nothing, unless a hook then awaits the response. It is then stored early, and again at the end.
 */
export class EarlyReturnSigns {
  #isOldMiddy = false;
  #assignments = 0;
  #isBusy = false;
  #wasAssignedAlone = false;
  #isJustAssigned = false;

  get isOldMiddy(): boolean {
    return this.#isOldMiddy;
  }

  /** Whether the response may be a hook's return value, so that any read of it may be Middy's last. */
  get mayHaveEnded(): boolean {
    return this.#wasAssignedAlone;
  }

  /** Whether, on top of that, the handler has run and the response is not its own result. */
  get mayHaveEndedAfterHandler(): boolean {
    return this.#wasAssignedAlone && this.#isOldMiddy && this.#assignments > 1;
  }

  noteRead(): void {
    this.#isOldMiddy ||= this.#assignments === 0;
    if (this.#isJustAssigned) this.#wasAssignedAlone = false;
    this.#noteBusy();
  }

  noteAssigned(value: unknown): void {
    this.#assignments += 1;
    this.#wasAssignedAlone = value !== undefined && !this.#isBusy;
    this.#isJustAssigned = true;
    this.#noteBusy();
  }

  #noteBusy(): void {
    if (this.#isBusy) return;
    this.#isBusy = true;
    // Not `queueMicrotask`, which a test's fake timers would hold back.
    Promise.resolve().then(() => {
      this.#isBusy = this.#isJustAssigned = false;
    });
  }
}
