import { randomUUID } from 'node:crypto';
import { CfnParameter, Duration, NestedStack, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Table, TableV2 } from 'aws-cdk-lib/aws-dynamodb';
import { ArnPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Alias, Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Idempotency } from '../../src/cdk.ts';
import { newApp, newFunction, newStack, templateOf } from './support/app.ts';
import { allows } from './support/iam.ts';
import { ACCOUNT, REGION, resolveTemplate, tableArn } from './support/resolve.ts';

const KEYS = Object.fromEntries(
  ['ours', 'another', 'for-table', 'for-bucket'].map((id) => [id, randomUUID()]),
);
const keyArn = (id) => `arn:aws:kms:${REGION}:${ACCOUNT}:key/${KEYS[id]}`;
const keyIn = (stack, id) => Key.fromKeyArn(stack, id, keyArn(id));
const RETAINED = { DeletionPolicy: 'Retain', UpdateReplacePolicy: 'Retain' };

function existingIn(stack) {
  return {
    table: Table.fromTableAttributes(stack, 'Table', {
      tableName: 'old-table',
      encryptionKey: keyIn(stack, 'for-table'),
    }),
    bucket: Bucket.fromBucketAttributes(stack, 'Bucket', {
      bucketName: 'old-bucket',
      encryptionKey: keyIn(stack, 'for-bucket'),
    }),
  };
}

/** A stack with the construct and one attached function. */
function deployed(propsIn = () => ({}), options = undefined) {
  const stack = newStack();
  new Idempotency(stack, 'Idempotency', propsIn(stack)).attach(newFunction(stack), options);
  return resolveTemplate(templateOf(stack));
}

function guestOf(owner, name) {
  const stack = newStack('Guest');
  const shared = Idempotency.fromName(stack, 'Shared', name);
  for (const id of ['One', 'Two']) shared.attach(newFunction(stack, id));
  return resolveTemplate(templateOf(stack), { ssm: owner.published });
}

/** What a function may do with a key, by the service that it goes through. */
async function keyUses({ statements }, id) {
  const uses = [];
  for (const service of ['dynamodb', 's3', 'direct']) {
    const context = service === 'direct' ? {} : { 'kms:ViaService': `${service}.${REGION}.amazonaws.com` };
    for (const action of ['kms:Decrypt', 'kms:GenerateDataKey', 'kms:Encrypt'])
      if (await allows(statements, { action, resource: keyArn(id), context }))
        uses.push(`${service} ${action}`);
  }
  return uses;
}

describe('by default', () => {
  let stack;
  beforeAll(() => {
    stack = deployed();
  });

  test('the table is on demand, expires records and is retained', () => {
    expect(stack.all('AWS::DynamoDB::Table')).toMatchObject([
      {
        KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }],
        BillingMode: 'PAY_PER_REQUEST',
        TimeToLiveSpecification: { AttributeName: 'expiration', Enabled: true },
        ...RETAINED,
      },
    ]);
  });

  test('the bucket is private, TLS only and unversioned, outlasts the records and is retained', () => {
    const [bucket] = stack.all('AWS::S3::Bucket');
    expect(bucket).toMatchObject({
      LifecycleConfiguration: { Rules: [{ ExpirationInDays: 31, Status: 'Enabled' }] },
      ...RETAINED,
    });
    expect(Object.values(bucket.PublicAccessBlockConfiguration)).toEqual([true, true, true, true]);
    expect(bucket.VersioningConfiguration).toBeUndefined();
    expect(stack.all('AWS::S3::BucketPolicy')[0].PolicyDocument.Statement).toMatchObject([
      { Effect: 'Deny', Action: 's3:*', Condition: { Bool: { 'aws:SecureTransport': 'false' } } },
    ]);
  });

  test('the layer suits both architectures, keeps old versions and is not shared or published', () => {
    expect(stack.all('AWS::Lambda::LayerVersion')).toMatchObject([
      {
        CompatibleArchitectures: ['arm64', 'x86_64'],
        CompatibleRuntimes: expect.arrayContaining(['nodejs22.x', 'nodejs24.x']),
        ...RETAINED,
      },
    ]);
    expect(stack.all('AWS::Lambda::LayerVersionPermission')).toEqual([]);
    expect(stack.published).toEqual({});
  });

  test('a function gets the layer and the environment', () => {
    expect(stack.functions[0].Layers).toEqual([stack.all('AWS::Lambda::LayerVersion')[0].id]);
    expect(stack.functions[0].environment).toEqual({
      IDEMPOTENCY_TABLE: stack.all('AWS::DynamoDB::Table')[0].id,
      IDEMPOTENCY_BUCKET: stack.all('AWS::S3::Bucket')[0].id,
      IDEMPOTENCY_NAMESPACE: 'Payments',
      IDEMPOTENCY_METRICS_NAMESPACE: 'IdempotencyLayer',
    });
  });
});

