import { type IdempotencyError, refusalError } from '../base/error.ts';
import type { Call } from '../call/call.ts';
import type { Journal } from '../lock/journal.ts';
import { ROLLBACK } from '../lock/labels.ts';
import type { Writer } from '../lock/writer.ts';
import type { Step } from './step.ts';

/** Providers remember a key for 24 hours or more. The hour to spare is for a slow call and for clocks. */
export const DEFAULT_KEY_SECONDS = 82_800;

/** When the step's key may first have been sent, or `undefined` if no try of it can have had an effect. */
export function keySinceMs({ lock, journal }: Writer, label: string): number | undefined {
  return journal.has(label) ? journal.get(label)?.sinceMs : lock?.unrecordedSinceMs;
}

/** The error for a step whose provider may have forgotten its key. */
export function expiredStep({ id }: Call, writer: Writer, step: Step): IdempotencyError | undefined {
  const { label, outer, options, job } = step;
  const sinceMs = keySinceMs(writer, label);
  if (job || !isTooOld(step, sinceMs) || (options.atMostOnce && !options.recover)) return undefined;
  // An earlier release may have left it off the record. Once it is there, any recover is asked, even one added later.
  if (!writer.journal.has(label))
    writer.journal.note([[label, { state: 'threw', json: '', outer, sinceMs }]]);
  return options.recover ? undefined : expired(`Step ${label}`, sinceMs, true, id);
}

/** With no result, the undo can only ask the provider `byStepKey`, so the age of that key counts. */
export function expiredUndo(
  { id }: Call,
  journal: Journal,
  step: Step,
  byStepKey: boolean,
): IdempotencyError | undefined {
  const sinceMs = (byStepKey && journal.get(step.label)?.sinceMs) || journal.get(ROLLBACK)?.sinceMs;
  return isTooOld(step, sinceMs)
    ? expired(`The undo of step ${step.label}`, sinceMs, byStepKey, id)
    : undefined;
}

function isTooOld({ options }: Step, sinceMs: number | undefined): sinceMs is number {
  return sinceMs !== undefined && Date.now() - sinceMs > (options.keySeconds ?? DEFAULT_KEY_SECONDS) * 1000;
}

function expired(
  subject: string,
  sinceMs: number,
  canRecover: boolean,
  id: string | undefined,
): IdempotencyError {
  const fix = canRecover ? 'Give the step a recover that looks for its effect, or' : 'Give the step';
  return refusalError(
    'key_expired',
    `${subject} did not start, because its key may have been sent as early as ${new Date(sinceMs).toISOString()}. If the provider has forgotten that key, the effect would happen twice. ${fix} a larger keySeconds if the provider remembers keys for longer, or keySeconds: Infinity if the work is safe to repeat. Or check by hand that there was no effect, and then run: idempotency-layer retry --id ${id} --force`,
  );
}
