import { Journal } from '../../../src/core/lock/journal.ts';
import { RecordWriter } from '../../../src/core/lock/record-writer.ts';
import { EarlierSteps } from '../../../src/core/steps/earlier-steps.ts';
import { mutated, nothing, stored, unsavedIntent, withEntries } from '../planting.ts';
import * as guarantee from './guarantees.ts';

const redated = (isAffected, sinceMs = () => Date.now()) =>
  withEntries((entry, label) =>
    entry.sinceMs && isAffected(label) ? { ...entry, sinceMs: sinceMs() } : entry,
  );

/** `EarlierSteps` does not see this option of any step. */
const blindTo = (option, method) =>
  mutated(
    `a new step that waits in spite of ${option}`,
    EarlierSteps,
    method,
    (original, _earlier, step) => {
      const { options } = step;
      step.options = { ...options, [option]: false };
      const result = original();
      step.options = options;
      return result;
    },
    guarantee.NOT_STOPPED,
  );

export const FLAWS = [
  mutated('a new step that does not wait', EarlierSteps, 'barsNewStep', () => false, guarantee.NOT_DOUBLED),
  mutated('a job that need not be reached', Journal, 'awaitedJobs', () => [], guarantee.NOT_DOUBLED),
  mutated(
    'a step that is never counted as reached',
    EarlierSteps,
    'noteReached',
    nothing,
    guarantee.NOT_STOPPED,
  ),
  blindTo('added', 'barsNewStep'),
  blindTo('retry', 'noteReached'),
  stored(
    'a take-over',
    "forgets the steps' ages",
    redated((label) => label !== 'rollback', nothing),
    guarantee.NOT_DOUBLED,
  ),
  unsavedIntent(guarantee.NOT_DOUBLED),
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