test.each([
  [Duration.minutes(5), 2],
  [Duration.hours(25), 3],
  [Duration.days(90), 91],
])('with a retention of %s, objects last %i days', (retention, days) => {
  const [bucket] = deployed(() => ({ retention })).all('AWS::S3::Bucket');
  expect(bucket.LifecycleConfiguration.Rules[0].ExpirationInDays).toBe(days);
});

test('metrics can be left off', () => {
  const { environment } = deployed(undefined, { metrics: false }).functions[0];
  expect(environment).not.toHaveProperty('IDEMPOTENCY_METRICS_NAMESPACE');
});

test('a key encrypts the table and the bucket, and works through them alone, from other stacks too', async () => {
  const owner = deployed((stack) => ({ name: 'payments', encryptionKey: keyIn(stack, 'ours') }));
  expect(owner.all('AWS::DynamoDB::Table')[0].SSESpecification.KMSMasterKeyId).toBe(keyArn('ours'));
  expect(owner.all('AWS::S3::Bucket')[0].BucketEncryption.ServerSideEncryptionConfiguration).toEqual([
    {
      BucketKeyEnabled: true,
      ServerSideEncryptionByDefault: { SSEAlgorithm: 'aws:kms', KMSMasterKeyID: keyArn('ours') },
    },
  ]);
  for (const fn of [owner.functions[0], guestOf(owner, 'payments').functions[0]]) {
    expect(await keyUses(fn, 'ours')).toEqual([
      'dynamodb kms:Decrypt',
      's3 kms:Decrypt',
      's3 kms:GenerateDataKey',
    ]);
    expect(await keyUses(fn, 'another')).toEqual([]);
  }
});

test('an existing table and bucket are used, each with its own key, from other stacks too', async () => {
  const owner = deployed((stack) => ({ name: 'payments', ...existingIn(stack) }));
  expect([...owner.all('AWS::DynamoDB::Table'), ...owner.all('AWS::S3::Bucket')]).toEqual([]);
  for (const fn of [owner.functions[0], guestOf(owner, 'payments').functions[0]]) {
    expect(fn.environment).toMatchObject({
      IDEMPOTENCY_TABLE: 'old-table',
      IDEMPOTENCY_BUCKET: 'old-bucket',
    });
    expect(fn.statements).toContainEqual(expect.objectContaining({ Resource: tableArn('old-table') }));
    expect(await keyUses(fn, 'for-table')).toEqual(['dynamodb kms:Decrypt']);
    expect(await keyUses(fn, 'for-bucket')).toEqual(['s3 kms:Decrypt', 's3 kms:GenerateDataKey']);
  }
});

