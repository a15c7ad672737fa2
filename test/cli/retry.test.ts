import { randomUUID } from 'node:crypto';
import { DeleteCommand, PutCommand } from '@aws-sdk/lib-dynamodb';
import { finisher, job, once } from '../../src/index.ts';
import { useAws } from '../support/aws.ts';
import { failing, isClaim } from '../support/fault-proxy.ts';
import { gate, skipSeconds, useLog } from '../support/harness.ts';
import { bookingShop } from './booking.ts';
import { cli, json, setAttribute } from './support.ts';

const aws = useAws();
useLog();

const retry = (id, ...steps) => cli(['retry', '--id', id, ...steps.flatMap((name) => ['--step', name])]);
const FINISHED = { finished: 1, failed: 0, stuck: 0 };

async function expectRefusal(cause, id, ...steps) {
  const before = await aws.record(id);
  expect(await retry(id, ...steps)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  expect(await aws.record(id)).toEqual(before);
}

describe('a job', () => {
  test.each(['jobId', 'routeId'])('that is stuck gets one more last try, by its %s', async (which) => {
    const shop = bookingShop();
    const ids = await shop.getStuck();
    const { ticket } = shop.keys;
    expect((await retry(` ${ids[which]}\n`)).stdout).toMatch(`(${ids.jobId}) is due`);
    expect(await shop.finish()).toEqual({ finished: 0, failed: 1, stuck: 1 });
    shop.down.clear();
    aws.dynamodb.fault = failing(isClaim, 'drop-reply', 1);
    expect((await retry(ids[which])).code).toBe(0);
    expect(await shop.finish()).toEqual(FINISHED);
    expect(shop.lastTries).toEqual([false, true, true, true]);
    expect([shop.effects, shop.keys.ticket]).toEqual([['room', 'charge', 'ticket'], ticket]);
    await expectRefusal('is completed', ids[which]);
  });

  test('is refused while its last try holds the lease, and is tried again once that has died', async () => {
    const shop = bookingShop();
    await shop.send();
    const { jobId, routeId } = await shop.ids();
    shop.hanging.add('ticket');
    skipSeconds(7 * 3600);
    shop.finish();
    await shop.hung;
    for (const id of [jobId, routeId]) await expectRefusal('may still be running', id);
    skipSeconds(60);
    const shown = await json('inspect', '--id', jobId);
    expect([shown.state, shown.job]).toEqual([
      'stuck',
      { name: 'book', tries: 2, dueAt: expect.any(String) },
    ]);
    shop.hanging.clear();
    shop.down.clear();
    await retry(jobId);
    expect(await shop.finish()).toEqual(FINISHED);
  });

  test('that was parked for its name keeps the tries that it had left', async () => {
    const shop = bookingShop();
    await shop.send();
    skipSeconds(3700);
    expect((await finisher([job('other', String)], { namespace: shop.namespace })()).stuck).toBe(1);
    await retry((await shop.ids()).jobId);
    expect(await shop.finish()).toEqual({ finished: 0, failed: 1, stuck: 0 });
    expect(shop.lastTries).toEqual([false, false]);
  });

  test('does not expire while it waits for its try', async () => {
    const shop = bookingShop();
    const { jobId } = await shop.getStuck();
    skipSeconds(30 * 86_400 - 30);
    await cli(['retry', '--id', jobId, '--force']);
    shop.down.clear();
    skipSeconds(60);
    expect(await shop.finish()).toEqual(FINISHED);
  });

  test.each(['finish', 'send'])('carries its rollback on with lastTry at the next %s', async (next) => {
    const shop = bookingShop({ givesUp: true, down: ['ticket', 'refund'] });
    const { jobId } = await shop.getStuck();
    shop.down.clear();
    await expectRefusal('rollback has begun', jobId, 'ticket');
    expect((await shop.finish()).finished).toBe(0);
    expect((await retry(jobId)).stdout).toContain('carries on with its rollback');
    await shop[next]();
    expect(shop.lastTries).toEqual([false, true, true]);
    expect(shop.effects).toEqual(['room', 'charge', 'vacate', 'refund']);
    expect((await json('inspect', '--id', jobId, '--body')).body).toBe('"refunded"');
  });

  test("has a failure forgotten by its route's id", async () => {
    const shop = bookingShop({ audits: true });
    const { routeId } = await shop.getStuck();
    shop.down.clear();
    await retry(routeId, '"ticket"');
    expect(await shop.finish()).toEqual(FINISHED);
  });

  test('that a client finishes between the read and the write stays finished', async () => {
    const shop = bookingShop();
    const { jobId } = await shop.getStuck();
    shop.down.clear();
    aws.dynamodb.fault = async (call) => {
      if (!isClaim(call)) return;
      aws.dynamodb.fault = undefined;
      await shop.send();
    };
    expect((await retry(jobId)).stderr).toContain('changed after it was read');
    expect((await json('inspect', '--id', jobId)).state).toBe('completed');
  });
});

describe('--step', () => {
  /** Runs `work` once, which must fail. */
  async function afterFailure(work) {
    const operation = {};
    const key = randomUUID();
    operation.run = once('order', work, { key: () => key, onOutcome: ({ id }) => (operation.id = id) });
    await expect(operation.run()).rejects.toThrow(/Down|cancelled/);
    return operation;
  }
  const down = () => Promise.reject(Object.assign(new Error('Down'), { code: 'down' }));
  const audited = (work) => (_, context) => work(context).finally(() => context.step('audit', () => 1));

  test('keeps the step on record, so its recover is asked before it runs again', async () => {
    let found;
    const { id, run } = await afterFailure(
      audited(({ step }) => step('ship', down, { recover: (_) => found })),
    );
    found = 'parcel';
    await expect(run()).rejects.toMatchObject({ replayed: true });
    await expectRefusal('same key. Saved failures are thrown again until --step forgets them: "ship"', id);
    await expectRefusal('no step "shop". Its saved failures are: "ship"', id, 'ship', 'shop');
    await expectRefusal('"audit" is "done"', id, 'audit');
    expect((await retry(id, 'ship')).stdout).toMatch(
      /\("audit"\) is not undone.*sent again with the same key/s,
    );
    await expectRefusal('It has no saved failure', id, 'ship');
    expect(await run()).toBe('parcel');
  });

  test('leaves the undo owed', async () => {
    let cancels = false;
    const undone = [];
    const { id, run } = await afterFailure(async (_, { step, rollback }) => {
      const shipping = step('ship', down, { undo: () => undone.push('ship') });
      const shipped = shipping.finally(() => step('audit', () => 1));
      return cancels ? shipped.catch(() => rollback()) : shipped;
    });
    await retry(id, 'ship');
    cancels = true;
    await run();
    expect(undone).toEqual(['ship']);
  });

  test('forgets a refused commit', async () => {
    const row = { TableName: 'idempotency', Item: { id: 'seat' } };
    await aws.documents.send(new PutCommand(row));
    const writes = [{ Put: { ...row, ConditionExpression: 'attribute_not_exists(id)' } }];
    const { id, run } = await afterFailure((_, { step, commit }) =>
      commit('seated', writes).catch((error) => step('audit', () => 1).then(() => Promise.reject(error))),
    );
    await aws.documents.send(new DeleteCommand({ TableName: row.TableName, Key: row.Item }));
    expect((await cli(['inspect', '--id', id])).stdout).toMatch(/^step +commit 1 failed/m);
    expect((await retry(id, 'commit 1')).stdout).toContain('("audit") is not undone');
    expect(await run()).toBe('seated');
  });

  test('a step inside a failed one is forgotten together with that', async () => {
    let label = down;
    const { id, run } = await afterFailure(audited(({ step }) => step('ship', () => step('label', label))));
    label = () => 'printed';
    await expectRefusal('Give --step for each', id, 'label');
    await retry(id, 'label', 'ship');
    expect(await run()).toBe('printed');
  });

  test('a step inside one that is done is refused', async () => {
    const { id } = await afterFailure(async (_, { step }) => {
      await step('ship', () => step('air', down).catch(() => step('road', () => 1)));
      await down();
    });
    await expectRefusal('would never run again', id, 'air');
  });

  test('shuts out an attempt that had only stalled, which would save the failure again', async () => {
    const hold = gate();
    let ship = down;
    let audit = () => 1;
    const { id, run } = await afterFailure(async (_, { step }) => {
      try {
        return await step('ship', ship);
      } finally {
        await step(`audit ${audit.name}`, audit);
      }
    });
    audit = hold.wait;
    const stalled = run();
    await hold.reached;
    await expectRefusal('may still be running', id, 'ship');
    await setAttribute(aws, id, 'idemUntilMs', Date.now() - 1);
    expect((await retry(id, 'ship')).code).toBe(0);
    hold.open();
    await expect(stalled).rejects.toMatchObject({ code: 'in_progress' });
    ship = () => 'parcel';
    expect(await run()).toBe('parcel');
  });
});
