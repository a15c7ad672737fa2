import { badStep, describeError } from '../base/error.ts';
import { fromJson, toResultJson } from '../base/json.ts';
import { logError } from '../base/log.ts';
import { type Span, traceOf } from '../call/tracing.ts';
import { type Entry, JOURNAL_IS_FULL, type Journal } from '../lock/journal.ts';
import { undoLabel } from '../lock/labels.ts';
import { type TransactWrite, underCrashTest } from '../record/store.ts';
import { runInside } from './enclosing.ts';
import { checkedWrites } from './ledger.ts';
import type { Parts } from './parts.ts';
import type { Step } from './step.ts';
import { lookUp } from './step-options.ts';

const MAX_CAUSE_LENGTH = 100;

/** Does a step that has not happened, as far as is known, and saves it. */
export async function doStep(parts: Parts, step: Step, span?: Span): Promise<Entry> {
  const { label, key, options, job } = step;
  const { call, writer, journal, ledger, gate } = parts;
  const inDoubt = journal.get(label);
  if (inDoubt) oweUndo(journal, step);
  let result: Entry | undefined;
  let writes: readonly TransactWrite[] | undefined;
  let hasBegun = inDoubt !== undefined;
  gate.checkMayWork(label);
  try {
    let value = inDoubt && (await lookUp(label, key, options));
    const mustNotRepeat = value === undefined && inDoubt !== undefined && options.atMostOnce;
    if (mustNotRepeat) value = null;
    else if (value === undefined) {
      await begin(parts, step, inDoubt);
      hasBegun = true;
      const work = underCrashTest(call.settings.store, writer?.lock, label, step.work);
      value = await work(job ? (traceOf(span) ?? '') : key);
      await gate.pass({ to: 'result', step });
    }
    if (job) return await keepJobResult(parts, step, value);
    result = entryFor(parts, step, value);
    // Its undo gets no result, and so must go by a key of this age.
    if (mustNotRepeat) result = { ...result, sinceMs: inDoubt.sinceMs };
    if (result.state === 'unsaved') {
      step.unsaved = [value];
      // A `catch` may take the error that follows for a failure of the work, and hide it.
      logError(`Step ${label} has had its effect, but its result cannot be saved.`, call.id);
    }
    writes = await writesOf(step, result, value);
    await ledger.save([[label, result]], writes);
    return result;
  } catch (error) {
    // A job's entry stays as it is, since the finisher may yet finish it.
    if (hasBegun && job?.how !== 'run') await noteFailure(parts, step, error, result, writes !== undefined);
    throw error;
  }
}

/** The job's own record stands for the result. So it needs no write here, and one that is too large is read from there. */
async function keepJobResult(
  { journal, ledger }: Parts,
  { label, outer }: Step,
  value: unknown,
): Promise<Entry> {
  const entry: Entry = { state: 'done', json: JSON.stringify(value) ?? '', outer };
  if (journal.reserve(label, entry)) await ledger.saveLater([[label, entry]]);
  return entry;
}

export async function recoverUnsaved(parts: Parts, step: Step, unsaved: Entry): Promise<Entry> {
  const found = await lookUp(step.label, step.key, step.options);
  if (found === undefined) return unsaved;
  const entry = entryFor(parts, step, found);
  // Without the step's writes, which were applied when its work ran.
  if (entry.state === 'done') await parts.ledger.save([[step.label, entry]]);
  return entry;
}

/** Notes that a rollback must undo the step, if it has an undo. Says whether there was room. */
export function oweUndo(journal: Journal, { label, options }: Step): boolean {
  const present = journal.get(undoLabel(label))?.state;
  const isNews = options.undo ? !present || present === 'owed-writes' : options.undoWrites && !present;
  if (!isNews) return true;
  const owed: Entry = { state: options.undo ? 'owed' : 'owed-writes', json: '' };
  const fits = journal.reserve(undoLabel(label), owed);
  if (fits) journal.note([[undoLabel(label), owed]]);
  return fits;
}

