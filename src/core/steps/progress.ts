import { nextTurn, waitAtMost } from '../base/turns.ts';
import type { Call } from '../call/call.ts';
import { isInside, mattersTo, type Step } from './step.ts';

/** With `replays`, another call gets what is saved: an earlier attempt's failure, or an inner step's result. */
export type StepState = 'running' | 'returned' | 'threw' | 'replays';

/**
 * `deciding` once the code has called `rollback`, and `halted` once nothing stands in that rollback's way, or if an
 * earlier attempt began one. Otherwise `ended` with the handler.
 */
type Phase = 'open' | 'deciding' | 'halted' | 'ended';

/** How long to wait for steps that were not awaited, as after one of a `Promise.all` has failed. */
export function patienceMs(call: Call): number {
  return Math.min(10_000, call.timeLeftMs() / 2);
}

/** How far this attempt's code has come: the steps that it has reached, and whether it may go further. */
export class Progress {
  readonly #steps = new Map<string, Step>();
  readonly #states = new Map<string, StepState>();
  readonly #running = new Map<string, Promise<unknown>>();
  /** The running steps that do more than replay what is saved, by the label of the step that they are inside. */
  readonly #working = new Map<string | undefined, Set<Step>>();
  /** The step that each error last came out of. */
  readonly #throwers = new Map<unknown, Step>();
  readonly #watchers = new Set<() => void>();
  #phase: Phase;

  constructor(isRollingBack: boolean) {
    this.#phase = isRollingBack ? 'halted' : 'open';
  }

  get phase(): Phase {
    return this.#phase;
  }

  get isRollingBack(): boolean {
    return this.#phase === 'deciding' || this.#phase === 'halted';
  }

  get stepCount(): number {
    return this.#steps.size;
  }

  get running(): ReadonlyMap<string, Promise<unknown>> {
    return this.#running;
  }

  working(): Step[] {
    return [...this.#working.values()].flatMap((steps) => [...steps]);
  }

  /** The steps at work that the handler depends on or, with `outer`, those that the work of that step has called. */
  workingFor(outer?: Step): Step[] {
    const steps = outer ? [...(this.#working.get(outer.label) ?? [])] : this.working();
    return steps.filter((step) => mattersTo(outer, step));
  }

  step(label: string): Step | undefined {
    return this.#steps.get(label);
  }

  stateOf(label: string): StepState | undefined {
    return this.#states.get(label);
  }

  throwerOf(error: unknown): Step | undefined {
    return this.#throwers.get(error);
  }

  /** A phase never goes back, and the handler's end does not end a rollback. */
  enter(phase: Exclude<Phase, 'open'>): void {
    if (phase === 'halted' || !this.isRollingBack) this.#phase = phase;
    this.#tellWatchers();
  }

  /** Counts the step as reached, and as running until `run` ends. */
  async track(step: Step, run: () => Promise<unknown>): Promise<unknown> {
    const { label, outer } = step;
    this.#steps.set(label, step);
    this.#states.set(label, 'running');
    this.#working.set(outer, (this.#working.get(outer) ?? new Set<Step>()).add(step));
    this.#tellWatchers();
    const running = run();
    this.#running.set(label, running);
    try {
      const result = await running;
      this.#states.set(label, 'returned');
      return result;
    } catch (error) {
      this.#throwers.set(error, step);
      if (this.stateOf(label) === 'running') this.#states.set(label, 'threw');
      // If it is tried again, so are the steps inside it.
      for (const inner of this.#steps.values())
        if (this.stateOf(inner.label) === 'returned' && isInside(inner, step)) this.noteReplay(inner.label);
      throw error;
    } finally {
      this.#running.delete(label);
      this.noteIdle(step);
      this.#tellWatchers();
    }
  }

  /** The step has at most to wait for its turn, as the loser of a race may, which is no work. */
  noteIdle(step: Step): void {
    this.#working.get(step.outer)?.delete(step);
  }

  noteReplay(label: string): void {
    this.#states.set(label, 'replays');
  }

  /** Comes before a save. Other steps may end in the same moment, and can then share the write. */
  async gather(): Promise<void> {
    if (this.#running.size > 1) await nextTurn();
  }

  waitForInner(outer: Step, ms: number): Promise<void> {
    return this.waitUntil(() => this.workingFor(outer).length === 0, ms);
  }

  /** Gives parallel code up to `ms` to make `isFarEnough` true. */
  async waitUntil(isFarEnough: () => boolean, ms: number): Promise<void> {
    if (isFarEnough()) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const watcher = (): void => void (isFarEnough() && resolve());
    this.#watchers.add(watcher);
    await waitAtMost(ms, promise);
    this.#watchers.delete(watcher);
  }

  #tellWatchers(): void {
    for (const watcher of this.#watchers) watcher();
  }
}
