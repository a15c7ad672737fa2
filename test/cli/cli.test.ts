import { randomBytes, randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { UpdateCommand } from '@aws-sdk/lib-dynamodb';
import { gateway } from '../../sample/local/gateway.ts';
import { listen } from '../../sample/local/http.ts';
import { run } from '../../src/cli/run.ts';
import { once, withIdempotency } from '../../src/index.ts';
import { useAws } from '../support/aws.ts';
import { httpApiEvent, restEvent } from '../support/events.ts';
import { failing, isCompletion, isRelease } from '../support/fault-proxy.ts';
import { gate, gist, ON_AWS, skipSeconds, useLog } from '../support/harness.ts';

const aws = useAws();
useLog();
const [[, protect]] = ON_AWS;

const cli = (...args) => run(args);
const json = async (...args) => JSON.parse((await cli(...args, '--json')).stdout);

async function made({
  event = restEvent(),
  options,
  response = { statusCode: 201, body: 'private' },
  unfinished,
} = {}) {
  const send = protect(options, () => response);
  if (unfinished) aws.dynamodb.fault = failing(isCompletion, { status: 400, code: 'AccessDeniedException' });
  await send(event);
  aws.dynamodb.fault = undefined;
  return { id: send.outcomes[0].id, repeat: async () => gist(await send(event)) };
}

describe('inspect', () => {
  test('shows state, times, status and size, and the body only when asked', async () => {
    const { id } = await made();
    const shown = await json('inspect', '--id', id);
    expect(shown).toMatchObject({
      id,
      state: 'completed',
      status: 201,
      sizeBytes: 7,
      response: 'in the record',
    });
    expect(Date.parse(shown.expiresAt) - Date.parse(shown.startedAt)).toBe(86_400_000);
    expect((await cli('inspect', '--id', id)).stdout).not.toContain('private');
    expect((await cli('inspect', '--id', id, '--body')).stdout).toMatch(/^body +private$/m);
  });

  test('tells a live lock from a dead and an expired one', async () => {
    const { id } = await made({ unfinished: true });
    expect(await json('inspect', '--id', id)).toMatchObject({
      state: 'in progress',
      leaseEndsAt: expect.any(String),
    });
    skipSeconds(33);
    expect((await json('inspect', '--id', id)).state).toBe('dead');
    skipSeconds(31 * 86_400);
    expect((await json('inspect', '--id', id)).state).toBe('expired');
  });

  test('fetches a body from S3, keeps escape sequences from the terminal, and says when there is none', async () => {
    const body = '\x1b[2J\x9b';
    const { id } = await made({ options: { overflowBytes: 0 }, response: { statusCode: 200, body } });
    expect(await json('inspect', '--id', id, '--body')).toMatchObject({ response: 'in S3', body });
    expect((await cli('inspect', '--id', id, '--body')).stdout).toContain('\\u001b[2J\\u009b');
    const marker = await made({ options: { overflowBytes: 0, replayOverflow: false } });
    expect(await cli('inspect', '--id', marker.id, '--body')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not kept'),
    });
  });

  test("a body's lines cannot pass for the record's", async () => {
    const { id } = await made({ response: { statusCode: 200, body: 'a\nstate        expired' } });
    expect((await cli('inspect', '--id', id, '--body')).stdout.match(/^state.*/gm)).toEqual([
      'state        completed',
    ]);
  });

  test('knows a committed draft, while its attempt runs and afterwards', async () => {
    const hold = gate();
    const event = restEvent({ key: 'draft' });
    const send = protect({}, async (_run, _event, { idempotency }) => {
      await idempotency.commit({ statusCode: 201, body: { sale: 1 } }, []);
      await hold.wait();
      throw new Error('Down');
    });
    const sending = send(event).catch(() => {});
    await hold.reached;
    const record = ['--key', 'draft', '--api-key-id', 'a'];
    expect(await json('inspect', ...record, '--body')).toMatchObject({
      state: 'committed',
      leaseEndsAt: expect.any(String),
      body: { sale: 1 },
    });
    hold.open();
    await sending;
    const ended = await json('inspect', ...record);
    expect([ended.state, ended.leaseEndsAt]).toEqual(['committed', undefined]);
    expect((await cli('retry', ...record)).stderr).toContain('is committed, so there is nothing to retry');
    expect((await cli('release', ...record)).stderr).toMatch(/is committed.*--force/);
  });

  const claims = { iss: 'https://issuer', sub: 'ann', client_id: 'app', exp: 1 };
  const userArn = 'arn:aws:sts::1:assumed-role/pay/ann';
  test.each(
    [
      [['--api-key-id', 'a'], restEvent, {}],
      [['--scope', 'apiKeyId=a'], restEvent, {}],
      [['--claims', JSON.stringify(claims)], httpApiEvent, { authorizer: { jwt: { claims } } }],
      [['--user-arn', userArn, '--api-key-id', 'a'], restEvent, { identity: { userArn, apiKeyId: 'a' } }],
      [['--identity-pool-id', 'p'], restEvent, { identity: { userArn, cognitoIdentityId: 'p' } }],
      [
        ['--cert-issuer', 'ca', '--cert-subject', 's'],
        restEvent,
        { identity: { clientCert: { issuerDN: 'ca', subjectDN: 's' } } },
      ],
      [
        ['--scope', 'tenant', '--namespace', 'billing'],
        restEvent,
        {},
        { scope: () => 'tenant', namespace: 'billing' },
      ],
    ].map(([flags, makeEvent, context, options]) => ({ flags, makeEvent, context, options })),
  )('finds a record by its key and $flags', async ({ flags, makeEvent, context, options }) => {
    const key = randomUUID();
    const { id } = await made({ event: makeEvent({ key, context }), options });
    expect((await json('inspect', '--key', `"${key}"`, ...flags)).id).toBe(id);
  });
});

