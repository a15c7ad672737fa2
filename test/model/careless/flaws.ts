import { Journal } from '../../../src/core/lock/journal.ts';
import { EarlierSteps } from '../../../src/core/steps/earlier-steps.ts';
import { Failures } from '../../../src/core/steps/failures.ts';
import { Gate } from '../../../src/core/steps/gate.ts';
import { Progress } from '../../../src/core/steps/progress.ts';
import { ReplayOrder } from '../../../src/core/steps/replay-order.ts';
import { mutated, nothing, stored, unsavedIntent, withEntries } from '../planting.ts';
import * as guarantee from './guarantees.ts';

/** The failures that `isMeant` picks are given this `doubt`, whatever their errors prove. */
const misjudged = (title, isMeant, doubt, breaks) =>
  mutated(
    title,
    Failures,
    'add',
    (add, _failures, failure) => {
      if (isMeant(failure.error)) failure.doubt = doubt;
      add();
    },
    breaks,
  );

export const FLAWS = [
  // A step is in doubt until something settles it.
  misjudged('any error that settles its step', Boolean, 'none', guarantee.KNOWN),
  misjudged(
    'a 401 or a 429 that settles an earlier try',
    ({ statusCode }) => [401, 429].includes(statusCode),
    'none',
    guarantee.KNOWN,
  ),
  misjudged(
    'an unknown outcome that recover settles',
    ({ name }) => name === 'OutcomeUnknown',
    'effect',
    guarantee.KNOWN,
  ),
  stored(
    'a release of a bound key',
    'takes each step that threw for failed',
    withEntries((entry) => (entry.state === 'threw' ? { ...entry, sinceMs: undefined } : entry)),
    guarantee.NOT_REPEATED,
  ),
  mutated(
    'a rollback that undoes only the finished steps',
    Journal,
    'stepsToUndo',
    (list, journal) => list().filter((label) => journal.get(label)?.state === 'done'),
    guarantee.UNDONE,
  ),
  mutated(
    'a recover that settles every doubt before a rollback',
    EarlierSteps,
    'outlastsRecover',
    nothing,
    guarantee.UNDONE,
  ),

  // No work starts until the record says that it may have.
  unsavedIntent(guarantee.KNOWN),

  // The code does not go on past a step in doubt.
  mutated('a failure in doubt that nothing checks', Failures, 'check', async () => {}, guarantee.KNOWN),
  mutated('an answer beside a running step', Progress, 'workingFor', () => [], guarantee.KNOWN),
  ...['beforeCommit', 'beforeRollback', 'beforeResult'].map((method) =>
    mutated(`a gate that checks nothing in ${method}`, Gate, method, async () => {}, guarantee.KNOWN),
  ),
  ...['errorForSuccess', 'errorForGivingUp'].map((method) =>
    mutated(`an earlier step that ${method} overlooks`, EarlierSteps, method, nothing, guarantee.KNOWN),
  ),
];

/** Refusing everything would be safe, so these show that the careful programs notice it. */
export const STOPPING_FLAWS = [
  misjudged('a decline that proves nothing', ({ isDecline }) => isDecline, 'effect', guarantee.ENDS),
  mutated(
    'a saved step that never resolves',
    ReplayOrder,
    'wait',
    () => new Promise(nothing),
    guarantee.ANSWERED,
  ),
];