/** Notes that the step is in doubt, and saves that first if a later attempt would act on it. */
async function begin(parts: Parts, step: Step, before: Entry | undefined): Promise<void> {
  const { label, options, outer, job } = step;
  const { journal } = parts;
  const sinceMs = parts.writer?.keySinceMs(step);
  const age = {
    sinceMs: sinceMs ?? Date.now(),
    hidesSteps: before?.hidesSteps || (before ? parts.writer?.lock.unrecordedSinceMs : sinceMs) !== undefined,
  };
  const intent: Entry = { state: 'begun', json: '', outer, ...(job ? intentOf(job) : age) };
  parts.gate.checkMayWork(label);
  if (!parts.journal.reserve(label, intent) || !oweUndo(journal, step))
    throw badStep(label, `cannot start, because ${JOURNAL_IS_FULL}`);
  journal.note([[label, intent]]);
  // The write also withdraws a saved failure, and tells an attempt that stalled in `recover` of its successor.
  const savesIntent =
    job || options.recover || options.atMostOnce || options.undo || before?.state === 'failed';
  try {
    await parts.ledger.prepareForWork(Boolean(savesIntent));
    parts.gate.checkMayWork(label);
    // A dead attempt may have gone past a step that is added or optional, without a trace of it.
    if (!parts.progress.isAdded(step) && (job || !options.retry)) parts.writer?.noteCaughtUp();
  } catch (error) {
    // The work never started, so nothing is in doubt that was not before.
    journal.takeBack(label, before);
    throw error;
  }
}

function intentOf({ id, how }: NonNullable<Step['job']>): Partial<Entry> {
  return how === 'run' ? { state: 'job', json: JSON.stringify(id) } : { startsJob: true };
}

function entryFor({ call, journal }: Parts, { label, outer }: Step, value: unknown): Entry {
  let entry: Entry;
  try {
    call.settings.checkStepResult?.(value);
    entry = { state: 'done', json: toResultJson(value), outer };
  } catch (error) {
    entry = {
      state: 'unsaved',
      json: JSON.stringify(describeError(error).slice(0, MAX_CAUSE_LENGTH)),
      outer,
    };
  }
  // An entry without a cause fits in the room that the step's intent took.
  return journal.reserve(label, entry) ? entry : { state: 'unsaved', json: '', outer };
}

async function writesOf(
  { label, options }: Step,
  entry: Entry,
  value: unknown,
): Promise<readonly TransactWrite[]> {
  if (!options.writes) return [];
  return checkedWrites(label, await options.writes(entry.state === 'done' ? fromJson(entry.json) : value));
}

/** With `result`, the work returned. The code may go on from that only if the store has refused the writes that `wereSent`. */
async function noteFailure(
  parts: Parts,
  step: Step,
  error: unknown,
  result: Entry | undefined,
  wereSent: boolean,
): Promise<void> {
  const { label, key, options, outer } = step;
  const entries: [string, Entry][] = [[label, { state: 'threw', json: '', outer }]];
  const owed: Entry = { state: 'owed', json: `[${result?.json}]` };
  if (options.undo && result?.state === 'done' && parts.journal.reserve(undoLabel(label), owed))
    entries.push([undoLabel(label), owed]);
  await parts.ledger.note(entries);

  async function lookAgain(): Promise<void> {
    const found = await lookUp(label, key, options);
    if (found === undefined) return;
    const entry = entryFor(parts, step, found);
    await parts.ledger.save([[label, entry]], await writesOf(step, entry, found));
    throw new Error(`Step ${label} threw, but its recover has found the effect.`);
  }
  const ofWork = result ? undefined : () => runInside(parts, label, lookAgain);
  parts.failures.add({
    label,
    error,
    outer,
    isRetried: options.retry,
    hasReturned: result && !wereSent,
    lookAgain: ofWork,
  });
}
