// Needs the npm registry. In this checkout, a bundler would find packages that a user has not installed.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { Duration } from 'aws-cdk-lib';
import { Runtime } from 'aws-cdk-lib/aws-lambda';
import { NodejsFunction, OutputFormat } from 'aws-cdk-lib/aws-lambda-nodejs';
import { listen } from '../../sample/local/http.ts';
import { startLambda } from '../../sample/local/lambda.ts';
import { RUNTIME_ENTRIES } from '../../scripts/build/bundle.ts';
import { Idempotency } from '../../src/cdk.ts';
import { install, MINUTES, newProject, newTarball, run } from '../package/support/project.ts';
import { useAws } from '../support/aws.ts';
import { restEvent } from '../support/events.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { newStack, templateOf } from './support/app.ts';
import { blocksWith, runExample } from './support/docs.ts';
import { HANDLERS, PACKAGES } from './support/handlers.ts';
import { PLAIN_RUNTIME, startFunction } from './support/lambda.ts';
import { resolveTemplate } from './support/resolve.ts';

const ENTRIES = Object.keys(RUNTIME_ENTRIES);
const WITH_A_FRAMEWORK = ['nest', 'powertools'];
const aws = useAws();
let project;
let provider;
let lambda;
let invocations;
let running;

beforeAll(async () => {
  const compilerOptions = { experimentalDecorators: true, emitDecoratorMetadata: true, noCheck: true };
  project = await newProject({
    'package.json': {},
    'tsconfig.json': {
      compilerOptions: { ...compilerOptions, module: 'preserve', rootDir: 'src', outDir: 'dist' },
      files: ['src/nest.ts'],
    },
    ...Object.fromEntries(ENTRIES.map((entry) => [`src/${entry}.ts`, HANDLERS[entry]])),
  });
  const { devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const tested = ['esbuild', 'typescript', ...PACKAGES].map((name) => `${name}@${devDependencies[name]}`);
  await install(project, '--ignore-scripts', (await newTarball()).path, ...tested);
  await run(project, 'node_modules/.bin/tsc');
  provider = await listen(
    createServer((_request, response) => response.writeHead(201).end(JSON.stringify({ id: randomUUID() }))),
  );
  lambda = await startLambda({ finisher: async () => {} });
  invocations = await startFaultProxy(lambda.url);
}, 5 * MINUTES);
afterEach(async () => {
  await running?.stop();
  running = undefined;
  invocations.calls = [];
});
afterAll(() => Promise.all([provider.close(), invocations.close(), lambda.close()]));

/** The props that an example passes to `NodejsFunction`. */
function propsIn(pattern) {
  const [{ code }] = blocksWith(pattern);
  let props;
  function Recorder(_scope, _id, given) {
    props = given;
  }
  const upToTheFunction = { code: /^.*?new NodejsFunction.*?^\}\);/ms.exec(code)[0] };
  runExample(upToTheFunction, undefined, {
    NodejsFunction: Recorder,
    Runtime,
    Duration,
    OutputFormat,
    Idempotency,
  });
  return props;
}

