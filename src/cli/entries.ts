// What the commands read from a journal.

import type { Call } from '../core/call/call.ts';
import { startedJobId } from '../core/jobs/prepare.ts';
import { type Entry, isUnended, type Journal } from '../core/lock/journal.ts';
import { isStepLabel, stepLabel, stepName, subjectOf } from '../core/lock/labels.ts';
import { derivedKeyOf } from '../core/lock/record-writer.ts';
import type { FoundRecord, Lock } from '../core/record/record.ts';

/** A job that an operation has given to `start`, or has given to `run` and has no result of. */
export interface StartedJob {
  /** Of its step in the operation's journal. */
  readonly label: string;
  readonly id: string;
  readonly record: FoundRecord | undefined;
  /** It was given to `run`, so the operation cannot go on without it. */
  readonly isAwaited: boolean;
}

/** The steps and the refused commits, in the order in which they ended. What an unended step holds is the core's own mark. */
export function stepsAndCommits(journal: Journal): [label: string, entry: Entry][] {
  return [...journal]
    .filter(([label]) => isStepLabel(label) || commitNumberOf(label) !== undefined)
    .map(([label, entry]) => [label, isUnended(entry) ? { ...entry, json: '' } : entry]);
}

/** Which of its operation's commits the label stands for, if it is a commit's. */
export function commitNumberOf(label: string): number | undefined {
  const subject = subjectOf(label);
  return subject?.kind === 'commit' ? subject.number : undefined;
}

export function labelsIn(journal: Journal, ...states: Entry['state'][]): string[] {
  return stepsAndCommits(journal).flatMap(([label, { state }]) => (states.includes(state) ? label : []));
}

/** The labels that `--step` may mean: the name as it is, or as it was copied from a command's output. */
export function labelsMeant(given: string): string[] {
  const trimmed = given.trim();
  if (!trimmed) throw new Error("Each --skip or --step takes a step's name, as the code gives it to step().");
  const labels = [given, trimmed, unquoted(trimmed) ?? trimmed].map(stepLabel);
  return [...new Set(commitNumberOf(trimmed) === undefined ? labels : [...labels, trimmed])];
}

/** The steps and commits whose saved failures `--step` can forget. */
export function savedFailures(journal: Journal): string[] {
  return labelsIn(journal, 'failed').filter((label) => !journal.isSettled(label));
}

export function startedJobs(call: Call, lock: Lock, journal: Journal): Promise<StartedJob[]> {
  const [namespace = ''] = lock.id.split('/');
  const jobs = journal.awaitedJobs().map((job) => ({ ...job, isAwaited: true }));
  // The id is derived, because a step that is in doubt has not saved it.
  for (const [label, { startsJob }] of journal.steps())
    if (startsJob)
      jobs.push({
        label,
        id: startedJobId(namespace, derivedKeyOf(lock, stepName(label))),
        isAwaited: false,
      });
  return Promise.all(jobs.map(async (job) => ({ ...job, record: await call.read(job.id) })));
}

export function isOpen({ record }: StartedJob): boolean {
  return record !== undefined && record.state !== 'completed';
}

function unquoted(text: string): string | undefined {
  try {
    return text.startsWith('"') ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
