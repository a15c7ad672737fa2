/** By contender. */
export type Figures = Partial<Record<string, number>>;
export type Row = readonly string[];

export const KB = 1024;
export const MB = 1024 * KB;
export const PAIR_COLUMNS = ['Powertools', 'Ours'];
export const FLOOR_COLUMNS = [...PAIR_COLUMNS, 'Floor'];

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] as number;
}

export function sizeName(bytes: number): string {
  if (bytes >= MB) return `${bytes / MB} MB`;
  return bytes >= KB / 2 ? `${bytes / KB} KB` : `${bytes} B`;
}

/** Markdown, as results.md holds it. */
export function printTable(caption: string, columns: Row, rows: readonly Row[]): void {
  const line = (row: Row): string => `| ${row.join(' | ')} |`;
  const lines = [line(columns), `|${'---|'.repeat(columns.length)}`, ...rows.map(line)];
  console.log(`\n## ${caption}\n\n${lines.join('\n')}`);
}

/** How many times faster, or cheaper, a contender is than Powertools. */
export function ratio(figures: Figures, contender: string): number | undefined {
  const { powertools, [contender]: figure } = figures;
  return contender !== 'powertools' && powertools && figure ? powertools / figure : undefined;
}

/** The race whose ratio was neither the best nor the worst, and the range of all. */
export function middleOf(
  races: readonly Figures[],
  ratioOf: (figures: Figures) => number,
): { figures: Figures; range: string } {
  const ratios = races.map(ratioOf);
  return {
    figures: races[ratios.indexOf(median(ratios))] as Figures,
    range: `${Math.min(...ratios).toFixed(2)}–${Math.max(...ratios).toFixed(2)}`,
  };
}

/** Each contender's figure, and for ours, its ratio. */
export function cells(figures: Figures, contenders: readonly string[], format = rounded): string[] {
  return contenders.map((contender) => {
    const [figure, times] = [figures[contender], ratio(figures, contender)];
    if (figure === undefined) return '–';
    return times ? `${format(figure)} (${times.toFixed(2)}x)` : format(figure);
  });
}

export function rounded(value: number): string {
  return value.toLocaleString('en', { maximumSignificantDigits: 3 });
}

export const inMs = (microseconds: number): string => rounded(microseconds / 1000);
