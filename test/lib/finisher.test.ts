import { Aspects, CfnParameter, Duration, NestedStack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Billing, Capacity, Table, TableV2 } from 'aws-cdk-lib/aws-dynamodb';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { CfnFunction, TenancyConfig } from 'aws-cdk-lib/aws-lambda';
import { SnsDestination } from 'aws-cdk-lib/aws-lambda-destinations';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Idempotency } from '../../src/cdk.ts';
import { newApp, newFunction, newStack, templateOf } from './support/app.ts';
import { resolveTemplate, tableArn } from './support/resolve.ts';

const resolved = (stack, ssm) =>
  resolveTemplate(templateOf(stack), { ssm, names: { IdempotencyTable: 'table', Pager: 'pager' } });

const isForJobs = ({ id }) => id.includes('JobsStuck');

const DUE_INDEX = {
  IndexName: 'idemDue',
  KeySchema: [
    { AttributeName: 'idemQueue', KeyType: 'HASH' },
    { AttributeName: 'idemDueMs', KeyType: 'RANGE' },
  ],
  Projection: { ProjectionType: 'KEYS_ONLY' },
};

const queryIn = (namespace) => ({
  Effect: 'Allow',
  Action: 'dynamodb:Query',
  Resource: `${tableArn('table')}/index/idemDue`,
  Condition: { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [`${namespace}/*`] } },
});

describe('the index', () => {
  test('is added to the table of 0.2.0 in place, with or without a finisher', () => {
    const stack = newStack();
    new Idempotency(stack, 'Idempotency');
    // CloudFormation replaces a table whose logical id, key or existing attribute changes, which forgets every key.
    expect(resolved(stack).all('AWS::DynamoDB::Table')).toMatchObject([
      {
        id: 'IdempotencyTable48612DF4',
        KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }],
        AttributeDefinitions: [
          { AttributeName: 'id', AttributeType: 'S' },
          { AttributeName: 'idemQueue', AttributeType: 'S' },
          { AttributeName: 'idemDueMs', AttributeType: 'N' },
        ],
        GlobalSecondaryIndexes: [DUE_INDEX],
      },
    ]);
  });

  const partitionKey = { name: 'pk', type: 'S' };
  const billing = Billing.provisioned({
    readCapacity: Capacity.fixed(10),
    writeCapacity: Capacity.autoscaled({ maxCapacity: 10 }),
  });
  test.each([
    ['Table', (stack) => new Table(stack, 'Own', { partitionKey, billingMode: 'PAY_PER_REQUEST' })],
    ['provisioned Table', (stack) => new Table(stack, 'Own', { partitionKey })],
    ['TableV2', (stack) => new TableV2(stack, 'Own', { partitionKey })],
    ['provisioned TableV2', (stack) => new TableV2(stack, 'Own', { partitionKey, billing })],
  ])("is added once to the user's own %s, which two constructs share", (_kind, tableIn) => {
    const stack = newStack();
    const table = tableIn(stack);
    for (const id of ['One', 'Two']) new Idempotency(stack, id, { table });
    const { all } = resolved(stack);
    expect([...all('AWS::DynamoDB::Table'), ...all('AWS::DynamoDB::GlobalTable')]).toMatchObject([
      { GlobalSecondaryIndexes: [DUE_INDEX] },
    ]);
  });

  test('keeps the capacity that its owner gave it', () => {
    const stack = newStack();
    const table = new Table(stack, 'Own', { partitionKey });
    table.addGlobalSecondaryIndex({
      indexName: 'idemDue',
      partitionKey: { name: 'idemQueue', type: 'S' },
      sortKey: { name: 'idemDueMs', type: 'N' },
      projectionType: 'KEYS_ONLY',
      writeCapacity: 400,
    });
    new Idempotency(stack, 'Idempotency', { table });
    expect(resolved(stack).all('AWS::DynamoDB::Table')[0].GlobalSecondaryIndexes).toMatchObject([
      { ...DUE_INDEX, ProvisionedThroughput: { WriteCapacityUnits: 400 } },
    ]);
  });
});

function expectScheduled({ all }, { id }) {
  const [rule] = all('AWS::Events::Rule');
  expect(all('AWS::Events::Rule')).toMatchObject([
    { ScheduleExpression: 'rate(1 minute)', State: 'ENABLED', Targets: [{ Arn: id }] },
  ]);
  expect(all('AWS::Lambda::Permission')).toMatchObject([
    { FunctionName: id, Principal: 'events.amazonaws.com', SourceArn: rule.id },
  ]);
}

