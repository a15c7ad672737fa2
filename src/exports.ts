// What the default and lite entry points both export.
import type { Outcome as CoreOutcome } from './core/call/outcome.ts';
import type { ProblemCode } from './http/problem.ts';

export type { IdempotencyOptions } from './adapters/api.ts';
export type { FinisherOptions } from './adapters/finisher.ts';
export type { StatusOf } from './adapters/job-status.ts';
export type { IdempotentContext } from './adapters/lambda/context.ts';
export type { HttpEvent } from './adapters/lambda/event.ts';
export type { IdempotencyMiddleware } from './adapters/lambda/middleware.ts';
export type { Wrapped } from './adapters/lambda/wrapper.ts';
export type { OnceOptions } from './adapters/once.ts';
export type { SharedOptions } from './adapters/shared-options.ts';
export type {
  IdempotencyContext,
  Job,
  JobContext,
  RunOptions,
  StartOptions,
} from './core/attempt/context.ts';
export { IdempotencyError, type IdempotencyErrorCode } from './core/base/error.ts';
export type { Json } from './core/base/json.ts';
export type { Deadline } from './core/call/call.ts';
export type { PassCounts } from './core/call/metrics.ts';
export type { WakeEvent } from './core/call/settings.ts';
export type { Tracer } from './core/call/tracing.ts';
export type { JobOptions } from './core/jobs/job.ts';
export type { JobStatus } from './core/jobs/status.ts';
export type { FoundRecord, IdempotencyRecord, StoredResult } from './core/record/record.ts';
export type {
  Expected,
  JobPage,
  JobQuery,
  ObjectStore,
  Store,
  Transaction,
  TransactionResult,
  TransactWrite,
  WriteResult,
} from './core/record/store.ts';
export type { NotFound, StepOptions, UndoKeys } from './core/steps/step-options.ts';
export type { Mode } from './http/mode.ts';
export { presets } from './http/presets.ts';
export type { Problem, ProblemCode } from './http/problem.ts';
export type { HttpResponse } from './http/response.ts';
export type { TableAttributes } from './stores/dynamodb/item.ts';

export type Outcome = CoreOutcome<ProblemCode>;
