import { hasHappened, isSkipped, type Journal } from '../core/lock/journal.ts';
import { isStepLabel } from '../core/lock/labels.ts';
import { isOpen, labelsMeant, type StartedJob } from './entries.ts';

/** The label of the step that `--skip` names, if the journal has it. */
export function stepNamed(journal: Journal, given: string): string | undefined {
  return labelsMeant(given).find((label) => isStepLabel(label) && journal.has(label));
}

/** Marks the named steps in `journal` as settled, and says what follows for each. `jobs` are those that it awaits. */
export function skip(
  journal: Journal,
  names: readonly string[],
  jobs: readonly StartedJob[],
  asFailed: boolean,
): string[] {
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
    if (!asFailed && mayHideEffect(journal, label)) throw new Error(unconfirmed(label));
    journal.skip(label);
    const told = hasHappened(journal.get(label))
      ? 'it gets what was saved'
      : `it does not run, and the code is told that it FAILED${isSkipped(journal.get(label)) ? ', by an error with the code step_skipped' : ''}`;
    return `Skipped step ${label}: its undo will not run, so any effect that it had stays until you take it back by hand. If the code still calls it, ${told}. If the code calls it by a new name, that is another step, and it will run.`;
  });
}

/** Whether the code would be told of a failure, although the step, or one inside it, may have had its effect. */
function mayHideEffect(journal: Journal, label: string): boolean {
  return !hasHappened(journal.get(label)) && !journal.isSettled(label) && journal.mayHaveHadEffect(label);
}

function unconfirmed(label: string): string {
  return [
    `Nothing was changed. Step ${label} may have had its effect, and --skip does not say that it succeeded: the code would be told that it FAILED, and its undo would not run. So an order could be declined with its card still charged.`,
    'If the effect did happen, do not skip the step. Give it a recover that finds the effect, deploy that, and run retry without --skip. The operation, or a rollback that has begun, then goes on from the real result.',
    'If there was no effect, or you have taken it back by hand, or the code no longer calls the step, run this command again with --as-failed.',
  ].join('\n');
}

function refuse(journal: Journal, name: string): never {
  const labels = journal.steps().map(([label]) => label);
  const known = labels.length > 0 ? `Its steps are: ${labels.join(', ')}.` : 'It has saved no steps.';
  throw new Error(`The record has no step ${JSON.stringify(name)}. ${known}`);
}
