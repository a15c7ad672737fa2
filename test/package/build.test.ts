import { readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { useAws } from '../support/aws.ts';
import { newProject, run } from './support/project.ts';
import { expectReplay, replayScript } from './support/replay.ts';

useAws();

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const node = (...args) => run('.', process.execPath, '--no-experimental-require-module', ...args);
const HTTP_EXPORTS = [
  'IdempotencyError',
  'finisher',
  'idempotency',
  'job',
  'jobStatus',
  'once',
  'presets',
  'withIdempotency',
];
const APP_EXPORTS = ['IdempotencyError', 'idempotency', 'presets'];

test.each([
  ['idempotency-layer', HTTP_EXPORTS],
  ['idempotency-layer/lite', HTTP_EXPORTS],
  ['idempotency-layer/hono', APP_EXPORTS],
  ['idempotency-layer/express', APP_EXPORTS],
  ['idempotency-layer/fastify', APP_EXPORTS],
  ['idempotency-layer/fetch', ['IdempotencyError', 'presets', 'withIdempotency']],
  ['idempotency-layer/cdk', ['Idempotency']],
  ['idempotency-layer/powertools', ['makeIdempotent']],
  ['idempotency-layer/testing', ['crashTest', 'memoryStore', 'testContext', 'testEvent', 'useMemoryStore']],
])('%s can be imported and required', async (entry, names) => {
  const script = `import('${entry}').then((imported) =>
    console.log(JSON.stringify([imported, require('${entry}')].map((loaded) => Object.keys(loaded).sort()))))`;
  expect(JSON.parse(await node('--eval', script))).toEqual([names, names]);
});

test.each(['hono', 'express', 'fastify', 'fetch'])(
  '%s is in the layer, and imports no framework',
  async (name) => {
    const layer = 'dist/layer/nodejs/node_modules/idempotency-layer';
    const { metafile } = await build({
      entryPoints: ['dist', layer].flatMap((directory) =>
        ['js', 'cjs'].map((end) => `${directory}/${name}.${end}`),
      ),
      outdir: 'unwritten',
      entryNames: '[hash]',
      bundle: true,
      packages: 'external',
      platform: 'node',
      format: 'esm',
      write: false,
      metafile: true,
    });
    const imported = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
    expect(imported.filter((path) => !/^(@aws-sdk\/client-|<runtime>)/.test(path))).toEqual([]);
  },
);

test('the command line runs', async () => {
  expect(await node(manifest.bin['idempotency-layer'], '--help')).toContain('inspect');
});

test.each([
  ['esm', 'esm'],
  ['esm', 'cjs'],
  ['cjs', 'cjs'],
])(
  'lite, used from %s and bundled again to %s, holds no AWS SDK and runs without one',
  async (source, format) => {
    const { outputFiles, metafile } = await build({
      stdin: { contents: replayScript('idempotency-layer/lite', source), resolveDir: process.cwd() },
      tsconfigRaw: {},
      format,
      bundle: true,
      platform: 'node',
      write: false,
      metafile: true,
    });
    expect(Object.keys(metafile.inputs)).toEqual([expect.stringMatching(/^dist\/lite\.c?js$/), '<stdin>']);
    await expectReplay(await newProject(), outputFiles[0].text, format);
  },
);

test.each([
  ['dist', ['aws4', '@aws-sdk/util-dynamodb', 'Michael Hart', 'Apache License']],
  ['dist/layer/nodejs/node_modules/idempotency-layer', ['aws4', '@aws-sdk/util-dynamodb']],
  ['dist/layer/nodejs/node_modules/@middy/core', ['@middy/core', '@middy/util', 'Luciano Mammino']],
])('%s has the licences of what is bundled there', (directory, expected) => {
  const notices = readFileSync(`${directory}/THIRD-PARTY-NOTICES`, 'utf8');
  for (const text of expected) expect(notices).toContain(text);
});

test("the shipped types keep the options' documentation", () => {
  expect(readFileSync('dist/types/cjs/src/core/call/settings.d.ts', 'utf8')).toContain('@example ttlSeconds');
});