describe('across stacks', () => {
  test("fromName gives the owner's layer, table and bucket under the guest's namespace, with no export", async () => {
    const owner = deployed(() => ({ name: 'payments' }));
    const guest = guestOf(owner, 'payments');
    const { Layers, environment } = owner.functions[0];
    const expected = { Layers, environment: { ...environment, IDEMPOTENCY_NAMESPACE: 'Guest' } };
    expect(guest.functions).toMatchObject([expected, expected]);
    expect(await keyUses(guest.functions[0], 'ours')).toEqual([]);
    expect(owner.outputs).toBeUndefined();
    expect(() => guestOf(owner, 'other')).toThrow('Nothing has published /idempotency-layer/other/');
  });

  test('functions in another stack of the app share a copy of the layer, so that it is never exported', () => {
    const app = newApp();
    const [owner, other] = [newStack('Owner', app), newStack('Other', app)];
    const idempotency = new Idempotency(owner, 'Idempotency');
    for (const id of ['One', 'Two']) idempotency.attach(newFunction(other, id));

    const layers = resolveTemplate(templateOf(other)).all('AWS::Lambda::LayerVersion');
    expect(layers).toMatchObject([
      { Content: resolveTemplate(templateOf(owner)).all('AWS::Lambda::LayerVersion')[0].Content },
    ]);
    expect(Object.keys(templateOf(owner).Outputs).filter((id) => id.includes('Layer'))).toEqual([]);
  });

  test("a function in a nested stack takes the top-level stack's name", () => {
    const top = newStack('Top');
    const nested = new NestedStack(new NestedStack(top, 'Outer'), 'Inner');
    new Idempotency(nested, 'Idempotency').attach(newFunction(nested));
    expect(resolveTemplate(templateOf(nested)).functions[0].environment.IDEMPOTENCY_NAMESPACE).toBe('Top');
  });

  test('accounts and an organisation keep their use of old layer versions', () => {
    const shareLayerWith = { accountIds: ['444455556666'], organizationId: 'o-a1b2c3d4e5' };
    const kept = {
      Action: 'lambda:GetLayerVersion',
      UpdateReplacePolicy: 'Retain',
      DeletionPolicy: 'Delete',
    };
    expect(deployed(() => ({ shareLayerWith })).all('AWS::Lambda::LayerVersionPermission')).toMatchObject([
      { ...kept, Principal: '444455556666' },
      { ...kept, Principal: '*', OrganizationId: 'o-a1b2c3d4e5' },
    ]);
  });
});

describe('grant', () => {
  const ROLE_ARN = `arn:aws:iam::${ACCOUNT}:role/existing`;

  test("an imported role gets a policy, under its own stack's name and with no layer", async () => {
    const app = newApp();
    const [owner, other] = [newStack('Owner', app), newStack('Other', app)];
    const idempotency = new Idempotency(owner, 'Idempotency', existingIn(owner));
    expect(idempotency.grant(Role.fromRoleArn(other, 'Role', ROLE_ARN), { metrics: false })).toEqual({
      IDEMPOTENCY_TABLE: 'old-table',
      IDEMPOTENCY_BUCKET: 'old-bucket',
      IDEMPOTENCY_NAMESPACE: 'Other',
    });
    const { all, statementsOf } = resolveTemplate(templateOf(other));
    expect(await keyUses({ statements: statementsOf('existing') }, 'for-table')).toEqual([
      'dynamodb kms:Decrypt',
    ]);
    expect(all('AWS::Lambda::LayerVersion')).toEqual([]);
  });

  test('is enough for the default alarms', () => {
    const stack = newStack();
    const idempotency = new Idempotency(stack, 'Idempotency');
    idempotency.grant(Role.fromRoleArn(stack, 'Role', ROLE_ARN));
    idempotency.addAlarms();
    expect(resolveTemplate(templateOf(stack)).all('AWS::CloudWatch::Alarm')).toHaveLength(3);
  });

  test('refuses a principal that would be granted nothing', () => {
    const idempotency = new Idempotency(newStack(), 'Idempotency');
    expect(() => idempotency.grant(new ArnPrincipal(ROLE_ARN))).toThrow('Role.fromRoleArn');
  });
});

