import type { Rig } from './processes.ts';
import { callsFor, type Entrant, race } from './race.ts';
import { cells, inMs, KB, MB, printTable, type Row } from './report.ts';
import { type Body, type Case, caseOf, receipts } from './scenario.ts';

const OURS = [
  { name: 'Middy', contender: 'default', shell: 'Middy' },
  { name: 'Wrapper', contender: 'default', shell: 'wrapper' },
  { name: '`once`', contender: 'default', shell: 'function that compares' },
  { name: 'Hono', contender: 'apps/on-dynamodb', shell: 'Hono' },
  { name: '`/fetch`', contender: 'apps/on-dynamodb', shell: 'fetch' },
  { name: 'Express', contender: 'apps/on-dynamodb', shell: 'Express' },
  { name: 'Fastify', contender: 'apps/on-dynamodb', shell: 'Fastify' },
  { name: 'Nest', contender: 'apps/nest', shell: 'Express' },
] as const satisfies Entrant[];
const NAMES = OURS.map(({ name }) => name);

const SMALL = { steps: receipts(3) };
const LARGE = {
  request: ['tiny objects', 50 * KB],
  steps: Array<Body>(20).fill(['non-Latin text', 4 * KB]),
} as const;

const BODIES = {
  Small: { request: ['escaped text', KB / 2], response: ['non-Latin text', 2 * KB] },
  Large: { request: ['indented JSON', 700 * KB], response: ['wide JSON', 200 * KB] },
} as const;

const ROWS: readonly (readonly [label: string, differences: Partial<Case>, count: number])[] = [
  ['No steps', {}, 200],
  ...Object.entries(BODIES).flatMap(([size, bodies]) =>
    ([undefined, 'encryption', 'observe', 'off'] as const).map((option) => {
      const each = caseOf({ ...bodies, option });
      return [`${size} bodies, ${option ?? 'no option'}`, each, callsFor(each, 12 * MB)] as const;
    }),
  ),
  ['Small steps with `recover`', { ...SMALL, recovers: true }, 60],
  ['Large steps with `recover`', { ...LARGE, recovers: true }, 8],
  ['Large steps with `recover`, encrypted', { ...LARGE, recovers: true, option: 'encryption' }, 8],
  ...(['saved failure', 'rollback', 'job'] as const).flatMap((flow) => [
    [`Small ${flow}`, { ...SMALL, flow }, 60] as const,
    [`Large ${flow}`, { ...LARGE, flow }, 8] as const,
  ]),
  ['1,000 steps in turn', { steps: receipts(1000) }, 1],
  ['1,000 steps with `recover`', { steps: receipts(1000), recovers: true }, 1],
  ['1,000 steps at once', { steps: receipts(1000), flow: 'at once' }, 2],
];

/** Powertools has no jobs and no modes, and `once` has no modes. */
function ableTo({ flow, option }: Case): string[] {
  if (option === 'observe' || option === 'off') return NAMES.filter((name) => name !== '`once`');
  return flow === 'job' ? NAMES : ['powertools', ...NAMES];
}

/** Each feature through each interface. An app's figure includes its framework. `only` picks rows by label. */
export async function features(rig: Rig, only: string): Promise<void> {
  const rows: Row[] = [];
  await race(
    rig,
    ['powertools', ...OURS],
    async (measure) => {
      for (const [label, differences, count] of ROWS.filter(([label]) => label.includes(only))) {
        const each = caseOf(differences);
        const figures = await measure(each, count, ableTo(each));
        rows.push([label, ...cells(figures, ['powertools', ...NAMES], inMs)]);
      }
    },
    [caseOf(SMALL)],
  );
  printTable('CPU ms for a first call, by feature', ['Feature', 'Powertools', ...NAMES], rows);
}
