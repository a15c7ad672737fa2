import type { Call } from '../core/call/call.ts';
import { UNFINISHED_SECONDS } from '../core/call/settings.ts';
import { rewrite, withAgesRestarted } from '../core/lock/claim.ts';
import { Journal } from '../core/lock/journal.ts';
import { journalOf } from '../core/lock/old-formats.ts';
import { inPhase, type JobState, withCounts } from '../core/record/job-state.ts';
import type { FoundRecord, Lock } from '../core/record/record.ts';
import type { Command, Report } from './command.ts';
import { isOpen, type StartedJob, savedFailures, startedJobs } from './entries.ts';
import { effectOfForgetting, failureNamed, forget } from './forget.ts';
import { mayBeForgotten, sentKeys, userOf } from './keys.ts';
import { LOCATE_FLAGS, LOCATE_USAGE, locate } from './locate.ts';
import { skip, stepNamed } from './skip.ts';
import { stateOf, timeOf } from './state.ts';
import { callToRewrite } from './table.ts';

const RESUMES = 'It carries on when its request or message is sent again with the same key.';

export const retry: Command = {
  summary: 'Make a stuck job due again, or free an operation that has stopped.',
  usage: LOCATE_USAGE,
  about: [
    "A job becomes due at once, and the finisher's next pass tries it. Past its retrySeconds, that is one more try, with lastTry. A rollback that has begun carries on. The id of a route's record stands for the job that the route waits for.",
    'Any other operation carries on when its request or message is sent again with the same key.',
    'It refuses a record that is in progress or changes meanwhile. It needs dynamodb:GetItem and dynamodb:PutItem.',
  ],
  flags: {
    step: {
      value: 'NAME',
      multiple: true,
      help: 'Forget this step\'s saved failure, so that the step runs again. Its recover, undo and atMostOnce still apply. Name a refused commit as "commit 1". What the code did after the failure is not undone, so an order that it refunded can now be shipped too. This is refused once a rollback has begun.',
    },
    skip: {
      value: 'NAME',
      multiple: true,
      help: 'Give this step up. This never says that it succeeded. No rollback will undo it, so first take back by hand any effect that must not stay. A step that has a result keeps it. Any other never runs, and code that still calls it is told that it FAILED, by an error with the code step_skipped. A step in doubt is refused, unless you confirm that with --as-failed. To go on from an effect that did happen, do not skip the step: give it a recover that finds the effect, deploy, and run retry. Do not skip a renamed step either, which would run again under its new name: restore the name instead. A skip cannot be taken back.',
    },
    'as-failed': {
      help: 'With --skip: confirm that the code may treat a step in doubt as failed, and that its undo will not run. Give it only if the step had no effect, you have taken the effect back, or the code no longer calls the step. Otherwise an order may be declined with its card still charged.',
    },
    force: {
      help: 'After key_expired, say that you have asked the providers, and that no step or undo in doubt had its effect. inspect lists them under "key". The ages of all these keys then start again, so the next attempt sends them again. If one did have its effect, that will happen twice: so first give a step a recover that finds the effect, and for an undo name its step with --skip.',
    },
    ...LOCATE_FLAGS,
  },

  async run(values) {
    const { step = [], skip = [], force = false } = values as Partial<Changes>;
    const asFailed = values['as-failed'] === true;
    if (asFailed && skip.length === 0)
      throw new Error('--as-failed confirms a --skip, so name the step with that.');
    const { call, record } = await locate(values);
    const named = await openRecord(call, record.id, record);
    const isOwn =
      named.lock.job ||
      step.some((name) => failureNamed(named.journal, name)) ||
      skip.some((name) => stepNamed(named.journal, name)) ||
      ((force || skip.length > 0) && !named.jobs.some(isOpen));
    const meant = isOwn ? named : await jobOrSelf(call, named);
    return retryLock(await callToRewrite(values, meant.lock.id), meant, { step, skip, asFailed, force });
  },
};

interface Changes {
  readonly step: readonly string[];
  readonly skip: readonly string[];
  readonly asFailed: boolean;
  readonly force: boolean;
}

interface OpenRecord {
  readonly lock: Lock;
  readonly journal: Journal;
  readonly jobs: readonly StartedJob[];
}

