import { badStep, hasCode } from '../base/error.ts';
import { fromJson, toResultJson } from '../base/json.ts';
import { logError } from '../base/log.ts';
import { type Entry, hasHappened } from '../lock/journal.ts';
import { ROLLBACK, stepName, undoLabel } from '../lock/labels.ts';
import { aroundWork, type CallWork } from './around-work.ts';
import { MOMENT_MS } from './earlier-steps.ts';
import type { Parts } from './gate.ts';
import { expiredUndo } from './key-age.ts';
import { checkedWrites, mattersTo, type Step } from './step.ts';
import { lookUp } from './step-options.ts';

/** Told of each undo that could not be done. */
export type OnUndoError = (label: string, error: unknown) => void;

/** Saves the decision, then undoes the steps, the last to begin first. If it throws, the next attempt carries on. */
export async function rollBack(parts: Parts, onUndoError: OnUndoError): Promise<void> {
  const { call, writer, progress, failures, gate } = parts;
  progress.enter('deciding');
  await gate.beforeRollback();
  try {
    // In one write with the decision, so that the next attempt meets the same errors and decides the same.
    const decision: Entry = { state: 'begun', json: '', sinceMs: Date.now() };
    if (!writer.journal.isRollingBack) {
      await progress.gather();
      await writer.save([...failures.entries(), [ROLLBACK, decision]]);
    }
    const mayOweUndo = (step: Step): boolean =>
      mattersTo(undefined, step) || Boolean(step.options.undo || step.options.undoWrites);
    await progress.waitUntil(() => !progress.working().some(mayOweUndo), Infinity);
    await undoAll(parts, onUndoError);
    writer.checkSound();
    call.note({ rolledBack: true });
  } catch (error) {
    writer.spoil(error);
    throw error;
  }
}

/** From a job's last try on, an undo that fails does not hold up the others, such as a refund. */
async function undoAll(parts: Parts, onUndoError: OnUndoError): Promise<void> {
  const { call, writer, progress, earlier } = parts;
  const { journal } = writer;
  const triesAll = (writer.lock?.job?.phase ?? 'open') !== 'open';
  const errors = new Map<string, unknown>();
  const next = (): string | undefined => journal.stepsToUndo().findLast((label) => !errors.has(label));
  for (let label = next(); label; label = next()) {
    try {
      if (!progress.step(label) && earlier.leftNothing(label)) {
        await writer.note([[undoLabel(label), { state: 'done', json: '' }]]);
        continue;
      }
      const step = await reached(parts, label, errors.size > 0 ? 0 : MOMENT_MS);
      writer.checkSound();
      await aroundWork(parts, undoLabel(label), (callWork) => undo(parts, step, callWork));
    } catch (error) {
      onUndoError(label, error);
      if (!triesAll || writer.state !== 'sound') throw error;
      logError(
        `The undo of step ${label} failed, and the rollback goes on to the steps before it.`,
        call.id,
        error,
      );
      errors.set(label, error);
    }
  }
  // An expired key parks the job, so it is thrown only when no other undo is worth another try.
  const all = [...errors.values()];
  if (all.length > 0) throw all.find((error) => !hasCode(error, 'key_expired')) ?? all[0];
}

/** An undo is a function, so only code that calls the step can give it. */
async function reached({ call, progress }: Parts, label: string, patienceMs: number): Promise<Step> {
  await progress.waitUntil(
    () => progress.step(label) !== undefined,
    Math.min(patienceMs, call.timeLeftMs() / 4),
  );
  await progress.running.get(label)?.catch(() => {});
  const step = progress.step(label);
  if (step) return step;
  throw badStep(
    label,
    'is owed an undo, but this attempt did not reach it. Call it, with its undo, before rollback()',
  );
}

async function undo(parts: Parts, step: Step, callWork: CallWork): Promise<void> {
  const { call, writer } = parts;
  const { journal } = writer;
  const { label, key, options } = step;
  if (!options.undo && !(options.undoWrites && journal.get(undoLabel(label))?.state === 'owed-writes'))
    throw badStep(
      label,
      `is owed an undo, but this code gives it none. Deploy the code that has its undo, or take back its effect by hand and run: idempotency-layer retry --id ${call.id} --skip ${label}`,
    );
  const hasApplied = hasHappened(journal.get(label));
  const undoWrites = hasApplied ? options.undoWrites : undefined;
  const effect = options.undo || undoWrites ? await effectOf(parts, step) : undefined;
  // Work that has returned has an effect to undo, and `undefined` would pass for none.
  if (hasApplied && (options.undo || undoWrites) && !effect?.length)
    throw badStep(
      label,
      'cannot be undone, because its result was not saved. Give it a recover that finds it',
    );

  // The `null` of a step that `atMostOnce` skipped is no result of its work.
  const result = options.atMostOnce ? (effect?.[0] ?? undefined) : effect?.[0];
  if (effect && options.undo) {
    const byStepKey = effect.length === 0 || (options.atMostOnce === true && result === undefined);
    const expired = expiredUndo(call, journal, step, byStepKey);
    if (expired) throw expired;
    await writer.holdKeyForWork();
    const { undo: work } = options;
    await callWork(() => work(result, { key, undoKey: writer.deriveKey('undo', stepName(label)) }));
  }
  const writes = undoWrites ? checkedWrites(label, await undoWrites(effect?.[0])) : [];
  await writer.save([[undoLabel(label), { state: 'done', json: '' }]], writes);
}

/** `[result]` if that is known, `[]` if the work may have had its effect, and `undefined` if it had none. */
async function effectOf(
  { writer: { journal } }: Parts,
  { label, key, options, unsaved }: Step,
): Promise<readonly unknown[] | undefined> {
  const entry = journal.get(label);
  if (entry?.state === 'done') return [fromJson(entry.json)];
  if (unsaved) return unsaved;
  const beforeRefusal = fromJson(journal.get(undoLabel(label))?.json ?? '') as unknown[] | undefined;
  if (beforeRefusal || !options.recover) return beforeRefusal ?? [];
  const found = await lookUp(key, options);
  return found === undefined ? undefined : [fromJson(toResultJson(found))];
}
