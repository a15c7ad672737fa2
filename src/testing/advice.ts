import { isStepLabel, undoneStep } from '../core/lock/labels.ts';
import type { IdempotencyRecord } from '../core/record/record.ts';
import { journalOf, workOf } from './changes.ts';
import type { CrashingStore, Work } from './crashing-store.ts';
import { type Log, WAITING } from './log.ts';
import type { Plan } from './points.ts';

/** The likely reason why `verify` failed, from what the trial did. */
export function adviceOnEffects(plan: Plan, crashing: CrashingStore): string | undefined {
  const { points, isClientGone } = plan;
  const point = points.at(-1);
  if (!point) return undefined;
  if (isClientGone && !crashing.hasHadJob)
    return 'No job was recorded yet, so nothing finishes what the route had done. Move that work into the job. If it must come first, let verify allow that when its point ends with "with the client gone".';

  const onRepeat = adviceOnRepeat(plan, crashing);
  if (onRepeat) return onRepeat;
  if (isClientGone)
    return 'Only a job goes on without its client, so move every effect into one of its steps. The route may not have answered.';
  if (point.fault !== 'throw')
    return 'Code outside steps runs again on every try, and its catch blocks also get the errors of the store. Move each effect into a step, and make ids and times in one too, above all those in the names of steps.';
  return point.side === 'after'
    ? 'The effect happened although the work threw, as when a reply is lost. An undo without recover then gets undefined, and must go by its key. And the code can go on past a step with { retry: true }, so nothing may depend on its failure.'
    : 'That error has a code, which proves that the step failed, so the code may go on. If the handler catches it, it must throw it on or undo each earlier effect. If it is meant to go on without the step, let verify allow that.';
}

/** For a fault after which work that had returned was run again. */
export function adviceOnRepeat({ points }: Plan, { returned, started }: CrashingStore): string | undefined {
  const isRepeated = (work: Work): boolean =>
    started.slice(started.indexOf(work) + 1).some(({ id, label }) => id === work.id && label === work.label);
  const again = points.length > 0 && returned.find(isRepeated);
  if (!again) return undefined;
  const fix = undoneStep(again.label)
    ? 'Pass its undoKey to the service, or make it safe to repeat'
    : 'Pass its key to the service, or give it a recover that finds its effect. Make any id or time that it sends in an earlier step';
  return `The work of ${workOf(again.label)} ran twice, as it may. ${fix}.`;
}

/** For a route that does not end after it has started a job. A framework may have hidden the error that says why. */
export function adviceOnStart({ records }: CrashingStore): string | undefined {
  if (!records.some((record) => journalOf(record).startedJob())) return undefined;
  return 'Nothing takes a started job back, so rollback() and a commit with writes both throw after start(). Call start() after whatever may refuse, and make the writes in a step before it.';
}

const SAME_PATH =
  'A retry must take the same path. If something that the code reads outside steps makes it skip a step, read that in a step.';
const SAME_STEPS = `${SAME_PATH} It must call the same steps under the same names, so make any id or time that is in a name in an earlier step. Give { added: true } to a step that only some attempts call.`;

/** What stops an operation until a person acts, by a part of the line that is logged. */
const STOPS = {
  [WAITING]: SAME_STEPS,
  'is new to this operation': SAME_STEPS,
  'before the code has reached it': SAME_PATH,
  'its key may have been sent':
    "The job's last try comes later than the provider remembers this key. Give the step a recover or a larger keySeconds, or give the job a smaller retrySeconds.",
};

/** The first such problem in the log, and what to do about it. */
export function adviceOnStop(lines: Log['lines']): { problem: string; advice: string } | undefined {
  for (const { message, cause: problem = message } of lines)
    for (const [part, advice] of Object.entries(STOPS))
      if (problem.includes(part)) return { problem, advice };
  return undefined;
}

/** For a retry that stands still or is declined, as one is that has skipped a step. */
export function adviceOnRetry({ records }: CrashingStore): string | undefined {
  return records.some((record) => journalOf(record).steps().length > 0) ? SAME_PATH : undefined;
}

/** The core's own words, if the code went on past a step in doubt. They name the step and the way out. */
export function adviceOnDoubt(lines: Log['lines']): string | undefined {
  const inDoubt = /(The code went on from|Step .* was still running).*/;
  return lines.map(({ message }) => inDoubt.exec(message)?.[0]).findLast(Boolean);
}

/** What the journals say about an operation that does not end. */
export function adviceOnStuck(records: readonly IdempotencyRecord[]): string | undefined {
  const journals = records.map(journalOf);
  const owed = journals
    .find((journal) => journal.isRollingBack)
    ?.stepsToUndo()
    .at(-1);
  if (owed)
    return `The rollback never undoes step ${owed}. Every try must call that step, with its undo, before rollback(), and the undo must not throw, even for undefined.`;
  const [failed] =
    journals.flatMap((journal) => [...journal]).find(([, { state }]) => state === 'failed') ?? [];
  return (
    failed &&
    `The failure of ${isStepLabel(failed) ? 'step ' : ''}${failed} is saved, so every retry gets it again, as a plain Error with the same name and code. If nothing depends on it, give the step { retry: true }. Otherwise catch it, call rollback() and return a response.`
  );
}
