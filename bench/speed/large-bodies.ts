import type { Rig } from './processes.ts';
import { repeated, type Variant } from './race.ts';
import { type Figures, inMs, MB, middleOf, printTable, type Row } from './report.ts';
import { bodyName, caseOf, invoice } from './scenario.ts';

const CALLS = 16;
/** Each figure is a small difference between two large ones, so one race says little. */
const RACES = 5;
/** The others are compared with the first. */
const APPS = [
  { name: 'Fastify', contender: 'apps/on-dynamodb', bare: 'apps/bare', shell: 'Fastify' },
  { name: 'Express', contender: 'apps/on-dynamodb', bare: 'apps/bare', shell: 'Express' },
  { name: 'Nest', contender: 'apps/nest', bare: 'apps/bare-nest', shell: 'Express' },
] as const;

const bare = (figures: Figures, app: string): number => Number(figures[`bare ${app}`]);
const added = (figures: Figures, app: string): number => Number(figures[app]) - bare(figures, app);

/** The CPU that protection adds to each app for a large JSON request. */
export async function largeBodies(rig: Rig): Promise<void> {
  const entrants = APPS.flatMap((app): Variant[] => [
    app,
    { ...app, name: `bare ${app.name}`, contender: app.bare },
  ]);
  const request = invoice(4 * MB);
  const races = await repeated(rig, entrants, caseOf({ request }), CALLS, RACES);
  const rows = APPS.map(({ name }): Row => {
    const times = (each: Figures): number => added(each, name) / added(each, 'Fastify');
    const { figures, range } = middleOf(races, times);
    return [name, inMs(bare(figures, name)), inMs(added(figures, name)), times(figures).toFixed(2), range];
  });
  printTable(
    `Milliseconds of CPU for a JSON request of ${bodyName(request)}`,
    ['App', 'Bare app', 'Added by ours', 'Times what it adds to Fastify', 'Range'],
    rows,
  );
}
