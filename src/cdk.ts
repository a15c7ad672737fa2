export type { IdempotencyBase } from '../lib/base.ts';
export { Idempotency, type IdempotencyProps } from '../lib/idempotency.ts';
export type { LayerAudience } from '../lib/layer.ts';
export type { IdempotencyAlarms } from '../lib/monitoring.ts';
export type {
  AlarmOptions,
  AttachFinisherOptions,
  AttachOptions,
  AttachWithFinisherOptions,
  GrantOptions,
  IdempotencyMetricOptions,
} from '../lib/options.ts';
export type { MetricName } from './core/call/metrics.ts';
