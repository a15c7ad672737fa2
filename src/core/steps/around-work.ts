import { type Span, traced } from '../call/tracing.ts';
import { stepName, undoneStep } from '../lock/labels.ts';
import { AROUND_WORK, type StoreWithHook } from '../record/store.ts';
import { runInside } from './enclosing.ts';
import type { Parts } from './gate.ts';

/** Calls the user's function, the one moment at which a step or an undo has its effect. */
export type CallWork = (work: () => unknown) => unknown;

/** Does a step or an undo where others can observe it: in a span, and with the store's hook around its work. */
export function aroundWork<T>(
  parts: Parts,
  label: string,
  doing: (callWork: CallWork, span?: Span) => Promise<T>,
): Promise<T> {
  const { call, writer } = parts;
  const { lock } = writer;
  const hook = (call.settings.store as StoreWithHook)[AROUND_WORK];
  const callWork: CallWork = (work) => (hook && lock ? hook(lock, label, work) : work());
  const undone = undoneStep(label);
  const name = undone ? `undo ${stepName(undone)}` : `step ${stepName(label)}`;
  return traced(call, name, (span) => runInside(parts, label, () => doing(callWork, span)));
}
