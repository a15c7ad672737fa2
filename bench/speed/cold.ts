import { cp, mkdtemp, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import type { BuildOptions } from 'esbuild';
import { bundle, type Rig, startWorker } from './processes.ts';
import { cells, type Figures, median, printTable, type Row } from './report.ts';
import { caseOf, scenarioOf } from './scenario.ts';

const STARTS = 41;
/** Each is one plain route, so that its bundle holds only what such a route needs. */
const CONTENDERS = {
  powertools: 'cold/powertools',
  default: 'cold/default',
  lite: 'cold/lite',
  floor: 'floor',
} as const;
const NAMES = Object.keys(CONTENDERS) as (keyof typeof CONTENDERS)[];
const PROJECT = join(import.meta.dirname, '..', '..');

const SHIPPED: Record<string, BuildOptions> = {
  Layer: { external: ['idempotency-layer', '@middy/core', '@aws-lambda-powertools/*', '@aws-sdk/*'] },
  'Bundle without the SDK': { external: ['@aws-sdk/*'] },
  'Split bundle': { splitting: true },
  'One file': {},
};

/** What a bundle leaves out comes from `node_modules` beside it, as it would from a layer or from the runtime. */
async function ship(rig: Rig, options: BuildOptions): Promise<void> {
  // One at a time, or a split bundle would share its files with the others.
  for (const name of Object.values(CONTENDERS)) await bundle(rig, [name], options);
  await cp(join(PROJECT, 'dist/layer/nodejs'), rig.directory, { recursive: true });
  for (const scope of ['node_modules/@aws-sdk', 'node_modules/@aws-lambda-powertools'])
    await symlink(join(PROJECT, scope), join(rig.directory, scope));
}

/** `only` picks the rows whose labels contain it. */
export async function coldStarts(bundled: Rig, only: string): Promise<void> {
  const scenario = scenarioOf(caseOf());
  const rows: Row[] = [];
  for (const [shipped, options] of Object.entries(SHIPPED).filter(([label]) => label.includes(only))) {
    const rig = { ...bundled, directory: await mkdtemp(`${bundled.directory}-`) };
    await ship(rig, options);
    const starts = new Map(NAMES.map((name) => [name, [] as number[]]));
    for (let start = 0; start < STARTS * rig.effort; start += 1) {
      for (const [name, times] of starts) {
        const worker = startWorker(rig, CONTENDERS[name]);
        times.push((await worker.ask({ scenario, count: 1, check: true }).finally(worker.stop)).wallMs);
      }
    }
    const figures: Figures = Object.fromEntries([...starts].map(([name, times]) => [name, median(times)]));
    rows.push([shipped, ...cells(figures, NAMES)]);
  }
  printTable(
    'Milliseconds for the import and a first call at 1 KB',
    ['Shipped', 'Powertools', 'Default', 'Lite', 'Floor'],
    rows,
  );
}
