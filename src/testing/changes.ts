import { type Entry, hasHappened, Journal } from '../core/lock/journal.ts';
import { ROLLBACK, subjectOf, undoneStep } from '../core/lock/labels.ts';
import type { IdempotencyRecord } from '../core/record/record.ts';

export type Stored = IdempotencyRecord | undefined;

export interface Change {
  readonly before: Stored;
  readonly after: Stored;
  readonly isTransaction: boolean;
  /** Gives a step's label as the points have it. */
  named(label: string): string;
  /** Whether this attempt has started the step's work. */
  hasStarted(label: string): boolean;
}

export const UPLOADED = 'the response was uploaded';

/** What a write does, in words. Steps that end together share one write, and a renewal does nothing. */
export function eventsOf(change: Change): string[] {
  const { before, after, isTransaction } = change;
  const name = (jobOf(before) ?? jobOf(after))?.name;
  const job = name === undefined ? undefined : `job ${JSON.stringify(name)}`;
  if (after?.state === 'completed') {
    if (before?.state === 'completed' && after.draftUntilMs !== undefined) return [];
    return [`${job ? `the result of ${job}` : 'the response'} was ${isTransaction ? 'committed' : 'stored'}`];
  }
  if (jobOf(after)?.tries === 0 && !before) return [`${job} was started`];
  if (after === undefined || after.heldUntilMs === 0) return [`${job ?? 'the key'} was released`];
  if (after.owner !== before?.owner) return [`${job ?? 'the key'} was claimed`];
  const earlier = journalOf(before);
  return [...journalOf(after)]
    .filter(([label, { state }]) => state !== earlier.get(label)?.state)
    .flatMap(([label, entry]) => eventOf(label, entry, change) ?? []);
}

function eventOf(label: string, entry: Entry, { named, hasStarted }: Change): string | undefined {
  if (label === ROLLBACK) return 'the rollback was saved';
  if (subjectOf(label)?.kind === 'commit') return `the refusal of ${label} was saved`;
  if (hasHappened(entry)) return `${workOf(label, named)} was saved`;
  if (entry.state === 'failed') return `the failure of ${workOf(label, named)} was saved`;
  // Work that is under way is noted by whichever write comes next, which differs from run to run.
  const isIntent = (entry.state === 'begun' || entry.state === 'job') && !hasStarted(label);
  return isIntent ? `${workOf(label, named)} was begun` : undefined;
}

/** A step or its undo, in words. */
export function workOf(label: string, named = (same: string) => same): string {
  const undone = undoneStep(label);
  return undone ? `the undo of step ${named(undone)}` : `step ${named(label)}`;
}

/** Each record is asked about several times, and unpacking it is most of a trial's time. */
const journals = new WeakMap<IdempotencyRecord, Journal>();

export function journalOf(record: Stored): Journal {
  if (record?.state !== 'in_progress') return new Journal();
  const journal = journals.get(record) ?? Journal.open(record.steps) ?? new Journal();
  journals.set(record, journal);
  return journal;
}

export function jobOf(record: Stored) {
  return record?.state === 'in_progress' ? record.job : undefined;
}

/** A step that throws on the last try, before the rollback, may leave the job stuck by design. */
export function isLastChance(record: Stored): boolean {
  return (jobOf(record)?.phase ?? 'open') !== 'open' && !journalOf(record).isRollingBack;
}
