import { bytesOf } from '../base/bytes.ts';
import { fromJson } from '../base/json.ts';
import { pack, unpack } from '../call/result.ts';
import { INPUT, isStepLabel, ROLLBACK, subjectOf, undoLabel, undoneStep } from './labels.ts';

/**
 * What an entry says, by its label and state.
 *
 * | Label         | State         | Means                                        | `json`              |
 * | ------------- | ------------- | -------------------------------------------- | ------------------- |
 * | `"NAME"`      | `begun`       | In doubt: the work may have had its effect   | `UNKNOWN`, or none  |
 * |               | `threw`       | The code has not gone on from its error      | The same, or        |
 * |               |               |                                              | `FAILED_INSIDE`     |
 * |               | `job`         | In doubt until the job's own record is done  | That record's id    |
 * |               | `failed`      | It threw, and the code went on from that     | The error           |
 * |               | `unsaved`     | Work and writes happened, the result is lost | Why                 |
 * |               | `done`        | Work and writes happened                     | The result          |
 * | `undo "NAME"` | `owed`        | A rollback must undo the step                | `[result]`, if the  |
 * |               |               |                                              | failed step has one |
 * |               | `owed-writes` | The same, if the step's writes were applied  |                     |
 * |               | `done`        | The step is undone                           |                     |
 * | `commit N`    | `failed`      | The Nth commit was refused; the code went on | The error           |
 * | `rollback`    | `begun`       | The operation never goes forward again       |                     |
 * | `input`       | `done`        | The record is a job's                        | Its input           |
 */
export interface Entry {
  readonly state: (typeof STATES)[number];
  readonly json: string;
  /** The label of the step in whose work this step was called. */
  readonly outer?: string | undefined;
  /** When a step that has no result, or the rollback, may first have sent a key. Absent if every try has failed. */
  readonly sinceMs?: number | undefined;
  /** The step is a call of `start`. It sends no key to a provider, so it has no `sinceMs`. */
  readonly startsJob?: boolean | undefined;
}

export type Entries = readonly (readonly [label: string, entry: Entry])[];

const STATES = ['begun', 'threw', 'job', 'failed', 'unsaved', 'done', 'owed', 'owed-writes'] as const;
/** The command line prints a job's id as part of a command to run, so nothing else may pass for one. */
const QUOTED_ID = /^"[\w.-]+\/[\w-]+"$/;
/** With a record's other attributes, this stays within an item's 400 KB. */
const MAX_BYTES = 327_680;
/** Every save writes the whole journal, so from about this size on, steps cost far more than they need to. */
const LARGE_BYTES = 16_384;
/** A line's state, tabs and end. */
const LINE_BYTES = 16;

const SKIPPED =
  '{"name":"Error","message":"This step was settled by hand, with retry --skip.","code":"step_skipped"}';

/** Each try has failed, but one only at a step inside it. The work before that step may have sent its own key. */
export const FAILED_INSIDE = '"inside"';
/** A try threw `OutcomeUnknown`, so no `recover` that finds nothing settles the step, in any attempt. */
export const UNKNOWN = '"unknown"';

export const JOURNAL_IS_FULL = "the operation's saved steps exceed 320 KB";

/** The step's work has returned, and its writes are applied. */
export function hasHappened(entry: Entry | undefined): boolean {
  return entry?.state === 'done' || entry?.state === 'unsaved';
}

/** The step has neither a result nor a saved failure, so a later attempt may run it. */
export function isUnended(entry: Entry | undefined): boolean {
  return entry?.state === 'begun' || entry?.state === 'threw';
}

/** An error has proved that no try of the step had an effect. */
export function isProvedFailed(entry: Entry | undefined): boolean {
  return (entry?.state === 'threw' || entry?.state === 'failed') && !entry.sinceMs && !entry.startsJob;
}

/** The step's work may have had its effect, and the code has not gone on from it. */
export function isInDoubt(entry: Entry | undefined): boolean {
  return isUnended(entry) && !isProvedFailed(entry);
}

export function isSkipped(entry: Entry | undefined): boolean {
  return entry?.state === 'failed' && entry.json === SKIPPED;
}

/**
 * What an unfinished operation has done so far. Steps stand in the order in which they ended, and undos in the
 * order in which their steps began. Packed, an entry is a line: label, state, JSON, `outer` and
 * either `sinceMs` or the word `start`, with tabs between.
 */
