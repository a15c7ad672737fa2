// What a choice costs: one way of using this library against another.
import type { Rig } from './processes.ts';
import { repeated, type Variant } from './race.ts';
import { type Figures, inMs, KB, middleOf, printTable, type Row } from './report.ts';
import { bothWays, type Case, caseOf } from './scenario.ts';

type Calls = readonly (readonly [label: string, differences: Partial<Case>, count: number])[];

const RACES = 3;
const FIRST_CALLS: Calls = [
  ['First call, 1 KB', {}, 1000],
  ['First call, 100 KB', bothWays(100 * KB), 300],
];
const WITH_REPLAY: Calls = [...FIRST_CALLS, ['Replay, 1 KB', { path: 'replay' }, 1000]];

const ROUTE = { name: 'Route', contender: 'default' } as const;
const ONCE = { name: '`once`', contender: 'default', shell: 'function that compares' } as const;
const ROUTES: Variant[] = [
  { ...ROUTE, name: 'Encryption', option: 'encryption' },
  { name: 'A build that cannot encrypt', contender: 'unwrapped' },
  { ...ROUTE, name: '`observe`', option: 'observe' },
  { ...ROUTE, name: '`off`', option: 'off' },
];
const HONO = { name: 'Hono', contender: 'apps/on-dynamodb', shell: 'Hono' } as const;

/** A row for each of `others` in each call: the base's CPU, its own, and the range of its ratios. */
async function against(rig: Rig, base: Variant, others: Variant[], calls: Calls): Promise<Row[]> {
  const rows = new Map(others.map(({ name }) => [name, [] as Row[]]));
  for (const [label, differences, count] of others.length > 0 ? calls : []) {
    const races = await repeated(rig, [base, ...others], caseOf(differences), count, RACES);
    for (const [name, own] of rows) {
      const times = (figures: Figures): number => Number(figures[name]) / Number(figures[base.name]);
      const { figures, range } = middleOf(races, times);
      const cpuMs = [base.name, name].map((each) => inMs(Number(figures[each])));
      own.push([name, label, ...cpuMs, times(figures).toFixed(2), range]);
    }
  }
  return [...rows.values()].flat();
}

/** `only` picks the changes whose names contain it. */
export async function options(rig: Rig, only: string): Promise<void> {
  const asked = (variants: Variant[]): Variant[] => variants.filter(({ name }) => name.includes(only));
  const scoped = asked([{ ...ONCE, name: '`once` with `scope`', option: 'scope' }]);
  printTable(
    'Milliseconds of CPU with encryption, a mode or a scope',
    ['Change', 'Call', 'Without', 'With', 'Times the cost', 'Range'],
    [
      ...(await against(rig, ROUTE, asked(ROUTES), FIRST_CALLS)),
      ...(await against(rig, ONCE, scoped, FIRST_CALLS)),
    ],
  );
}

/** `only` picks the calls whose labels contain it. */
export async function fetchAgainstHono(rig: Rig, only: string): Promise<void> {
  const calls = WITH_REPLAY.filter(([label]) => label.includes(only));
  const rows = await against(rig, HONO, [{ ...HONO, name: 'fetch', shell: 'fetch' }], calls);
  printTable(
    'Milliseconds of CPU for `/fetch` and for the Hono middleware',
    ['Call', 'Hono', '`/fetch`', 'Times the cost', 'Range'],
    rows.map((row) => row.slice(1)),
  );
}