describe('release', () => {
  test.each([false, true])('a live record (unfinished: %s) needs --force', async (unfinished) => {
    const { id, repeat } = await made({ unfinished });
    expect(await cli('release', '--id', id)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--force'),
    });
    expect(await aws.record(id)).toBeDefined();
    aws.dynamodb.fault = failing(isRelease, 'drop-reply', 1);
    expect(await json('release', '--id', id, '--force')).toMatchObject({ id, released: true });
    expect(await repeat()).toBe('201');
  });

  test('a dead attempt needs it too, until its record expires', async () => {
    const { id } = await made({ unfinished: true });
    skipSeconds(33);
    expect((await cli('release', '--id', id)).stderr).toMatch(/died.*--force/);
    skipSeconds(31 * 86_400);
    expect([(await cli('release', '--id', id)).code, await aws.record(id)]).toEqual([0, undefined]);
  });

  test('a record that changed after it was read stays', async () => {
    const { id } = await made();
    const takeOver = {
      UpdateExpression: 'SET idemOwner = :other',
      ExpressionAttributeValues: { ':other': 'other' },
    };
    aws.dynamodb.fault = async (call) => {
      if (isRelease(call))
        await aws.documents.send(new UpdateCommand({ TableName: 'idempotency', Key: { id }, ...takeOver }));
    };
    expect(await cli('release', '--id', id, '--force')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('changed'),
    });
    expect(await aws.record(id)).toBeDefined();
  });
});

