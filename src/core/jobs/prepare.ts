import type { FunctionVerdict, Job, JobCall, PreparedJob, StartOptions } from '../attempt/context.ts';
import { errorFor } from '../attempt/function.ts';
import { runOnce } from '../attempt/protocol.ts';
import { badStep, describeError } from '../base/error.ts';
import { toJson } from '../base/json.ts';
import { isBoolean, isName, problemWithOptions, type Rules, rule } from '../base/rules.ts';
import { Call } from '../call/call.ts';
import { storeUnclaimed } from '../lock/claim.ts';
import { Journal } from '../lock/journal.ts';
import { INPUT, stepLabel } from '../lock/labels.ts';
import type { RecordWriter } from '../lock/record-writer.ts';
import { clientsTry, inPhase } from '../record/job-state.ts';
import { type Lock, recordId } from '../record/record.ts';
import { checkStep } from '../steps/step-options.ts';
import { ANY, jobOperation, runJob, settingsForJob } from './run-job.ts';
import { accessOfOwner } from './status.ts';
import { type Invoke, wakeFinisher } from './wake.ts';

const MAX_INPUT_BYTES = 65_536;
const START_RULES: Rules<StartOptions> = {
  added: isBoolean,
  name: /* @__PURE__ */ rule('a string', (name) => typeof name === 'string'),
  owner: /* @__PURE__ */ rule('a string that is not blank, or a whole number', isName),
};

/** The first lock of a job, as far as it differs from any other. `trace` is of the step that makes it. */
type FirstLock = (tries: number, trace: string | undefined) => Partial<Lock>;

/** The id of the record that `start` makes, from its step's key. */
export function startedJobId(namespace: string, key: string): string {
  return recordId(namespace, 'job', '', key);
}

/** Checks a call of `run` or `start`, and gives the work of its step. */
export function prepare(job: Job, given: JobCall, invoke: Invoke): PreparedJob {
  const { how, caller, input, options = {} } = given;
  const problem = problemWithOptions(options, how === 'start' ? START_RULES : { added: isBoolean });
  if (problem) throw badStep(stepLabel(job.name), `cannot use the options of ${how}(). ${problem}`);
  const name = options.name ?? job.name;
  const label = checkStep(name, job.work, {});
  const json = inputJson(caller, label, input);
  const { namespace, checkStepResult } = caller.settings;
  const key = given.deriveKey(name);
  const id = how === 'start' ? startedJobId(namespace, key) : recordId(namespace, 'job', name, key);

  const firstLock: FirstLock = (tries, trace) => ({
    steps: new Journal([[INPUT, { state: 'done', json }]]).pack(),
    job: {
      name: job.name,
      ...inPhase(id, 'open'),
      dueMs: 0,
      tries,
      lastFromMs: Math.ceil(Date.now() + job.retrySeconds * 1000),
      plainOnly: checkStepResult && true,
      trace,
    },
  });

  async function start(trace: string | undefined): Promise<FunctionVerdict> {
    const access = options.owner === undefined ? ANY : accessOfOwner(id, job.name, options.owner);
    const record = await storeUnclaimed(
      caller,
      jobOperation(id, () => firstLock(0, trace), access),
    );
    // It may be there already, from an attempt that died before its wake-up.
    if (record.state === 'in_progress' && record.job?.tries === 0) wakeFinisher(caller, id, invoke);
    return { isDone: true, json: JSON.stringify(id.slice(namespace.length + 1)) };
  }
  return {
    label,
    id,
    work: how === 'start' ? start : (trace) => run(job, caller, id, () => firstLock(1, trace)),
  };
}

async function run(
  job: Job,
  caller: Call,
  id: string,
  firstLock: () => Partial<Lock>,
): Promise<FunctionVerdict> {
  const plainOnly = caller.settings.checkStepResult && true;
  const operation = jobOperation(id, (previous) =>
    previous?.job
      ? { job: { ...clientsTry(id, previous.job), plainOnly: previous.job.plainOnly ?? plainOnly } }
      : firstLock(),
  );
  // A client's try is never the last, but code that gave up on the last one must take that path again.
  const isLastTry = ({ lock, journal }: RecordWriter): boolean =>
    lock.job?.phase !== 'open' && journal.isRollingBack;

  const call = new Call(settingsForJob(caller.settings), caller.deadline, caller);
  try {
    const verdict = await runJob(call, job, isLastTry, (work) => runOnce(call, async () => operation, work));
    // The finisher will run a job whose result was not stored, and may come to another result.
    if (verdict.isDone || verdict.threw) return verdict;
    return { ...verdict, threw: { error: errorFor(call, { type: 'in_progress' }) } };
  } finally {
    caller.include(call.summary());
  }
}

function inputJson({ settings }: Call, label: string, input: unknown): string {
  try {
    settings.checkStepResult?.(input);
    const json = toJson(input);
    if (Buffer.byteLength(json) <= MAX_INPUT_BYTES) return json;
  } catch (error) {
    throw badStep(label, `is a job, whose input must be JSON (${describeError(error)})`);
  }
  throw badStep(
    label,
    `is a job, whose input is over ${MAX_INPUT_BYTES / 1024} KB. Store the data, and pass its id`,
  );
}
