import { badStep, describeError, nameOf, withCauses } from '../base/error.ts';
import { fromJson, toResultJson } from '../base/json.ts';
import { logError } from '../base/log.ts';
import { type Span, traceOf } from '../call/tracing.ts';
import { type Entry, FAILED_INSIDE, JOURNAL_IS_FULL, type Journal, UNKNOWN } from '../lock/journal.ts';
import { undoLabel } from '../lock/labels.ts';
import type { TransactWrite } from '../record/store.ts';
import type { CallWork } from './around-work.ts';
import { runInside } from './enclosing.ts';
import { isUndecided } from './failures.ts';
import type { Parts } from './gate.ts';
import { keySinceMs } from './key-age.ts';
import { patienceMs } from './progress.ts';
import { type Proof, proofOf } from './proof.ts';
import { checkedWrites, isInside, mattersTo, type Step, undoWithResult } from './step.ts';
import { lookUp } from './step-options.ts';

const MAX_CAUSE_LENGTH = 100;

/** How far one try of a step has come, which says what an error from it means. */
interface Try {
  /** What became of the earlier tries, if there were any. */
  readonly earlier: 'failed' | 'failed inside' | 'in doubt';
  stage: 'before work' | 'work' | 'after work' | 'saving';
  result?: Entry;
}

/** Does a step that has not happened, as far as is known. It returns once the result can be had again. */
export async function doStep(parts: Parts, step: Step, callWork: CallWork, span?: Span): Promise<Entry> {
  const { label, key, work, options, job } = step;
  const { call, writer, progress, gate } = parts;
  const before = writer.journal.get(label);
  const thisTry: Try = { earlier: earlierTries(writer, label), stage: 'before work' };
  if (before) oweUndo(writer.journal, step);
  gate.checkMayWork(step);
  try {
    let value = before && (await lookUp(key, options));
    const mustNotRepeat = value === undefined && before !== undefined && options.atMostOnce;
    if (mustNotRepeat) value = null;
    else if (value === undefined) {
      await recordIntent(parts, step, before);
      thisTry.stage = 'work';
      value = await callWork(() => work(job ? (traceOf(span) ?? '') : key));
      thisTry.stage = 'after work';
      await gate.beforeResult(step);
    }
    if (job) return await keepJobResult(parts, step, value);
    thisTry.stage = 'after work';
    // Without a result, its undo must go by a key of this age.
    const result = { ...entryFor(parts, step, value), sinceMs: mustNotRepeat ? before.sinceMs : undefined };
    thisTry.result = result;
    if (result.state === 'unsaved') {
      step.unsaved = [value];
      // A `catch` may take the error that follows for a failure of the work, and hide it.
      logError(`Step ${label} has had its effect, but its result cannot be saved.`, call.id);
    }
    const writes = await writesOf(step, result, value);
    thisTry.stage = 'saving';
    await progress.gather();
    const canBeFound = options.recover && !options.writes && result.state === 'done';
    await (canBeFound ? writer.saveSoon([[label, result]]) : writer.save([[label, result]], writes));
    return result;
  } catch (error) {
    // A job's entry stays as it is, since the finisher may yet finish it.
    if (writer.journal.has(label) && job?.how !== 'run') await noteFailure(parts, step, thisTry, error);
    throw error;
  }
}

function earlierTries(writer: Parts['writer'], label: string): Try['earlier'] {
  if (keySinceMs(writer, label) === undefined) return 'failed';
  return writer.journal.get(label)?.json === FAILED_INSIDE ? 'failed inside' : 'in doubt';
}

/** No work starts until the record says that it may have. So a step that is not on record never ran. */
async function recordIntent({ writer, gate }: Parts, step: Step, before: Entry | undefined): Promise<void> {
  const { label, outer, job } = step;
  const { journal } = writer;
  const particulars = job ? intentOf(job) : { sinceMs: keySinceMs(writer, label) ?? Date.now() };
  const json = before?.json === UNKNOWN ? UNKNOWN : '';
  const intent: Entry = { state: 'begun', json, outer, ...particulars };
  gate.checkMayWork(step);
  if (!journal.reserve(label, intent) || !oweUndo(journal, step))
    refuseAll(writer, label, `cannot start, because ${JOURNAL_IS_FULL}`);
  journal.note([[label, intent]]);
  try {
    await writer.save([]);
    await writer.holdKeyForWork();
    gate.checkMayWork(step);
  } catch (error) {
    // The work never started, so nothing is in doubt that was not before.
    journal.takeBack(label, before);
    throw error;
  }
}