describe('attachFinisher', () => {
  test('gives what attach gives, the schedule, and the due jobs of one namespace', () => {
    const stack = newStack();
    const idempotency = new Idempotency(stack, 'Idempotency');
    idempotency.attach(newFunction(stack, 'Api'));
    idempotency.attachFinisher(newFunction(stack, 'Finisher'));
    const template = resolved(stack);
    const [api, finisher] = template.functions;
    expect(finisher).toMatchObject({ Layers: api.Layers, environment: api.environment });
    expect(finisher.statements).toEqual([...api.statements, queryIn('Payments')]);
    expectScheduled(template, finisher);
    expect(template.all('AWS::CloudWatch::Alarm')).toEqual([]);
  });

  test('works after fromName, with its alarm', () => {
    const owner = newStack('Owner');
    new Idempotency(owner, 'Idempotency', { name: 'payments' });
    const guest = newStack('Guest');
    const shared = Idempotency.fromName(guest, 'Shared', 'payments');
    shared.attachFinisher(newFunction(guest), { namespace: 'trips' });
    shared.addAlarms({ namespace: 'trips' });
    const template = resolved(guest, resolved(owner).published);
    expect(template.functions[0].statements).toContainEqual(queryIn('trips'));
    expectScheduled(template, template.functions[0]);
    expect(template.all('AWS::CloudWatch::Alarm').filter(isForJobs)).toHaveLength(1);
  });

  test.each([
    ['another stack of the app', (owner) => newStack('Other', owner.node.root)],
    ['a nested stack', (owner) => new NestedStack(owner, 'Other')],
  ])(
    'puts the schedule beside a function in %s, so that the owner does not depend on it',
    (_where, stackBeside) => {
      const owner = newStack('Owner');
      const other = stackBeside(owner);
      const idempotency = new Idempotency(owner, 'Idempotency', {
        table: Table.fromTableName(owner, 'Table', 'table'),
      });
      idempotency.addAlarms({ namespace: 'trips' });
      idempotency.attachFinisher(newFunction(other), { namespace: 'trips' });
      const { Parameters: _fromParent, ...own } = templateOf(other);
      const template = resolveTemplate(own);
      expectScheduled(template, template.functions[0]);
      expect(template.functions[0].statements).toContainEqual(queryIn('trips'));
      expect(resolved(owner).all('AWS::CloudWatch::Alarm')).toHaveLength(4);
      expect(owner.dependencies).toEqual([]);
    },
  );

  test.each([
    ['attach', 'attachFinisher'],
    ['attachFinisher', 'attach'],
    ['attachFinisher', 'attachFinisher'],
  ])('%s and then %s on one function is refused', (first, second) => {
    const stack = newStack();
    const [idempotency, fn] = [new Idempotency(stack, 'Idempotency'), newFunction(stack)];
    idempotency[first](fn);
    expect(() => idempotency[second](fn)).toThrow('already attached');
  });

  test.each([
    ['warns of a default namespace that no other function uses', 'Workers', undefined, 1],
    ['takes the word of a namespace that is given', 'Workers', 'Workers', 0],
    ['is quiet beside a function that is attached later', 'Api', undefined, 0],
  ])('%s', (_name, home, namespace, warnings) => {
    const app = newApp();
    const stacks = { Api: newStack('Api', app), Workers: newStack('Workers', app) };
    const idempotency = new Idempotency(stacks.Api, 'Idempotency');
    idempotency.attachFinisher(newFunction(stacks[home], 'Finisher'), { namespace });
    idempotency.attach(newFunction(stacks.Api));
    new Topic(stacks.Workers, 'SoThatItIsNotEmpty');
    const found = Annotations.fromStack(stacks[home]).findWarning(
      '*',
      Match.stringLikeRegexp('sees only the jobs'),
    );
    expect(found).toHaveLength(warnings);
  });
});

describe("a finisher's timeout", () => {
  function synthesising(timeoutIn) {
    const stack = newStack();
    new Idempotency(stack, 'Idempotency').attachFinisher(
      newFunction(stack, 'Finisher', { timeout: timeoutIn(stack) }),
    );
    return () => templateOf(stack);
  }
  const setByAspect = (timeout) => (stack) =>
    Aspects.of(stack).add({
      visit: (node) => node instanceof CfnFunction && Object.assign(node, { timeout }),
    });

  test.each([
    ["Lambda's default", () => undefined, 3],
    ['nine seconds', () => Duration.seconds(9), 9],
    ['two seconds from an aspect', setByAspect(2), 2],
  ])('is refused if it is %s', (_name, timeoutIn, seconds) => {
    expect(synthesising(timeoutIn)).toThrow(
      `[Payments/Finisher] This finisher's timeout is ${seconds} seconds`,
    );
  });

  test.each([
    ['ten seconds', () => Duration.seconds(10)],
    ['a minute from an aspect', setByAspect(60)],
    [
      'a parameter',
      (stack) => Duration.seconds(new CfnParameter(stack, 'Seconds', { type: 'Number' }).valueAsNumber),
    ],
  ])('may be %s', (_name, timeoutIn) => {
    expect(synthesising(timeoutIn)).not.toThrow();
  });
});

test.each([
  ['tenant-isolated', { tenancyConfig: TenancyConfig.PER_TENANT }],
  ['a durable function', { durableConfig: { executionTimeout: Duration.minutes(10) } }],
])('a finisher that is %s is refused, though a route may be', (kind, props) => {
  function synthesising(method) {
    const stack = newStack();
    new Idempotency(stack, 'Idempotency')[method](newFunction(stack, 'Function', props));
    return () => templateOf(stack);
  }
  expect(synthesising('attachFinisher')).toThrow(`[Payments/Function] This finisher is ${kind}`);
  expect(synthesising('attach')).not.toThrow();
});

