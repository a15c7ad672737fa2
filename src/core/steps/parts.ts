import type { Call } from '../call/call.ts';
import type { RecordWriter } from '../lock/record-writer.ts';
import { Failures } from './failures.ts';
import { Gate, type GateParts } from './gate.ts';
import { Ledger } from './ledger.ts';
import { OpenJobs } from './open-jobs.ts';
import { Progress } from './progress.ts';
import { RequiredSteps } from './required-steps.ts';

/** What the step runner works with. Each part changes only its own state. */
export interface Parts extends GateParts {
  readonly ledger: Ledger;
  readonly gate: Gate;
}

export function partsFor(call: Call, writer: RecordWriter | undefined): Parts {
  const progress = new Progress(writer?.journal.isRollingBack ?? false);
  const ledger = new Ledger(call, writer, progress);
  const { journal } = ledger;
  const failures = new Failures(writer);
  const jobs = new OpenJobs(call, journal, progress.running);
  const required = new RequiredSteps(call, journal, progress);
  const parts = { call, writer, journal, progress, failures, jobs, required };
  return { ...parts, ledger, gate: new Gate(parts) };
}