function documentedProps(entry, format) {
  const plain =
    /^const fn = new NodejsFunction\(this, 'Sales', \{\n {2}runtime.*bundling: \{ externalModules/ms;
  const esm = propsIn(/new NodejsFunction.*banner:/s);
  if (entry !== 'nest') return { ...(format === 'esm' ? esm : propsIn(plain)), entry: `src/${entry}.ts` };
  const nest = propsIn(/@nestjs\/microservices.*new NodejsFunction/s);
  expect(nest.entry).toMatch(/^dist\/\w+\.js$/);
  return {
    ...nest,
    entry: 'dist/nest.js',
    bundling: { ...(format === 'esm' && esm.bundling), ...nest.bundling },
  };
}

function synthesise({ entry, bundling, ...props }) {
  const stack = newStack();
  const fn = new NodejsFunction(stack, 'Sales', {
    ...props,
    entry: join(project, entry),
    depsLockFilePath: join(project, 'package-lock.json'),
    bundling: { ...bundling, logLevel: 'warning', metafile: true },
  });
  new Idempotency(stack, 'Idempotency').attach(fn);
  const { IDEMPOTENCY_TABLE: IdempotencyTable, IDEMPOTENCY_BUCKET: IdempotencyBucket } = aws.direct;
  const { functions, resources } = resolveTemplate(templateOf(stack), {
    names: { IdempotencyTable, IdempotencyBucket },
  });
  const [{ Code, Layers, Handler: handler, environment }] = functions;
  const assetOf = ({ S3Key }) => join(stack.node.root.outdir, `asset.${S3Key.replace('.zip', '')}`);
  return {
    code: assetOf(Code),
    layer: assetOf(resources[Layers[0]].Properties.Content),
    handler,
    environment,
  };
}

/** Starts the function, and resolves to a way to send it a sale with a given key. */
async function start({ environment, ...fn }) {
  running = await startFunction(aws, {
    ...fn,
    environment: {
      ...environment,
      PROVIDER_URL: provider.url,
      IDEMPOTENCY_FINISHER: 'finisher',
      AWS_ENDPOINT_URL_LAMBDA: invocations.url,
    },
    runtime: PLAIN_RUNTIME,
  });
  return async (key) => {
    // Powertools' router knows a REST event by these members too.
    const event = { pathParameters: null, stageVariables: null, ...restEvent({ key, path: '/sales' }) };
    const { statusCode, body } = await running.invoke(event);
    return { statusCode, sale: JSON.parse(body) };
  };
}

async function expectOneSaleForEachKey(entry, fn) {
  const sell = await start(fn);
  const key = randomUUID();
  const first = await sell(key);
  expect(first).toEqual({ statusCode: 201, sale: { id: expect.any(String) } });
  expect(await sell(key)).toEqual(first);
  expect((await sell(randomUUID())).sale.id).not.toBe(first.sale.id);
  expect(invocations.calls).toHaveLength(HANDLERS[entry].includes('makeSale') ? 2 : 0);
}

describe.each(['esm', 'cjs'])('with CDK, as %s', (format) => {
  test.each(ENTRIES)(
    '%s starts, and is bundled only if it needs a framework',
    async (entry) => {
      const fn = synthesise(documentedProps(entry, format));
      const { inputs } = JSON.parse(readFileSync(join(fn.code, 'index.meta.json'), 'utf8'));
      const bundled = Object.keys(inputs).flatMap(
        (file) => /idempotency-layer\/dist\/(\w+)/.exec(file)?.[1] ?? [],
      );
      expect(bundled).toEqual(WITH_A_FRAMEWORK.filter((name) => name === entry));
      await expectOneSaleForEachKey(entry, fn);
    },
    MINUTES,
  );

  test.each(WITH_A_FRAMEWORK)(
    "the layer's copy of %s names the fix",
    async (entry) => {
      const props = documentedProps(entry, format);
      const externalModules = [...props.bundling.externalModules, 'idempotency-layer'];
      const sell = await start(synthesise({ ...props, bundling: { ...props.bundling, externalModules } }));
      await expect(sell('key')).rejects.toThrow(`Bundle idempotency-layer/${entry} with your function`);
    },
    MINUTES,
  );
});

test.each(ENTRIES)(
  'without CDK, %s starts from the documented command',
  async (entry) => {
    const [{ code: documented }] = blocksWith(/^(npx )?esbuild src\/sales.ts src\/finisher.ts /m);
    const { entry: source, bundling } = documentedProps(entry, 'cjs');
    const notInstalled = bundling.externalModules.filter(
      (name) => !Idempotency.externalModules.includes(name),
    );
    const command = documented
      .replace(
        /(npx )?esbuild \S+ \S+/,
        `node_modules/.bin/esbuild sales=${source} ${notInstalled.map((name) => `--external:${name}`).join(' ')}`,
      )
      .replace('--external:idempotency-layer', WITH_A_FRAMEWORK.includes(entry) ? '' : '$&');
    await run(project, 'sh', '-c', command);
    await expectOneSaleForEachKey(entry, {
      code: join(project, 'build'),
      layer: resolve('dist/layer'),
      handler: 'sales.handler',
      environment: { IDEMPOTENCY_TABLE: aws.direct.IDEMPOTENCY_TABLE },
    });
  },
  MINUTES,
);
