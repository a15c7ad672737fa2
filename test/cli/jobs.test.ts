import { readFileSync } from 'node:fs';
import { finisher, job, once } from '../../src/index.ts';
import { fixture, restore } from '../format/fixtures.ts';
import { DERIVED_KEY } from '../format/format-1/more-cases.ts';
import { HALF_DONE } from '../format/format-2/cases.ts';
import { useAws } from '../support/aws.ts';
import { lambdaContext } from '../support/events.ts';
import { ON_AWS, skipSeconds, useLog } from '../support/harness.ts';
import { bookingShop, TRIP } from './booking.ts';
import { cli, json, setAttribute } from './support.ts';

const aws = useAws();
useLog();

test("the runbook's commands, in order, take a stuck booking to its end", async () => {
  const shop = bookingShop({ audits: true });
  await shop.getStuck();
  shop.down.clear();
  const [runbook] = /^## Repair a stuck job.*?(?=^## )/ms.exec(readFileSync('docs/operating.md', 'utf8'));
  const variables = { '"$PROVIDER_KEY"': shop.keys.charge };
  const printed = [];
  for (const [, command] of runbook.matchAll(/npx idempotency-layer (.*)/g)) {
    const { code, stdout, stderr } = await cli(command.split(' ').map((word) => variables[word] ?? word));
    expect([code, stderr]).toEqual([0, '']);
    variables['"$ID"'] ??= stdout.split(/ +/)[1];
    printed.push(stdout);
    await shop.finish();
  }
  expect(printed).toEqual([
    expect.stringMatching(/^stuck .*found in the input\]\n1 unfinished/),
    expect.stringMatching(/^stuck .*found in the key of "charge"\]\n1 unfinished/),
    expect.stringMatching(/^step +"ticket" failed \(no effect\): .*No ticket for Ann/m),
    expect.stringContaining('until --step forgets them: "ticket"'),
    expect.stringMatching(/Forgot the failure of "ticket".*\("audit"\) is not undone/),
    expect.stringMatching(/^state +completed$.*^body +"booked"$/ms),
  ]);
  expect(await shop.list()).toEqual([]);
  expect(await shop.send()).toBe('201');
  expect(shop.effects).toEqual(['room', 'charge', 'audit', 'ticket']);
});

describe('unfinished and inspect', () => {
  test('show a job and its route, and neither once the finisher has done the job', async () => {
    const shop = bookingShop();
    await shop.send();
    const { jobId, routeId } = await shop.ids();
    const shown = await json('inspect', '--id', routeId);
    expect(shown.steps).toEqual([{ name: 'book', state: 'job', job: { id: jobId, state: 'released' } }]);
    expect(shown.jobs).toMatchObject([{ id: jobId, job: { name: 'book', tries: 1 } }]);
    expect(Date.parse(shown.jobs[0].job.dueAt)).toBe((await aws.record(jobId)).idemDueMs);
    expect((await cli(['unfinished', '--namespace', shop.namespace])).stdout).toMatch(
      /job "book" \(1 try, due \S+Z\), "room" done, "charge" done, "ticket" threw \(no effect\)$/m,
    );

    shop.down.clear();
    skipSeconds(31);
    await shop.finish();
    expect(await shop.list()).toEqual([]);
    expect((await json('inspect', '--id', routeId, '--body')).jobs).toMatchObject([
      { state: 'completed', body: '"booked"' },
    ]);
  });

  test('keep a route that has a step in doubt beside its finished job', async () => {
    let isDown = true;
    const send = job('send', () => (isDown ? Promise.reject(new Error('Down')) : 'sent'));
    const options = { namespace: 'beside' };
    const both = async (_, { step, run }) => {
      await step('charge', () => Promise.reject(new Error('Timeout')), { retry: true }).catch(() => {});
      await run(send, {});
    };
    await expect(once('both', both, { key: () => 'k', ...options })()).rejects.toThrow('Down');
    isDown = false;
    skipSeconds(31);
    await finisher([send], options)();
    expect((await json('unfinished', '--namespace', 'beside')).operations).toMatchObject([
      { steps: [{ state: 'threw' }, { job: { state: 'completed' } }] },
    ]);
  });

  test("show a rollback's undos and a saved failure, and their content only with --body", async () => {
    const shop = bookingShop({ givesUp: true, down: ['ticket', 'vacate'] });
    const { jobId, routeId } = await shop.getStuck();
    expect((await shop.list()).find(({ id }) => id === jobId)).toMatchObject({
      state: 'stuck',
      job: { tries: 2, dueAt: expect.any(String) },
      steps: [{}, {}, { name: 'ticket', state: 'failed', error: { code: 'down' } }],
      rollback: { undone: ['charge'], owed: ['room'] },
    });
    const PRIVATE = /ann@|_Xy7|for Ann/g;
    for (const args of [
      ['unfinished'],
      ['unfinished', '--find', 'ann@'],
      ['inspect', '--id', routeId],
      ['release', '--id', jobId],
    ]) {
      const [text, data] = [await cli(args), await cli([...args, '--json'])];
      expect(text.stdout + text.stderr).toMatch(/rollback +has undone "charge" and owes "room"/);
      expect(text.stdout + text.stderr + data.stdout).not.toMatch(PRIVATE);
    }
    expect(new Set((await cli(['inspect', '--id', routeId, '--body'])).stdout.match(PRIVATE)).size).toBe(3);
  });

  test('list an expired job for as long as the alarm counts it', async () => {
    const shop = bookingShop();
    const { jobId } = await shop.getStuck();
    skipSeconds(31 * 86_400);
    expect((await shop.finish()).stuck).toBe(1);
    expect(await shop.list()).toMatchObject([{ id: jobId, state: 'expired' }]);
    expect((await cli(['retry', '--id', jobId])).stderr).toContain('is expired');
    await cli(['release', '--id', jobId]);
    expect((await shop.finish()).stuck).toBe(0);
  });

  test.each(['"a\\x"\tdone\t1', '"book"\tjob\t"a/b; reboot"', '"book"\tjob\t'])(
    'take %j for damaged steps, and go on',
    async (line) => {
      const shop = bookingShop();
      await shop.send();
      const { routeId } = await shop.ids();
      await setAttribute(aws, routeId, 'idemSteps', Buffer.from(line));
      expect((await shop.list()).map(({ state }) => state).sort()).toEqual(['released', 'unreadable']);
      const search = await json('unfinished', '--namespace', shop.namespace, '--find', 'nobody');
      expect(search).toMatchObject({
        operations: [{ id: routeId }],
        hint: expect.stringContaining('Nothing'),
      });
      expect((await cli(['retry', '--id', routeId])).stderr).toContain('damaged');
    },
  );
});

