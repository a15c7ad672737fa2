import type { Journal } from '../core/lock/journal.ts';
import { INPUT, isStepLabel, stepName, undoLabel } from '../core/lock/labels.ts';
import { derivedKeyOf } from '../core/lock/record-writer.ts';
import type { Lock } from '../core/record/record.ts';
import { labelsMeant, stepsAndCommits } from './entries.ts';

/** Says where in a record the text is, without quoting the record. */
export type Search = (lock: Lock, journal: Journal) => string[];

/** Fewer digits would be found in some key by chance. */
const SHORTEST_KEY_PART = 8;

/** `stepNames` are steps that a journal may lack, whose keys are to be tried too. */
export function searchFor(text: string, stepNames: readonly string[]): Search {
  // Escaped as a journal's JSON is.
  const wanted = folded(JSON.stringify(text.trim()));
  if (!wanted) throw new Error('--find takes the text to look for, such as an id, an address or a key.');
  const namedLabels = stepNames.flatMap(labelsMeant).filter(isStepLabel);
  const holdsText = (json = ''): boolean => folded(json).includes(wanted);

  // A provider may show a key with a prefix, with a UUID's hyphens, or cut short with dots.
  const digits = wanted.replace(/[-.]/g, '');
  function isKey(lock: Lock, ...names: string[]): boolean {
    if (digits.length < SHORTEST_KEY_PART) return false;
    const key = derivedKeyOf(lock, ...names).toUpperCase();
    return digits.includes(key) || key.includes(digits);
  }

  return (lock, journal) => {
    const places = holdsText(journal.get(INPUT)?.json) ? ['the input'] : [];
    for (const [label, { state, json }] of stepsAndCommits(journal)) {
      if (holdsText(json)) places.push(`the ${state === 'failed' ? 'failure' : 'result'} of ${label}`);
      // The result of a step whose writes were refused is kept only for its undo.
      else if (holdsText(journal.get(undoLabel(label))?.json)) places.push(`the result of ${label}`);
    }
    for (const label of new Set([...journal.steps().map(([saved]) => saved), ...namedLabels])) {
      const name = stepName(label);
      if (isKey(lock, name)) places.push(`the key of ${label}`);
      if (isKey(lock, 'undo', name)) places.push(`the undo key of ${label}`);
    }
    return places;
  };
}

/** Leaves out what differs between a value and a copy from a ticket or a dashboard: case, accents, spaces and quotes. */
function folded(text: string): string {
  return text
    .normalize('NFKD')
    .toUpperCase()
    .replace(/[\p{M}\p{Cf}\p{Quotation_Mark}\s`\\]/gu, '');
}
