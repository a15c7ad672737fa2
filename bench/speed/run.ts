// npm run bench -- [--effort FACTOR] [all | PART[=FILTER]…]
import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startStores } from '../../sample/local/stores.ts';
import { apps } from './apps.ts';
import { client } from './client.ts';
import { coldStarts } from './cold.ts';
import { headline } from './cpu.ts';
import { traceId } from './events.ts';
import { features } from './features.ts';
import { backlogs } from './finisher.ts';
import { functions } from './functions.ts';
import { growth } from './growth.ts';
import { jobs } from './jobs.ts';
import { largeBodies } from './large-bodies.ts';
import { memoryOverTime, peakMemory } from './memory.ts';
import { fetchAgainstHono, options } from './options.ts';
import { paths } from './paths.ts';
import type { Rig } from './processes.ts';
import { steps } from './steps.ts';
import { storeTime } from './store-time.ts';
import { CERTIFICATE, startTable } from './table.ts';
import { writeUnits } from './units.ts';

const PARTS: Record<string, (rig: Rig, filter: string) => Promise<void>> = {
  cold: coldStarts,
  cpu: headline,
  options,
  fetch: fetchAgainstHono,
  large: largeBodies,
  store: storeTime,
  jobs,
  units: writeUnits,
  finisher: backlogs,
  features,
  client,
  paths,
  steps,
  functions,
  apps,
  growth,
  peak: peakMemory,
  soak: memoryOverTime,
};
const NAMES = Object.keys(PARTS);
/** The tables of results.md. */
const USUAL = [
  'cold',
  'cpu',
  'options',
  'fetch',
  'large',
  'store',
  'jobs',
  'units',
  'finisher',
  'paths=300 KB',
];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { effort: { type: 'string', default: '1' } },
});
const effort = Number(values.effort);
if (!(effort > 0)) throw new Error('--effort takes a number above 0, such as 0.1 for a trial.');
const asked = (positionals.length > 0 ? positionals : USUAL)
  .flatMap((part) => (part === 'all' ? NAMES : part))
  .map((part) => {
    const [name = '', filter = ''] = part.split('=');
    const measure = PARTS[name];
    if (!measure) throw new Error(`There is no part "${name}". There are: all, ${NAMES.join(', ')}.`);
    return { name, filter, measure };
  });

// The same call takes a fifth more CPU on another core than the table's, and a process tends to stay where it is.
const isPinned =
  spawnSync('taskset', ['--all-tasks', '--pid', '--cpu-list', '0', String(process.pid)]).status === 0;

const directory = await mkdtemp(join(tmpdir(), 'idempotency-bench-'));
const stores = await startStores(join(directory, 'data'));
const table = await startTable();
try {
  const environment = {
    ...stores.environment,
    AWS_ENDPOINT_URL_DYNAMODB: table.url,
    NODE_EXTRA_CA_CERTS: CERTIFICATE,
    // As on Lambda: no shared files, a long token to sign, and a trace to pass on.
    AWS_LAMBDA_FUNCTION_NAME: 'bench',
    AWS_LAMBDA_INITIALIZATION_TYPE: 'on-demand',
    _X_AMZN_TRACE_ID: traceId(),
    HOME: directory,
    AWS_SESSION_TOKEN: randomBytes(750).toString('base64'),
  };
  const rig = { directory: join(directory, 'bundled'), environment, table, effort };
  const cores = `${isPinned ? 'one core' : 'unpinned cores'} of ${cpus()[0]?.model}`;
  console.log(`# Benchmark results

Measured by \`npm run bench\` on Node ${process.version}, ${process.arch}, ${cores}.
[The benchmark](README.md) has the method, and says how to read these tables.`);
  if (effort !== 1) console.log(`With ${effort} times the usual calls.`);
  for (const { name, filter, measure } of asked) {
    const began = performance.now();
    await measure(rig, filter);
    table.clear();
    console.error(`\n(${name} took ${Math.round((performance.now() - began) / 1000)} s)`);
  }
} finally {
  await Promise.all([stores.close(), table.close()]);
  await rm(directory, { recursive: true });
}
