// Needs the npm registry, for osls (the open-source Serverless Framework) and a parser of Terraform's language.
import { readFileSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { parse } from 'yaml';
import { listen } from '../../sample/local/http.ts';
import { Idempotency } from '../../src/cdk.ts';
import { install, MINUTES, newProject, run } from '../package/support/project.ts';
import { newFunction, newStack, templateOf } from './support/app.ts';
import { functionArn, resolveTemplate, tableArn } from './support/resolve.ts';
import { findingsIn } from './support/validate.ts';

const names = { IdempotencyTable: 'table', IdempotencyBucket: 'bucket', AlarmTopic: 'topic' };
const ORIGIN = 'https://app.example.com';
const example = (path) => readFileSync(join('examples', path), 'utf8');
const CORS = {
  AllowHeaders: expect.arrayContaining([
    'Content-Type',
    'Idempotency-Key',
    'X-Amz-Date',
    'X-Amz-Security-Token',
    'X-Amz-Content-Sha256',
  ]),
  ExposeHeaders: ['Idempotent-Replayed', 'Retry-After'],
};

/** An alarm without its names and words. */
function ruleOf({ id: _id, AlarmDescription: _words, Metrics, ...rule }) {
  const [{ Expression }, ...metrics] = Metrics ?? [{}];
  return { ...rule, Expression, metrics };
}

const eventLimitsOf = (config) => [config.MaximumEventAgeInSeconds, config.MaximumRetryAttempts];

/** What the construct makes for the same two functions. */
let made;
let project;

beforeAll(async () => {
  const stack = newStack();
  const idempotency = new Idempotency(stack, 'Idempotency');
  const [namespace, sales, finisher] = [
    'payments',
    newFunction(stack, 'Sales'),
    newFunction(stack, 'Finisher'),
  ];
  idempotency.attach(sales, { namespace, finisher, mode: 'enforce' });
  idempotency.attachFinisher(finisher, { namespace });
  idempotency.addAlarms({ namespace, actions: [new SnsAction(new Topic(stack, 'AlarmTopic'))] });
  const { all, functions } = resolveTemplate(templateOf(stack), { names });
  made = {
    all,
    /** The function that serves requests, where its finisher has this name. */
    salesWith: (name) => JSON.parse(JSON.stringify(functions[0]).replaceAll(functions[1].id, name)),
    finisher: functions[1],
    alarms: all('AWS::CloudWatch::Alarm').map(ruleOf),
    events: eventLimitsOf(all('AWS::Lambda::EventInvokeConfig')[0]),
    schedule: all('AWS::Events::Rule')[0].ScheduleExpression,
  };

  project = await newProject({
    'package.json': {},
    'serverless.yml': example('serverless/serverless.yml'),
    'main.tf': example('terraform/main.tf'),
    'build/sales.mjs': '',
    'build/finisher.mjs': '',
  });
  await install(project, '--ignore-scripts', 'osls@4', '@cdktf/hcl2json@0.21');
  await cp('dist/layer', join(project, 'node_modules/idempotency-layer/dist/layer'), { recursive: true });
}, 5 * MINUTES);

function expectTheConstructsStorage({ all }) {
  const {
    BucketEncryption: _isDefault,
    PublicAccessBlockConfiguration: _isDefaultToo,
    ...bucket
  } = made.all('AWS::S3::Bucket')[0];
  for (const [type, { id: _id, ...properties }] of [
    ['AWS::DynamoDB::Table', made.all('AWS::DynamoDB::Table')[0]],
    ['AWS::S3::Bucket', bucket],
    ['AWS::S3::BucketPolicy', made.all('AWS::S3::BucketPolicy')[0]],
  ]) {
    expect(all(type).filter(({ id }) => id.startsWith('Idempotency'))).toMatchObject([properties]);
  }
}

const statementsIn = ({ resources, withFunctionArn }, policies) =>
  policies.flatMap((id) => resources[id].Properties.PolicyDocument.Statement.map(withFunctionArn));

describe('SAM', () => {
  const text = example('sam/template.yaml');

  test("fits CloudFormation's rules, which a misspelt copy does not", () => {
    expect(findingsIn(text)).toEqual([]);
    expect(findingsIn(text.replace('IndexName', 'Index'))).toContainEqual(
      expect.stringContaining('IndexName'),
    );
  });

  test('makes what the construct makes', () => {
    const customTags = ['Ref', 'GetAtt', 'Sub'].map((name) => ({
      tag: `!${name}`,
      resolve: (value) => ({ [name === 'Ref' ? name : `Fn::${name}`]: value }),
    }));
    const template = parse(text, { customTags });
    const stack = resolveTemplate(template, { names });
    const [sales, finisher] = stack.all('AWS::Serverless::Function');
    const globals = stack.resolve(template.Globals);

    expectTheConstructsStorage(stack);
    expect(stack.all('AWS::CloudWatch::Alarm').map(ruleOf)).toEqual(made.alarms);
    expect(statementsIn(stack, sales.Policies)).toEqual(made.salesWith(finisher.id).statements);
    expect(statementsIn(stack, finisher.Policies)).toEqual(made.finisher.statements);
    expect(finisher.Events.EveryMinute.Properties.Schedule).toBe(made.schedule);
    expect(eventLimitsOf(finisher.EventInvokeConfig)).toEqual(made.events);
    expect(globals.Function.Environment.Variables).toEqual(made.finisher.environment);
    expect({ ...made.finisher.environment, ...sales.Environment.Variables }).toEqual(
      made.salesWith(finisher.id).environment,
    );
    expect(stack.outputs.ApiUrl.Value).toBe('https://ServerlessHttpApi.execute-api.us-east-1.amazonaws.com');
    expect({ ...globals.Function, ...sales }).toMatchObject({ MemorySize: 512, Timeout: 10 });
    expect(globals.HttpApi.CorsConfiguration).toMatchObject(CORS);
    expect(/^'(.*)'$/.exec(globals.Api.Cors.AllowHeaders)[1].split(',')).toEqual(CORS.AllowHeaders);
    const readable = { ResponseParameters: { Headers: { 'Access-Control-Allow-Origin': `'${ORIGIN}'` } } };
    expect(globals.Api.GatewayResponses).toEqual({ DEFAULT_4XX: readable, DEFAULT_5XX: readable });
  });
});

describe('Serverless Framework', () => {
  let template;

  beforeAll(async () => {
    // Packaging a layer asks CloudFormation about the last deployment, so a mock says that there was none.
    const noStack =
      '<ErrorResponse><Error><Code>ValidationError</Code><Message>Stack with id payments-dev does not exist</Message></Error></ErrorResponse>';
    const cloudFormation = await listen(
      createServer((_request, response) => response.writeHead(400).end(noStack)),
    );
    const settings = [`AWS_ENDPOINT_URL=${cloudFormation.url}`, `HOME=${project}`];
    await run(
      project,
      'env',
      ...settings,
      process.execPath,
      'node_modules/osls/bin/serverless.js',
      'package',
    ).finally(cloudFormation.close);
    template = JSON.parse(
      readFileSync(join(project, '.serverless/cloudformation-template-update-stack.json'), 'utf8'),
    );
  }, 2 * MINUTES);

  test("packages a template that fits CloudFormation's rules", () => {
    // The framework gives its own function versions only one of the two retention policies.
    expect(findingsIn(template).filter((finding) => !/^W3011 \w+LambdaVersion/.test(finding))).toEqual([]);
  });

  test.each([
    ['sales', 'build/sales.mjs'],
    ['finisher', 'build/finisher.mjs'],
    ['idempotency', 'nodejs/node_modules/idempotency-layer/package.json'],
  ])('puts in %s.zip the file %s', (name, file) => {
    expect(readFileSync(join(project, `.serverless/${name}.zip`)).includes(file)).toBe(true);
  });

  test('makes what the construct makes', () => {
    const stack = resolveTemplate(template, { names });
    const [sales, finisher] = stack.functions;

    expectTheConstructsStorage(stack);
    expect(statementsIn(stack, stack.resources[finisher.Role].Properties.ManagedPolicyArns)).toEqual(
      made.finisher.statements,
    );
    expect(stack.all('AWS::Events::Rule')).toMatchObject([
      { ScheduleExpression: made.schedule, Targets: [{ Arn: finisher.id }] },
    ]);
    const [events] = stack.all('AWS::Lambda::EventInvokeConfig');
    expect([events.FunctionName, eventLimitsOf(events)]).toEqual([finisher.id, made.events]);
    expect([sales.environment, finisher.environment]).toEqual([
      made.salesWith(finisher.id).environment,
      made.finisher.environment,
    ]);
    expect(sales.statements).toEqual(made.salesWith(finisher.id).statements.slice(-1));
    expect(stack.all('AWS::CloudWatch::Alarm').map(ruleOf)).toEqual(made.alarms);
    expect(stack.outputs.HttpApiUrl.Value).toMatch(/^https:\/\/HttpApi\.execute-api\./);
    expect(sales).toMatchObject({ MemorySize: 512, Timeout: 10 });
    expect(stack.all('AWS::ApiGatewayV2::Api')[0].CorsConfiguration).toMatchObject(CORS);
  });
});

describe('Terraform', () => {
  const KNOWN_AFTER_APPLY = {
    'aws_dynamodb_table.idempotency.arn': tableArn('table'),
    'aws_dynamodb_table.idempotency.name': 'table',
    'aws_s3_bucket.idempotency.arn': 'arn:aws:s3:::bucket',
    'aws_s3_bucket.idempotency.id': 'bucket',
    'aws_sns_topic.alarms.arn': 'topic',
    'aws_lambda_function.function[\\"finisher\\"].arn': functionArn('payments-finisher'),
  };
  let json;
  let resource;
  let data;
  let locals;
  let output;

  beforeAll(async () => {
    const script =
      "require('@cdktf/hcl2json').convertFiles('.').then((parsed) => console.log(JSON.stringify(parsed)))";
    json = await run(project, process.execPath, '-e', script);
    ({ resource, data, locals, output } = JSON.parse(
      json.replace(/\$\{([^}]+)\}/g, (whole, name) => KNOWN_AFTER_APPLY[name] ?? whole),
    ));
  });

  /** Expands a resource's `for_each`, as far as this example uses it. */
  const instancesOf = ({ for_each, ...body }) =>
    Object.entries(for_each).map(([key, value]) =>
      JSON.parse(
        JSON.stringify(body)
          .replace(/\$\{each\.key\}/g, key)
          .replace(/"\$\{each\.value\.(\w+)\}"/g, (_whole, name) => JSON.stringify(value[name])),
      ),
    );

  test('refers only to what it declares', () => {
    const references = [...json.matchAll(/\$\{(data\.)?(a\w+)\.(\w+)/g)];
    expect(references.length).toBeGreaterThan(20);
    const dangling = references.filter(([, isData, type, name]) => !(isData ? data : resource)[type]?.[name]);
    expect(dangling.map(([reference]) => reference)).toEqual([]);
  });

  test('names no partition, so that it works in each', () => {
    expect(example('terraform/main.tf')).not.toContain('arn:aws');
  });

  test("makes the construct's table and lifecycle", () => {
    const [table] = resource.aws_dynamodb_table.idempotency;
    expect(made.all('AWS::DynamoDB::Table')[0]).toMatchObject({
      BillingMode: table.billing_mode,
      KeySchema: [{ AttributeName: table.hash_key, KeyType: 'HASH' }],
      AttributeDefinitions: table.attribute.map(({ name, type }) => ({
        AttributeName: name,
        AttributeType: type,
      })),
      GlobalSecondaryIndexes: table.global_secondary_index.map((index) => ({
        IndexName: index.name,
        KeySchema: index.key_schema.map((key) => ({
          AttributeName: key.attribute_name,
          KeyType: key.key_type,
        })),
        Projection: { ProjectionType: index.projection_type },
      })),
      TimeToLiveSpecification: { AttributeName: table.ttl[0].attribute_name, Enabled: table.ttl[0].enabled },
    });
    const [{ status, expiration }] = resource.aws_s3_bucket_lifecycle_configuration.idempotency[0].rule;
    expect(made.all('AWS::S3::Bucket')[0].LifecycleConfiguration.Rules).toEqual([
      { Status: status, ExpirationInDays: expiration[0].days },
    ]);
  });

  test("grants the construct's access", () => {
    const single = (list) => (list.length === 1 ? list[0] : list);
    const statementsOf = (name) =>
      data.aws_iam_policy_document[name][0].statement.map(
        ({ effect = 'Allow', actions, resources, condition: [condition] = [] }) => ({
          Effect: effect,
          Action: single(actions),
          Resource: single(resources),
          Condition: condition && { [condition.test]: { [condition.variable]: condition.values } },
        }),
      );
    const grantedTo = (name) =>
      Object.values(resource.aws_iam_role_policy)
        .flat()
        .filter(({ role }) => role.includes(`"${name}"`) || role.includes('each.key'))
        .flatMap(({ policy }) => statementsOf(/document\.(\w+)/.exec(policy)[1]));
    for (const [name, { statements }] of Object.entries({
      sales: made.salesWith('payments-finisher'),
      finisher: made.finisher,
    })) {
      expect(grantedTo(name)).toEqual(expect.arrayContaining(statements));
      expect(grantedTo(name)).toHaveLength(statements.length);
    }
  });

  test("makes the construct's alarms", () => {
    const { requests, finisher } = resource.aws_cloudwatch_metric_alarm;
    const metricOf = ({ namespace, metric_name, dimensions }) => ({
      Namespace: namespace,
      MetricName: metric_name,
      Dimensions: Object.entries(dimensions).map(([Name, Value]) => ({ Name, Value })),
    });
    const thresholdOf = (alarm) => ({
      AlarmActions: alarm.alarm_actions,
      ComparisonOperator: alarm.comparison_operator,
      Threshold: alarm.threshold,
      DatapointsToAlarm: alarm.datapoints_to_alarm,
      EvaluationPeriods: alarm.evaluation_periods,
      TreatMissingData: alarm.treat_missing_data,
      WarmUpConfiguration: alarm.warm_up_configuration && {
        WarmUpPeriodDurationInMinutes: alarm.warm_up_configuration[0].warm_up_period_duration_in_minutes,
      },
    });
    const onRequests = instancesOf(requests[0]).map((alarm) => ({
      ...thresholdOf(alarm),
      ...metricOf(alarm),
      Statistic: alarm.statistic,
      Period: alarm.period,
      metrics: [],
    }));
    const [{ expression }, ...queries] = finisher[0].metric_query;
    const metrics = queries.map(({ id, metric: [metric] }) => ({
      Id: id,
      ReturnData: false,
      MetricStat: { Metric: metricOf(metric), Stat: metric.stat, Period: metric.period },
    }));
    const alarms = [...onRequests, { ...thresholdOf(finisher[0]), Expression: expression, metrics }];
    expect(new Set(alarms)).toEqual(new Set(made.alarms));
  });

  test('gives the functions their environment, size, schedule, CORS and URL', () => {
    const [fn] = resource.aws_lambda_function.function;
    const [{ functions, environment }] = locals;
    const [finisher, sales] = instancesOf({ ...fn, for_each: functions });
    expect(fn.environment[0].variables).toContain('merge(local.environment, each.value.environment)');
    expect({ ...environment, ...functions.finisher.environment }).toEqual(made.finisher.environment);
    expect({ ...environment, ...functions.sales.environment }).toEqual(
      made.salesWith(finisher.function_name).environment,
    );
    expect([sales.memory_size, sales.timeout, finisher.timeout]).toEqual([512, 10, 60]);
    expect(output.api_url[0].value).toContain('aws_apigatewayv2_api.sales.api_endpoint');
    expect(resource.aws_cloudwatch_event_rule.finisher[0].schedule_expression).toBe(made.schedule);
    const [events] = resource.aws_lambda_function_event_invoke_config.finisher;
    expect(events.function_name).toContain('"finisher"');
    expect([events.maximum_event_age_in_seconds, events.maximum_retry_attempts]).toEqual(made.events);
    expect(resource.aws_apigatewayv2_api.sales[0].cors_configuration).toMatchObject([
      { allow_headers: CORS.AllowHeaders, expose_headers: CORS.ExposeHeaders },
    ]);
  });
});
