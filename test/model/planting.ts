import { Journal } from '../../src/core/lock/journal.ts';
import { RecordWriter } from '../../src/core/lock/record-writer.ts';

/** One of the core's methods is replaced by what `change` makes of it. */
export function mutated(title, { name, prototype }, method, change, breaks) {
  const original = prototype[method];
  // As the file loads, because `npm test` plants only the first flaw of each list.
  if (typeof original !== 'function') throw new Error(`${name} has no method ${method}, to plant ${title}.`);
  return {
    title,
    breaks,
    mutate() {
      prototype[method] = function (...args) {
        return change(() => original.apply(this, args), this, ...args);
      };
      return () => Object.assign(prototype, { [method]: original });
    },
  };
}

/** The writes that have one purpose store something other than what was sent. */
export const stored = (purpose, fault, change, breaks) => ({
  title: `${purpose} that ${fault}`,
  purpose,
  breaks,
  change: ({ record }, current) => ({ record: { ...record, ...change(record, current) } }),
});

/** A `change` for `stored`. It edits each entry of the journal, and drops those for which `edit` gives nothing. */
export const withEntries = (edit) => (record) => {
  const edited = [...Journal.open(record.steps)].map(([label, entry]) => [label, edit(entry, label)]);
  return { steps: new Journal(edited.filter(([, entry]) => entry)).pack() };
};

export const nothing = () => undefined;

/** The write that comes before a step's work is the only save that brings no entries of its own. */
export const unsavedIntent = (breaks) =>
  mutated(
    'work that starts before the record says that it may have',
    RecordWriter,
    'save',
    (save, _writer, entries) => (entries.length > 0 ? save() : Promise.resolve()),
    breaks,
  );
