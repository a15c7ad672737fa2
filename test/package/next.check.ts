import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cp } from 'node:fs/promises';
import { useAws } from '../support/aws.ts';
import { install, MINUTES, newProject, newTarball, run, userEnvironment } from './support/project.ts';

import.meta.jest.setTimeout(10 * MINUTES);

useAws();

const NEXT = 'node_modules/next/dist/bin/next';
const PACKAGES = ['next@16', 'react', 'react-dom', 'hono', 'typescript', '@types/react', '@types/node@22'];

let server;
let origin;
let built;
let log = '';

/** Resolves to the first match in what the server has printed, or prints later. */
async function printed(pattern) {
  while (!pattern.test(log)) {
    if (server.exitCode !== null) throw new Error(`Next has stopped:\n${log}`);
    await once(server, 'output');
  }
  return pattern.exec(log)[0];
}

beforeAll(async () => {
  const project = await newProject({
    'package.json': {},
    'tsconfig.json': { compilerOptions: { strict: true, noUncheckedIndexedAccess: true } },
  });
  await cp(`${import.meta.dirname}/next-app`, project, { recursive: true });
  await install(project, (await newTarball()).path, ...PACKAGES);
  built = await run(project, process.execPath, NEXT, 'build');

  const options = { cwd: project, env: userEnvironment() };
  server = spawn(process.execPath, [NEXT, 'start', '--hostname', '127.0.0.1', '--port', '0'], options);
  function note(text) {
    log += text;
    server.emit('output');
  }
  for (const stream of [server.stdout, server.stderr]) stream.on('data', note);
  server.on('exit', note);
  origin = await printed(/http:\/\/127\.0\.0\.1:\d+/);
});

afterAll(async () => {
  if (server?.kill('SIGKILL')) await once(server, 'exit');
});

function post(path, key, { user = 'ann', body = '{"amount":1}', headers } = {}) {
  return fetch(origin + path, {
    method: 'POST',
    redirect: 'manual',
    headers: { Cookie: `user=${user}`, Origin: origin, ...(key && { 'Idempotency-Key': key }), ...headers },
    body,
  });
}

test('the app is built by Turbopack, and its types are checked', () => {
  expect(built).toMatch(/Turbopack.*TypeScript/s);
});

test('a route is replayed to its own caller, without its cookies', async () => {
  const send = post.bind(null, '/api/sales/north', randomUUID());
  const [first, replay] = [await send(), await send()];
  const sale = await first.json();
  expect(sale).toEqual({ id: expect.any(String), user: 'ann', shop: 'north', amount: 1 });
  expect(first.headers.get('Set-Cookie')).toContain(sale.id);
  expect([replay.status, replay.headers.get('Idempotent-Replayed')]).toEqual([201, 'true']);
  expect(await replay.json()).toEqual(sale);
  expect([...replay.headers].join()).not.toContain(sale.id);
  expect((await send({ body: '{"amount":2}' })).status).toBe(422);
  expect(await (await send({ user: 'bob' })).json()).toMatchObject({ user: 'bob' });
});

test("a route's retry carries on after a saved step", async () => {
  const send = post.bind(null, '/api/sales/north', randomUUID());
  expect((await send({ headers: { 'X-Test-Request-Id': '1' } })).status).toBe(500);
  const charge = await printed(/(?<=Crashed after )[\w-]{36}/);
  expect(await (await send()).json()).toMatchObject({ id: charge });
});

test.each([
  ['a 303', '/api/checkout', 303],
  ['a Hono app', '/api/hono', 201],
])('%s is replayed', async (_what, path, status) => {
  async function answer(key) {
    const response = await post(path, key);
    return [response.status, response.headers.get('Location') ?? (await response.text())];
  }
  const key = randomUUID();
  const first = await answer(key);
  expect([first[0], await answer(key)]).toEqual([status, first]);
  expect(await answer(randomUUID())).not.toEqual(first);
});

test('a server action runs once for each user and key', async () => {
  const [action] = /\$ACTION_ID_\w+/.exec(await (await fetch(`${origin}/tips`)).text());
  async function submit(user, key) {
    const body = new FormData();
    for (const field of Object.entries({ [action]: '', key, amount: '5' })) body.set(...field);
    return (await post('/tips', undefined, { user, body })).headers.get('Location');
  }
  const receipt = await submit('ann', 'k');
  expect(receipt).toMatch('/receipts/ann-');
  expect(await submit('ann', 'k')).toBe(receipt);
  expect(await submit('bob', 'k')).toMatch('/receipts/bob-');
  expect([receipt, null]).not.toContain(await submit('ann', 'other'));
});
