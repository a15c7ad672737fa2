import { writeUnitsOf } from './meter.ts';
import { bundle, type Rig, startWorker, WITH_FLOOR } from './processes.ts';
import { cells, FLOOR_COLUMNS, KB, printTable, type Row } from './report.ts';
import {
  type Body,
  bodyName,
  type Case,
  caseOf,
  invoice,
  RECEIPT,
  receipts,
  scenarioOf,
} from './scenario.ts';

function rowsOfSteps(result: Body): [label: string, differences: Partial<Case>][] {
  return [false, true].flatMap((recovers) =>
    [3, 10, 100].map((count): [string, Partial<Case>] => [
      `${count} ${recovers ? 'steps with `recover`' : 'plain steps'}, results of ${bodyName(result)}`,
      { steps: Array(count).fill(result), recovers },
    ]),
  );
}

const CASES: Record<string, Partial<Case>> = {
  'Response of 0.5 KB': { response: invoice(KB / 2) },
  'Response of 1 KB': {},
  'Response of 20 KB': { response: invoice(20 * KB) },
  'Response of 100 KB': { response: invoice(100 * KB) },
  'Response of 100 KB of random bytes': { response: ['binary', 100 * KB] },
  'Response of 1 KB, encrypted': { option: 'encryption' },
  'Response of 100 KB, encrypted': { response: invoice(100 * KB), option: 'encryption' },
  ...Object.fromEntries([RECEIPT, invoice(KB)].flatMap(rowsOfSteps)),
  '3 plain steps, rolled back': { steps: receipts(3), flow: 'rollback' },
};

export async function writeUnits(rig: Rig): Promise<void> {
  await bundle(rig, WITH_FLOOR);
  const rows: Row[] = [];
  for (const [label, differences] of Object.entries(CASES)) {
    const scenario = scenarioOf(caseOf(differences));
    const count = scenario.steps.length > 0 ? 1 : scenario.requests.length;
    rows.push([label, ...cells(await writeUnitsOf(rig, WITH_FLOOR, scenario, count), WITH_FLOOR)]);
  }
  // One replay of each request, so that each has a first call of its own.
  const replays = scenarioOf(caseOf({ path: 'replay' }));
  const withReplay = await writeUnitsOf(rig, WITH_FLOOR, replays, replays.requests.length);
  rows.push(['Response of 1 KB, with one replay', ...cells(withReplay, WITH_FLOOR)]);
  printTable('Write units for a request', ['Request', ...FLOOR_COLUMNS], rows);
  await printMetricsSize(rig);
}

/** CloudWatch charges for each byte that is logged, and for each metric. */
async function printMetricsSize(rig: Rig): Promise<void> {
  const worker = startWorker(rig, 'default');
  const order = { scenario: scenarioOf(caseOf({ option: 'metrics' })), count: 1 };
  const [line] = await Promise.all([worker.logged(), worker.ask(order)]).finally(worker.stop);
  const { length } = JSON.parse(line)._aws.CloudWatchMetrics[0].Metrics;
  console.log(
    `\nWith metrics, a request logs ${Buffer.byteLength(line)} bytes, which hold ${length} metrics.`,
  );
}