async function openRecord(call: Call, id: string, record: FoundRecord | undefined): Promise<OpenRecord> {
  if (record?.state !== 'in_progress' || stateOf(record) === 'expired')
    throw new Error(`Record ${id} is ${stateOf(record)}, so there is nothing to retry.`);
  const journal = journalOf(record);
  if (!journal)
    throw new Error(
      `The steps of ${id} are damaged, so it cannot carry on. Settle it by hand, then release it.`,
    );
  const jobs = await startedJobs(call, record, journal);
  return { lock: record, journal, jobs: jobs.filter(({ isAwaited }) => isAwaited) };
}

/** The unfinished job of a route, or the route's own record if it waits for none. */
async function jobOrSelf(call: Call, route: OpenRecord): Promise<OpenRecord> {
  const { lock, jobs } = route;
  const [job, ...others] = jobs.filter(isOpen);
  if (job && others.length === 0) return openRecord(call, job.id, job.record);
  if (jobs.length === 0) return route;
  const states = jobs.map(({ label, id, record }) => `${label} (${id}) is ${stateOf(record)}`).join(', ');
  const next = job ? 'Give --id of one job at a time.' : `The finisher has nothing to do. ${RESUMES}`;
  throw new Error(`Record ${lock.id} is not a job, but has started some: ${states}. ${next}`);
}

async function retryLock(
  call: Call,
  { lock, journal: before, jobs }: OpenRecord,
  changes: Changes,
): Promise<Report> {
  const { id } = lock;
  if (stateOf(lock) === 'in progress')
    throw new Error(
      `Record ${id} is held by an attempt that may still be running. Inspect it again after ${timeOf(lock.heldUntilMs)}, when its lease ends.`,
    );
  const journal = new Journal(before);
  const done = [
    ...skip(journal, changes.skip, jobs, changes.asFailed),
    ...forget(journal, changes.step).map((label) => effectOfForgetting(before, label)),
  ];
  const job = lock.job && dueNow(id, lock.job, journal);
  const failures = journal.isRollingBack ? '' : savedFailures(journal).join(', ');
  const notes = [
    noteOnKeys(lock, journal, changes.force),
    failures && `Saved failures are thrown again until --step forgets them: ${failures}.`,
  ].filter(Boolean);
  if (!job && done.length === 0 && !changes.force)
    throw new Error([`Record ${id} is not a job, so no finisher can run it.`, RESUMES, ...notes].join(' '));

  // It must not expire before its next attempt. But if it outlived a job's result, it would run that job again.
  const lifeSeconds = journal.reliesOnJob ? 0 : UNFINISHED_SECONDS;
  const expiresAtSeconds = Math.max(lock.expiresAtSeconds, Math.ceil(Date.now() / 1000) + lifeSeconds);
  const steps = changes.force ? withAgesRestarted(journal) : { steps: journal.pack() };
  if (!(await rewrite(call, lock, { ...steps, job, expiresAtSeconds })))
    throw new Error(`Record ${id} changed after it was read, and that change was kept. Inspect it again.`);

  const next = job
    ? `Job ${JSON.stringify(job.name)} (${id}) is due. ${nextPass(job, journal)}`
    : `Record ${id} is not a job. ${RESUMES}`;
  const lines = [...done, next, ...notes];
  return { data: { id, dueAt: job && timeOf(job.dueMs), notes: lines }, text: lines.join('\n') };
}

function noteOnKeys(lock: Lock, journal: Journal, isForced: boolean): string {
  const keys = sentKeys(lock, journal).filter((key) => isForced || mayBeForgotten(key));
  const users = keys.map(userOf).join(', ');
  if (!users) return isForced ? 'It had sent no key that could expire.' : '';
  return isForced
    ? `The keys of ${users} count as new from now, so the next attempt may send them again.`
    : `A provider may have forgotten the keys of ${users}. If the next attempt stops with key_expired, see --force in --help.`;
}

/**
 * A job without a rollback is opened again, so that it gets a last try afresh. One with a rollback keeps its phase,
 * from which its tries, a client's too, get `lastTry`.
 */
function dueNow(id: string, job: JobState, journal: Journal): JobState {
  const phase = journal.isRollingBack ? job.phase : 'open';
  return withCounts({ ...job, ...inPhase(id, phase), dueMs: Date.now() }, {});
}

function nextPass({ lastFromMs }: JobState, journal: Journal): string {
  if (journal.isRollingBack) return "The finisher's next pass carries on with its rollback.";
  if (lastFromMs > Date.now()) return "The finisher's next pass tries it.";
  return "The finisher's next pass tries it once, with lastTry. If that fails, it is stuck again.";
}
