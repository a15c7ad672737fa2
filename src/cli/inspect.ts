import type { Call } from '../core/call/call.ts';
import { loadResult } from '../core/call/result.ts';
import { journalOf } from '../core/lock/old-formats.ts';
import { type Completion, type IdempotencyRecord, isRunning } from '../core/record/record.ts';
import { fromResult } from '../http/response.ts';
import type { Command, Report } from './command.ts';
import { startedJobs } from './entries.ts';
import { KEYS_HELP } from './keys.ts';
import { LOCATE_FLAGS, LOCATE_USAGE, locate } from './locate.ts';
import { progressLines, progressOf, STEPS_HELP } from './progress.ts';
import { STATES_HELP, stateOf, timeOf, timesOf } from './state.ts';

const HEADING_WIDTH = 12;

export const inspect: Command = {
  summary: "Show a record's state, times, steps, status and size, and the jobs that it has started.",
  usage: LOCATE_USAGE,
  about: [
    'It needs dynamodb:GetItem. For a response in S3, --body also needs s3:GetObject and s3:ListBucket.',
    STATES_HELP,
    STEPS_HELP,
    KEYS_HELP,
  ],
  flags: {
    body: {
      help: "Also show what may be private: the stored headers and body, a job's input, and the steps' results and error messages.",
    },
    ...LOCATE_FLAGS,
  },

  async run(values) {
    const { call, record } = await locate(values);
    return reportOn(call, record, values.body === true, []);
  },
};

/** `callers` are the ids that led here, since damaged records could name each other as jobs. */
async function reportOn(
  call: Call,
  record: IdempotencyRecord,
  withContent: boolean,
  callers: readonly string[],
): Promise<Report> {
  if (record.state === 'completed') return reportOnCompletion(call, record, withContent);
  const head = { id: record.id, state: stateOf(record), ...timesOf(record) };
  const journal = journalOf(record);
  if (!journal) {
    const failure = `The steps of ${record.id} are damaged, so a retry is refused.`;
    return { data: head, text: textOf(Object.entries(head)), failure };
  }

  const started = await startedJobs(call, record, journal);
  const progress = progressOf(record, journal, started, withContent);
  const jobs: Report[] = [];
  for (const { id, record: job } of started)
    if (job && job.state !== 'unreadable' && !callers.includes(id))
      jobs.push(await reportOn(call, job, withContent, [...callers, record.id]));
  return {
    data: { ...head, ...progress, jobs: jobs.length > 0 ? jobs.map(({ data }) => data) : undefined },
    text: [
      textOf([...Object.entries(head), ...progressLines(progress)]),
      ...jobs.map(({ text }) => text),
    ].join('\n\n'),
    failure: jobs.find(({ failure }) => failure)?.failure,
  };
}

async function reportOnCompletion(call: Call, record: Completion, withContent: boolean): Promise<Report> {
  const { status, sizeBytes, digest, data: inline } = record.result;
  const content = withContent ? await contentOf(call, record) : {};
  const data = {
    id: record.id,
    state: stateOf(record),
    startedAt: timeOf(record.startedAtMs),
    leaseEndsAt: isRunning(record, Date.now()) ? timeOf(record.draftUntilMs as number) : undefined,
    expiresAt: timeOf(record.heldUntilMs),
    status,
    sizeBytes,
    response: inline ? 'in the record' : digest ? 'in S3' : 'not kept',
    ...content,
  };
  return {
    data,
    text: textOf(Object.entries(data)),
    failure: content
      ? undefined
      : 'The response was not kept, is gone, or is in a bucket that --bucket must name.',
  };
}

async function contentOf(call: Call, record: Completion): Promise<object | undefined> {
  const bytes = await loadResult(call, record);
  if (!bytes) return undefined;
  // Without a status it is a function's return value, from `once`, a job or `makeIdempotent`.
  if (record.result.status === undefined) return { body: bytes.toString() };
  const { headers, multiValueHeaders, isBase64Encoded, body } = fromResult(bytes).response;
  return { headers, multiValueHeaders, isBase64Encoded, body };
}

/** A body's further lines are indented, so that none can pass for a heading. */
function textOf(lines: readonly [heading: string, value: unknown][]): string {
  return lines
    .filter(([, value]) => value !== undefined)
    .map(([heading, value]) => {
      const text = typeof value === 'string' ? value : JSON.stringify(value);
      return `${heading.padEnd(HEADING_WIDTH)} ${text.replaceAll('\n', `\n${' '.repeat(HEADING_WIDTH + 1)}`)}`;
    })
    .join('\n');
}
