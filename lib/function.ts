import { Annotations, Token } from 'aws-cdk-lib';
import type { CfnFunction, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';

export const OLDEST_NODE = 22;
const LAMBDA_DEFAULT_TIMEOUT_SECONDS = 3;
/** A pass may wait 3 s for each query and read, and starts a job only while it has 2 s left. */
const LEAST_FINISHER_SECONDS = 10;

/** `NaN` for any other runtime, such as a container image. */
export function nodeVersionOf({ name }: Runtime): number {
  return Number(/^nodejs(\d*)/.exec(name)?.[1]);
}

/** Refuses, or warns of, the settings of a function under which the library cannot do its work. */
export function checkFunction(fn: LambdaFunction, use: { metrics: boolean; isFinisher: boolean }): void {
  if (nodeVersionOf(fn.runtime) < OLDEST_NODE)
    throw new Error(
      `${fn.node.path} runs on ${fn.runtime.name}, which is incompatible with idempotency-layer. Give it Node ${OLDEST_NODE} or later, such as "runtime: Runtime.NODEJS_${OLDEST_NODE}_X".`,
    );
  // The resource is read at synthesis, because an aspect may have changed it by then.
  const resource = fn.node.defaultChild as CfnFunction;
  fn.node.addValidation({
    validate() {
      if (use.metrics) warnOfFilteredMetrics(fn, resource);
      return use.isFinisher ? finisherProblems(resource) : [];
    },
  });
}

function warnOfFilteredMetrics(fn: LambdaFunction, resource: CfnFunction): void {
  const level = fn.stack.resolve(resource.loggingConfig)?.applicationLogLevel;
  if (!['WARN', 'ERROR', 'FATAL'].includes(level)) return;
  Annotations.of(fn).addWarningV2(
    'idempotency-layer:logLevel',
    `Metrics are written as log lines that count as INFO, so this function's log level of ${level} may drop them, and the alarms would miss its failures. Lower the level to INFO, or pass "metrics: false".`,
  );
}

function finisherProblems(resource: CfnFunction): string[] {
  const { timeout = LAMBDA_DEFAULT_TIMEOUT_SECONDS, tenancyConfig, durableConfig } = resource;
  const problems = [];
  if (!Token.isUnresolved(timeout) && timeout < LEAST_FINISHER_SECONDS)
    problems.push(
      `This finisher's timeout is ${timeout} seconds, which is too short to find a job and start it. It needs at least ${LEAST_FINISHER_SECONDS} seconds. Give it "timeout: Duration.minutes(1)", or more if a job takes longer.`,
    );
  if (tenancyConfig)
    problems.push(
      'This finisher is tenant-isolated, so Lambda would refuse its schedule and its wake-ups, which carry no tenant id. Remove its "tenancyConfig".',
    );
  if (durableConfig)
    problems.push(
      'This finisher is a durable function, which gets an envelope in place of its events. Remove its "durableConfig". Jobs save their own progress.',
    );
  return problems;
}
