import { badStep, type IdempotencyError } from '../base/error.ts';
import { logError } from '../base/log.ts';
import type { Call } from '../call/call.ts';
import {
  type Entry,
  hasHappened,
  isInDoubt,
  isProvedFailed,
  type Journal,
  UNKNOWN,
} from '../lock/journal.ts';
import { undoLabel, undoneStep } from '../lock/labels.ts';
import { type Progress, patienceMs } from './progress.ts';
import { hasUnconditionalUndo, nearestWith, type Step } from './step.ts';

/** How long parallel code usually needs, at most, to reach a step. */
export const MOMENT_MS = 1000;

const isOptional = ({ options }: Step): boolean => Boolean(options.retry);

/** The steps that earlier attempts left on record, and which of them the code must reach before it does what. */
export class EarlierSteps {
  readonly #call: Call;
  readonly #journal: Journal;
  readonly #progress: Progress;
  /** As they stood when this attempt began, in the order of their ends. */
  readonly #steps: ReadonlyMap<string, Entry>;
  readonly #inDoubt: readonly string[];
  /** Those in doubt, by each step that they are inside. */
  readonly #inDoubtInside = new Map<string, string[]>();
  readonly #owingUndo: readonly string[];
  /** The journal's labels when this attempt began. Undos stand where their steps first began. */
  readonly #order: readonly string[];
  /** A new step ahead of these looks like one of them under a new name, which would repeat its effect. */
  readonly #barringNewSteps: Set<string>;
  #hasLoggedWait = false;

