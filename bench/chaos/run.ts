// Counts business effects under faults. README.md, beside this file, explains the tables.
import { availableParallelism, constants, cpus } from 'node:os';
import { readFlags } from './flags.ts';
import { runFleet } from './fleet/run.ts';
import { runMonth } from './month/run.ts';
import { CONTENDERS } from './plan.ts';
import { runSlowStore } from './slow/run.ts';
import { Counts } from './verdicts/counts.ts';
import { tallyMonth } from './verdicts/month-findings.ts';
import { type Counted, harmsTo, reportOf, trialsSpared } from './verdicts/report.ts';
import { tallySlowStore } from './verdicts/slow-findings.ts';

const flags = readFlags();
const { operations, columns, seed, maxSeconds } = flags;
// Left to itself, a signal would skip the exit listeners that end the workers and PostgreSQL.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}
console.log(`${operations} operations for each of ${columns.join(', ')}.\n`);

const run = new AbortController();
setTimeout(() => run.abort(new Error(`Not done after ${maxSeconds} s.`)), maxSeconds * 1000).unref();
const counts = new Counts<Counted>();

// One after the other, because the month would take a core from the fleet and turn its load into timeouts.
const contenders = CONTENDERS.filter((contender) => columns.includes(contender));
const signals = contenders.length > 0 && (await runFleet(contenders, flags, counts, run));
if (columns.includes('slow')) tallySlowStore(await runSlowStore(flags, run.signal), counts);
const month = columns.includes('month') && (await runMonth(flags, run.signal));
const stories = month ? tallyMonth(month, counts) : [];

const faults = signals ? `, ${signals.kills} kills and ${signals.stops} stops` : '';
console.log(`${reportOf(counts, columns)}

One run of ${Math.round(process.uptime())} s with seed ${seed}${faults}, \
on Node ${process.versions.node} and ${availableParallelism()} cores of ${cpus()[0]?.model}.
`);
const failures = [
  ...(run.signal.aborted ? [(run.signal.reason as Error).message] : []),
  ...columns.flatMap((column) => [...harmsTo(column, counts), ...trialsSpared(column, counts)]),
];
for (const story of stories) console.error(`${story}\n`);
for (const failure of failures) console.error(`FAILED: ${failure}`);
if (failures.length > 0) process.exitCode = 1;
else console.log('Every promise held.');
