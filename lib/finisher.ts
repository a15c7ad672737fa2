import { Aspects, Duration, Names } from 'aws-cdk-lib';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction as LambdaTarget } from 'aws-cdk-lib/aws-events-targets';
import { Policy, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { CfnEventInvokeConfig, IFunction, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';

/** Long enough to outlast one pass of a minute. A job whose wake-up is dropped stays due for the next pass. */
const EVENT_AGE_SECONDS = 120;

export function scheduleFinisher(finisher: LambdaFunction): Rule {
  dropOldEvents(finisher);
  return new Rule(finisher, 'FinisherSchedule', {
    description: 'Finishes the jobs that their clients left',
    schedule: Schedule.rate(Duration.minutes(1)),
    targets: [new LambdaTarget(finisher)],
  });
}

/**
 * Lambda keeps a throttled event for six hours, so under capped concurrency the passes would wait behind old
 * wake-ups. A function may be configured only once, so this waits for synthesis and fills in what is still unset.
 */
function dropOldEvents(finisher: IFunction): void {
  const ownConfig = () => finisher.node.tryFindChild('EventInvokeConfig')?.node.defaultChild;
  Aspects.of(finisher).add({
    visit(node) {
      if (node !== finisher) return;
      if (!ownConfig()) finisher.configureAsyncInvoke({});
      const config = ownConfig() as CfnEventInvokeConfig;
      config.maximumEventAgeInSeconds ??= EVENT_AGE_SECONDS;
      config.maximumRetryAttempts ??= 0;
    },
  });
}

/** Lets `fn` invoke `finisher`, and tells it the name to invoke. */
export function allowWakeUp(fn: LambdaFunction, finisher: IFunction): void {
  fn.addEnvironment('IDEMPOTENCY_FINISHER', finisher.functionName);
  // An alias has settings of its own, but `$LATEST` shares the function's.
  dropOldEvents('version' in finisher && finisher.version === '$LATEST' ? unqualified(finisher) : finisher);
  // A function depends on its role's default policy. If the two share a role, that policy cannot name the finisher.
  const policy = new Policy(fn, 'WakeFinisher', {
    // The default name lacks the stack's, so two stacks that share a role would overwrite each other's policy.
    policyName: `${Names.uniqueResourceName(fn, { maxLength: 100 })}WakeFinisher`,
    statements: [
      new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [finisher.functionArn] }),
    ],
  });
  fn.role?.attachInlinePolicy(policy);
}

/** The function that an alias or a version belongs to, or else `fn` itself. */
export function unqualified(fn: IFunction): IFunction {
  return 'lambda' in fn ? (fn.lambda as IFunction) : fn;
}
