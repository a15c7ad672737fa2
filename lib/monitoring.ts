import { Duration } from 'aws-cdk-lib';
import {
  Alarm,
  type AlarmProps,
  type CfnAlarm,
  ComparisonOperator,
  type IAlarmAction,
  MathExpression,
  Metric,
  type MetricOptions,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { DEFAULT_METRICS_NAMESPACE, METRICS_DIMENSION, type MetricName } from '../src/core/call/metrics.ts';

export interface IdempotencyAlarms {
  /** Requests were refused in three of the last five minutes, because the store failed or is set up wrongly. */
  readonly storeUnavailable: Alarm;
  /**
   * A call to DynamoDB or S3 failed for good in three separate minutes of the last hour. This includes failures
   * that clients do not see, such as a denied upload of a response that then fitted in its record.
   */
  readonly storeFailures: Alarm;
  /** A handler succeeded but its response was not stored, so a late retry may run it again. */
  readonly completionFailed: Alarm;
  /**
   * For 15 minutes, a job has been stuck, a job has been over an hour overdue, or the finisher has not reported.
   * This alarm exists once the namespace has a finisher that writes metrics, whether that finisher was attached
   * before `addAlarms` or after. When it is new, it waits up to 30 minutes for the finisher's first reports.
   */
  readonly jobsStuck: Alarm | undefined;
}

/** A new alarm may exist well before its finisher. CloudWatch ends the wait early once it has enough data. */
const WARM_UP_MINUTES = 30;

const STATISTICS: Partial<Record<MetricName, string>> = {
  StoreLatency: 'p99',
  // Every pass reports on the same jobs again, so a sum would multiply them.
  JobsStuck: 'Maximum',
  JobsOverdueSeconds: 'Maximum',
};

export function metricOf(namespace: string, metricName: MetricName, options: MetricOptions = {}): Metric {
  return new Metric({
    statistic: STATISTICS[metricName] ?? 'Sum',
    ...options,
    namespace: DEFAULT_METRICS_NAMESPACE,
    metricName,
    dimensionsMap: { [METRICS_DIMENSION]: namespace },
  });
}

type AlarmRule = Pick<AlarmProps, 'evaluationPeriods' | 'datapointsToAlarm' | 'alarmDescription'>;

export class NamespaceAlarms implements IdempotencyAlarms {
  readonly storeUnavailable: Alarm;
  readonly storeFailures: Alarm;
  readonly completionFailed: Alarm;
  jobsStuck: Alarm | undefined;
  private readonly scope: Construct;
  private readonly namespace: string;
  private readonly actions: readonly IAlarmAction[];

  constructor(scope: Construct, namespace: string, actions: readonly IAlarmAction[]) {
    this.scope = scope;
    this.namespace = namespace;
    this.actions = actions;
    this.storeUnavailable = this.alarmOnRequests('StoreUnavailable', {
      // Clients retry a refusal safely, so one bad minute should wake nobody.
      datapointsToAlarm: 3,
      evaluationPeriods: 5,
      alarmDescription: `Requests with an idempotency key in ${namespace} are being refused, because the store is down, throttled or set up wrongly.`,
    });
    this.storeFailures = this.alarmOnRequests('StoreFailures', {
      // Only large responses are uploaded, so a denial that lasts may show in few minutes of an hour.
      datapointsToAlarm: 3,
      evaluationPeriods: 60,
      alarmDescription: `Calls to the idempotency table or bucket keep failing in ${namespace}, as they do when S3 uploads are denied. The function's log has the cause.`,
    });
    this.completionFailed = this.alarmOnRequests('CompletionFailed', {
      datapointsToAlarm: 1,
      evaluationPeriods: 5,
      alarmDescription: `A response in ${namespace} was not stored, so a retry may run its request again. The function's log has the record id.`,
    });
  }

  watchJobs(): void {
    if (this.jobsStuck) return;
    this.jobsStuck = this.alarm('JobsStuck', {
      metric: new MathExpression({
        expression: 'MAX([stuck, overdue / 3600])',
        label: 'Stuck jobs, or hours overdue',
        period: Duration.minutes(5),
        usingMetrics: {
          stuck: metricOf(this.namespace, 'JobsStuck'),
          overdue: metricOf(this.namespace, 'JobsOverdueSeconds'),
        },
      }),
      datapointsToAlarm: 3,
      evaluationPeriods: 3,
      // A finisher that crashes or is never called reports nothing, and leaves every job unfinished.
      treatMissingData: TreatMissingData.BREACHING,
      alarmDescription: `A job in ${this.namespace} is stuck or over an hour overdue, or its finisher has not reported. Run "idempotency-layer unfinished", and read the finisher's log.`,
    });
    // Older versions of CDK do not know this property, and would drop it from the resource's props.
    (this.jobsStuck.node.defaultChild as CfnAlarm).addPropertyOverride('WarmUpConfiguration', {
      WarmUpPeriodDurationInMinutes: WARM_UP_MINUTES,
    });
  }

  private alarmOnRequests(name: MetricName, rule: AlarmRule): Alarm {
    return this.alarm(name, {
      ...rule,
      metric: metricOf(this.namespace, name, { period: Duration.minutes(1) }),
      // An API that gets no requests with a key writes no metrics, and that is no fault.
      treatMissingData: TreatMissingData.NOT_BREACHING,
    });
  }

  private alarm(name: MetricName, props: Omit<AlarmProps, 'threshold'>): Alarm {
    const alarm = new Alarm(this.scope, `${name}-${this.namespace}`, {
      ...props,
      threshold: 1,
      comparisonOperator: ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
    });
    for (const action of this.actions) alarm.addAlarmAction(action);
    return alarm;
  }
}
