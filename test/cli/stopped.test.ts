// Operations that stop for a person, from the error that names the command to the operation's end.
import { randomUUID } from 'node:crypto';
import { finisher, job, once } from '../../src/index.ts';
import { provider } from '../core/operations.ts';
import { useAws } from '../support/aws.ts';
import { skipSeconds, useLog } from '../support/harness.ts';
import { bookingShop } from './booking.ts';
import { cli, json } from './support.ts';

const aws = useAws();
useLog();

const DAY = 86_400;
const FINISHED = { finished: 1, failed: 0, stuck: 0 };
const down = () => Promise.reject(new Error('Down'));
const retry = (id, ...flags) => cli(['retry', '--id', id, ...flags]);

/** An operation whose code each call of `run` deploys anew. `did(name)` is a step's work that notes its effect. */
function operation() {
  const namespace = `shop-${randomUUID()}`;
  const made = { namespace, effects: [] };
  const options = { namespace, key: () => 'k', onOutcome: ({ id }) => (made.id = id) };
  // Little time is left, so that a new step does not wait long for a missing one.
  const context = { getRemainingTimeInMillis: () => 1500 };
  return Object.assign(made, {
    did: (name) => (_key) => void made.effects.push(name),
    run: (code) => once('order', (_, given) => code(given), options)({}, context),
    fail: (code) =>
      made.run(code).then(
        () => Promise.reject(new Error('It succeeded.')),
        (error) => error,
      ),
  });
}

