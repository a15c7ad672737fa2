import {
  checkOptions,
  inRange,
  isBoolean,
  isFunction,
  matching,
  type Rules,
  withMethods,
} from '../base/rules.ts';
import { DEFAULT_NAMESPACE, MAX_INLINE_BYTES, NAMESPACE_PATTERN } from '../record/record.ts';
import type { Store } from '../record/store.ts';
import { DEFAULT_METRICS_NAMESPACE } from './metrics.ts';
import type { Outcome } from './outcome.ts';
import type { Tracer } from './tracing.ts';

export type Awaitable<T> = T | PromiseLike<T>;

export interface CoreOptions<RefusalCode extends string = never> {
  /** Where records live. By default DynamoDB, with S3 for large responses.
   * @example store: memoryStore() */
  readonly store?: Store | undefined;
  /** Keeps services that share a table apart. By default `IDEMPOTENCY_NAMESPACE`, else `default`.
   * @example namespace: 'billing' */
  readonly namespace?: string | undefined;
  /** How long a key is remembered. By default a day, and 30 days for `once`.
   * @example ttlSeconds: 7 * 86_400 */
  readonly ttlSeconds?: number | undefined;
  /** Holds a lock longer than the Lambda deadline plus 2 s. Without a deadline, the lease that is renewed.
   * @example leaseSeconds: 60 */
  readonly leaseSeconds?: number | undefined;
  /** How long a duplicate waits for the first result before it is refused. By default not at all.
   * @example waitMs: 2000 */
  readonly waitMs?: number | undefined;
  /** The time for one read or write, retries included. By default 3 s, and 10 s to record finished work.
   * @example storeTimeoutMs: 1000 */
  readonly storeTimeoutMs?: number | undefined;
  /** A response with a larger body goes to S3. By default 256 KB.
   * @example overflowBytes: 64 * 1024 */
  readonly overflowBytes?: number | undefined;
  /** With `false`, a response over `overflowBytes` is not kept, and a repeat is refused.
   * @example replayOverflow: false */
  readonly replayOverflow?: boolean | undefined;
  /** Called once for each request or call, and not awaited.
   * @example onOutcome: (outcome) => logger.info('idempotency', outcome) */
  readonly onOutcome?: ((outcome: Outcome<RefusalCode>) => unknown) | undefined;
  /** Writes a CloudWatch EMF line for each call that has a key, or lacks one. By default on if `IDEMPOTENCY_METRICS_NAMESPACE` is set.
   * @example metrics: true */
  readonly metrics?: boolean | undefined;
  /** An OpenTelemetry tracer. Each attempt, step and undo is then a span.
   * @example tracer: trace.getTracer('orders') */
  readonly tracer?: Tracer | undefined;
  /** Passes the event of a job that `start` has stored to your finisher. On Lambda, set `IDEMPOTENCY_FINISHER` instead.
   * @example wake: (event) => void finish(event).catch(console.error) */
  readonly wake?: ((event: WakeEvent) => unknown) | undefined;
}

/** Makes a finisher run one job at once. `job` is the id of the job's record. */
export interface WakeEvent {
  readonly job: string;
}

/** What adapters set, and users cannot. */
interface AdapterSettings {
  /** Hooks see a response after its commit, so the record says that it is a draft until the final write. */
  readonly commitsDraft?: boolean;
  /** How long a lease is renewed for. By default Lambda's longest run. */
  readonly longestRunMs?: number;
  /** Throws for a step's result that would come back from JSON unsafely changed. */
  readonly checkStepResult?: (value: unknown) => void;
}

export type Settings = Readonly<ReturnType<typeof coreSettings>> & AdapterSettings;

export const DEFAULT_TTL_SECONDS = 86_400;
/** A queue's 14 days and a dead-letter queue's, or the time for someone to act on an unfinished operation. */
export const UNFINISHED_SECONDS = 30 * 86_400;
/** Lambda's longest run. */
export const LONGEST_RUN_MS = 900_000;
/** Five years; anything longer is more likely milliseconds. */
const MAX_SECONDS = 5 * 365 * 86_400;

export const CORE_RULES: Rules<CoreOptions> = {
  store: withMethods('an implementation of Store', 'create', 'replace', 'remove', 'read', 'transact'),
  namespace: matching(
    NAMESPACE_PATTERN,
    'a letter or digit followed by up to 127 letters, digits, dots, hyphens or underscores (as must IDEMPOTENCY_NAMESPACE)',
  ),
  ttlSeconds: inRange(1, MAX_SECONDS),
  leaseSeconds: inRange(0.001, MAX_SECONDS),
  waitMs: inRange(0, LONGEST_RUN_MS),
  storeTimeoutMs: inRange(1, LONGEST_RUN_MS),
  overflowBytes: inRange(0, MAX_INLINE_BYTES),
  replayOverflow: isBoolean,
  onOutcome: isFunction,
  metrics: isBoolean,
  tracer: withMethods('an OpenTelemetry tracer, from trace.getTracer()', 'startActiveSpan'),
  wake: isFunction,
};

/** Fills in the defaults of options that have passed `CORE_RULES`. */
export function coreSettings(options: CoreOptions, store: Store, defaultLeaseSeconds = 120) {
  const namespace = options.namespace ?? (process.env.IDEMPOTENCY_NAMESPACE || DEFAULT_NAMESPACE);
  checkOptions({ namespace }, CORE_RULES);
  const metricsNamespace = process.env.IDEMPOTENCY_METRICS_NAMESPACE || undefined;
  const hasMetrics = options.metrics ?? metricsNamespace !== undefined;
  return {
    store,
    namespace,
    ttlSeconds: options.ttlSeconds ?? DEFAULT_TTL_SECONDS,
    leaseSeconds: options.leaseSeconds,
    /** For a call without a deadline. */
    defaultLeaseSeconds,
    waitMs: options.waitMs ?? 0,
    storeTimeoutMs: options.storeTimeoutMs,
    overflowBytes: options.overflowBytes ?? 256 * 1024,
    replayOverflow: options.replayOverflow ?? true,
    onOutcome: options.onOutcome as ((outcome: Outcome<string>) => unknown) | undefined,
    tracer: options.tracer,
    wake: options.wake,
    metricsNamespace: hasMetrics ? (metricsNamespace ?? DEFAULT_METRICS_NAMESPACE) : undefined,
  };
}