/** For a step that is over a limit. Every retry would fail on it, so the steps that were called with it do not start. */
export function refuseAll(writer: Parts['writer'], label: string, problem: string): never {
  const error = badStep(label, problem);
  writer.spoil(error);
  throw error;
}

function intentOf({ id, how }: NonNullable<Step['job']>): Partial<Entry> {
  return how === 'run' ? { state: 'job', json: JSON.stringify(id) } : { startsJob: true };
}

/** The job's own record stands for the result. So it needs no write here, and one that is too large is read from there. */
async function keepJobResult({ writer }: Parts, { label, outer }: Step, value: unknown): Promise<Entry> {
  const entry: Entry = { state: 'done', json: JSON.stringify(value) ?? '', outer };
  if (writer.journal.reserve(label, entry)) await writer.note([[label, entry]]);
  return entry;
}

export async function recoverUnsaved(parts: Parts, step: Step, unsaved: Entry): Promise<Entry> {
  const found = await lookUp(step.key, step.options);
  if (found === undefined) return unsaved;
  const entry = entryFor(parts, step, found);
  // Without the step's writes, which were applied when its work ran.
  if (entry.state === 'done') await parts.writer.save([[step.label, entry]]);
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

function entryFor({ call, writer }: Parts, { label, outer }: Step, value: unknown): Entry {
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
  return writer.journal.reserve(label, entry) ? entry : { state: 'unsaved', json: '', outer };
}

async function writesOf(
  { label, options }: Step,
  entry: Entry,
  value: unknown,
): Promise<readonly TransactWrite[]> {
  if (!options.writes) return [];
  return checkedWrites(label, await options.writes(entry.state === 'done' ? fromJson(entry.json) : value));
}

async function noteFailure(parts: Parts, step: Step, thisTry: Try, error: unknown): Promise<void> {
  const { label, key, options, outer } = step;
  const { call, writer, progress, failures } = parts;
  const { stage, result, earlier } = thisTry;
  // A saved failure stands for the steps inside this one, so it must be known how they ended.
  if (stage === 'work') await progress.waitForInner(step, patienceMs(call));
  const isOpen = stage === 'after work' || isUndecided(error) || progress.workingFor(step).length > 0;
  const proof = isOpen && stage !== 'before work' ? 'no try' : proofFor(parts, step, stage, error);
  const hasFailed = proof === 'every try' || (proof !== 'no try' && earlier !== 'in doubt');
  const leftNothing = proof === 'every try' || (proof === 'this try' && earlier === 'failed');

  // The code may go on from work that has returned only if the store has refused its writes.
  const isKnown = hasFailed || (stage === 'saving' && !isOpen);
  const begun = writer.journal.get(label);
  const isUnknown = !isKnown && (begun?.json === UNKNOWN || (stage === 'work' && isOutcomeUnknown(error)));

  const sinceMs = leftNothing ? undefined : (begun?.sinceMs ?? Date.now());
  const json = isUnknown ? UNKNOWN : hasFailed && !leftNothing ? FAILED_INSIDE : '';
  const undo =
    options.undo && result?.state === 'done' ? undoWithResult(writer.journal, step, result.json) : [];
  await writer.note([[label, { state: 'threw', json, outer, sinceMs }], ...undo]);

  async function lookAgain(): Promise<void> {
    const found = await lookUp(key, options);
    if (found === undefined) return;
    const entry = entryFor(parts, step, found);
    await writer.save([[label, entry]], await writesOf(step, entry, found));
    throw new Error(`Step ${label} threw, but its recover has found the effect.`);
  }
  failures.add({
    label,
    error,
    step,
    doubt: isOpen || isUnknown ? 'undecided' : isKnown ? 'none' : proof === 'no try' ? 'effect' : 'earlier',
    lookAgain: options.recover && !result ? () => runInside(parts, label, lookAgain) : undefined,
  });
}

function isOutcomeUnknown(error: unknown): boolean {
  return withCauses(error).some((cause) => nameOf(cause) === 'OutcomeUnknown');
}

/** An inner step's error is judged at that step. It says nothing of this step's own calls, or of its earlier tries. */
function proofFor(
  { progress, earlier }: Parts,
  step: Step,
  stage: Try['stage'],
  error: unknown,
): Proof | 'inside' {
  if (step.job || earlier.errorInside(step)) return 'no try';
  if (stage !== 'work') return stage === 'before work' ? 'this try' : 'no try';
  const inner = withCauses(error)
    .map((cause) => progress.throwerOf(cause))
    .find((thrower) => isInside(thrower, step));
  if (!inner) return proofOf(error);
  // An optional step holds nothing up, so its doubt passes to the step that lets its error out.
  return mattersTo(step, inner) || proofOf(error) !== 'no try' ? 'inside' : 'no try';
}