/** Runs the command that the error's message ends with. */
async function obey({ message }, ...more) {
  const [, id, flag, name] = /idempotency-layer retry --id (\S+) (--force|--skip) ?(".*")?/.exec(message);
  const result = await retry(id, flag, ...(name ? [JSON.parse(name)] : []), ...more);
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

async function expectRefusal(cause, id, ...flags) {
  const before = await aws.record(id);
  expect(await retry(id, ...flags)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  expect(await aws.record(id)).toEqual(before);
}

describe('--force', () => {
  test.each([
    ['threw', (order, code) => order.fail(code(down))],
    ['died', (order, code) => new Promise((reached) => order.run(code((_key) => new Promise(reached))))],
  ])('lets a step that %s days ago send its key again, once', async (_how, cutOff) => {
    const order = operation();
    const keys = [];
    const code =
      (charge) =>
      async ({ step }) => {
        await step('hold', order.did('hold'));
        await step('charge', (key) => keys.push(key) && charge(key));
      };
    await cutOff(order, code);
    skipSeconds(3 * DAY);
    const paying = code(order.did('charge'));
    const error = await order.fail(paying);
    expect(error.code).toBe('key_expired');
    expect((await cli(['unfinished', '--namespace', order.namespace])).stdout).toMatch(
      /key of step "charge" since \S+ \(72.0 hours, may have expired\)/,
    );
    await expectRefusal('see --force', order.id);
    expect(await obey(error)).toContain('The keys of step "charge" count as new');
    await order.run(paying);
    await order.run(paying);
    expect([order.effects, keys]).toEqual([
      ['hold', 'charge'],
      [keys[0], keys[0]],
    ]);
  });

  test('does not last: the keys age again', async () => {
    const order = operation();
    const code = ({ step }) => step('charge', (_key) => down());
    await order.fail(code);
    await retry(order.id, '--force');
    skipSeconds(DAY);
    expect((await order.fail(code)).code).toBe('key_expired');
  });

  test.each(['jobId', 'routeId'])('frees a job that waited over a weekend, by its %s', async (which) => {
    const shop = bookingShop({ code: 'ETIMEDOUT' });
    await shop.send();
    const ids = await shop.ids();
    shop.down.clear();
    skipSeconds(3 * DAY);
    expect(await shop.finish()).toEqual({ finished: 0, failed: 1, stuck: 1 });
    expect(await json('inspect', '--id', ids.jobId)).toMatchObject({
      state: 'stuck',
      keys: [{ of: 'step', step: 'ticket' }],
    });
    expect((await retry(ids[which])).stdout).toContain('may have forgotten the keys of step "ticket"');
    expect((await shop.finish()).stuck).toBe(1);
    await retry(ids[which], '--force');
    expect(await shop.finish()).toEqual(FINISHED);
    expect([await shop.send(), shop.effects]).toEqual(['201', ['room', 'charge', 'ticket']]);
  });

  test('frees a rollback whose refund was down for days', async () => {
    const shop = bookingShop({ givesUp: true, down: ['ticket', 'refund'] });
    const { jobId } = await shop.getStuck();
    shop.down.clear();
    skipSeconds(2 * DAY);
    expect((await shop.finish()).stuck).toBe(1);
    expect((await retry(jobId, '--force')).stdout).toContain('The keys of the undos count as new');
    expect(await shop.finish()).toEqual(FINISHED);
    expect(shop.effects).toEqual(['room', 'charge', 'vacate', 'refund']);
  });

  test('does not make a route outlive the job that it may have started', async () => {
    const order = operation();
    const mail = job('mail', () => 'sent');
    aws.dynamodb.fault = ({ body }) =>
      String(body).includes('idemJob') ? { status: 400, code: 'AccessDeniedException' } : undefined;
    await order.fail(({ start }) => start(mail, {}));
    aws.dynamodb.fault = undefined;
    const { expiration } = await aws.record(order.id);
    skipSeconds(20 * DAY);
    expect((await retry(order.id, '--force')).stdout).toContain('no key that could expire');
    expect(await aws.record(order.id)).toMatchObject({ expiration });
  });
});

describe('--skip', () => {
  const holding =
    (order) =>
    ({ step }) =>
      step('hold', order.did('hold'), { undo: order.did('unhold') }).then(down);

  test('lets an operation go on without a step that a deployment removed', async () => {
    const order = operation();
    await order.fail(holding(order));
    const shipping = ({ step }) => step('ship', order.did('ship'));
    const error = await order.fail(shipping);
    expect([error.code, order.effects]).toEqual(['step_invalid', ['hold']]);
    await expectRefusal('no step "hodl". Its steps are: "hold"', order.id, '--skip', 'hodl');
    await obey(error);
    await order.run(shipping);
    await order.run(shipping);
    expect(order.effects).toEqual(['hold', 'ship']);
  });

  test('lets a rollback end whose code has lost an undo, and the other undos still run', async () => {
    const order = operation();
    const code =
      (undo) =>
      async ({ step, rollback }) => {
        await step('charge', order.did('charge'), { undo: order.did('refund') });
        await step('hold', order.did('hold'), { undo });
        await rollback();
      };
    await order.fail(code(down));
    await obey(await order.fail(code(undefined)));
    await order.run(code(undefined));
    expect(order.effects).toEqual(['charge', 'hold', 'refund']);
  });

  test.each([{}, { retry: true }])(
    'a step in doubt with %j never runs, even beside --force',
    async (options) => {
      const order = operation();
      const code =
        (charge) =>
        async ({ step }) => {
          const paying = step('charge', (key) => charge(key), options);
          await paying.catch((error) => error.code === 'step_skipped' || Promise.reject(error));
          await step('ship', order.did('ship'));
        };
      await order.fail(code(down));
      skipSeconds(2 * DAY);
      await expectRefusal(
        'settled by --skip',
        order.id,
        '--skip',
        'charge',
        '--as-failed',
        '--step',
        'charge',
      );
      await expectRefusal('--as-failed', order.id, '--skip', 'charge', '--force');
      expect((await retry(order.id, '--skip', 'charge', '--as-failed', '--force')).stdout).toMatch(
        /its undo will not run.*FAILED.*step_skipped/,
      );
      expect((await json('inspect', '--id', order.id)).steps).toEqual([{ name: 'charge', state: 'skipped' }]);
      await expectRefusal('settled by --skip', order.id, '--step', 'charge');
      await order.run(code(order.did('charge')));
      expect(order.effects).toEqual(['ship']);
    },
  );

  test('takes a step whose failure is proved without a confirmation, but not one with an effect inside it', async () => {
    const order = operation();
    const declined = () => Promise.reject(Object.assign(new Error('Declined'), { code: 'card_declined' }));
    await order.fail(({ step }) =>
      step('book', async () => {
        await step('hold', order.did('hold'));
        await step('charge', declined);
      }),
    );
    expect((await json('inspect', '--id', order.id, '--body')).steps.slice(1)).toEqual([
      { name: 'charge', state: 'threw', noEffect: true },
      { name: 'book', state: 'threw' },
    ]);
    await expectRefusal('--as-failed', order.id, '--skip', 'book');
    expect((await retry(order.id, '--skip', 'charge')).code).toBe(0);
  });

  describe('of a charge that did land, in a job that gives up on its last try', () => {
    /** The charge's reply is lost, and the job then waits until the key has expired. `deploy` adds to its options. */
    async function booking() {
      const order = operation();
      const card = provider();
      const options = { undo: order.did('refund') };
      const book = job('book', async (_trip, { step, rollback, lastTry }) => {
        try {
          await step('charge', card.call, options);
          await step('ticket', order.did('ticket'));
          return 'booked';
        } catch (error) {
          if (!lastTry) throw error;
          await rollback();
          return 'declined';
        }
      });
      const finish = finisher([book], { namespace: order.namespace });
      const code = ({ run }) => run(book, {});
      card.losesReply = true;
      await order.fail(code);
      skipSeconds(2 * DAY);
      expect((await finish()).stuck).toBe(1);
      return {
        order,
        card,
        finish,
        deploy: (more) => Object.assign(options, more),
        send: () => order.run(code),
      };
    }

    test('is refused, and what the refusal advises ends with one charge and a ticket', async () => {
      const { order, card, finish, deploy, send } = await booking();
      const { code, stderr } = await retry(order.id, '--skip', 'charge');
      expect([code, stderr]).toEqual([
        1,
        expect.stringMatching(/FAILED, and its undo would not run.*Give it a recover/s),
      ]);
      expect(await finish()).toMatchObject({ finished: 0, stuck: 1 });
      deploy({ recover: card.find });
      await retry(order.id);
      expect(await finish()).toEqual(FINISHED);
      expect([await send(), card.effects.length, order.effects]).toEqual(['booked', 1, ['ticket']]);
    });

    test('is declined with --as-failed, without a second refund beside the one made by hand', async () => {
      const { order, finish, send } = await booking();
      await retry(order.id, '--skip', 'charge', '--as-failed');
      expect(await finish()).toEqual(FINISHED);
      expect([await send(), order.effects]).toEqual(['declined', []]);
    });
  });

  test('is refused too once a rollback has begun over a charge in doubt, whose refund it would cancel', async () => {
    const shop = bookingShop({ givesUp: true, down: ['charge', 'refund'], code: 'ETIMEDOUT' });
    const { jobId } = await shop.getStuck();
    expect((await json('inspect', '--id', jobId)).rollback.owed).toEqual(['charge']);
    await expectRefusal('--as-failed', jobId, '--skip', 'charge');
  });

  test("ends a job's rollback whose undo always throws, by its route's id", async () => {
    const shop = bookingShop({ givesUp: true, down: ['ticket', 'vacate'] });
    const { routeId } = await shop.getStuck();
    await retry(routeId, '--skip', 'room');
    expect(await shop.finish()).toEqual(FINISHED);
    expect(shop.effects).toEqual(['room', 'charge', 'refund']);
  });

  test('takes a job that the code no longer runs only once that job has ended', async () => {
    const order = operation();
    let pay = down;
    const old = job('pay', (_, { step }) => step('charge', (key) => pay(key)));
    await order.fail(({ run }) => run(old, {}));
    const { id, namespace } = order;
    await expectRefusal('could still run after it was skipped', id, '--skip', 'pay');
    pay = order.did('charge');
    skipSeconds(60);
    expect(await finisher([old], { namespace })()).toEqual(FINISHED);
    const shipping = ({ step }) => step('ship', order.did('ship'));
    await expectRefusal('told that it FAILED', id, '--skip', 'pay');
    await obey(await order.fail(shipping), '--as-failed');
    await order.run(shipping);
    expect(order.effects).toEqual(['charge', 'ship']);
  });
});

describe('a job that start has stored', () => {
  async function started() {
    const order = operation();
    const mail = job('mail', (_, { step }) => step('send', order.did('mail')));
    await order.fail(async ({ start }) => {
      order.jobId = await start(mail, {});
      await down();
    });
    return Object.assign(order, { finish: finisher([mail], { namespace: order.namespace }) });
  }

  test('is shown with its route, and is found by the id that start returned', async () => {
    const { id, namespace, jobId, finish } = await started();
    const job = { id: `${namespace}/${jobId}`, state: 'waiting' };
    expect(await json('inspect', '--id', id)).toMatchObject({ steps: [{ name: 'mail', job }], jobs: [job] });
    expect((await json('unfinished', '--namespace', namespace)).count).toBe(2);
    await finish();
    expect(await json('inspect', `--id=${jobId}`, '--namespace', namespace)).toMatchObject({
      ...job,
      state: 'completed',
    });
    expect((await json('unfinished', '--namespace', namespace)).operations).toMatchObject([{ id }]);
  });

  test('cannot be skipped, and keeps its route from being released', async () => {
    const { id } = await started();
    await expectRefusal('Nothing takes its job back', id, '--skip', 'mail');
    expect((await cli(['release', '--id', id, '--force'])).stderr).toContain('would start a second job');
  });
});

test('a job that is past its last try but is tried on shows when it is due', async () => {
  const shop = bookingShop({ givesUp: true, down: ['ticket', 'refund'] });
  const { jobId } = await shop.getStuck();
  expect(await json('inspect', '--id', jobId)).toMatchObject({
    state: 'stuck',
    job: { dueAt: expect.any(String) },
    rollback: { owed: ['charge'], undone: ['room'] },
    keys: [{ of: 'undos' }],
  });
});
