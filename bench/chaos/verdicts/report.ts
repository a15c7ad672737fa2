import { FINISHER_FAULTS, PROCESS_FAULTS, type ProcessFault } from '../faults/processes.ts';
import { STORE_FAULTS, type StoreCount } from '../faults/store.ts';
import { WAKE_UP_COUNTS, type WakeUpCount } from '../faults/wake-ups.ts';
import { BOOKINGS, CHECKOUTS, type Column, SALES } from '../plan.ts';
import type { Counts } from './counts.ts';
import { MONTH_HARMS, MONTH_TRIALS, type MonthFinding } from './month-findings.ts';
import { SECRECY_HARMS, SECRECY_TRIALS, type SecrecyFinding } from './secrecy-findings.ts';
import { SLOW_HARMS, SLOW_TRIALS, type SlowFinding } from './slow-findings.ts';
import type { Finding } from './tally.ts';

export type Counted =
  Finding | MonthFinding | SecrecyFinding | SlowFinding | ProcessFault | StoreCount | WakeUpCount;

const HEADINGS: Record<Column, string> = {
  commit: '`commit`',
  middleware: 'Lock alone',
  powertools: 'Powertools',
  steps: 'Steps',
  encrypted: 'Encrypted',
  'powertools-checkout': 'Powertools',
  job: '`run`',
  start: '`start`',
  slow: '`commit`',
  month: 'Bookings',
};

const CLIENT_HARMS = ['Clients got different responses', 'Unfinished'] as const;
const ANY_HARM = ['Effect lost', ...CLIENT_HARMS] as const;
const SALE_HARMS = ['DynamoDB write doubled', ...ANY_HARM] as const;
const CHECKOUT_HARMS = [
  'DynamoDB write doubled',
  'Charge doubled',
  'SQL transaction doubled',
  'Mail doubled',
  ...ANY_HARM,
] as const;
const BOOKING_HARMS = [
  'Partly done',
  'Job, effect or undo doubled',
  'Job left open',
  'Effect without a job',
  'Untrue answer',
  ...CLIENT_HARMS,
] as const;
const BOOKING_TRIALS = [
  'Refunded',
  'Client gone after one try',
  "Done by a finisher's pass",
  "Undone by a finisher's pass",
  ...FINISHER_FAULTS,
  'Queries with a fault',
] as const;
const START_TRIALS = [...WAKE_UP_COUNTS, 'Ended by a wake-up'] as const;
const CLOSE_CALLS = [
  'Repeated charge stopped by its key',
  'Repeated SQL stopped by its key',
  'Mail found by `recover`',
] as const;
const FAULT_ROWS = [...PROCESS_FAULTS, 'Store calls', 'Store calls with a fault'] as const;
const FAULTS = [...PROCESS_FAULTS, ...STORE_FAULTS];

const TABLES: [title: string, readonly Column[], readonly Counted[]][] = [
  ['A sale', SALES, [...SALE_HARMS, ...FAULT_ROWS]],
  [
    'A checkout',
    CHECKOUTS,
    [...CHECKOUT_HARMS, 'Mail doubled by a stall, after `recover`', ...CLOSE_CALLS, ...FAULT_ROWS],
  ],
  ['Encryption', ['encrypted'], [...SECRECY_HARMS, ...SECRECY_TRIALS]],
  [
    'A booking',
    BOOKINGS,
    [
      'Wholly done',
      'Wholly undone',
      'Never begun',
      ...BOOKING_HARMS,
      'Room held by a stall, after its undo',
      ...BOOKING_TRIALS,
      ...START_TRIALS,
      ...FAULT_ROWS,
    ],
  ],
  ['A slow store', ['slow'], [...SALE_HARMS, ...SLOW_HARMS, ...SLOW_TRIALS]],
  [
    'A bad month',
    ['month'],
    ['Wholly done', 'Wholly undone', 'Counted as stuck', ...MONTH_HARMS, ...MONTH_TRIALS],
  ],
];

/** What must never happen to each of ours, and what must, since a run that spared it proves too little. */
const DEMANDS: Partial<Record<Column, { never: readonly Counted[]; met: readonly Counted[] }>> = {
  commit: { never: SALE_HARMS, met: FAULTS },
  middleware: { never: ['Effect lost', 'Unfinished'], met: [] },
  steps: { never: CHECKOUT_HARMS, met: FAULTS },
  encrypted: { never: [...CHECKOUT_HARMS, ...SECRECY_HARMS], met: [...FAULTS, ...SECRECY_TRIALS] },
  job: { never: BOOKING_HARMS, met: [...FAULTS, ...BOOKING_TRIALS] },
  start: { never: BOOKING_HARMS, met: [...FAULTS, ...BOOKING_TRIALS, ...START_TRIALS] },
  slow: { never: [...SALE_HARMS, ...SLOW_HARMS], met: SLOW_TRIALS },
  month: { never: MONTH_HARMS, met: MONTH_TRIALS },
};

/** In Markdown. */
export function reportOf(counts: Counts<Counted>, columns: readonly Column[]): string {
  return TABLES.flatMap(([title, all, findings]) => {
    const shown = all.filter((column) => columns.includes(column));
    if (shown.length === 0) return [];
    const names: Counted[] = ['Operations', ...findings];
    const nameWidth = Math.max(...names.map((name) => name.length));
    const line = (name: string, cellOf: (column: Column) => string): string =>
      `| ${[name.padEnd(nameWidth), ...shown.map((column) => cellOf(column).padStart(10))].join(' | ')} |`;
    return [
      line(title, (column) => HEADINGS[column]),
      line('-'.repeat(nameWidth), () => '---------:'),
      ...names.map((name) => line(name, (column) => counts.of(column, name).toLocaleString('en-US'))),
    ].join('\n');
  }).join('\n\n');
}

export function harmsTo(column: Column, counts: Counts<Counted>): string[] {
  return (DEMANDS[column]?.never ?? [])
    .filter((name) => counts.of(column, name) > 0)
    .map((name) => `${column} has ${counts.of(column, name)} under "${name}".`);
}

export function trialsSpared(column: Column, counts: Counts<Counted>): string[] {
  return (DEMANDS[column]?.met ?? [])
    .filter((name) => counts.of(column, name) === 0)
    .map((name) => `${column} has none under "${name}", which proves too little. Run more --operations.`);
}