describe('unfinished --find', () => {
  const found = async (...flags) =>
    (await json('unfinished', '--namespace', 'default', '--find', ...flags)).operations;

  test('finds text and keys as people paste them', async () => {
    const shop = bookingShop({ givesUp: true, down: ['ticket', 'refund'] });
    const places = async (...flags) =>
      (await shop.list('--find', ...flags)).flatMap(({ foundIn }) => foundIn);
    await shop.getStuck();
    const { charge, refund } = shop.keys;
    const cases = {
      'the input': [
        ' ANN@Example.com\r\n',
        '“ann@example.com”',
        "'ann@example.com'",
        TRIP.guest,
        TRIP.guest.normalize('NFD'),
        'jose “pepe” o’brien',
        '12\u00a0æ\u200b',
        '"price": 19.99',
      ],
      'the result of "charge"': ['charge_xy7'],
      'the failure of "ticket"': ['No ticket'],
      'the key of "charge"': [
        ` "${charge.toUpperCase()}" `,
        `booking-${charge}`,
        `${charge.slice(0, 12)}…`,
        charge.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
      ],
      'the undo key of "charge"': [refund],
    };
    for (const [place, texts] of Object.entries(cases))
      for (const text of texts) expect([text, await places(text)]).toEqual([text, [place]]);
    for (const text of ['bob@example.com', 'a.n@example', charge.slice(0, 7), '0'.repeat(32)])
      expect([text, await places(text)]).toEqual([text, []]);
  });

  test('finds a step that was cut off', async () => {
    const cutOff = bookingShop({ hanging: ['ticket'] });
    cutOff.send();
    await cutOff.hung;
    skipSeconds(60);
    expect(await cutOff.list('--find', cutOff.keys.ticket)).toMatchObject([
      { state: 'dead', foundIn: ['the key of "ticket"'] },
    ]);
  });

  test('finds a key from derivedKey, given its name, and says so', async () => {
    const pay = (_, { derivedKey }) => Promise.reject(derivedKey('charge'));
    const key = await once('pay', pay, { namespace: 'derived', key: String })(1).catch(String);
    const search = ['unfinished', '--namespace', 'derived', '--find', key];
    expect((await cli(search)).stdout).toMatch(/^0 unfinished.*add --step NAME/s);
    for (const name of ['charge', ' "charge" '])
      expect((await json(...search, '--step', 'mail', '--step', name)).operations).toMatchObject([
        { foundIn: ['the key of "charge"'] },
      ]);
  });

  test('finds the result of a step whose writes were refused', async () => {
    const writes = () => [{ Put: { TableName: 'absent', Item: { id: '1' } } }];
    const pay = (_, { step }) => step('charge', () => 'ch_refused', { writes, undo: () => {} });
    await expect(once('pay', pay, { key: () => 'k' })()).rejects.toThrow(/not found/i);
    expect(await found('ch_refused')).toMatchObject([{ foundIn: ['the result of "charge"'] }]);
  });

  test('finds the keys of formats 1 and 2', async () => {
    const { ABANDONED } = JSON.parse(fixture('format-1/more-records.json'));
    await restore(aws, ABANDONED);
    expect(await found(DERIVED_KEY, '--step', 'charge')).toMatchObject([{ id: ABANDONED.id.S }]);

    const record = JSON.parse(fixture('format-2/records.json')).HALF_DONE;
    await restore(aws, record);
    const [[, protect]] = ON_AWS;
    const keyOfMail = (_run, _event, { idempotency }) => ({
      statusCode: 500,
      body: idempotency.derivedKey('mail'),
    });
    const { body: key } = await protect({}, keyOfMail)(HALF_DONE, lambdaContext());
    await restore(aws, record);
    expect(await found(key)).toMatchObject([{ id: record.id.S, foundIn: ['the key of "mail"'] }]);
  });
});

describe('release', () => {
  test('keeps a route while its job is unfinished, and says what a job would lose', async () => {
    const shop = bookingShop({ givesUp: true, down: ['ticket', 'refund'] });
    const { jobId, routeId } = await shop.getStuck();
    expect(await cli(['release', '--id', routeId, '--force'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`release --id ${jobId}`),
    });
    expect((await cli(['release', '--id', jobId])).stderr).toMatch(
      /only copy of its input.*would never run.*new derived keys.*--force/,
    );
    expect(await shop.list()).toHaveLength(2);
    for (const id of [jobId, routeId]) expect((await cli(['release', '--id', id, '--force'])).code).toBe(0);
    expect([await shop.list(), (await shop.finish()).stuck]).toEqual([[], 0]);
  });
});
