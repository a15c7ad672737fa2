import type { Outcome } from './outcome.ts';

export const DEFAULT_METRICS_NAMESPACE = 'IdempotencyLayer';
/** The only dimension, and its value is the `namespace` option. Keys and callers would each be billed. */
export const METRICS_DIMENSION = 'Namespace';

const COUNTS = {
  Executed: ({ type }) => type === 'executed',
  Replayed: ({ type }) => type === 'replayed',
  Released: ({ type }) => type === 'released',
  Refused: ({ type }) => type !== 'executed' && type !== 'replayed' && type !== 'released',
  Recovered: ({ recovered }) => recovered,
  Resumed: ({ resumed }) => resumed,
  RolledBack: ({ rolledBack }) => rolledBack,
  StoreUnavailable: ({ type }) => type.endsWith('store_unavailable') || type === 'store_misconfigured',
  StoreFailures: ({ storeError }) => storeError !== undefined,
  CompletionFailed: ({ completionFailed }) => completionFailed,
} satisfies Record<string, (outcome: Outcome<string>) => boolean>;

export interface PassCounts {
  /** Jobs that this pass of the finisher completed. */
  finished: number;
  /** Jobs that it tried, and that threw. */
  failed: number;
  /** All the namespace's jobs that are counted as stuck. */
  stuck: number;
}

export type MetricName =
  | keyof typeof COUNTS
  | 'KeyMissing'
  | 'Unprotected'
  | 'StoreLatency'
  | `Jobs${'Finished' | 'Failed' | 'Stuck' | 'OverdueSeconds'}`;

const UNITS: Record<string, string> = { StoreLatency: 'Milliseconds', JobsOverdueSeconds: 'Seconds' };

export function writeMetrics(
  metricsNamespace: string,
  namespace: string,
  outcome: Outcome<string>,
  lacksKey: boolean,
): void {
  const values: Partial<Record<MetricName, number>> = {
    KeyMissing: Number(lacksKey),
    Unprotected: outcome.observed ? 1 : 0,
  };
  // A skipped request never came near the store, and its zeros would thin out the averages.
  if (outcome.type !== 'skipped') {
    for (const [name, counts] of Object.entries(COUNTS)) values[name as MetricName] = Number(counts(outcome));
    values.StoreLatency = Math.round(outcome.storeMs * 100) / 100;
  }
  writeLine(metricsNamespace, namespace, values, { outcome: outcome.type, id: outcome.id, job: outcome.job });
}

export function writePassMetrics(
  {
    metricsNamespace,
    namespace,
  }: { readonly metricsNamespace: string | undefined; readonly namespace: string },
  values: Partial<Record<MetricName, number>>,
): void {
  if (metricsNamespace) writeLine(metricsNamespace, namespace, values);
}

/** One line in CloudWatch's embedded metric format. */
function writeLine(
  Namespace: string,
  namespace: string,
  values: Partial<Record<MetricName, number>>,
  notes?: object,
): void {
  const Metrics = Object.keys(values).map((Name) => ({
    Name,
    Unit: UNITS[Name] ?? 'Count',
  }));
  const _aws = {
    Timestamp: Date.now(),
    CloudWatchMetrics: [{ Namespace, Dimensions: [[METRICS_DIMENSION]], Metrics }],
  };
  // Lambda's `console` wraps a line in a prefix or in JSON of its own, which hides the metrics.
  process.stdout.write(`${JSON.stringify({ _aws, [METRICS_DIMENSION]: namespace, ...notes, ...values })}\n`);
}
