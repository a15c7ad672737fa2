import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { FULL_MATRIX } from '../../support/matrix.ts';

// CDK takes seconds to load CloudFormation's schemas, so only the full run checks each synthesis against them.
process.env.CDK_VALIDATION = String(FULL_MATRIX);

const { context } = JSON.parse(readFileSync('cdk.json', 'utf8'));
const directories = [];

afterAll(() => {
  for (const directory of directories) rmSync(directory, { recursive: true });
});

/** An app with the context of cdk.json. */
export function newApp(overrides = {}) {
  const outdir = mkdtempSync(join(tmpdir(), 'idempotency-cdk-'));
  directories.push(outdir);
  return new App({ outdir, context: { ...context, ...overrides } });
}

export const newStack = (name = 'Payments', app = newApp()) => new Stack(app, name);

export function newFunction(stack, id = 'Function', props = {}) {
  const code = Code.fromInline('exports.handler = async () => {};');
  return new LambdaFunction(stack, id, {
    runtime: Runtime.NODEJS_22_X,
    timeout: Duration.minutes(1),
    code,
    handler: 'index.handler',
    ...props,
  });
}

/** The ids of the construct's own warnings. */
export const warningsIn = (stack) =>
  Annotations.fromStack(stack)
    .findWarning('*', Match.anyValue())
    .flatMap(({ entry }) => /\[ack: (idempotency-layer:\w+)\]/.exec(entry.data)?.[1] ?? []);

export const templateOf = (stack) => Template.fromStack(stack).toJSON();
