import { hasHappened, type Journal } from '../core/lock/journal.ts';
import { commitNumberOf, labelsMeant, savedFailures, stepsAndCommits } from './entries.ts';

/** The label of the saved failure that `--step` names, if the journal has it. */
export function failureNamed(journal: Journal, given: string): string | undefined {
  return labelsMeant(given).find((label) => journal.get(label)?.state === 'failed');
}

/** Takes the named failures out of `journal`, and gives their labels. Throws if that could do no good. */
export function forget(journal: Journal, names: readonly string[]): string[] {
  if (names.length > 0 && journal.isRollingBack)
    throw new Error(
      'Its rollback has begun, so no step will run again, and the saved failures are what leads the code back to rollback(). Leave out --step.',
    );
  const labels = [...new Set(names.map((name) => failureNamed(journal, name) ?? refuse(journal, name)))];
  // If it ran again, nothing would undo it.
  const skipped = labels.find((label) => journal.isSettled(label));
  if (skipped) throw new Error(`Step ${skipped} is settled by --skip, so it cannot run again.`);
  for (const label of labels) journal.forgetFailure(label);
  for (const label of labels) checkReachable(journal, label);
  return labels;
}

/** What forgetting `label` comes to, given the journal as it was. */
export function effectOfForgetting(journal: Journal, label: string): string {
  const labels = stepsAndCommits(journal).map(([saved]) => saved);
  const later = labels.slice(labels.indexOf(label) + 1).filter((next) => commitNumberOf(next) === undefined);
  const next =
    commitNumberOf(label) === undefined
      ? 'runs it again, unless its recover finds the effect or it is atMostOnce'
      : 'tries it again';
  const since = later.length > 0 ? ` (${later.join(', ')})` : '';
  return `Forgot the failure of ${label}: the next attempt ${next}. The code had gone on from that failure, and what it did then${since} is not undone. If that was a refund or a fallback, both can now happen.`;
}

function refuse(journal: Journal, name: string): never {
  const label = labelsMeant(name).find((meant) => journal.has(meant));
  const cause = label
    ? `Step ${label} is "${journal.get(label)?.state}", which is not a saved failure`
    : `It has no step ${JSON.stringify(name)}`;
  const failures = savedFailures(journal).join(', ');
  throw new Error(
    `${cause}. ${failures ? `Its saved failures are: ${failures}.` : 'It has no saved failure, so leave out --step.'}`,
  );
}

/** A step inside another is called only if that one runs again. */
function checkReachable(journal: Journal, label: string): void {
  for (const outer of journal.outerSteps(label)) {
    const entry = journal.get(outer);
    const start = `Step ${label} is inside step ${outer}`;
    if (hasHappened(entry)) throw new Error(`${start}, which is done, so it would never run again.`);
    if (entry?.state === 'failed')
      throw new Error(`${start}, whose failure is saved too. Give --step for each of them.`);
  }
}
