import { bundle, type Rig, startWorker, WITH_FLOOR } from './processes.ts';
import { cells, type Figures, FLOOR_COLUMNS, median, printTable, type Row } from './report.ts';
import { type Case, caseOf, receipts, scenarioOf } from './scenario.ts';
import { DELAY_MS } from './table.ts';

const CALLS = 9;
const WARM_UP_CALLS = 30;

const CASES: Record<string, Partial<Case>> = {
  'No steps': {},
  '1 plain step': { steps: receipts(1) },
  '3 plain steps': { steps: receipts(3) },
  '10 plain steps': { steps: receipts(10) },
  '1 step with `recover`': { steps: receipts(1), recovers: true },
  '3 steps with `recover`': { steps: receipts(3), recovers: true },
  '10 steps with `recover`': { steps: receipts(10), recovers: true },
  '3 steps with `recover` and a tracer': { steps: receipts(3), recovers: true, option: 'tracer' },
  '10 plain steps at once': { steps: receipts(10), flow: 'at once' },
  '3 plain steps, the first failing': { steps: receipts(3), flow: 'saved failure' },
  '3 plain steps, rolled back': { steps: receipts(3), flow: 'rollback' },
  'A job of one step, under `run`': { steps: receipts(1), flow: 'job' },
};

/** What a client waits for when each call to the store takes a set time. */
export async function storeTime(rig: Rig): Promise<void> {
  await bundle(rig, WITH_FLOOR);
  const { table } = rig;
  const rows: Row[] = [];
  for (const [label, differences] of Object.entries(CASES)) {
    const scenario = scenarioOf(caseOf(differences));
    const figures: Figures = {};
    const calls: Figures = {};
    // Powertools has nothing that finishes work without its client.
    for (const name of WITH_FLOOR.slice(scenario.flow === 'job' ? 1 : 0)) {
      const worker = startWorker(rig, name);
      const times: number[] = [];
      try {
        await worker.ask({ scenario, count: WARM_UP_CALLS, check: true });
        table.clear();
        table.delayMs = DELAY_MS;
        while (times.length < CALLS * rig.effort) times.push((await worker.ask({ count: 1 })).wallMs);
      } finally {
        table.delayMs = 0;
        worker.stop();
      }
      figures[name] = median(times);
      calls[name] = table.used.calls / times.length;
    }
    rows.push([
      label,
      ...cells(figures, WITH_FLOOR),
      WITH_FLOOR.map((name) => calls[name] ?? '–').join(', '),
    ]);
  }
  printTable(
    `Milliseconds for a first call, at ${DELAY_MS} ms for each write`,
    ['Request', ...FLOOR_COLUMNS, 'Writes'],
    rows,
  );
}
