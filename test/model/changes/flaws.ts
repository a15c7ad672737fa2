import { Journal } from '../../../src/core/lock/journal.ts';
import { RecordWriter } from '../../../src/core/lock/record-writer.ts';
import { RequiredSteps } from '../../../src/core/steps/required-steps.ts';
import { mutated, nothing, stored } from '../planting.ts';
import * as guarantee from './guarantees.ts';

const redated =
  (isAffected) =>
  ({ steps }) => ({
    steps: new Journal(
      [...Journal.open(steps)].map(([label, entry]) => [
        label,
        entry.sinceMs && isAffected(label) ? { ...entry, sinceMs: Date.now() } : entry,
      ]),
    ).pack(),
  });

/** `RequiredSteps` does not see this option of any step. */
const blindTo = (option, method) =>
  mutated(
    `a new step that waits in spite of ${option}`,
    RequiredSteps,
    method,
    (original, _required, step) => {
      const { options } = step;
      step.options = { ...options, [option]: false };
      const result = original();
      step.options = options;
      return result;
    },
    guarantee.NOT_STOPPED,
  );

export const FLAWS = [
  mutated('a new step that does not wait', RequiredSteps, 'mustWait', () => false, guarantee.NOT_DOUBLED),
  mutated('a job that need not be reached', Journal, 'awaitedJobs', () => [], guarantee.NOT_DOUBLED),
  mutated(
    'a step that is never counted as reached',
    RequiredSteps,
    'noteReached',
    nothing,
    guarantee.NOT_STOPPED,
  ),
  blindTo('added', 'mustWait'),
  blindTo('retry', 'noteReached'),
  mutated('a key without an age', RecordWriter, 'keySinceMs', nothing, guarantee.NOT_DOUBLED),
  mutated(
    'a young key for a step that a dead attempt left off the record',
    RecordWriter,
    'keySinceMs',
    (original, { journal }, step) => (journal.has(step.label) ? original() : undefined),
    guarantee.NOT_DOUBLED,
  ),
  stored(
    'a release of a bound key',
    'always forgets the dead attempt',
    () => ({ unrecordedSinceMs: undefined }),
    guarantee.NOT_DOUBLED,
  ),
  stored(
    'a take-over',
    "restarts the steps' ages",
    redated((label) => label !== 'rollback'),
    guarantee.NOT_DOUBLED,
  ),
  stored(
    'a take-over',
    "restarts the rollback's age",
    redated((label) => label === 'rollback'),
    guarantee.NOT_DOUBLED,
  ),
  mutated('a step that starts without a lease', RecordWriter, 'holdKeyForWork', nothing, guarantee.OVERTAKEN),
  mutated('a rollback after a start', Journal, 'startedJob', nothing, guarantee.WHOLE),
];
