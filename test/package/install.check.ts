import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { useAws } from '../support/aws.ts';
import {
  floorsOf,
  install,
  MINUTES,
  newClone,
  newProject,
  newTarball,
  PEERS,
  run,
} from './support/project.ts';
import { expectReplay, replayScript } from './support/replay.ts';

import.meta.jest.setTimeout(10 * MINUTES);
useAws();

const LOADERS = [
  ['module', (entry) => `await import('${entry}')`],
  ['commonjs', (entry) => `require('${entry}')`],
];
const evaluate = (project, type, code) =>
  run(project, process.execPath, `--input-type=${type}`, '--eval', code);
const tool = (name, ...args) => run('.', process.execPath, resolve('node_modules/.bin', name), ...args);
let tarball;

beforeAll(async () => {
  tarball = await newTarball();
});

async function newGitUrl() {
  const clone = await newClone();
  await run(clone, 'git', 'init');
  await run(clone, 'git', 'add', '.');
  await run(
    clone,
    'git',
    '-c',
    'user.name=Test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '-m',
    'Snapshot',
  );
  return `git+file://${clone}`;
}

test('the tarball is clean under publint and attw', async () => {
  expect(await tool('publint', 'run', tarball.path, '--strict')).not.toMatch(/Errors|Warnings/);
  expect(await tool('attw', tarball.path, '--no-definitely-typed')).toContain('No problems found');
});

test('the tarball holds the build and the docs, and nothing of the sample, the tests or an ignored file', async () => {
  expect(tarball.files).toEqual(
    expect.arrayContaining([
      'dist/layer/nodejs/node_modules/@middy/core/index.js',
      'docs/reference/options.md',
      'CHANGELOG.md',
    ]),
  );
  expect(tarball.files.filter((file) => /(^|\/)(sample|test|bench)\//.test(file))).toEqual([]);
  const clone = await newClone();
  expect(tarball.files.filter((file) => !file.startsWith('dist/') && !existsSync(join(clone, file)))).toEqual(
    [],
  );
});

describe.each([
  ['the tarball', () => tarball.path],
  ['a git URL', newGitUrl],
])('installed from %s', (_source, specifier) => {
  let project;

  beforeAll(async () => {
    project = await newProject({ 'package.json': {} });
    await install(project, await specifier());
  });

  test('it brings none of its peers', () => {
    expect(Object.keys(PEERS).filter((name) => existsSync(join(project, 'node_modules', name)))).toEqual([]);
  });

  test.each(['idempotency-layer', 'idempotency-layer/lite'])(
    '%s runs a handler in both formats',
    async (entry) => {
      for (const format of ['esm', 'cjs']) await expectReplay(project, replayScript(entry, format), format);
    },
  );

  test('the command line runs', async () => {
    expect(await run(project, process.execPath, 'node_modules/.bin/idempotency-layer', '--help')).toContain(
      'inspect',
    );
  });

  test.each(LOADERS)('as a %s, the client sends a key', async (type, load) => {
    const program = `const { idempotentFetch } = ${load('idempotency-layer/client')};
      const fetch = async (...args) => new Response(new Request(...args).headers.get('Idempotency-Key'));
      idempotentFetch('http://127.0.0.1:9/sales', { method: 'POST' }, { key: 'given', fetch })
        .then((response) => response.text()).then(console.log);`;
    expect(await evaluate(project, type, program)).toContain('given');
  });

  test.each(LOADERS)('as a %s, the Nest module starts in an application', async (type, load) => {
    await install(project, '@nestjs/common@12', '@nestjs/core@12', 'rxjs@7', 'reflect-metadata@0.2');
    const program = `const { NestFactory } = ${load('@nestjs/core')};
      const { IdempotencyModule } = ${load('idempotency-layer/nest')};
      const { memoryStore } = ${load('idempotency-layer/testing')};
      const module = IdempotencyModule.forRoot({ scope: () => 'public', store: memoryStore() });
      NestFactory.createApplicationContext(module, { logger: ['error'] })
        .then((app) => console.log(app.get(IdempotencyModule) instanceof IdempotencyModule));`;
    expect(await evaluate(project, type, program)).toBe('true\n');
  });

  test.each(LOADERS)(
    'as a %s, the construct stages the layer with the oldest CDK that it allows',
    async (type, load) => {
      await install(project, `aws-cdk-lib@${floorsOf('aws-cdk-lib')[0]}`, 'constructs@10');
      const app = `const { App, Duration, Stack, aws_lambda: lambda } = ${load('aws-cdk-lib')};
      const { Idempotency } = ${load('idempotency-layer/cdk')};
      const stack = new Stack(new App({ outdir: '${type}' }), 'Payments');
      const props = { runtime: lambda.Runtime.NODEJS_22_X, handler: 'index.handler', code: lambda.Code.fromInline('1') };
      const idempotency = new Idempotency(stack, 'Idempotency', { name: 'payments' });
      idempotency.attach(new lambda.Function(stack, 'Own', props));
      idempotency.addAlarms();
      idempotency.attachFinisher(new lambda.Function(stack, 'Finisher', { ...props, timeout: Duration.minutes(1) }));
      Idempotency.fromName(stack, 'Shared', 'other').attach(new lambda.Function(stack, 'Guest', props));
      stack.node.root.synth();`;
      await evaluate(project, type, app);
      const template = readFileSync(join(project, type, 'Payments.template.json'), 'utf8');
      expect(template).toMatch(/"WarmUpPeriodDurationInMinutes": 30/);
      expect(template).toMatch(/"MaximumEventAgeInSeconds": 120/);
      const asset = readdirSync(join(project, type)).find((name) => name.startsWith('asset.'));
      const filesIn = (directory) => readdirSync(directory, { recursive: true }).sort();
      expect(filesIn(join(project, type, asset))).toEqual(filesIn('dist/layer'));
    },
  );
});

test('npm installs it beside Middy 5, and refuses it beside Middy 3', async () => {
  const project = await newProject({ 'package.json': {} });
  await install(project, '@middy/core@5', tarball.path);
  const older = await newProject({ 'package.json': {} });
  await install(older, '@middy/core@3');
  await expect(install(older, '--loglevel=error', tarball.path)).rejects.toThrow(/ERESOLVE.*@middy\/core/s);
});
