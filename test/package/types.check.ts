import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { install, MINUTES, newProject, newTarball, run } from './support/project.ts';

import.meta.jest.setTimeout(10 * MINUTES);

const source = (name) => readFileSync(`${import.meta.dirname}/consumer/${name}`, 'utf8');
const PROGRAMS = readdirSync(`${import.meta.dirname}/consumer`);
const MIDDY = ['core', 'http-cors', 'http-error-handler', 'http-json-body-parser', 'http-router'];
const OTHERS = [
  '@types/node@22',
  '@aws-sdk/lib-dynamodb@3',
  '@aws-lambda-powertools/idempotency@2',
  '@aws-lambda-powertools/logger@2',
  '@codegenie/serverless-express@5',
  '@hono/aws-lambda@1',
  '@opentelemetry/api@1',
  'hono@5',
  'aws-cdk-lib@2',
  'constructs@10',
];
const STRICT = {
  strict: true,
  noUncheckedIndexedAccess: true,
  target: 'es2022',
  types: ['node'],
  // As in CDK's template. An exported handler's inferred type must then have a name that users can import.
  declaration: true,
  noEmit: true,
};

describe.each([
  { middy: 4, typescript: 5 },
  { middy: 5, typescript: 5 },
  { middy: 6, typescript: 5 },
  { middy: 7, typescript: 7 },
])('with Middy $middy and TypeScript $typescript', ({ middy, typescript }) => {
  let project;

  const compile = (config) =>
    run(project, process.execPath, 'node_modules/typescript/bin/tsc', '--project', config);
  const configOf = (files, options) => ({ files, compilerOptions: { ...STRICT, ...options } });
  const USES = [...PROGRAMS, 'plain.mts'];
  const CONFIGS = {
    'nodenext.json': configOf(USES, { module: 'nodenext', skipLibCheck: true }),
    'bundler.json': configOf(USES, { module: 'preserve', moduleResolution: 'bundler', skipLibCheck: true }),
    // Others' declarations have faults of their own, so only here are ours checked too.
    'declarations.json': configOf(['entries.mts', 'entries.cts'], {
      module: 'nodenext',
      exactOptionalPropertyTypes: true,
    }),
  };

  beforeAll(async () => {
    const entries = ['', '/lite', '/testing'].map((path) => `import 'idempotency-layer${path}';`).join('\n');
    project = await newProject({
      'package.json': {},
      ...Object.fromEntries(PROGRAMS.map((name) => [name, source(name)])),
      'plain.mts': source('plain.cts'),
      'entries.mts': entries,
      'entries.cts': entries,
      ...CONFIGS,
    });
    const versions = [`typescript@${typescript}`, ...MIDDY.map((name) => `@middy/${name}@${middy}`)];
    await install(project, (await newTarball()).path, ...versions, ...OTHERS);
  });

  test.each(Object.keys(CONFIGS))('a strict project compiles under %s', async (config) => {
    expect(await compile(config)).toBe('');
  });

  test('the declarations need no Middy', async () => {
    await run(project, 'npm', 'uninstall', '--no-audit', ...MIDDY.map((name) => `@middy/${name}`));
    expect(existsSync(`${project}/node_modules/@middy/core`)).toBe(false);
    expect(await compile('declarations.json')).toBe('');
  });
});
