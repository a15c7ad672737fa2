import { fromJson } from '../core/base/json.ts';
import { type Entry, isProvedFailed, isSkipped, type Journal } from '../core/lock/journal.ts';
import { stepName } from '../core/lock/labels.ts';
import { hasSpentLastTries, isCountedAsStuck, type JobState, NEVER_MS } from '../core/record/job-state.ts';
import type { Lock } from '../core/record/record.ts';
import { commitNumberOf, type StartedJob, stepsAndCommits } from './entries.ts';
import { keyText, mayBeForgotten, type SentKey, sentKeys } from './keys.ts';
import { type RecordState, stateOf, timeOf } from './state.ts';

export const STEPS_HELP = `A step is in one of these states:
  done         Its result is saved.
  begun        It is in doubt: it may have had its effect.
  threw        It is in doubt too, unless it is marked "no effect".
  failed       It threw and the code went on, so every attempt gets the same error.
  skipped      After retry --skip, it will not run, and the code is told that it failed.
  unsaved      It ran, but its result could not be saved.
  job          It is a call of run, and waits for the job with that id.
"No effect" means that errors have proved that every try of the step failed. A step that is not listed has not run, unless a key line speaks of unlisted steps.`;

/** How far an unfinished operation has come. */
export interface Progress {
  readonly job: ShownJob | undefined;
  readonly input: unknown;
  readonly steps: readonly ShownStep[];
  /** The names of steps. `owed` is in the order in which they will be undone. */
  readonly rollback: { readonly owed: readonly string[]; readonly undone: readonly string[] } | undefined;
  readonly keys: readonly SentKey[];
}

interface ShownJob {
  readonly name: string;
  readonly tries: number;
  /** Absent if the finisher will not try it again. */
  readonly dueAt: string | undefined;
  /** Present if the job sounds the alarm although a try is running. */
  readonly countedAsStuck: true | undefined;
}

/** A step has a `name`, and a refused commit its number in `commit`. */
interface ShownStep {
  readonly name?: string;
  readonly commit?: number;
  readonly state: Entry['state'] | 'skipped';
  /** Present if every try is proved to have failed. */
  readonly noEffect?: true | undefined;
  readonly job?: { readonly id: string; readonly state: RecordState };
  readonly result?: unknown;
  /** Why the result was not saved. It may quote the result. */
  readonly cause?: unknown;
  readonly error?: unknown;
}

/** Inputs, results and the messages of errors may be private, so they are left out unless `withContent`. */
export function progressOf(
  lock: Lock,
  journal: Journal,
  jobs: readonly StartedJob[],
  withContent = false,
): Progress {
  function shownStep([label, entry]: [string, Entry]): ShownStep {
    const { state, json } = entry;
    if (isSkipped(entry)) return { name: stepName(label), state: 'skipped' };
    const commit = commitNumberOf(label);
    const noEffect = isProvedFailed(entry) || undefined;
    const step = commit === undefined ? { name: stepName(label), state, noEffect } : { commit, state };
    const job = jobs.find((started) => started.label === label);
    if (job) return { ...step, job: { id: job.id, state: stateOf(job.record) } };
    if (state === 'failed') {
      const error = Object(fromJson(json));
      return { ...step, error: withContent ? error : { name: error.name, code: error.code } };
    }
    return withContent ? { ...step, [state === 'unsaved' ? 'cause' : 'result']: fromJson(json) } : step;
  }

  return {
    job: lock.job && shownJob(lock, lock.job, journal),
    input: withContent ? journal.input : undefined,
    steps: stepsAndCommits(journal).map(shownStep),
    rollback: journal.isRollingBack ? rollbackOf(journal) : undefined,
    keys: sentKeys(lock, journal),
  };
}

function shownJob(lock: Lock, job: JobState, journal: Journal): ShownJob {
  const { name, tries, dueMs } = job;
  // After its last tries have died, the finisher comes only to park the job.
  const isDue = dueMs !== NEVER_MS && (!hasSpentLastTries(job) || journal.isRollingBack);
  const countedAsStuck = (stateOf(lock) === 'in progress' && isCountedAsStuck(lock.id, job)) || undefined;
  return { name, tries, dueAt: isDue ? timeOf(dueMs) : undefined, countedAsStuck };
}

function rollbackOf(journal: Journal): Progress['rollback'] {
  const undone = journal.steps().filter(([label]) => journal.isSettled(label));
  return {
    owed: journal.stepsToUndo().reverse().map(stepName),
    undone: undone.map(([label]) => stepName(label)),
  };
}

/** As pairs of a heading and one line. All that is stored is quoted, so that a line break cannot pass for another line. */
export function progressLines({
  job,
  input,
  steps,
  rollback,
  keys,
}: Progress): [heading: string, text: string][] {
  const lines: [string, string][] = [];
  if (job) lines.push(['job', jobText(job)]);
  if (input !== undefined) lines.push(['input', quoted(input)]);
  for (const step of steps) lines.push(['step', stepText(step)]);
  if (rollback) {
    const { owed, undone } = rollback;
    const list = (names: readonly string[]): string => names.map(quoted).join(', ') || 'nothing';
    lines.push(['rollback', `has undone ${list(undone)} and owes ${list(owed)}`]);
  }
  for (const key of keys) lines.push(['key', keyText(key)]);
  return lines;
}

/** The same on one line, with no keys but those that may have expired. */
export function progressText(progress: Progress): string {
  return progressLines({ ...progress, keys: progress.keys.filter(mayBeForgotten) })
    .map(([heading, text]) => (heading === 'step' ? text : `${heading} ${text}`))
    .join(', ');
}

function jobText({ name, tries, dueAt, countedAsStuck }: ShownJob): string {
  const due = dueAt ? `due ${dueAt}` : 'not due';
  return `${quoted(name)} (${tries} ${tries === 1 ? 'try' : 'tries'}, ${due}${countedAsStuck ? ', counted as stuck' : ''})`;
}

function stepText({ name, commit, state, noEffect, job, result, cause, error }: ShownStep): string {
  const start = `${name === undefined ? `commit ${commit}` : quoted(name)} ${state}${noEffect ? ' (no effect)' : ''}`;
  if (job) return `${start}${state === 'job' ? '' : ' with job'} ${job.id} (${job.state})`;
  const content = error ?? cause ?? result;
  return content === undefined ? start : `${start}: ${quoted(content)}`;
}

function quoted(value: unknown): string {
  return JSON.stringify(value);
}
