import { randomBytes } from 'node:crypto';
import { trace } from '@opentelemetry/api';
import type { Plan } from './contender.ts';

const OPTIONS = {
  metrics: { metrics: true },
  // The tracer has no provider, so its figure leaves out the work of an OpenTelemetry SDK.
  tracer: { tracer: trace.getTracer('bench') },
  encryption: { encryptionSecrets: [randomBytes(32).toString('base64')] },
  observe: { mode: 'observe' },
  off: { mode: 'off' },
  scope: { scope: () => 'user-48213' },
} as const;

type Option = keyof typeof OPTIONS;

/** What any of our interfaces is given for the plan's option. */
export function optionsFor({ option }: Plan): (typeof OPTIONS)[Option] | undefined {
  return option && OPTIONS[option];
}
