import { Attempt } from '../../../src/core/attempt/attempt.ts';
import { Journal } from '../../../src/core/lock/journal.ts';
import { RecordWriter } from '../../../src/core/lock/record-writer.ts';
import { NEVER_MS } from '../../../src/core/record/job-state.ts';
import { Failures } from '../../../src/core/steps/failures.ts';
import { Gate } from '../../../src/core/steps/gate.ts';
import { OpenJobs } from '../../../src/core/steps/open-jobs.ts';
import { Progress } from '../../../src/core/steps/progress.ts';
import { ReplayOrder } from '../../../src/core/steps/replay-order.ts';
import { mutated, nothing, stored, unsavedIntent, withEntries } from '../planting.ts';
import * as guarantee from './guarantees.ts';

const inJob = (change) => (record, current) => ({
  job: record.job && { ...record.job, ...change(record.job, current.job) },
});

export const FLAWS = [
  mutated('a failure that is not saved', Failures, 'saveFirst', nothing, guarantee.ONE_BRANCH),
  mutated(
    'a failure that is saved without asking recover',
    Failures,
    'add',
    (add, _failures, failure) => {
      if (failure.lookAgain) failure.lookAgain = nothing;
      add();
    },
    guarantee.ONE_BRANCH,
  ),
  ...['beforeCommit', 'beforeRollback', 'beforeSuccess', 'beforeResult'].map((method) =>
    mutated(`a gate that checks nothing in ${method}`, Gate, method, async () => {}, guarantee.WHOLE),
  ),
  mutated(
    'an unknown outcome that is taken for a failure',
    Failures,
    'add',
    (add, _failures, failure) => {
      if (failure.error.name !== 'OutcomeUnknown') add();
    },
    guarantee.WHOLE,
  ),
  mutated(
    'an unsaved result that is taken for a failure',
    Failures,
    'add',
    (add, _failures, failure) => failure.step?.unsaved || add(),
    guarantee.WHOLE,
  ),
  mutated('a 4xx beside running work that is stored', Progress, 'workingFor', () => [], guarantee.WHOLE),
  mutated('an attempt that is never spoiled', RecordWriter, 'spoil', nothing, guarantee.WHOLE),
  mutated('saved steps that resolve in any order', ReplayOrder, 'wait', nothing, guarantee.ONE_BRANCH),
  unsavedIntent(guarantee.NOT_DOUBLED),
  mutated(
    'a 4xx that does not ask for a retry',
    Attempt,
    'preview',
    (preview) => ({ ...preview(), asksRetry: false }),
    guarantee.TRUE_ANSWER,
  ),
  mutated(
    'a 4xx that is always stored',
    Attempt,
    'preview',
    (preview, _run, ending) => (ending.answer === 'decline' ? { ending } : preview()),
    guarantee.WHOLE,
  ),
  stored(
    'a release of a bound key',
    'saves the failures that left the handler',
    withEntries((entry) => (entry.state === 'threw' ? { state: 'failed', json: '{}' } : entry)),
    guarantee.ENDS,
  ),
  mutated(
    'a merged save that keeps only one result',
    RecordWriter,
    'save',
    (save, writer, entries) => {
      const isMerged = writer.isSaving;
      writer.isSaving = true;
      const saving =
        isMerged && entries.length > 0 && entries.every(([, { state }]) => state === 'done')
          ? Promise.resolve()
          : save();
      return saving.finally(() => Object.assign(writer, { isSaving: false }));
    },
    guarantee.STEP_KEPT,
  ),
  stored('a take-over', 'changes the salt', ({ owner }) => ({ salt: owner }), guarantee.SAME_KEYS),

  mutated('a step that starts during a rollback', Gate, 'checkMayWork', nothing, guarantee.NEVER_FORWARD),
  mutated(
    'a decision to roll back that is not saved',
    RecordWriter,
    'save',
    (save, _writer, entries) => (entries.at(-1)?.[0] === 'rollback' ? undefined : save()),
    guarantee.UNDONE_IN_ORDER,
  ),
  mutated(
    'undos in the order of their steps',
    Journal,
    'stepsToUndo',
    (list) => list().reverse(),
    guarantee.UNDONE_IN_ORDER,
  ),
  mutated(
    'a rollback that skips the steps in doubt',
    Journal,
    'stepsToUndo',
    (list, journal) => list().filter((label) => journal.get(label)?.state === 'done'),
    guarantee.WHOLE,
  ),
  stored(
    'a step with writes',
    'does not save an undo',
    withEntries((entry, label) => !(label.startsWith('undo') && entry.state === 'done') && entry),
    guarantee.NOT_DOUBLED,
  ),

  mutated(
    'a step that starts beside an unfinished job',
    OpenJobs,
    'checkNoneOpen',
    nothing,
    guarantee.ONE_BRANCH,
  ),
  mutated('an answer in place of an unfinished job', OpenJobs, 'labels', () => [], guarantee.WHOLE),
  {
    title: 'a take-over that ignores the owner',
    purpose: 'a take-over',
    change: (_write, current) => ({ expected: current }),
    breaks: guarantee.ONE_RUNNER,
  },
  stored(
    'a release of a bound key',
    'leaves a job never due',
    inJob(() => ({ dueMs: NEVER_MS })),
    guarantee.FINISHED,
  ),
  stored(
    'a release of a bound key',
    'parks a job that owes undos',
    inJob(({ phase }) => phase === 'stuck' && { dueMs: NEVER_MS }),
    guarantee.FINISHED,
  ),
  stored(
    'a release of a bound key',
    'brings the last try forward',
    inJob(() => ({ lastFromMs: 0 })),
    guarantee.LAST_TRY,
  ),
  stored(
    'a release of a bound key',
    'opens a stuck job again',
    inJob(() => ({ phase: 'open', dueMs: 0 })),
    guarantee.LAST_TRY,
  ),
];
