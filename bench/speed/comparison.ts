import type { Contender } from './processes.ts';
import { cells, type Figures, printTable, type Row, ratio } from './report.ts';

export interface Result {
  /** Of the table that it goes in. */
  readonly caption: string;
  readonly labels: Row;
  readonly figures: Figures;
}

/** Tables against Powertools, and then each of our contenders' worst row. `ours` gives their column names. */
export function printComparison(
  labelColumns: Row,
  ours: Partial<Record<Contender, string>>,
  results: readonly Result[],
): void {
  const contenders = Object.keys(ours) as Contender[];
  for (const [caption, rows] of Map.groupBy(results, (result) => result.caption)) {
    printTable(
      caption,
      [...labelColumns, 'Powertools', ...Object.values(ours)],
      rows.map(({ labels, figures }) => [...labels, ...cells(figures, ['powertools', ...contenders])]),
    );
  }
  console.log('\nThe worst of these:\n');
  for (const contender of contenders) {
    const [worst] = results
      .map(({ labels, figures }) => ({ labels, times: ratio(figures, contender) ?? Infinity }))
      .toSorted((a, b) => a.times - b.times);
    if (!worst || worst.times === Infinity) continue;
    const [path, sent, answered] = worst.labels;
    console.log(`- ${ours[contender]}: ${worst.times.toFixed(2)}x (${path}; ${sent} in, ${answered} out)`);
  }
}
