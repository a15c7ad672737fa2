import { Annotations } from 'aws-cdk-lib';
import type { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { Rule } from 'aws-cdk-lib/aws-events';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import { type IFunction, type ILayerVersion, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { DEFAULT_METRICS_NAMESPACE, type MetricName } from '../src/core/call/metrics.ts';
import { accessTo, accessToDueJobs, type StorageAddress } from './access.ts';
import { allowWakeUp, scheduleFinisher, unqualified } from './finisher.ts';
import { checkFunction } from './function.ts';
import { addLayer } from './layer.ts';
import { type IdempotencyAlarms, metricOf, NamespaceAlarms } from './monitoring.ts';
import { namespaceOf } from './namespace.ts';
import {
  type AlarmOptions,
  type AttachFinisherOptions,
  type AttachOptions,
  type AttachWithFinisherOptions,
  checkOptionsOf,
  type GrantOptions,
  type IdempotencyMetricOptions,
  type Method,
} from './options.ts';
import { checkName } from './parameters.ts';
import { checkFinisherReach } from './reach.ts';

/** A function or role that was given a namespace. */
interface Member {
  readonly store: IdempotencyBase | string;
  readonly namespace: string;
  readonly metrics: boolean;
  readonly isFinisher: boolean;
  readonly environment: Record<string, string>;
}

const attached = new WeakMap<IFunction, Member>();

/** The methods that `new Idempotency()` and `Idempotency.fromName()` have in common. */
export abstract class IdempotencyBase extends Construct {
  private readonly members: Member[] = [];
  private readonly alarms = new Map<string, NamespaceAlarms>();
  private assumedNamespace: string | undefined;

  /** Equal for constructs with one table: an owner and each `fromName` of it have their `name` in common. */
  private readonly store: IdempotencyBase | string;

  constructor(scope: Construct, id: string, name: string | undefined) {
    super(scope, id);
    if (name !== undefined) checkName(this, name);
    this.store = name ?? this;
    this.node.addValidation({ validate: () => this.silentMetrics() });
  }

  /** The table and the bucket, in a form that the stack of `user` can refer to. */
  protected abstract storageFor(user: Construct): StorageAddress;

  protected abstract layerFor(fn: LambdaFunction): ILayerVersion;

  /** Gives `fn` the layer, the environment, and access to its own namespace in the table and the bucket. */
  attach(fn: LambdaFunction, options: AttachWithFinisherOptions = {}): void {
    const { namespace } = this.equip('attach', fn, options);
    const { finisher } = options;
    if (!finisher) return;
    checkFinisherReach(fn, finisher);
    allowWakeUp(fn, finisher);
    fn.node.addValidation({ validate: () => this.finisherProblems(finisher, namespace) });
  }

  /**
   * Attaches a function whose handler is a `finisher`. This does what `attach` does, lets the function query the
   * due jobs of its namespace, and invokes it every minute. If `addAlarms` covers that namespace, it also adds the
   * alarm for stuck jobs. Unless the function says otherwise, its events last two minutes and are not retried.
   * The function's timeout must be at least 10 seconds, and longer than its longest job.
   *
   * @returns the schedule
   */
  attachFinisher(fn: LambdaFunction, options: AttachFinisherOptions = {}): Rule {
    this.equip('attachFinisher', fn, options);
    return scheduleFinisher(fn);
  }

  /**
   * Gives a role access to one namespace in the table and the bucket, and returns the environment variables
   * for the code that runs under it. Use this where there are no layers, as in a container or a Web Function.
   *
   * @example
   * task.addContainer('App', { image, environment: idempotency.grant(task.taskRole) });
   */
  grant(grantee: IGrantable, options: GrantOptions = {}): Record<string, string> {
    return this.admit('grant', grantee, options).environment;
  }

  /** Does what `grant` does, and lets the role query due jobs. Use it for a server that calls a `finisher` on a timer. */
  grantFinisher(grantee: IGrantable, options: AttachOptions = {}): Record<string, string> {
    return this.admit('grantFinisher', grantee, options).environment;
  }

  /** Adds one namespace's alarms: for a store that fails, responses that were not stored, and stuck or overdue jobs. */
  addAlarms({ namespace, actions = [] }: AlarmOptions = {}): IdempotencyAlarms {
    const watched = this.watched(namespace);
    const alarms = new NamespaceAlarms(this, watched, actions);
    this.alarms.set(watched, alarms);
    this.watchFinishers();
    return alarms;
  }

  /**
   * Any metric of one namespace. The default statistic is the maximum for `JobsStuck` and `JobsOverdueSeconds`,
   * the p99 for `StoreLatency`, and the sum for the rest.
   */
  metric(name: MetricName, { namespace, ...options }: IdempotencyMetricOptions = {}): Metric {
    return metricOf(this.watched(namespace), name, options);
  }

  /** Requests with an idempotency key whose handler ran, and whose key was not released afterwards. */
  metricExecuted(options?: IdempotencyMetricOptions): Metric {
    return this.metric('Executed', options);
  }

  /** Repeated requests that got the stored response. */
  metricReplayed(options?: IdempotencyMetricOptions): Metric {
    return this.metric('Replayed', options);
  }

  /** Requests refused because the store failed or is set up wrongly. */
  metricStoreUnavailable(options?: IdempotencyMetricOptions): Metric {
    return this.metric('StoreUnavailable', options);
  }

  /** Responses that were sent but not stored. */
  metricCompletionFailed(options?: IdempotencyMetricOptions): Metric {
    return this.metric('CompletionFailed', options);
  }

  /** Requests to a protected method that had no key, refused or not. Once there are none, `required` is safe. */
  metricKeyMissing(options?: IdempotencyMetricOptions): Metric {
    return this.metric('KeyMissing', options);
  }

  /** Requests whose handler answered only because the mode is `observe` or `off`. */
  metricUnprotected(options?: IdempotencyMetricOptions): Metric {
    return this.metric('Unprotected', options);
  }

  /** Milliseconds that a request spent in the store. */
  metricStoreLatency(options?: IdempotencyMetricOptions): Metric {
    return this.metric('StoreLatency', options);
  }

  private equip(method: Method, fn: LambdaFunction, options: AttachWithFinisherOptions): Member {
    if (!fn?.addEnvironment)
      throw new Error(
        `${this.node.path}: ${method} takes a function that this app defines, because an alias or an imported function cannot be given a layer or an environment. In that function's own app, use Idempotency.fromName if it is in this account and Region, or else a construct of its own.`,
      );
    // A second call would add the layer twice, which Lambda refuses only at deployment.
    if (attached.has(fn))
      throw new Error(
        `${fn.node.path} is already attached. Call attach or attachFinisher only once for each function.`,
      );
    const member = this.admit(method, fn, options);
    for (const [name, value] of Object.entries(member.environment)) fn.addEnvironment(name, value);
    if (options.layer !== false) addLayer(fn, options.layer ?? this.layerFor(fn), options.mode);
    attached.set(fn, member);
    return member;
  }

  private admit(method: Method, grantee: IGrantable, options: GrantOptions): Member {
    checkOptionsOf(this, method, options);
    const { metrics = true, mode } = options;
    const isFinisher = method.endsWith('Finisher');
    if (grantee instanceof LambdaFunction) checkFunction(grantee, { metrics, isFinisher });
    const { grantPrincipal } = grantee;
    const user = [grantee, grantPrincipal, this].find(Construct.isConstruct) as Construct;
    const namespace = namespaceOf(user, options.namespace);
    const storage = this.storageFor(user);
    const statements = accessTo(storage, namespace);
    if (isFinisher) statements.push(accessToDueJobs(storage, namespace));
    for (const statement of statements) {
      if (grantPrincipal.addToPrincipalPolicy(statement).statementAdded) continue;
      throw new Error(
        `${this.node.path}: ${grantPrincipal} cannot be granted access, because it has no policy of its own. Pass a role of this account, such as one from Role.fromRoleArn.`,
      );
    }
    const environment = {
      IDEMPOTENCY_TABLE: storage.tableName,
      IDEMPOTENCY_BUCKET: storage.bucketName,
      IDEMPOTENCY_NAMESPACE: namespace,
      ...(metrics && { IDEMPOTENCY_METRICS_NAMESPACE: DEFAULT_METRICS_NAMESPACE }),
      ...(mode && { IDEMPOTENCY_MODE: mode }),
    };
    const member = { store: this.store, namespace, metrics, isFinisher, environment };
    this.members.push(member);
    this.watchFinishers();
    if (isFinisher && options.namespace === undefined)
      user.node.addValidation({ validate: () => this.warnOfIdleFinisher(user, namespace) });
    return member;
  }

  /** Any other function would accept the invocation, and then not find the job. */
  private finisherProblems(finisher: IFunction, namespace: string): string[] {
    const { path } = finisher.node;
    const member = attached.get(unqualified(finisher));
    if (!member?.isFinisher || member.store !== this.store)
      return [
        `${path} was passed as "finisher", but it is not a finisher of ${this.node.path}. Pass that function to attachFinisher of the same construct.`,
      ];
    if (member.namespace === namespace) return [];
    return [
      `This function stores its jobs in the namespace "${namespace}", but its finisher ${path} runs only the jobs of "${member.namespace}". Pass the same namespace to attach and attachFinisher.`,
    ];
  }

  private watchFinishers(): void {
    for (const { namespace, metrics, isFinisher } of this.members)
      if (isFinisher && metrics) this.alarms.get(namespace)?.watchJobs();
  }

  /**
   * A finisher in a stack of its own takes that stack's name, and would report no fault while the API's jobs
   * wait in another namespace. One function may serve as both, so this only warns.
   */
  private warnOfIdleFinisher(finisher: Construct, namespace: string): string[] {
    if (this.members.some((member) => member.namespace === namespace && !member.isFinisher)) return [];
    Annotations.of(finisher).addWarningV2(
      'idempotency-layer:finisherNamespace',
      `This finisher sees only the jobs of the namespace "${namespace}", and no other function or role of this construct uses that namespace. Pass it the namespace of the functions that start its jobs.`,
    );
    return [];
  }

  private watched(given: string | undefined): string {
    const namespace = namespaceOf(this, given);
    if (given === undefined) this.assumedNamespace = namespace;
    return namespace;
  }

  /** An alarm on a namespace that nothing writes would stay green for ever, so it is refused. */
  private silentMetrics(): string[] {
    const namespace = this.assumedNamespace;
    const isWritten = this.members.some((member) => member.namespace === namespace && member.metrics);
    if (namespace === undefined || isWritten) return [];
    return [
      `No function or role of this construct writes metrics in the namespace "${namespace}", so its alarms and graphs would show nothing. Pass your functions' namespace to addAlarms and to the metric methods, and leave their "metrics" option on.`,
    ];
  }
}
