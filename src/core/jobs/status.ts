import { digestOfParts } from '../base/digest.ts';
import { hasCode, IdempotencyError, refusalError } from '../base/error.ts';
import { fromJson } from '../base/json.ts';
import { isName } from '../base/rules.ts';
import type { Call } from '../call/call.ts';
import { loadResult } from '../call/result.ts';
import { Journal } from '../lock/journal.ts';
import { stepName } from '../lock/labels.ts';
import { isCountedAsStuck } from '../record/job-state.ts';
import { isRecordId, type UnreadableRecord } from '../record/record.ts';
import { ANY } from './run-job.ts';

/** How far a started job has come. */
export type JobStatus<Result = unknown> =
  | {
      /** `stuck` means that the job may need a person, or is over an hour late. The finisher may still be trying it. */
      readonly state: 'running' | 'stuck';
      /** The names of the steps that are done. */
      readonly steps: string[];
      readonly result?: undefined;
      readonly resultUnavailable?: undefined;
    }
  | {
      /** The job has returned, even if it called `rollback` first. */
      readonly state: 'done';
      readonly steps: string[];
      /** What the job returned. Absent if that was `undefined`, or is unavailable. */
      readonly result?: Result;
      /** The result was too large, was not JSON or is gone. The job will not run again. */
      readonly resultUnavailable?: true;
    };

/** A finisher takes a job within minutes of when it is due, so after this long there is none that can. */
const LATE_MS = 3_600_000;

/** What a started job's record holds as its `access`. No other record's is a digest of four parts. */
export function accessOfOwner(recordId: string, jobName: string, owner: string | number): string {
  return digestOfParts('owner', recordId, jobName, String(owner));
}

/** `undefined` for anyone but the owner, who cannot tell another's job from one that does not exist. */
export async function statusOf(
  call: Call,
  jobName: string,
  id: unknown,
  owner: unknown,
): Promise<JobStatus | undefined> {
  const { namespace } = call.settings;
  const recordId = typeof id === 'string' ? `${namespace}/${id}` : '';
  if (!isRecordId(namespace, recordId) || !isName(owner)) return undefined;
  const record = await call.read(recordId).catch(asRefusal);
  if (record?.state === 'unreadable' && record.needs) throw cannotRead(recordId, record);
  if (!record || record.state === 'unreadable' || record.expiresAtSeconds * 1000 <= Date.now())
    return undefined;
  if (record.fingerprint !== ANY || record.access !== accessOfOwner(recordId, jobName, owner))
    return undefined;

  if (record.state === 'completed') {
    const bytes = await loadResult(call, record).catch(asRefusal);
    if (!bytes) return { state: 'done', steps: [], resultUnavailable: true };
    const result = fromJson(bytes.toString());
    return result === undefined ? { state: 'done', steps: [] } : { state: 'done', steps: [], result };
  }
  const done =
    Journal.open(record.steps)
      ?.steps()
      .filter(([, { state }]) => state === 'done') ?? [];
  const { job } = record;
  const isStuck = job && (isCountedAsStuck(recordId, job) || Date.now() - job.dueMs > LATE_MS);
  return { state: isStuck ? 'stuck' : 'running', steps: done.map(([label]) => stepName(label)) };
}

/** The job exists, and another deployment can read it, so "no such job" would be untrue. */
function cannotRead(id: string, { needs, reason }: UnreadableRecord): IdempotencyError {
  const message = `Record ${id} cannot be read: ${reason}.`;
  return needs === 'secret'
    ? new IdempotencyError('store_misconfigured', message)
    : refusalError(
        'store_unavailable',
        "The job's status could not be read by this release. Try again later.",
        new Error(message),
      );
}

/** So that an error handler answers an outage with 503. */
function asRefusal(error: unknown): never {
  if (!hasCode(error, 'store_unavailable')) throw error;
  throw refusalError('store_unavailable', "The job's status could not be read. Try again later.", error);
}
