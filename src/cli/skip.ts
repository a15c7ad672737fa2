import { isSkipped, type Journal } from '../core/lock/journal.ts';
import { isStepLabel } from '../core/lock/labels.ts';
import { isOpen, labelsMeant, type StartedJob } from './entries.ts';

/** The label of the step that `--skip` names, if the journal has it. */
export function stepNamed(journal: Journal, given: string): string | undefined {
  return labelsMeant(given).find((label) => isStepLabel(label) && journal.has(label));
}

/** Marks the named steps in `journal` as settled, and says what follows for each. `jobs` are those that it awaits. */
export function skip(journal: Journal, names: readonly string[], jobs: readonly StartedJob[]): string[] {
  const labels = new Set(names.map((name) => stepNamed(journal, name) ?? refuse(journal, name)));
  return Array.from(labels, (label) => {
    if (journal.get(label)?.startsJob)
      throw new Error(
        `Step ${label} is a call of start(). Nothing takes its job back, so it cannot be skipped.`,
      );
    const open = jobs.find(
      (job) => isOpen(job) && [job.label, ...journal.outerSteps(job.label)].includes(label),
    );
    if (open)
      throw new Error(
        `Job ${open.label} is unfinished, so it could still run after it was skipped. First let it finish, or settle it by hand and run: idempotency-layer release --id ${open.id} --force`,
      );
    journal.skip(label);
    const call = isSkipped(journal.get(label))
      ? 'it does not run, and throws an error with the code step_skipped'
      : 'it gets what was saved';
    return `Skipped step ${label}: no rollback will undo it. If the code still calls it, ${call}. If the code calls it by a new name, that is another step, and it will run.`;
  });
}

function refuse(journal: Journal, name: string): never {
  const labels = journal.steps().map(([label]) => label);
  const known = labels.length > 0 ? `Its steps are: ${labels.join(', ')}.` : 'It has saved no steps.';
  throw new Error(`The record has no step ${JSON.stringify(name)}. ${known}`);
}