  constructor(call: Call, journal: Journal, progress: Progress) {
    this.#call = call;
    this.#journal = journal;
    this.#progress = progress;
    this.#steps = new Map(journal.steps());
    this.#order = Array.from(journal, ([label]) => label);
    const jobs = journal.awaitedJobs().map(({ label }) => label);
    this.#inDoubt = [...this.#steps.keys()].filter((label) => isInDoubt(journal.get(label))).concat(jobs);
    for (const label of this.#inDoubt)
      for (const outer of journal.outerSteps(label))
        this.#inDoubtInside.set(outer, [...(this.#inDoubtInside.get(outer) ?? []), label]);
    this.#owingUndo = journal.stepsToUndo().filter((label) => !this.leftNothing(label));
    this.#barringNewSteps = new Set([...this.#owingUndo, ...jobs]);
  }

  /** Whether every try of the step, and of each step inside it, is proved to have failed. */
  leftNothing(label: string): boolean {
    const journal = this.#journal;
    if (!isProvedFailed(journal.get(label)) || journal.get(undoLabel(label))?.json) return false;
    return !journal.mayHaveHadEffect(label);
  }

  wasInDoubt(label: string): boolean {
    return this.#inDoubt.includes(label) || this.#inDoubtInside.has(label);
  }

  /** Whether a doubt would remain if the step's `recover` found nothing. */
  outlastsRecover(label: string): boolean {
    return this.#steps.get(label)?.json === UNKNOWN || this.#inDoubtInside.has(label);
  }

  noteReached({ label, options }: Step): void {
    this.#barringNewSteps.delete(label);
    if (!options.retry || !this.#steps.has(label) || this.#barringNewSteps.size === 0) return;
    // Such a step may fail on one attempt and succeed on the next. So the path differs for the steps that began between.
    const began = hasHappened(this.#steps.get(label)) ? this.#order.indexOf(label) : undefined;
    for (const earlier of this.#order.slice(0, began)) {
      const step = undoneStep(earlier) ?? (this.#steps.get(earlier)?.state === 'job' && earlier);
      if (step) this.#barringNewSteps.delete(step);
    }
  }

  barsNewStep(step: Step): boolean {
    const isNew = !this.#steps.has(step.label) && !nearestWith('added', step);
    return isNew && this.#firstUnreached(this.#barringNewSteps) !== undefined;
  }

  /** Lets parallel code catch up. Gives the error for `step` if the wait was in vain. */
  async waitToBegin({ label }: Step): Promise<IdempotencyError | undefined> {
    const progress = this.#progress;
    const missed = (): string | undefined => this.#firstUnreached(this.#barringNewSteps);
    const isOver = (): boolean => progress.phase !== 'open' || !missed();
    const restMs = patienceMs(this.#call) - MOMENT_MS;
    await progress.waitUntil(isOver, MOMENT_MS + Math.min(restMs, 0));
    if (!isOver() && restMs > 0) {
      if (!this.#hasLoggedWait)
        logError(
          `Step ${label} is waiting for the code to reach step ${missed()}, which an earlier attempt ran.`,
          this.#call.id,
        );
      this.#hasLoggedWait = true;
      await progress.waitUntil(isOver, restMs);
    }
    const step = missed();
    if (!step) return undefined;
    return badStep(
      label,
      `is new to this operation, and did not start because the code has not reached step ${step}, which an earlier attempt ran. If you renamed that step or job, restore its name. If ${label} is really new, or only some attempts reach it, pass it { added: true }. ${this.#ifGone(step)}`,
    );
  }

  /** A success may skip steps, as a loop over what is left does, but not one that a rollback would have to undo. */
  errorForSuccess(): IdempotencyError | undefined {
    return this.#errorFor(this.#firstUnreached(this.#owingUndo), 'the operation cannot complete');
  }

  /** An operation must not be given up over an effect that the code does not know of. */
  errorForGivingUp(how: 'rollback' | 'decline'): IdempotencyError | undefined {
    const hasUndo = (outer: Step): boolean => how === 'rollback' && outer.options.undo !== undefined;
    const coversResult = (outer: Step): boolean => hasUndo(outer) || isOptional(outer);
    const coversDoubt = (outer: Step): boolean =>
      hasUndo(outer) ? hasUnconditionalUndo(outer) : isOptional(outer);
    const missed =
      this.#firstUnreached(this.#owingUndo) ??
      this.#firstUnreached(this.#inDoubt, coversDoubt) ??
      this.#firstUnreached(this.#finishedAhead(), coversResult);
    return this.#errorFor(
      missed,
      how === 'rollback' ? 'rollback() cannot begin' : 'commit() cannot store a 4xx',
    );
  }

  /** For a step inside `outer` that is still in doubt, because `outer`'s work has not called it again. */
  errorInside(outer: Step): IdempotencyError | undefined {
    const missed = this.#firstUnreached(this.#inDoubtInside.get(outer.label) ?? [], undefined, outer);
    return this.#errorFor(missed, `the result of step ${outer.label} cannot be saved`);
  }

  #errorFor(missed: string | undefined, consequence: string): IdempotencyError | undefined {
    // Once a rollback is on record, only its undos are left to do.
    if (!missed || this.#journal.isRollingBack) return undefined;
    const owes = this.#owingUndo.includes(missed) ? ' and is owed an undo' : '';
    return badStep(
      missed,
      `ran in an earlier attempt${owes}, so ${consequence} before the code has reached it. If a check makes the code skip it, put that check inside a step, so that every attempt takes the same path. If you renamed the step, restore its name. ${this.#ifGone(missed)}`,
    );
  }

  #ifGone(label: string): string {
    return `If ${label} is gone for good, take back its effect by hand and run: idempotency-layer retry --id ${this.#call.id} --skip ${label}`;
  }

  /** The finished steps that come after the last one reached, the last first. */
  #finishedAhead(): string[] {
    const ahead: string[] = [];
    for (const [label, entry] of [...this.#steps].reverse()) {
      const step = this.#progress.step(label);
      // An added or optional step may have ended later than those that follow it in the code.
      if (step && !nearestWith('added', step) && !nearestWith('retry', step)) break;
      // A failure that keeps its time has had an effect too, as when only the step's writes were refused.
      const hadEffect = hasHappened(entry) || (entry.state === 'failed' && !isProvedFailed(entry));
      if (hadEffect && !this.#journal.isSettled(label)) ahead.push(label);
    }
    return ahead;
  }

  /** A step needs no call if one around it stands for it: one that has ended, or that `covers` it. */
  #firstUnreached(labels: Iterable<string>, covers = isOptional, place?: Step): string | undefined {
    const [journal, progress] = [this.#journal, this.#progress];
    function standsFor(label: string): boolean {
      const [entry, outer] = [journal.get(label), progress.step(label)];
      if (hasHappened(entry) || entry?.state === 'failed') return true;
      return outer !== undefined && covers(outer);
    }
    for (const label of labels) {
      if (progress.step(label)) continue;
      const around = journal.outerSteps(label);
      const between = place ? around.slice(0, around.indexOf(place.label)) : around;
      if (!between.some(standsFor)) return label;
    }
    return undefined;
  }
}