describe('monitoring', () => {
  test.each([
    ['Executed', 'Sum'],
    ['Replayed', 'Sum'],
    ['StoreUnavailable', 'Sum'],
    ['CompletionFailed', 'Sum'],
    ['KeyMissing', 'Sum'],
    ['Unprotected', 'Sum'],
    ['StoreLatency', 'p99'],
  ])('metric%s is a %s, unless told otherwise', (metricName, statistic) => {
    const idempotency = Idempotency.fromName(newStack(), 'Shared', 'payments');
    const metric = (options) => idempotency[`metric${metricName}`](options);
    expect(metric()).toMatchObject({
      namespace: 'IdempotencyLayer',
      metricName,
      statistic,
      dimensions: { Namespace: 'Payments' },
    });
    expect(metric({ namespace: 'orders', statistic: 'Maximum' })).toMatchObject({
      namespace: 'IdempotencyLayer',
      statistic: 'Maximum',
      dimensions: { Namespace: 'orders' },
    });
  });

  test('each namespace gets its alarms, with their actions', () => {
    const stack = newStack();
    const idempotency = new Idempotency(stack, 'Idempotency');
    const actions = [new SnsAction(new Topic(stack, 'Pager'))];
    idempotency.addAlarms({ actions });
    idempotency.addAlarms({ actions, namespace: 'orders' });
    idempotency.attach(newFunction(stack));
    const { all } = resolveTemplate(templateOf(stack), { names: { Pager: 'pager' } });
    expect(all('AWS::CloudWatch::Alarm')).toMatchObject(
      ['Payments', 'orders'].flatMap((Value) =>
        ['StoreUnavailable', 'StoreFailures', 'CompletionFailed'].map((MetricName) => ({
          MetricName,
          Dimensions: [{ Value }],
          AlarmActions: ['pager'],
          TreatMissingData: 'notBreaching',
        })),
      ),
    );
  });

  test.each([{ namespace: 'orders' }, { metrics: false }])(
    'default alarms are refused after only attach(fn, %j)',
    (options) => {
      const stack = newStack();
      const idempotency = new Idempotency(stack, 'Idempotency');
      idempotency.attach(newFunction(stack), options);
      idempotency.addAlarms();
      expect(() => templateOf(stack)).toThrow('writes metrics in the namespace "Payments"');
    },
  );
});

describe('mistakes are refused at synthesis', () => {
  const tokenIn = (stack, type) => new CfnParameter(stack, 'Given', { type });

  test.each([
    ['the name "a/b"', () => ({ name: 'a/b' })],
    ['the name ""', () => ({ name: '' })],
    ['twelve digits, not "*"', () => ({ shareLayerWith: { accountIds: ['*'] } })],
    ['organizationId takes an id', () => ({ shareLayerWith: { organizationId: '' } })],
    ['retention cannot change', (stack) => ({ ...existingIn(stack), retention: Duration.days(2) })],
    [
      'retention cannot be a token',
      (stack) => ({ retention: Duration.days(tokenIn(stack, 'Number').valueAsNumber) }),
    ],
    [
      'encryptionKey cannot change',
      (stack) => ({ ...existingIn(stack), encryptionKey: keyIn(stack, 'ours') }),
    ],
    ['its alias', (stack) => ({ encryptionKey: Alias.fromAliasName(stack, 'Alias', 'alias/ours') })],
  ])('%s', (message, propsIn) => {
    expect(() => deployed(propsIn)).toThrow(message);
  });

  test('a global table that is strongly consistent, and no other', () => {
    function using(multiRegionConsistency) {
      const stack = new Stack(newApp(), 'Payments', { env: { account: ACCOUNT, region: REGION } });
      const table = new TableV2(stack, 'Table', {
        partitionKey: { name: 'id', type: 'S' },
        replicas: [{ region: 'us-east-2' }, { region: 'us-west-2' }],
        multiRegionConsistency,
      });
      return () => new Idempotency(stack, 'Idempotency', { table });
    }
    expect(using('STRONG')).toThrow('no transactions');
    expect(using('EVENTUAL')).not.toThrow();
  });

  test('a namespace that would widen the policy, or might', () => {
    const stack = newStack();
    const [idempotency, fn] = [new Idempotency(stack, 'Idempotency'), newFunction(stack)];
    for (const namespace of ['', '*', 'a/b', 'a?', 'a'.repeat(129), tokenIn(stack, 'String').valueAsString]) {
      expect(() => idempotency.attach(fn, { namespace })).toThrow('is not valid');
    }
  });

  test('a second attach', () => {
    const stack = newStack();
    const own = new Idempotency(stack, 'Idempotency', { removalPolicy: RemovalPolicy.DESTROY });
    for (const idempotency of [own, Idempotency.fromName(stack, 'Shared', 'payments')]) {
      const { id } = idempotency.node;
      const fn = newFunction(stack, `New${id}`);
      idempotency.attach(fn);
      expect(() => idempotency.attach(fn)).toThrow('already attached');
    }
  });
});