export class Journal {
  /** Called when the steps grow past 16 KB. */
  onLarge: (() => void) | undefined;
  readonly #entries: Map<string, Entry>;
  /** Each label's last entry as a line, since every write packs all entries and changes one or two. */
  readonly #lines = new Map<string, { readonly entry: Entry; readonly bytes: Buffer }>();
  /** The room that each label has taken. Measured at the first `reserve`, since most journals are only read. */
  #sizes: Map<string, number> | undefined;
  #totalBytes = 0;
  #isLarge = false;

  constructor(entries?: Iterable<readonly [string, Entry]>) {
    this.#entries = new Map(entries);
  }

  /** `undefined` if it is damaged. */
  static open(packed: Uint8Array | undefined): Journal | undefined {
    try {
      return new Journal(textOf(packed)?.split('\n').map(parseLine));
    } catch {
      return undefined;
    }
  }

  pack(): Uint8Array | undefined {
    if (this.size === 0) return undefined;
    const lines: Buffer[] = [];
    this.#entries.forEach((entry, label) => {
      let line = this.#lines.get(label);
      if (line?.entry !== entry) {
        line = { entry, bytes: Buffer.from(`${lineOf(label, entry)}\n`) };
        this.#lines.set(label, line);
      }
      lines.push(line.bytes);
    });
    return pack(Buffer.concat(lines).subarray(0, -1));
  }

  [Symbol.iterator](): Iterator<[label: string, entry: Entry]> {
    return this.#entries.entries();
  }

  get size(): number {
    return this.#entries.size;
  }

  /** How many steps and undos have happened. */
  get happenedCount(): number {
    return [...this.#entries.values()].filter(hasHappened).length;
  }

  get isRollingBack(): boolean {
    return this.has(ROLLBACK);
  }

  /** A job's input. */
  get input(): unknown {
    return fromJson(this.get(INPUT)?.json ?? '');
  }

  get(label: string): Entry | undefined {
    return this.#entries.get(label);
  }

  has(label: string): boolean {
    return this.#entries.has(label);
  }

  steps(): [label: string, entry: Entry][] {
    return [...this.#entries].filter(([label]) => isStepLabel(label));
  }

  /** The labels of the steps that this one is inside. */
  outerSteps(label: string): string[] {
    const labels: string[] = [];
    for (let next = this.get(label)?.outer; next && !labels.includes(next); next = this.get(next)?.outer)
      labels.push(next);
    return labels;
  }

  /** Whether the step, or one inside it, is on record and is not proved to have failed. */
  mayHaveHadEffect(label: string): boolean {
    return this.steps().some(
      ([step, entry]) => !isProvedFailed(entry) && [step, ...this.outerSteps(step)].includes(label),
    );
  }

  /** The labels of the steps that a rollback has yet to undo, the first to begin first. */
  stepsToUndo(): string[] {
    const labels: string[] = [];
    for (const [label, { state }] of this.#entries) {
      const step = undoneStep(label);
      if (step && (state === 'owed' || (state === 'owed-writes' && hasHappened(this.get(step)))))
        labels.push(step);
    }
    return labels;
  }

  /** The jobs that `run` has begun, and whose results are not here. */
  awaitedJobs(): { readonly label: string; readonly id: string }[] {
    const jobs = [];
    for (const [label, { state, json }] of this.#entries)
      if (state === 'job') jobs.push({ label, id: JSON.parse(json) as string });
    return jobs;
  }

  /** The label of a step that may have stored a job, which nothing takes back. */
  startedJob(): string | undefined {
    return this.steps().find(([, { startsJob }]) => startsJob)?.[0];
  }

  /** Whether a later attempt may go to a job's record again, and so needs that record to be there still. */
  get reliesOnJob(): boolean {
    return [...this.#entries.values()].some(
      (entry) => entry.state === 'job' || (entry.startsJob && isUnended(entry)),
    );
  }

  /**
   * Takes room for `entry` in place of the label's present one, or says that there is none. Room is taken before
   * an entry is noted, because parallel steps end before their saves.
   */
  reserve(label: string, entry: Entry): boolean {
    if (!this.#sizes) {
      this.#sizes = new Map(Array.from(this.#entries, (line) => [line[0], sizeOf(...line)]));
      for (const bytes of this.#sizes.values()) this.#totalBytes += bytes;
      this.#passesLarge();
    }
    const bytes = sizeOf(label, entry);
    const addedBytes = bytes - (this.#sizes.get(label) ?? 0);
    if (addedBytes > 0 && this.#totalBytes + addedBytes > MAX_BYTES) return false;
    this.#sizes.set(label, bytes);
    this.#totalBytes += addedBytes;
    // The entries of `start` hold only ids already.
    if (entry.state === 'done' && !this.get(label)?.startsJob && this.#passesLarge()) this.onLarge?.();
    return true;
  }

  /** What has happened stays so: a step's writes may land after the attempt has noted their failure. */
  note(entries: Entries): this {
    for (const [label, entry] of entries) {
      const before = this.get(label);
      if (hasHappened(before) && entry.state !== 'done') continue;
      // A failure is saved only when the code goes on, but it keeps the place of the moment when it threw.
      if (entry.state !== 'failed' && !undoneStep(label)) this.#entries.delete(label);
      this.#entries.set(label, before?.startsJob ? { ...entry, startsJob: true } : entry);
    }
    return this;
  }

  /** Takes back the note that a step has begun, when its work did not start after all. */
  takeBack(label: string, before: Entry | undefined): void {
    if (before) this.note([[label, before]]);
    else for (const unbegun of [label, undoLabel(label)]) this.#entries.delete(unbegun);
  }

  /** A step keeps the age of its key, and so any doubt. A refused commit wrote nothing. */
  forgetFailure(label: string): void {
    if (isStepLabel(label)) this.#entries.set(label, { ...this.get(label), state: 'threw', json: '' });
    else this.#entries.delete(label);
  }

  /** Whether the step is undone or skipped, so that it must never run. */
  isSettled(label: string): boolean {
    return this.get(undoLabel(label))?.state === 'done';
  }

  /** A person has settled the step. It owes no undo and, unless it has ended, it never runs. */
  skip(label: string): void {
    const entry = this.get(label);
    if (isUnended(entry) || entry?.state === 'job')
      this.note([[label, { ...entry, state: 'failed', json: SKIPPED }]]);
    this.note([[undoLabel(label), { state: 'done', json: '' }]]);
  }

  /** Sets when the keys of the entries that `isMeant` picks were first sent. */
  dateKeys(sinceMs: number, isMeant: (entry: Entry, label: string) => boolean): this {
    for (const [label, entry] of this.#entries)
      if (isMeant(entry, label)) this.#entries.set(label, { ...entry, sinceMs });
    return this;
  }

  /** True once, at the first call after the steps have become large. */
  #passesLarge(): boolean {
    if (this.#isLarge) return false;
    this.#isLarge = this.#totalBytes - (this.#sizes?.get(INPUT) ?? 0) > LARGE_BYTES;
    return this.#isLarge;
  }
}

export function textOf(packed: Uint8Array | undefined): string | undefined {
  return packed && unpack(bytesOf(packed), packed.length * 4).toString();
}

function lineOf(label: string, { state, json, outer = '', sinceMs, startsJob }: Entry): string {
  const fifth = startsJob ? 'start' : sinceMs;
  const rest = fifth ? `\t${outer}\t${fifth}` : outer && `\t${outer}`;
  return `${label}\t${state}\t${json}${rest}`;
}

function parseLine(line: string): [string, Entry] {
  const [label, state, json, outer, fifth] = line.split('\t') as [
    string,
    Entry['state'],
    ...(string | undefined)[],
  ];
  if (
    !subjectOf(label) ||
    !STATES.includes(state) ||
    json === undefined ||
    (state === 'job' && !QUOTED_ID.test(json))
  )
    throw new Error('The line is damaged.');
  fromJson(json);
  return [
    label,
    {
      state,
      json,
      outer: outer || undefined,
      sinceMs: Number.parseInt(fifth ?? '', 10) || undefined,
      startsJob: fifth === 'start' || undefined,
    },
  ];
}

function sizeOf(label: string, { json, outer = '' }: Entry): number {
  return Buffer.byteLength(label + outer) + Buffer.byteLength(json) + LINE_BYTES;
}
