import { Stack } from 'aws-cdk-lib';
import { Table, TableV2 } from 'aws-cdk-lib/aws-dynamodb';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { apiGatewayEndpoint } from '../../sample/verify/api-keys.ts';
import { Idempotency } from '../../src/cdk.ts';
import { newApp, newFunction, templateOf, warningsIn } from './support/app.ts';
import { ACCOUNT, REGION, tableArn } from './support/resolve.ts';

const HOME = { account: ACCOUNT, region: REGION };
const OTHER_ACCOUNT = { ...HOME, account: '444455556666' };
const OTHER_REGION = { ...HOME, region: 'eu-west-1' };
const partitionKey = { name: 'id', type: 'S' };

const homeStack = () => new Stack(newApp(), 'Owner', { env: HOME });

function twoStacks(env, props = {}) {
  const app = newApp();
  return [new Stack(app, 'Owner', { env: HOME, ...props }), new Stack(app, 'Guest', { env, ...props })];
}

describe('a function is refused by name', () => {
  test.each([
    ['account', OTHER_ACCOUNT, {}],
    ['Region', OTHER_REGION, {}],
    ['Region that CDK could refer to', OTHER_REGION, { crossRegionReferences: true }],
  ])('in another %s', (_name, env, props) => {
    const [owner, guest] = twoStacks(env, props);
    const [idempotency, fn] = [new Idempotency(owner, 'Idempotency'), newFunction(guest)];
    for (const method of ['attach', 'attachFinisher', 'grant'])
      expect(() => idempotency[method](fn)).toThrow(
        'Guest/Function is not in the account and Region of its table Owner/Idempotency/Table',
      );
  });

  test.each([OTHER_ACCOUNT, OTHER_REGION])('if its finisher is in %j', (env) => {
    const [owner, guest] = twoStacks(env);
    const finisher = newFunction(guest);
    new Idempotency(guest, 'Idempotency').attachFinisher(finisher);
    expect(() => new Idempotency(owner, 'Idempotency').attach(newFunction(owner), { finisher })).toThrow(
      'Owner/Function is not in the account and Region of its finisher Guest/Function',
    );
  });

  test('in another account, though the names of the table and the bucket would resolve there', () => {
    const [owner, guest] = twoStacks(OTHER_ACCOUNT);
    const table = new Table(owner, 'Table', { partitionKey, tableName: 'keys' });
    const bucket = new Bucket(owner, 'Bucket', { bucketName: 'responses' });
    const idempotency = new Idempotency(owner, 'Idempotency', { table, bucket });
    const fn = newFunction(guest);
    expect(() => idempotency.attach(fn)).toThrow('is not in the account');
    expect(() => idempotency.grant(fn.role)).toThrow('is not in the account');
  });

  test('in a stack without the env of the construct', () => {
    const [owner, guest] = twoStacks(undefined);
    expect(() => new Idempotency(owner, 'Idempotency').attach(newFunction(guest))).toThrow(
      'Guest/Function cannot refer to its table and bucket',
    );
  });

  test("if an imported table's ARN is elsewhere", () => {
    function attaching(arn) {
      const stack = homeStack();
      const table = Table.fromTableArn(stack, 'Table', arn);
      return () => new Idempotency(stack, 'Idempotency', { table }).attach(newFunction(stack));
    }
    const arn = tableArn('keys');
    for (const elsewhere of [arn.replace(REGION, 'eu-west-1'), arn.replace(ACCOUNT, '444455556666')])
      expect(attaching(elsewhere)).toThrow(`is not in the account and Region of its table ${elsewhere}`);
    expect(attaching(arn)).not.toThrow();
  });
});

test('a function in another stack of the same env is attached', () => {
  const [owner, guest] = twoStacks(HOME);
  new Idempotency(owner, 'Idempotency').attach(newFunction(guest));
  expect(JSON.stringify(templateOf(guest))).toContain('Fn::ImportValue');
});

describe('a table', () => {
  const WARNED = ['idempotency-layer:replicas'];
  const replica = { region: OTHER_REGION.region };

  test.each([
    ['TableV2 with a replica', TableV2, { replicas: [replica] }, WARNED],
    ['Table with a replica', Table, { replicationRegions: [replica.region] }, WARNED],
    ['TableV2 in one Region', TableV2, {}, []],
    ['Table in one Region', Table, {}, []],
  ])('that is a %s', (_name, Kind, props, warnings) => {
    const stack = homeStack();
    const table = new Kind(stack, 'Table', { partitionKey, ...props });
    new Idempotency(stack, 'Idempotency', { table });
    expect(warningsIn(stack)).toEqual(warnings);
  });

  test('that gets its replica later is warned of, in the standby Region too', () => {
    const [owner, standby] = twoStacks(OTHER_REGION);
    const table = new TableV2(owner, 'Table', { partitionKey, tableName: 'keys' });
    new Idempotency(owner, 'Idempotency', { table });
    table.addReplica(replica);
    new Idempotency(standby, 'Idempotency', { table: table.replica(replica.region) }).attachFinisher(
      newFunction(standby),
      { namespace: 'payments' },
    );
    expect([warningsIn(owner), warningsIn(standby)]).toEqual([WARNED, WARNED]);
  });
});

test.each([
  ['eusc-de-east-1', 'amazonaws.eu'],
  ['us-gov-west-1', 'amazonaws.com'],
  ['us-iso-east-1', 'c2s.ic.gov'],
])("verify reads the API keys of %s from its partition's domain, %s", (region, domain) => {
  const { env } = process;
  process.env = {};
  try {
    expect(apiGatewayEndpoint(region)).toBe(`https://apigateway.${region}.${domain}`);
  } finally {
    process.env = env;
  }
});
