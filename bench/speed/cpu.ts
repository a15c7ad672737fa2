import { type Rig, WITH_FLOOR } from './processes.ts';
import { repeated } from './race.ts';
import { cells, FLOOR_COLUMNS, inMs, KB, middleOf, printTable, type Row, ratio } from './report.ts';
import { bothWays, type Case, caseOf, receipts } from './scenario.ts';

/** Two processes with the same code can still differ by a few per cent. */
const RACES = 5;
const ONCE = { shell: 'function that compares' } as const;

const ROWS: readonly (readonly [label: string, differences: Partial<Case>, count: number])[] = [
  ['First call, 1 KB', {}, 1000],
  ['First call, 1 KB, from a browser with a JWT', { caller: 'JWT' }, 1000],
  ['First call, 1 KB, with metrics', { option: 'metrics' }, 1000],
  ['First call, 1 KB, in a process that has served 100', {}, 100],
  ['First call, 100 KB', bothWays(100 * KB), 500],
  ['Replay, 1 KB', { path: 'replay' }, 1000],
  ['Three plain steps', { steps: receipts(3) }, 400],
  ['`once`, first call, 1 KB', ONCE, 1000],
  ['`once`, replay, 1 KB', { ...ONCE, path: 'replay' }, 1000],
];

/** The common paths. `only` picks the rows whose labels contain it. */
export async function headline(rig: Rig, only: string): Promise<void> {
  const rows: Row[] = [];
  for (const [label, differences, count] of ROWS.filter(([label]) => label.includes(only))) {
    const races = await repeated(rig, WITH_FLOOR, caseOf(differences), count, RACES);
    const { figures, range } = middleOf(races, (each) => ratio(each, 'default') ?? 0);
    rows.push([label, ...cells(figures, WITH_FLOOR, inMs), range]);
  }
  printTable('Milliseconds of CPU for a warm call', ['Call', ...FLOOR_COLUMNS, 'Range'], rows);
}
