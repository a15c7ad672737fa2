import type { Call } from '../core/call/call.ts';
import { journalOf } from '../core/lock/old-formats.ts';
import type { Lock } from '../core/record/record.ts';
import type { Command } from './command.ts';
import { isOpen, startedJobs } from './entries.ts';
import { LOCATE_FLAGS, LOCATE_USAGE, locate } from './locate.ts';
import { progressOf, progressText } from './progress.ts';
import { type RecordState, stateOf } from './state.ts';

const CONDITIONS: Partial<Record<RecordState, string>> = {
  'in progress': 'is locked by an attempt that may still be running',
  dead: 'was left by an attempt that died, and can already be retried',
  released: 'was released by an attempt that failed, and can already be retried',
};
const RUNS_AGAIN =
  'Without it a repeat runs the whole operation again, under new derived keys, so a payment provider would charge again.';

export const release: Command = {
  summary: 'Delete a record, so that its key can run again.',
  usage: LOCATE_USAGE,
  about: [
    "Use it for an operation that you have settled by hand. It refuses a record that changes meanwhile, and a route's record while a job that it has started is unfinished. A response in S3 is left to the bucket's lifecycle rule.",
    'It needs dynamodb:GetItem and dynamodb:DeleteItem.',
  ],
  flags: {
    force: {
      help: 'Delete a record that has not expired. A repeat then runs the whole operation again under new derived keys, so a payment provider would charge again. A job is never finished, and the undos that are owed never run.',
    },
    ...LOCATE_FLAGS,
  },

  async run(values) {
    const { call, record } = await locate(values);
    const { id } = record;
    const state = stateOf(record);
    if (state !== 'expired') {
      const losses = record.state === 'in_progress' ? await lossesOf(call, record) : [];
      const condition = `Record ${id} ${CONDITIONS[state] ?? `is ${state}`}.`;
      if (!values.force)
        throw new Error([condition, ...losses, RUNS_AGAIN, 'Add --force to delete it.'].join(' '));
    }
    const { store } = call.settings;
    // A try whose reply was lost leaves nothing for the next try to delete.
    const gone = await call.retry(
      async (signal) => (await store.remove(id, record, signal)) || !(await store.read(id, signal)),
    );
    if (!gone)
      throw new Error(`Record ${id} changed after it was read, and was not deleted. Inspect it again.`);
    return { data: { id, state, released: true }, text: `Deleted ${id}, which was ${state}.` };
  },
};

/** What would go with the lock. Throws if it is all that ties a repeat to a job that may yet be finished. */
async function lossesOf(call: Call, lock: Lock): Promise<string[]> {
  const losses = lock.job
    ? [
        'It is a job, and holds the only copy of its input: no finisher could run it again. To give it another try, use retry.',
      ]
    : [];
  const journal = journalOf(lock);
  if (!journal) return [...losses, 'Its steps are damaged, so what it has done is unknown.'];
  const jobs = await startedJobs(call, lock, journal);
  const open = jobs.find(isOpen);
  if (open)
    throw new Error(
      `Record ${lock.id} has started job ${open.label}, which is unfinished. Without the record, a repeat would start a second job beside it. First retry or release --id ${open.id}.`,
    );
  const progress = progressText(progressOf(lock, journal, jobs));
  if (progress) losses.push(`This would be forgotten: ${progress}.`);
  if (journal.isRollingBack && journal.stepsToUndo().length > 0)
    losses.push('The undos that it owes would never run.');
  return losses;
}
