import { badStep, IdempotencyError } from '../base/error.ts';
import { problemWithWrites } from '../call/transact.ts';
import type { Entries, Entry, Journal } from '../lock/journal.ts';
import { undoLabel } from '../lock/labels.ts';
import type { TransactWrite } from '../record/store.ts';
import type { StepOptions } from './step-options.ts';

/** What the code passed to `step`, `run` or `start`. */
export interface StepCall {
  readonly label: string;
  /** A step's work gets its key, and a job's the trace of its step. */
  readonly work: (keyOrTrace: string) => unknown;
  readonly options: StepOptions;
  /** `id` is that of the job's record. */
  readonly job?: { readonly id: string; readonly how: 'run' | 'start' } | undefined;
}

/** A step as this attempt's code has called it. */
export interface Step extends StepCall {
  readonly key: string;
  /** The label of the step in whose work it was called. */
  readonly outer: string | undefined;
  /** All the steps that it is inside, the nearest first. */
  readonly around: readonly Step[];
  /** How many steps and commits had failed when it was first called. */
  readonly failureCountAtFirstCall: number;
  /** What its work returned, if that could not be saved. */
  unsaved?: readonly [result: unknown];
}

/** The step itself or the nearest one around it that has this option. */
export function nearestWith(option: keyof StepOptions, step: Step | undefined): Step | undefined {
  return step?.options[option] ? step : step?.around.find(({ options }) => options[option]);
}

/** An undo, the step's own or an outer step's, that runs whether or not the effect is found. */
export function hasUnconditionalUndo(step: Step): boolean {
  const undoer = nearestWith('undo', step);
  return undoer !== undefined && !undoer.options.recover;
}

export function isInside(step: Step | undefined, outer: Step): boolean {
  return step?.around.some(({ label }) => label === outer.label) ?? false;
}

/**
 * Whether what becomes of `step` matters to the code in `place`'s work or, with no `place`, to the handler. Nothing
 * depends on a step that has `retry`, and only its own work depends on the steps inside it.
 */
export function mattersTo(place: Step | undefined, step: Step | undefined): boolean {
  const optional = nearestWith('retry', step);
  return !optional || (optional !== step && (place?.label === optional.label || isInside(place, optional)));
}

/** An optional step matters to a rollback if its `recover` decides whether its undo runs. So do the steps inside it. */
export function mattersToRollback(step: Step): boolean {
  const undoer = nearestWith('undo', step);
  return undoer?.options.recover ? step === undoer || mattersTo(undoer, step) : mattersTo(undefined, step);
}

/** The entry that keeps a result for the step's undo, if there is room for it. */
export function undoWithResult(journal: Journal, { label }: Step, json: string): Entries {
  const owed: Entry = { state: 'owed', json: `[${json}]` };
  return journal.reserve(undoLabel(label), owed) ? [[undoLabel(label), owed]] : [];
}

export function checkedWrites(label: string, writes: readonly TransactWrite[]): readonly TransactWrite[] {
  const problem = problemWithWrites(writes);
  if (problem) throw badStep(label, `takes ${problem}`);
  return writes;
}

export function cameLate(label: string): IdempotencyError {
  return badStep(label, 'came after the answer. Await every step in the handler');
}

export function rolledBack(so: string): IdempotencyError {
  return new IdempotencyError('rolled_back', `The operation is being rolled back, so ${so}.`);
}
