import { randomUUID } from 'node:crypto';
import { PutCommand } from '@aws-sdk/lib-dynamodb';
import { createTable } from '../../sample/local/stores.ts';
import { once } from '../../src/index.ts';
import { fixture, restore } from '../format/fixtures.ts';
import { order } from '../format/format-3/more-cases.ts';
import { useAws } from '../support/aws.ts';
import { failing } from '../support/fault-proxy.ts';
import { skipSeconds, useLog } from '../support/harness.ts';
import { cli, json, setAttribute } from './support.ts';

const aws = useAws();
useLog();

/** Runs an operation that saves one step and fails in the next, and gives its record's id. */
async function failed({ key = randomUUID(), name = 'charge', work, ...options } = {}) {
  let id;
  async function bill(_, { step }) {
    await step(name, () => ({ card: 'private' }));
    await step('mail', () => Promise.reject(new Error('Down')), { recover: () => undefined });
  }
  const onOutcome = (outcome) => (id = outcome.id);
  await once('bill', work ?? bill, { key: () => key, onOutcome, ...options })().catch(() => {});
  return id;
}

const set = (...change) => setAttribute(aws, ...change);
const STEPS = [
  { name: 'charge', state: 'done' },
  { name: 'mail', state: 'threw' },
];

describe('inspect', () => {
  test("finds a once record by its exact key, and shows steps' results only with --body", async () => {
    const id = await failed({ key: '"quoted"' });
    const args = ['inspect', '--once', 'bill', '--key', '"quoted"'];
    const shown = await json(...args);
    expect(shown).toMatchObject({ id, state: 'released' });
    expect(shown.steps).toEqual(STEPS);
    expect(shown).not.toHaveProperty('leaseEndsAt');
    expect((await cli(args)).stdout).toMatch(/^step +"charge" done\nstep +"mail" threw$/m);
    expect((await cli([...args, '--body'])).stdout).toContain('"charge" done: {"card":"private"}');
  });

  test('says that steps are damaged', async () => {
    const id = await failed();
    await set(id, 'idemSteps', Buffer.from('?'));
    expect(await cli(['inspect', '--id', id])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('damaged'),
    });
  });
});

test('release names the steps that it would forget, and needs --force', async () => {
  const id = await failed();
  expect((await cli(['release', '--id', id])).stderr).toMatch(/"charge" done, "mail" threw.*--force/);
  expect(await aws.record(id)).toBeDefined();
  expect(await json('release', '--id', id, '--force')).toEqual({ id, state: 'released', released: true });
  expect(await aws.record(id)).toBeUndefined();
});

test.each(['inspect', 'release', 'unfinished'])("%s prints a step's name as text", async (command) => {
  const id = await failed({ name: 'a\nb\x1b[2J\x9b\u202e\u2028', namespace: 'names' });
  const { stdout, stderr } = await cli([command, ...(command === 'unfinished' ? [] : ['--id', id])]);
  expect(stdout + stderr).toContain(String.raw`"a\nb\u001b[2J\u009b\u202e\u2028" done`);
});

