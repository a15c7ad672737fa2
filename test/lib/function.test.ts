import { CfnParameter } from 'aws-cdk-lib';
import { Repository } from 'aws-cdk-lib/aws-ecr';
import {
  DockerImageCode,
  DockerImageFunction,
  Function as LambdaFunction,
  LayerVersion,
  Runtime,
} from 'aws-cdk-lib/aws-lambda';
import { Idempotency } from '../../src/cdk.ts';
import { newFunction, newStack, templateOf, warningsIn } from './support/app.ts';
import { functionArn, REGION } from './support/resolve.ts';

const LAYER_ARN = `arn:aws:lambda:${REGION}:444455556666:layer:idempotency:7`;
let stack;
let idempotency;

beforeEach(() => {
  stack = newStack();
  idempotency = new Idempotency(stack, 'Idempotency');
});

const propertiesOf = (fn) => templateOf(stack).Resources[stack.getLogicalId(fn.node.defaultChild)].Properties;
const pinnedLayer = () => LayerVersion.fromLayerVersionArn(stack, 'Pinned', LAYER_ARN);

describe('mode', () => {
  test.each(['enforce', 'observe', 'off'])('%s is set by attach and returned by grant', (mode) => {
    const fn = newFunction(stack);
    idempotency.attach(fn, { mode });
    expect(idempotency.grant(newFunction(stack, 'Granted').role, { mode }).IDEMPOTENCY_MODE).toBe(mode);
    expect(propertiesOf(fn).Environment.Variables.IDEMPOTENCY_MODE).toBe(mode);
    expect(warningsIn(stack)).toEqual([]);
  });

  test('may be a parameter of the stack', () => {
    const fn = newFunction(stack);
    idempotency.attach(fn, { mode: new CfnParameter(stack, 'Mode').valueAsString });
    expect(propertiesOf(fn).Environment.Variables.IDEMPOTENCY_MODE).toEqual({ Ref: 'Mode' });
  });

  test("when left out, leaves the function's own variable alone", () => {
    const fn = newFunction(stack, 'Function', { environment: { IDEMPOTENCY_MODE: 'off' } });
    idempotency.attach(fn);
    expect(propertiesOf(fn).Environment.Variables.IDEMPOTENCY_MODE).toBe('off');
  });

  test.each(['dry-run', 'OFF', '', false, null])('%j is refused', (mode) => {
    const fn = newFunction(stack);
    for (const method of ['attach', 'grant'])
      expect(() => idempotency[method](fn, { mode })).toThrow(
        `"mode" must be 'enforce' or 'observe' or 'off', not ${JSON.stringify(mode)}`,
      );
  });

  test.each(['attachFinisher', 'grantFinisher'])('is refused by %s', (method) => {
    expect(() => idempotency[method](newFunction(stack), { mode: 'off' })).toThrow('only attach and grant');
  });

  const WARNED = ['idempotency-layer:modeWithImportedLayer'];
  const shared = () => Idempotency.fromName(stack, 'Shared', 'payments');
  test.each([
    ['a pinned layer', (fn) => idempotency.attach(fn, { mode: 'off', layer: pinnedLayer() }), WARNED],
    ["another stack's layer", (fn) => shared().attach(fn, { mode: 'observe' }), WARNED],
    ['no layer', (fn) => shared().attach(fn, { mode: 'observe', layer: false }), []],
    ['an imported layer and no mode', (fn) => shared().attach(fn), []],
  ])('with %s', (_name, attach, warnings) => {
    attach(newFunction(stack));
    expect(warningsIn(stack)).toEqual(warnings);
  });
});

describe.each(['attach', 'attachFinisher'])('%s', (method) => {
  test('takes a layer of your choice', () => {
    const fn = newFunction(stack);
    idempotency[method](fn, { layer: pinnedLayer() });
    expect(propertiesOf(fn).Layers).toEqual([LAYER_ARN]);
  });

  test('takes no layer, as a container image needs', () => {
    const code = DockerImageCode.fromEcr(Repository.fromRepositoryName(stack, 'Images', 'sales'));
    const fn = new DockerImageFunction(stack, 'Function', {
      code,
      timeout: newFunction(stack, 'Zip').timeout,
    });
    idempotency[method](fn, { layer: false });
    const { Layers, Environment } = propertiesOf(fn);
    expect([Layers, Environment.Variables.IDEMPOTENCY_NAMESPACE]).toEqual([undefined, 'Payments']);
  });

  test.each([LAYER_ARN, true, null])('refuses the layer %j', (layer) => {
    expect(() => idempotency[method](newFunction(stack), { layer })).toThrow('a layer version or false');
  });

  test('refuses Node 20, whatever the layer', () => {
    const fn = newFunction(stack, 'Old', { runtime: Runtime.NODEJS_20_X });
    for (const layer of [undefined, false, pinnedLayer()])
      expect(() => idempotency[method](fn, { layer })).toThrow(/Payments\/Old runs on nodejs20.x.*Node 22/);
  });

  test('refuses an imported function and an alias', () => {
    const imported = LambdaFunction.fromFunctionArn(stack, 'Imported', functionArn('sales'));
    for (const fn of [imported, newFunction(stack).addAlias('live')])
      expect(() => idempotency[method](fn)).toThrow(`${method} takes a function that this app defines`);
  });

  test.each([
    ['WARN', true, ['idempotency-layer:logLevel']],
    ['FATAL', true, ['idempotency-layer:logLevel']],
    ['INFO', true, []],
    ['ERROR', false, []],
  ])('at the log level %s, with metrics: %s, warns %j', (applicationLogLevelV2, metrics, warnings) => {
    const fn = newFunction(stack, 'Function', { loggingFormat: 'JSON', applicationLogLevelV2 });
    idempotency[method](fn, { metrics });
    expect(warningsIn(stack)).toEqual(
      method === 'attach' ? warnings : [...warnings, 'idempotency-layer:finisherNamespace'],
    );
  });
});

test('grant refuses a layer, which it would not add', () => {
  expect(() => idempotency.grant(newFunction(stack), { layer: pinnedLayer() })).toThrow('adds no layer');
});

test('grant refuses a function on Node 20', () => {
  const fn = newFunction(stack, 'Old', { runtime: Runtime.NODEJS_20_X });
  expect(() => idempotency.grant(fn)).toThrow('Node 22 or later');
});
