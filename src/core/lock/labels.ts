// A label names one entry of a journal. Labels are stored, so their spelling never changes.

export const ROLLBACK = 'rollback';
export const INPUT = 'input';

/** What a label stands for. An undo's `name` is its step's. */
export type Subject =
  | { readonly kind: 'step' | 'undo'; readonly name: string }
  | { readonly kind: 'commit'; readonly number: number }
  | { readonly kind: typeof ROLLBACK | typeof INPUT };

const LABEL = /^(?:(undo )?("(?:[ !#-[\]-\uffff]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*")|commit (\d+))$/;

export function stepLabel(name: string): string {
  return JSON.stringify(name);
}

export function undoLabel(ofStep: string): string {
  return `undo ${ofStep}`;
}

export function commitLabel(number: number): string {
  return `commit ${number}`;
}

export function isStepLabel(label: string): boolean {
  return label.startsWith('"');
}

/** The label of the step that this undoes, if it is an undo's. */
export function undoneStep(label: string): string | undefined {
  return label.startsWith('undo ') ? label.slice('undo '.length) : undefined;
}

export function stepName(label: string): string {
  return JSON.parse(label);
}

/** `undefined` if it is no label. */
export function subjectOf(label: string): Subject | undefined {
  if (label === ROLLBACK || label === INPUT) return { kind: label };
  const [, undo, step, number] = LABEL.exec(label) ?? [];
  if (step) return { kind: undo ? 'undo' : 'step', name: stepName(step) };
  return number ? { kind: 'commit', number: Number(number) } : undefined;
}