describe('unfinished', () => {
  const isScan = ({ operation }) => operation === 'Scan';
  const LIST = ['unfinished', '--namespace', 'shop'];
  const ids = {};

  beforeAll(async () => {
    for (const state of ['released', 'dead', 'in progress', 'unreadable', 'expired'])
      ids[state] = await failed({ namespace: 'shop' });
    await set(ids.dead, 'idemUntilMs', Date.now() - 1);
    await set(ids['in progress'], 'idemUntilMs', Date.now() + 600_000);
    await set(ids.unreadable, 'idemFormat', 99);
    await set(ids.expired, 'expiration', 1);
    await failed({ namespace: 'shop', work: () => 'completed' });
    ids.elsewhere = await failed({ namespace: 'shop2' });
    const others = [
      { id: 'shop/powertools#abc', status: 'INPROGRESS', expiration: 2 ** 32 },
      ...Array.from({ length: 9 }, (_, at) => ({ id: `shop/${at}`, filler: 'x'.repeat(380_000) })),
    ];
    for (const Item of others) await aws.documents.send(new PutCommand({ TableName: 'idempotency', Item }));
  });

  test("pages through a shared table for one namespace's operations, and marks each", async () => {
    const { operations, count, scanned } = await json(...LIST);
    expect(Object.fromEntries(operations.map(({ state, id }) => [state, id]))).toEqual({
      released: ids.released,
      dead: ids.dead,
      'in progress': ids['in progress'],
      unreadable: ids.unreadable,
    });
    expect(operations.find(({ state }) => state === 'dead').steps).toEqual(STEPS);
    expect(count).toBe(4);
    expect(scanned).toBeGreaterThanOrEqual(17);
    expect(aws.operations().length).toBeGreaterThan(2);
  });

  test('lists every namespace unless asked, a line each, without results', async () => {
    const { stdout } = await cli(['unfinished']);
    expect(stdout).toMatch(
      new RegExp(`^released +${ids.elsewhere} +\\S+Z +"charge" done, "mail" threw$`, 'm'),
    );
    expect(stdout).toContain(ids.dead);
    expect(stdout).not.toContain('private');
  });

  test('finding nothing is an empty list', async () => {
    expect(await json('unfinished', '--namespace', 'none')).toMatchObject({ operations: [], count: 0 });
  });

  test('shows progress on a terminal only, and clears it', async () => {
    const [piped, terminal] = [await cli(LIST), await cli(LIST, true)];
    expect(piped.stderr).toBe('');
    expect(terminal.stdout).toBe(piped.stdout);
    expect(terminal.stderr).toMatch(/4 unfinished, of \d+ items read/);
    expect(terminal.stderr.split('\r').at(-1)).toBe('\x1b[K');
  });

  test('outlasts throttling', async () => {
    aws.dynamodb.fault = failing(isScan, { status: 400, code: 'ProvisionedThroughputExceededException' }, 4);
    expect((await json(...LIST)).count).toBe(4);
  });

  test('a failure part-way leaves valid JSON, with what was found and the error', async () => {
    await cli(LIST);
    const lastPage = aws.operations().length * 2;
    const denied = { status: 400, code: 'AccessDeniedException' };
    aws.dynamodb.fault = failing(() => aws.dynamodb.calls.length >= lastPage, denied);
    const { code, stdout } = await cli(['unfinished', '--json']);
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toEqual({
      operations: expect.arrayContaining([expect.objectContaining({ state: 'released' })]),
      error: expect.stringContaining('Allow dynamodb:Scan'),
    });
  });

  test('wrong attribute names are not taken for an empty table', async () => {
    await createTable(aws.direct.AWS_ENDPOINT_URL_DYNAMODB, 'shared', ['pk', 'sk']);
    await failed({ tableName: 'shared', attributes: { partitionKey: 'pk', sortKey: 'sk', ttl: 'ttl' } });
    const list = (...flags) => json('unfinished', '--table', 'shared', ...flags);
    expect((await list()).error).toContain('partition key is not "id"');
    expect((await list('--partition-key', 'pk')).operations).toMatchObject([{ state: 'unreadable' }]);
    const { operations } = await list('--partition-key', 'pk', '--ttl-attribute', 'ttl');
    expect(operations).toMatchObject([{ state: 'released' }]);
  });
});

describe("0.4.0's records", () => {
  const records = JSON.parse(fixture('format-3/more-records.json'));
  const resume = (name) =>
    once(
      'order',
      order(() => () => 'ran'),
      { key: String },
    )(name).catch(({ code }) => code);

  test.each(['DIED', 'HIDDEN'])('%s keeps the age of its unlisted steps until --force', async (name) => {
    await restore(aws, records[name]);
    skipSeconds(2 * 86_400);
    const id = records[name].id.S;
    expect((await cli(['retry', '--id', id, '--skip', 'room'])).stdout).toMatch(
      /may have forgotten the keys of .*the unlisted steps/,
    );
    expect(await resume(name)).toBe('key_expired');
    await cli(['retry', '--id', id, '--force']);
    expect(await resume(name)).toEqual(['room', 'ran']);
  });
});