describe("a finisher's events", () => {
  const BRIEF = { MaximumEventAgeInSeconds: 120, MaximumRetryAttempts: 0 };

  function eventSettings({ propsIn = () => ({}), afterwards = () => {} }) {
    const stack = newStack();
    const idempotency = new Idempotency(stack, 'Idempotency');
    const finisher = newFunction(stack, 'Finisher', propsIn(stack));
    idempotency.attachFinisher(finisher);
    const woken = afterwards(finisher) ?? finisher;
    for (const id of ['One', 'Two']) idempotency.attach(newFunction(stack, id), { finisher: woken });
    return resolved(stack).all('AWS::Lambda::EventInvokeConfig');
  }

  test("last two minutes and are not retried, and a route's are left alone", () => {
    expect(eventSettings({})).toMatchObject([
      { ...BRIEF, FunctionName: expect.stringMatching(/^Finisher/), Qualifier: '$LATEST' },
    ]);
  });

  test('do so too through the alias that is woken', () => {
    const settings = eventSettings({ afterwards: (finisher) => finisher.addAlias('live') });
    expect(settings).toMatchObject([BRIEF, BRIEF]);
    expect(settings.filter(({ Qualifier }) => Qualifier === '$LATEST')).toHaveLength(1);
  });

  test('are set once if $LATEST is woken', () => {
    expect(eventSettings({ afterwards: (finisher) => finisher.latestVersion })).toMatchObject([BRIEF]);
  });

  test('keep the destination that the function was made with', () => {
    const propsIn = (stack) => ({ onFailure: new SnsDestination(new Topic(stack, 'Pager')) });
    expect(eventSettings({ propsIn })).toMatchObject([
      { ...BRIEF, DestinationConfig: { OnFailure: { Destination: 'pager' } } },
    ]);
  });

  test('keep an age that is set after attachFinisher', () => {
    const afterwards = (finisher) => finisher.configureAsyncInvoke({ maxEventAge: Duration.minutes(5) });
    expect(eventSettings({ afterwards })).toMatchObject([{ ...BRIEF, MaximumEventAgeInSeconds: 300 }]);
  });
});

test('grantFinisher gives a role the due jobs, and makes no schedule', () => {
  const stack = newStack();
  const role = new Role(stack, 'Task', { assumedBy: new ServicePrincipal('ecs-tasks.amazonaws.com') });
  const environment = new Idempotency(stack, 'Idempotency').grantFinisher(role, { namespace: 'trips' });
  const { all } = resolved(stack);
  expect(environment).toMatchObject({ IDEMPOTENCY_NAMESPACE: 'trips' });
  expect(all('AWS::IAM::Policy')[0].PolicyDocument.Statement).toContainEqual(queryIn('trips'));
  expect(all('AWS::Events::Rule')).toEqual([]);
});

describe('the alarm for stuck jobs', () => {
  test.each(['before', 'after'])('is made once when addAlarms comes %s two finishers', (order) => {
    const stack = newStack();
    const idempotency = new Idempotency(stack, 'Idempotency');
    const addAlarms = () => idempotency.addAlarms({ actions: [new SnsAction(new Topic(stack, 'Pager'))] });
    let alarms = order === 'before' ? addAlarms() : undefined;
    for (const id of ['One', 'Two']) idempotency.attachFinisher(newFunction(stack, id));
    idempotency.attach(newFunction(stack));
    alarms ??= addAlarms();

    const made = resolved(stack).all('AWS::CloudWatch::Alarm');
    expect(made.filter(isForJobs)).toMatchObject([
      {
        id: stack.resolve(alarms.jobsStuck.alarmName).Ref,
        Metrics: [
          { Expression: 'MAX([stuck, overdue / 3600])' },
          ...Object.entries({ stuck: 'JobsStuck', overdue: 'JobsOverdueSeconds' }).map(
            ([Id, MetricName]) => ({
              Id,
              MetricStat: {
                Metric: {
                  Namespace: 'IdempotencyLayer',
                  MetricName,
                  Dimensions: [{ Name: 'Namespace', Value: 'Payments' }],
                },
                Stat: 'Maximum',
                Period: 300,
              },
            }),
          ),
        ],
        Threshold: 1,
        ComparisonOperator: 'GreaterThanOrEqualToThreshold',
        TreatMissingData: 'breaching',
        WarmUpConfiguration: { WarmUpPeriodDurationInMinutes: 30 },
        AlarmActions: ['pager'],
      },
    ]);
  });

  test.each([{ namespace: 'trips' }, { metrics: false }])(
    'is not made for a finisher with %j, since it would never be quiet',
    (options) => {
      const stack = newStack();
      const idempotency = new Idempotency(stack, 'Idempotency');
      idempotency.attachFinisher(newFunction(stack), options);
      expect(idempotency.addAlarms().jobsStuck).toBeUndefined();
    },
  );
});
