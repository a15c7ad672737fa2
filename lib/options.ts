import { Token } from 'aws-cdk-lib';
import type { IAlarmAction, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { IFunction, ILayerVersion } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { oneOf } from '../src/core/base/rules.ts';
import { MODES, type Mode } from '../src/http/mode.ts';

/** The options that `attach`, `attachFinisher`, `grant` and `grantFinisher` have in common. */
export interface AttachOptions {
  /**
   * Functions with the same namespace share their records, and cannot read or write any others. If you change
   * the namespace, a retry of an earlier request runs again, because its record is no longer found.
   * @default the name of the function's or grantee's top-level stack
   */
  readonly namespace?: string | undefined;
  /** Whether the function writes CloudWatch metrics, which the alarms need. @default true */
  readonly metrics?: boolean | undefined;
}

export interface GrantOptions extends AttachOptions {
  /**
   * Sets `IDEMPOTENCY_MODE`, for the routes that have no `mode` option of their own.
   * @default the variable is not set, so routes enforce
   */
  readonly mode?: Mode | undefined;
}

export interface AttachFinisherOptions extends AttachOptions {
  /**
   * A layer to use instead, such as a pinned version or another account's. Pass `false` if the function bundles
   * the library, and then do not bundle it with `Idempotency.externalModules`.
   * @default the construct's layer
   */
  readonly layer?: ILayerVersion | false | undefined;
}

/** The options of `attach`, which alone takes a finisher. */
export interface AttachWithFinisherOptions extends GrantOptions, AttachFinisherOptions {
  /**
   * The finisher that `start` invokes, so that a job begins at once. Pass the same function to `attachFinisher`,
   * before or after this call, with the same namespace. You may pass an alias of that function here.
   * @default a started job waits for the finisher's next scheduled pass
   */
  readonly finisher?: IFunction | undefined;
}

export interface IdempotencyMetricOptions extends Omit<MetricOptions, 'dimensionsMap'> {
  /** The namespace that was passed to `attach` or `grant`. @default the name of this construct's stack */
  readonly namespace?: string | undefined;
}

export interface AlarmOptions extends Pick<IdempotencyMetricOptions, 'namespace'> {
  /** What the alarms do when they go off, such as an `SnsAction`. @default nothing */
  readonly actions?: readonly IAlarmAction[] | undefined;
}

export type Method = 'attach' | 'attachFinisher' | 'grant' | 'grantFinisher';

const isMode = oneOf(...MODES);

/** An option that a method ignored would leave its user believing in a setting that is not there. */
export function checkOptionsOf(scope: Construct, method: Method, options: AttachWithFinisherOptions): void {
  const problem = problemWith(method, options);
  if (problem) throw new Error(`${scope.node.path}: ${problem}`);
}

function problemWith(
  method: Method,
  { finisher, mode, layer }: AttachWithFinisherOptions,
): string | undefined {
  if (finisher && method !== 'attach')
    return `only attach takes the option "finisher". A job that is started anywhere else waits for the finisher's next scheduled pass.`;
  if (mode !== undefined && method.endsWith('Finisher'))
    return 'only attach and grant take the option "mode". A finisher runs its jobs in every mode.';
  // A parameter's value is known only at deployment, and the function enforces if it is a bad one.
  if (mode !== undefined && !isMode.accepts(mode) && !Token.isUnresolved(mode))
    return `the option "mode" must be ${isMode.expected}, not ${JSON.stringify(mode)}.`;
  if (layer && method.startsWith('grant'))
    return `only attach and attachFinisher take the option "layer". ${method} adds no layer.`;
  if (layer !== undefined && layer !== false && !layer?.layerVersionArn)
    return 'the option "layer" must be a layer version or false. For an ARN, pass LayerVersion.fromLayerVersionArn(scope, id, arn).';
  return undefined;
}
