// The real emulator, under the open-source fork of Serverless Framework 3, which needs no login.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { install, MINUTES, newProject, newTarball, userEnvironment } from './support/project.ts';

import.meta.jest.setTimeout(5 * MINUTES);

const HANDLERS = `
import middy from '@middy/core';
import { idempotency, withIdempotency } from 'idempotency-layer';
import { useMemoryStore } from 'idempotency-layer/testing';

if (process.env.IS_OFFLINE) useMemoryStore();

const create = async () => ({ statusCode: 201, body: crypto.randomUUID() });
export const chain = middy(create).use(idempotency());
export const wrapped = withIdempotency(create);
export const authorize = async ({ authorizationToken, methodArn }) => ({
  principalId: authorizationToken,
  policyDocument: { Statement: [{ Action: 'execute-api:Invoke', Effect: 'Allow', Resource: methodArn }] },
});
`;
const TOKEN = { iss: 'http://127.0.0.1:9', aud: 'sales', exp: 2 ** 32 };
const USER_POOL = { arn: 'arn:aws:cognito-idp:us-east-1:111122223333:userpool/us-east-1_users' };

/** A REST route behind Cognito, and an HTTP API's behind a JWT authorizer. */
const routesOf = (name) => [
  { http: { method: 'POST', path: `rest-${name}`, authorizer: USER_POOL } },
  { httpApi: { method: 'POST', path: `/v2-${name}`, authorizer: { name: 'users' } } },
];
const users = {
  type: 'jwt',
  identitySource: '$request.header.Authorization',
  issuerUrl: TOKEN.iss,
  audience: [TOKEN.aud],
};
const SERVICE = {
  service: 'sales',
  plugins: ['serverless-offline'],
  provider: { name: 'aws', runtime: 'nodejs22.x', httpApi: { authorizers: { users } } },
  functions: {
    authorize: { handler: 'handlers.authorize' },
    chain: {
      handler: 'handlers.chain',
      events: [
        ...routesOf('chain'),
        { http: 'POST rest-open' },
        { httpApi: 'POST /v2-open' },
        { http: { method: 'POST', path: 'authorized', authorizer: 'authorize' } },
      ],
    },
    wrapped: {
      handler: 'handlers.wrapped',
      events: routesOf('wrapped'),
    },
  },
};

let emulator;
let origin;
let output = '';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

beforeAll(async () => {
  const project = await newProject({
    'package.json': {},
    'serverless.json': SERVICE,
    'handlers.mjs': HANDLERS,
  });
  const tools = ['serverless@npm:osls@3', 'serverless-offline@14', '@middy/core@7'];
  // The plugin names only Framework 4 as its peer.
  await install(project, '--ignore-scripts', '--legacy-peer-deps', (await newTarball()).path, ...tools);

  const [httpPort, lambdaPort] = [await freePort(), await freePort()];
  origin = `http://127.0.0.1:${httpPort}`;
  const flags = `--host 127.0.0.1 --httpPort ${httpPort} --lambdaPort ${lambdaPort} --useInProcess --ignoreJWTSignature --noPrependStageInUrl`;
  emulator = spawn(
    process.execPath,
    ['node_modules/.bin/serverless', 'offline', 'start', ...flags.split(' ')],
    {
      cwd: project,
      env: {
        ...userEnvironment(),
        HOME: project,
        AWS_ACCESS_KEY_ID: 'local',
        AWS_SECRET_ACCESS_KEY: 'local',
        AWS_EC2_METADATA_DISABLED: 'true',
        SLS_TELEMETRY_DISABLED: '1',
        SLS_NOTIFICATIONS_MODE: 'off',
      },
    },
  );
  await new Promise((resolve, reject) => {
    for (const stream of [emulator.stdout, emulator.stderr]) {
      stream.on('data', (chunk) => {
        output += chunk;
        if (output.includes('Server ready')) resolve();
      });
    }
    emulator.on('exit', () => reject(new Error(output)));
  });
}, 5 * MINUTES);

afterAll(() => emulator?.kill('SIGKILL'));

/** The emulator reads a token's claims without checking its signature. */
function bearer(sub) {
  const parts = [{ alg: 'none' }, { ...TOKEN, sub }];
  return `Bearer ${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.x`;
}

async function post(path, key, { user, body = '{"amount":1}' } = {}) {
  const headers = {
    'Content-Type': 'application/json',
    'Idempotency-Key': key,
    ...(user && { Authorization: bearer(user) }),
  };
  const response = await fetch(origin + path, { method: 'POST', headers, body });
  return {
    status: response.status,
    replayed: response.headers.has('Idempotent-Replayed'),
    body: await response.text(),
  };
}

test.each(['/rest-chain', '/rest-wrapped', '/v2-chain', '/v2-wrapped'])(
  '%s replays to the same user only',
  async (path) => {
    const key = randomUUID();
    const first = await post(path, key, { user: 'ann' });
    expect(first).toMatchObject({ status: 201, replayed: false });
    expect(await post(path, key, { user: 'ann' })).toEqual({ ...first, replayed: true });
    expect(await post(path, key, { user: 'ann', body: '{}' })).toMatchObject({ status: 422 });
    expect(await post(path, key, { user: 'bob' })).toMatchObject({ status: 201, replayed: false });
  },
);

test('an open REST route replays, but not to the bearer of another token', async () => {
  const key = randomUUID();
  const first = await post('/rest-open', key);
  expect(await post('/rest-open', key)).toEqual({ status: 201, replayed: true, body: first.body });
  expect(await post('/rest-open', key, { user: 'bob' })).toMatchObject({ status: 409 });
});

test.each([
  ['behind a Lambda authorizer', '/authorized', 'ann'],
  ['of an HTTP API without an authorizer', '/v2-open', undefined],
])('a route %s still needs a scope, as it does on AWS', async (_which, path, user) => {
  output = '';
  expect((await post(path, randomUUID(), { user })).status).toBeGreaterThanOrEqual(500);
  while (!output.includes('Pass a scope option'))
    await once(emulator.stderr, 'data', { signal: AbortSignal.timeout(10_000) });
});
