import { readdirSync, readFileSync } from 'node:fs';
import { cp, mkdir, symlink, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { Idempotency } from '../../src/cdk.ts';
import { newProject } from '../package/support/project.ts';
import { useAws } from '../support/aws.ts';
import { restEvent } from '../support/events.ts';
import { PLAIN_RUNTIME, startFunction } from './support/lambda.ts';
import { layerSuite } from './support/layer-suite.ts';
import { sampleSuite, synthesiseSample } from './support/sample-suite.ts';

const aws = useAws();

describe('the synthesised sample', () => sampleSuite(aws, synthesiseSample, () => PLAIN_RUNTIME));
describe('a handler on the layer', () => layerSuite(aws, () => PLAIN_RUNTIME));

describe.each([
  ['esm', 'index.mjs'],
  ['cjs', 'index.js'],
])("bundled as %s with the construct's external modules", (format, file) => {
  let fn;
  afterEach(() => fn.stop());

  /** Starts `contents` from a project in which the package `middy` is installed as `@middy/core`. */
  async function start(middy, contents, layer) {
    const [project, code] = [await newProject(), await newProject()];
    await mkdir(join(project, 'node_modules/@middy'), { recursive: true });
    await symlink(resolve('node_modules', middy), join(project, 'node_modules/@middy/core'));
    await build({
      stdin: { contents: `import middy from '@middy/core'; ${contents}`, resolveDir: project },
      outfile: join(code, file),
      format,
      bundle: true,
      platform: 'node',
      external: Idempotency.externalModules,
    });
    const environment = { IDEMPOTENCY_TABLE: aws.direct.IDEMPOTENCY_TABLE };
    fn = await startFunction(aws, {
      code,
      layer,
      handler: 'index.handler',
      environment,
      runtime: PLAIN_RUNTIME,
    });
  }

  test('a Middy function that is not attached runs with no layer', async () => {
    const noLayer = await newProject();
    await start('@middy/core', "export const handler = middy(async () => 'healthy');", noLayer);
    expect(await fn.invoke({})).toBe('healthy');
  });

  test("an attached function on Middy 6 does not load the layer's Middy", async () => {
    const layer = await newProject();
    await cp('dist/layer', layer, { recursive: true });
    for (const name of ['index.js', 'index.cjs'])
      await writeFile(
        join(layer, 'nodejs/node_modules/@middy/core', name),
        "throw new Error('From the layer');",
      );
    const route = `import { idempotency } from 'idempotency-layer';
      export const handler = middy(async () => ({ statusCode: 201, body: crypto.randomUUID() })).use(idempotency());`;
    await start('middy6', route, layer);
    const event = restEvent();
    const { body } = await fn.invoke(event);
    expect(await fn.invoke(event)).toMatchObject({ body, headers: { 'Idempotent-Replayed': 'true' } });
  });
});

test('the Powertools adapter runs from the layer, beside a layer with Powertools', async () => {
  const code = await newProject({
    'index.mjs': `import { makeIdempotent } from 'idempotency-layer/powertools';
      let runs = 0;
      export const handler = makeIdempotent(async () => ++runs);`,
  });
  const layer = await newProject();
  await cp('dist/layer', layer, { recursive: true });
  const powertools = 'node_modules/@aws-lambda-powertools';
  await symlink(resolve(powertools), join(layer, 'nodejs', powertools));
  const environment = { IDEMPOTENCY_TABLE: aws.direct.IDEMPOTENCY_TABLE };
  const fn = await startFunction(aws, {
    code,
    layer,
    handler: 'index.handler',
    environment,
    runtime: PLAIN_RUNTIME,
  });
  try {
    expect([await fn.invoke({ id: 1 }), await fn.invoke({ id: 1 }), await fn.invoke({ id: 2 })]).toEqual([
      1, 1, 2,
    ]);
  } finally {
    await fn.stop();
  }
});

test("the layer holds no package that could shadow the runtime's SDK, and no native code", () => {
  const files = readdirSync('dist/layer', { recursive: true });
  const manifests = files.filter((file) => file.endsWith('package.json'));
  expect(manifests.map((file) => JSON.parse(readFileSync(`dist/layer/${file}`, 'utf8')).name).sort()).toEqual(
    ['@middy/core', 'idempotency-layer'],
  );
  expect(files.filter((file) => /@aws-sdk|@smithy|\.node$/.test(file))).toEqual([]);
});