describe('check', () => {
  const create = async () => ({ statusCode: 201, body: randomUUID() });
  const remembered = new Map();
  /** Remembers responses, but takes no lock and compares nothing. */
  async function naive({ headers }) {
    const key = headers['Idempotency-Key'] ?? headers['idempotency-key'];
    if (remembered.has(key)) return { ...remembered.get(key), headers: { 'Idempotent-Replayed': 'true' } };
    await new Promise((resolve) => setTimeout(resolve, 500));
    return remembered.set(key, await create()).get(key);
  }

  async function check(handler, ...args) {
    const server = await listen(createServer(gateway([{ route: 'POST /', handler }], () => {})));
    return cli('check', server.url, '--json', ...args).finally(server.close);
  }

  test.each([
    ['a protected route', () => withIdempotency(create), '{"a":1}', [true, true, true]],
    ['a protected route without a body', () => withIdempotency(create), '', [true, true, true]],
    ['a naive cache', () => naive, '{"a":1}', [true, false, false]],
    ['an unprotected route', () => create, '{"a":1}', [false, false, false]],
  ])('judges %s', async (_what, handler, data, passes) => {
    const { code, stdout } = await check(handler(), '--header', 'x-api-key: local-key-a', '--data', data);
    expect(JSON.parse(stdout).checks.map(({ passed }) => passed)).toEqual(passes);
    expect(code).toBe(passes.includes(false) ? 1 : 0);
  });

  test.each([
    ['is kept in its record, and S3 is said to be untested', 100_000, 0, /does not show that S3 works/],
    ['fails, and S3 is named', 500_000, 1, /FAIL +replay .*has a bucket and may upload/],
  ])('with uploads denied, a response %s', async (_what, bytes, code, text) => {
    aws.s3.fault = () => ({ status: 403, code: 'AccessDenied' });
    const large = async () => ({ statusCode: 201, body: randomBytes(bytes).toString('base64') });
    const routes = [{ route: 'POST /', handler: withIdempotency(large) }];
    const server = await listen(createServer(gateway(routes, () => {})));
    const result = await cli('check', server.url, '-H', 'x-api-key: local-key-a').finally(server.close);
    expect(result).toMatchObject({ code, stdout: expect.stringMatching(text) });
  });

  test('stops if the request itself fails', async () => {
    expect(await check(create)).toMatchObject({ code: 1, stderr: expect.stringContaining('got 403') });
  });
});

test.each([
  [[], 'Name a command'],
  [['delete'], 'no command "delete"'],
  [['inspect', '--nope'], '--nope'],
  [['inspect', '--key', 'k'], 'Name the record'],
  [['inspect', '--id', 'a', '--key', 'k'], 'not both'],
  [['inspect', '--key', 'k', '--once', 'n', '--api-key-id', 'a'], 'only --scope'],
  [['inspect', '--key', 'k', '--once', 'n', '--scope', ''], '--scope is empty'],
  [['retry', '--key', 'k', '--once', 'n', '--as-failed'], 'confirms a --skip'],
  [['retry', '--id', '9f1c'], 'unfinished --find'],
  [['retry', '--id', 'a/b'], 'There is no record'],
  [['retry'], 'Name the record'],
  [['unfinished', '--find', ' "" '], '--find takes the text'],
  [['unfinished', '--step', 'charge'], 'with --find'],
  [['unfinished', '--find', 'a', '--step', ' '], "--step takes a step's name"],
  [['unfinished', '--namespace', ''], 'one name'],
  [['unfinished', '--table', 'absent'], 'Correct its name'],
  [['inspect', '--key', 'k', '--claims', '{}'], '--claims must be'],
  [['inspect', '--key', 'k', '--scope', 's'], 'There is no record'],
  [['release', '--id', 'a/b', '--table', 'absent'], 'Create it'],
  [['check', 'example'], 'one URL'],
  [['check', 'http://127.0.0.1', '--header', 'x'], 'Name: value'],
])('%j fails with its cause', async (args, cause) => {
  expect(await cli(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  if (args.length > 0) expect((await json(...args)).error).toContain(cause);
});

test.each([[[]], [['inspect']], [['unfinished']], [['retry']], [['release']], [['check']]])(
  '%j has help',
  async (command) => {
    expect(await cli(...command, '--help')).toEqual({
      code: 0,
      stdout: expect.stringContaining(`Usage: idempotency-layer ${command}`),
    });
  },
);

test("--once with --scope names that caller's record", async () => {
  const order = once('scoped', ({ user }) => `for ${user}`, { key: () => 'k', scope: ({ user }) => user });
  for (const user of ['ann', 7]) await order({ user });
  const inspect = (...flags) => json('inspect', '--once', 'scoped', '--key', 'k', '--body', ...flags);
  expect([await inspect('--scope', 'ann'), await inspect('--scope', '7'), await inspect()]).toMatchObject([
    { body: '"for ann"' },
    { body: '"for 7"' },
    { error: expect.stringContaining('There is no record') },
  ]);
});
