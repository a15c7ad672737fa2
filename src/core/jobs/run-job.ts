import type { Attempt } from '../attempt/attempt.ts';
import type { FunctionVerdict, IdempotencyContext, Job } from '../attempt/context.ts';
import { runFunction } from '../attempt/function.ts';
import type { Work } from '../attempt/protocol.ts';
import type { Verdict } from '../attempt/verdict.ts';
import { logError } from '../base/log.ts';
import type { Call } from '../call/call.ts';
import type { Settings } from '../call/settings.ts';
import type { RecordWriter } from '../lock/record-writer.ts';
import type { Operation } from '../record/record.ts';

/** Every job's fingerprint, because the first input wins. It is also the `access` of a job without an owner. */
export const ANY = 'any';

/** A job's settings, from those of the route or the finisher that runs it. */
export function settingsForJob(settings: Settings): Settings {
  return { ...settings, commitsDraft: false, longestRunMs: Infinity, replayOverflow: true };
}

export function jobOperation(
  id: string,
  lockFields: NonNullable<Operation['lockFields']>,
  access = ANY,
): Operation {
  return { id, fingerprint: ANY, access, lockFields };
}

/** Runs the job on the input that is in its record. `idle` waits for the steps that a failure has left running. */
export async function runJob(
  call: Call,
  { name, work }: Job,
  isLastTry: (writer: RecordWriter) => boolean,
  protocol: (work: Work) => Promise<Verdict>,
): Promise<FunctionVerdict & { readonly idle: Promise<unknown> | undefined }> {
  let ran: Attempt | undefined;
  function withInput(context: IdempotencyContext, attempt: Attempt): unknown {
    const { writer } = attempt;
    ran = attempt;
    return work(writer.journal.input as never, {
      ...context,
      lastTry: isLastTry(writer),
      id: writer.lock.id,
      tries: writer.lock.job?.tries ?? 1,
      timeLeftMs: () => call.timeLeftMs(),
    });
  }

  call.note({ job: name });
  const verdict = await runFunction(call, name, withInput, protocol);
  if (ran && verdict.threw) {
    const { error } = verdict.threw;
    const { code, stack } = Object(error);
    logError(`Job ${JSON.stringify(name)} failed.`, call.id, error, {
      job: name,
      tries: ran.writer.lock.job?.tries,
      step: ran.handler.stepThatThrew(verdict.threw),
      code: typeof code === 'string' || typeof code === 'number' ? code : undefined,
      stack: typeof stack === 'string' ? stack : undefined,
    });
  }
  return { ...verdict, idle: ran?.idle };
}
