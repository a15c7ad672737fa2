import { Readable } from 'node:stream';
import type { Call } from '../core/call/call.ts';
import type { Journal } from '../core/lock/journal.ts';
import { journalOf } from '../core/lock/old-formats.ts';
import { isCountedAsStuck } from '../core/record/job-state.ts';
import { type FoundRecord, NAMESPACE_PATTERN } from '../core/record/record.ts';
import { itemFormat } from '../stores/dynamodb/item.ts';
import { scanLocks } from '../stores/dynamodb/scan.ts';
import { Keyring } from '../stores/encryption/keyring.ts';
import { openRecord } from '../stores/encryption/records.ts';
import { sdkTransport } from '../stores/transports/sdk.ts';
import type { Command, FlagValues } from './command.ts';
import { labelsIn, type StartedJob, startedJobs } from './entries.ts';
import type { Row } from './output.ts';
import { progressOf, progressText } from './progress.ts';
import { type Search, searchFor } from './search.ts';
import { stateOf, timesOf } from './state.ts';
import { callOf, storeOptionsOf, TABLE_FLAGS } from './table.ts';

const READS_AT_ONCE = 16;
const NO_MATCH =
  'Nothing matches. To find a key that the code made with derivedKey, add --step NAME. Completed operations are not searched.';

interface OperationRow extends Row {
  readonly isUnreadable?: boolean;
}

export const unfinished: Command = {
  summary: 'List the operations and jobs that were begun and not finished.',
  usage: '[--find TEXT [--step NAME]] [options]',
  about: [
    "Each line has a record's state, its id, when its last attempt began, a job's tries and due time, its steps, the undos that a rollback owes, and any key that may have expired. inspect --help explains these. A route that has only its finished job's result to collect is left out. So is an expired record, unless it is a stuck job's, which sounds the alarm until it is deleted.",
    'With --json it prints { operations, count, scanned }. If the scan fails part of the way, error replaces the two counts.',
    'It reads, and you pay for, the whole table, even with --namespace. It needs dynamodb:Scan, which the CDK construct does not grant, and dynamodb:GetItem. The scan is eventually consistent, and a throttled page is retried for about a minute.',
  ],
  flags: {
    find: {
      value: 'TEXT',
      help: "List only the records that have this text in a job's input, in a step's result or failure, or in a step's key or undo key (give at least 8 digits of a key). Case, accents, spaces and quotes are ignored. Unreadable records are always listed.",
    },
    step: {
      value: 'NAME',
      multiple: true,
      help: 'With --find: also try the keys that are derived from this name. Use it for a name that the code gave to derivedKey, or for a step that was cut off under a release before 0.5.0, which may not have recorded it.',
    },
    namespace: { value: 'NAME', help: 'List only this namespace. By default all of them are listed.' },
    ...TABLE_FLAGS,
  },

  async run(values, _, output) {
    const { namespace } = values;
    if (typeof namespace === 'string' && !NAMESPACE_PATTERN.test(namespace))
      throw new Error('--namespace must be one name, of letters, digits, "_", "." and "-".');
    const prefix = namespace ? `${namespace}/` : '';
    const search = searchOf(values);
    const call = callOf(values);
    const { tableName, attributes } = storeOptionsOf(values);
    const pages = scanLocks({ transport: sdkTransport({}), tableName, format: itemFormat(attributes) });
    const keyring = new Keyring({});
    const { signal } = new AbortController();
    const data = { count: 0, scanned: 0 };
    const tally = (): string => `${data.count} unfinished, of ${data.scanned} items read.`;
    let hasMatch = false;

    output.beginList('operations');
    output.showProgress(tally());
    for await (const { scanned, locks } of pages) {
      const rows: OperationRow[] = await Readable.from(locks.filter(({ id }) => id.startsWith(prefix)))
        .flatMap(
          async ({ id, record }) => rowsOf(call, id, await openRecord(id, record, keyring, signal), search),
          { concurrency: READS_AT_ONCE },
        )
        .toArray();
      await output.list(rows);
      hasMatch ||= rows.some(({ isUnreadable }) => !isUnreadable);
      data.count += rows.length;
      data.scanned += scanned;
      output.showProgress(tally());
    }
    if (!search || hasMatch) return { data, text: tally() };
    return { data: { ...data, hint: NO_MATCH }, text: `${tally()}\n${NO_MATCH}` };
  },
};

function searchOf({ find, step }: FlagValues): Search | undefined {
  if (typeof find === 'string') return searchFor(find, (step as string[] | undefined) ?? []);
  if (step) throw new Error("--step says whose key to look for, so give the step's key with --find.");
  return undefined;
}

/** One row or none. A record that cannot be read is listed in a search too, since it may be the one. */
async function rowsOf(
  call: Call,
  id: string,
  record: FoundRecord,
  search: Search | undefined,
): Promise<OperationRow[]> {
  const line = (state: string, ...rest: string[]): string =>
    [state.padEnd(11), JSON.stringify(id).slice(1, -1), ...rest].filter(Boolean).join('  ');
  const unreadable = (reason: string): OperationRow[] => [
    { data: { id, state: 'unreadable', reason }, text: line('unreadable', reason), isUnreadable: true },
  ];

  if (record.state === 'unreadable') return unreadable(record.reason);
  const state = stateOf(record);
  // Until the table's TTL deletes it, a stuck job sounds the alarm.
  const soundsAlarm = record.state === 'in_progress' && record.job && isCountedAsStuck(id, record.job);
  if (record.state === 'completed' || (state === 'expired' && !soundsAlarm)) return [];
  const journal = journalOf(record);
  if (!journal) return unreadable('its steps are damaged');
  const foundIn = search?.(record, journal);
  if (foundIn?.length === 0) return [];
  const jobs = await startedJobs(call, record, journal);
  if (!search && !record.job && onlyAwaitsClient(journal, jobs)) return [];

  const [times, progress] = [timesOf(record), progressOf(record, journal, jobs)];
  const found = foundIn ? `[found in ${foundIn.join(', ')}]` : '';
  return [
    {
      data: { id, state, ...times, ...progress, foundIn },
      text: line(state, times.startedAt, progressText(progress), found),
    },
  ];
}

/** The finisher has done the route's jobs, and no step beside them is in doubt or owed an undo. */
function onlyAwaitsClient(journal: Journal, jobs: readonly StartedJob[]): boolean {
  return (
    jobs.some(({ isAwaited }) => isAwaited) &&
    jobs.every(({ record, isAwaited }) => !isAwaited || record?.state === 'completed') &&
    labelsIn(journal, 'begun', 'threw', 'unsaved').length === 0 &&
    !journal.isRollingBack
  );
}
