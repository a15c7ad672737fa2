import middy from '@middy/core';
import httpCors from '@middy/http-cors';
import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import { Cors, ResponseType, RestApi } from 'aws-cdk-lib/aws-apigateway';
import { CorsHttpMethod, HttpApi } from 'aws-cdk-lib/aws-apigatewayv2';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { ContainerImage, FargateTaskDefinition } from 'aws-cdk-lib/aws-ecs';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { OutputFormat } from 'aws-cdk-lib/aws-lambda-nodejs';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Idempotency } from '../../src/cdk.ts';
import { idempotency } from '../../src/index.ts';
import { memoryStore } from '../../src/testing.ts';
import { lambdaContext, restEvent } from '../support/events.ts';
import { newFunction, newStack, templateOf } from './support/app.ts';
import { blocksWith, runExample } from './support/docs.ts';
import { allows } from './support/iam.ts';
import { resolveTemplate, tableArn } from './support/resolve.ts';

const names = { IdempotencyTable: 'table', IdempotencyBucket: 'bucket' };

/** An example that goes inside a stack. A whole app, as in a tutorial, is synthesised by its own page's test. */
const IN_A_STACK =
  /^(?!.*new App\().*(new \w+\(this, |Idempotency\.fromName|idempotency\.(attach|grant|addAlarms|metric)|grantWriteData)/s;

/** The examples have no handler file to bundle. entry-points.check.ts bundles real ones. */
class NodejsFunction extends lambda.Function {
  constructor(scope, id, props) {
    super(scope, id, { ...props, code: lambda.Code.fromInline(';'), handler: 'index.handler' });
  }
}

const CLASSES = {
  ...{
    Idempotency,
    NodejsFunction,
    OutputFormat,
    Runtime: lambda.Runtime,
    LayerVersion: lambda.LayerVersion,
    Duration,
    RemovalPolicy,
  },
  ...{ RestApi, Cors, ResponseType, HttpApi, CorsHttpMethod, FargateTaskDefinition, SnsAction },
};

/** What an example may use without making it. */
const ASSUMED = {
  idempotency: (stack) => new Idempotency(stack, 'Idempotency'),
  fn: (stack) => newFunction(stack, 'Fn'),
  finisherFn: (stack) => newFunction(stack, 'Finisher'),
  sales: (stack) => Table.fromTableName(stack, 'SalesTable', 'sales'),
  image: () => ContainerImage.fromRegistry('app'),
  topic: (stack) => new Topic(stack, 'Topic'),
};

function stackOf(block) {
  const stack = newStack('payments');
  const needs = (name) =>
    new RegExp(`(?<![\\w'/-])${name}(?![\\w-])`).test(block.code) && !block.code.includes(`const ${name} `);
  const assumed = Object.fromEntries(
    Object.entries(ASSUMED).flatMap(([name, make]) => (needs(name) ? [[name, make(stack)]] : [])),
  );
  // Alarms are refused unless some function writes their metrics.
  assumed.idempotency?.attach(newFunction(stack, 'Earlier'));
  runExample(block, stack, { ...CLASSES, ...assumed });
  return stack;
}

const synthesise = (block) => resolveTemplate(templateOf(stackOf(block)), { names });

test.each(blocksWith(IN_A_STACK))('$page: the example at line $line synthesises', (block) => {
  expect(Object.keys(templateOf(stackOf(block)).Resources)).not.toEqual([]);
});

test.each(blocksWith(/new NodejsFunction\(this/))(
  '$page: the function at line $line has at least 512 MB and 10 s',
  (block) => {
    const [{ MemorySize, Timeout }] = synthesise(block).all('AWS::Lambda::Function');
    expect(MemorySize).toBeGreaterThanOrEqual(512);
    expect(Timeout).toBeGreaterThanOrEqual(10);
  },
);

test.each(blocksWith(/ConditionCheckItem'\)/))(
  '$page: the grants allow each write of a commit',
  async (block) => {
    const [{ PolicyDocument }] = synthesise(block).all('AWS::IAM::Policy');
    for (const action of ['PutItem', 'UpdateItem', 'DeleteItem', 'ConditionCheckItem']) {
      const request = { action: `dynamodb:${action}`, resource: tableArn('sales') };
      expect(await allows(PolicyDocument.Statement, request)).toBe(true);
    }
  },
);

test.each(blocksWith(/\.attach\(.*finisher:/))(
  '$page: the finisher is scheduled, and can be woken',
  (block) => {
    const { all, functions } = synthesise(block);
    const [{ Targets }] = all('AWS::Events::Rule');
    expect(functions.map(({ environment }) => environment.IDEMPOTENCY_FINISHER)).toContain(Targets[0].Arn);
  },
);

test.each(blocksWith(/addAlarms\(\{ .*actions/))('$page: the alarms notify the topic', (block) => {
  const { all } = synthesise(block);
  const notifying = all('AWS::CloudWatch::Alarm').filter(
    ({ AlarmActions }) => AlarmActions[0] === all('AWS::SNS::Topic')[0].id,
  );
  expect(notifying.length).toBeGreaterThanOrEqual(3);
});

describe('grant', () => {
  const writeIn = (namespace) => ({
    action: 'dynamodb:PutItem',
    resource: tableArn('table'),
    context: { 'dynamodb:LeadingKeys': [`${namespace}/id`] },
  });

  test("gives a container its variables, and its task's role the table", async () => {
    const { all, statementsOf } = synthesise(blocksWith(/addContainer/)[0]);
    const [{ ContainerDefinitions, TaskRoleArn }] = all('AWS::ECS::TaskDefinition');
    expect(ContainerDefinitions[0].Environment).toContainEqual({ Name: 'IDEMPOTENCY_TABLE', Value: 'table' });
    expect(await allows(statementsOf(TaskRoleArn), writeIn('payments'))).toBe(true);
  });

  test('gives a Web Function its variables, and its role the table', async () => {
    const stack = newStack();
    const role = new Role(stack, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    new lambda.WebFunction(stack, 'Web', {
      code: lambda.WebFunctionCode.fromBucket(Bucket.fromBucketName(stack, 'Code', 'code'), 'app.zip'),
      runtime: lambda.WebFunctionRuntime.NODEJS_24_X,
      defaultEndpointAuth: lambda.WebFunctionAuthType.IAM_AUTH,
      role,
      environment: new Idempotency(stack, 'Idempotency').grant(role, { namespace: 'payments' }),
    });
    const { all, statementsOf } = resolveTemplate(templateOf(stack), { names });
    const [{ ServiceConfig }] = all('AWS::Lambda::WebFunctionRevision');
    expect(ServiceConfig.EnvironmentVariables).toMatchObject({ IDEMPOTENCY_TABLE: 'table' });
    expect(await allows(statementsOf(ServiceConfig.ExecutionRoleArn), writeIn('payments'))).toBe(true);
  });
});

describe('CORS', () => {
  const allowed = expect.arrayContaining(['Content-Type', 'Idempotency-Key']);
  const exposed = ['Idempotent-Replayed', 'Retry-After'];
  const lists = { AllowHeaders: allowed, ExposeHeaders: exposed };

  test.each(blocksWith(/corsPreflight/))(
    '$page: an HTTP API allows the key and exposes the headers',
    (block) => {
      const { all } = synthesise(block);
      expect(all('AWS::ApiGatewayV2::Api')[0].CorsConfiguration).toMatchObject(lists);
    },
  );

  test.each(blocksWith(/defaultCorsPreflightOptions/))(
    "$page: a REST API allows the key, and a browser can read the gateway's own errors",
    (block) => {
      const { all } = synthesise(block);
      const { ResponseParameters } = all('AWS::ApiGateway::Method')[0].Integration.IntegrationResponses[0];
      const header = (name) => ResponseParameters[`method.response.header.Access-Control-Allow-${name}`];
      expect(header('Headers').slice(1, -1).split(',')).toEqual(allowed);
      expect(all('AWS::ApiGateway::GatewayResponse')).toMatchObject(
        ['DEFAULT_4XX', 'DEFAULT_5XX'].map((ResponseType) => ({
          ResponseType,
          ResponseParameters: { 'gatewayresponse.header.Access-Control-Allow-Origin': header('Origin') },
        })),
      );
    },
  );

  test("a REST API's function exposes the headers on a response, a replay and a refusal", async () => {
    const handler = middy(async () => ({ statusCode: 201, body: '{}' })).use(
      idempotency({ store: memoryStore() }),
    );
    runExample(blocksWith(/^handler\.use\(httpCors\(/)[0], undefined, { handler, httpCors });
    const headersFor = async (key) => (await handler(restEvent({ key }), lambdaContext())).headers;
    const exposing = { 'Access-Control-Expose-Headers': exposed.join() };
    expect(await headersFor('k')).toMatchObject(exposing);
    expect(await headersFor('k')).toMatchObject({ ...exposing, 'Idempotent-Replayed': 'true' });
    expect(await headersFor('é')).toMatchObject({ ...exposing, 'Content-Type': 'application/problem+json' });
  });
});
