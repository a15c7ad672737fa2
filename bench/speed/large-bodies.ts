import type { Rig } from './processes.ts';
import { race, type Variant } from './race.ts';
import { inMs, MB, printTable, type Row } from './report.ts';
import { bodyName, caseOf, invoice } from './scenario.ts';

const CALLS = 16;
/** The others are compared with the first. */
const APPS = [
  { name: 'Fastify', contender: 'apps/on-dynamodb', bare: 'apps/bare', shell: 'Fastify' },
  { name: 'Express', contender: 'apps/on-dynamodb', bare: 'apps/bare', shell: 'Express' },
  { name: 'Nest', contender: 'apps/nest', bare: 'apps/bare-nest', shell: 'Express' },
] as const;

/** The CPU that protection adds to each app for a large JSON request. */
export async function largeBodies(rig: Rig): Promise<void> {
  const entrants = APPS.flatMap((app): Variant[] => [
    app,
    { ...app, name: `bare ${app.name}`, contender: app.bare },
  ]);
  const request = invoice(4 * MB);
  const figures = await race(rig, entrants, (measure) => measure(caseOf({ request }), CALLS));
  const bare = (name: string): number => Number(figures[`bare ${name}`]);
  const added = (name: string): number => Number(figures[name]) - bare(name);
  const rows = APPS.map(
    ({ name }): Row => [
      name,
      inMs(bare(name)),
      inMs(added(name)),
      (added(name) / added('Fastify')).toFixed(2),
    ],
  );
  printTable(
    `Milliseconds of CPU for a JSON request of ${bodyName(request)}`,
    ['App', 'Bare app', 'Added by ours', 'Times what it adds to Fastify'],
    rows,
  );
}
