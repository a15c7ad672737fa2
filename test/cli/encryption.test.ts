import { randomUUID } from 'node:crypto';
import { once } from '../../src/index.ts';
import { codeOf } from '../core/operations.ts';
import { NEW, OLD } from '../stores/encryption/secrets.ts';
import { useAws } from '../support/aws.ts';
import { useLog } from '../support/harness.ts';
import { cli, json } from './support.ts';

const aws = useAws();
useLog();

const useSecrets = (...list) => Object.assign(process.env, { IDEMPOTENCY_ENCRYPTION_SECRETS: list.join() });
afterEach(() => delete process.env.IDEMPOTENCY_ENCRYPTION_SECRETS);

/** An order under the secret `OLD`, whose first attempt charges and then fails. Its result goes to S3. */
async function stoppedOrder() {
  const order = { namespace: `shop-${randomUUID()}` };
  let tries = 0;
  order.send = once(
    'order',
    async (_input, { step }) => {
      const charge = await step('charge', () => 'ch_4242');
      return step('ship', () => (tries++ ? `shipped ${charge}` : Promise.reject(new Error('Down'))));
    },
    {
      namespace: order.namespace,
      key: () => 'k',
      encryptionSecrets: [OLD],
      overflowBytes: 0,
      onOutcome: ({ id }) => (order.id = id),
    },
  );
  await codeOf(order.send());
  return order;
}

test('the commands read encrypted records with the secrets in the variable', async () => {
  const { id, namespace, send } = await stoppedOrder();
  useSecrets(NEW, OLD);
  expect((await json('unfinished', '--namespace', namespace, '--find', 'ch_4242')).operations).toMatchObject([
    { id, foundIn: ['the result of "charge"'] },
  ]);
  await send();
  expect(await json('inspect', '--id', id, '--body')).toMatchObject({
    response: 'in S3',
    body: '"shipped ch_4242"',
  });
  expect(await json('release', '--id', id, '--force')).toMatchObject({ released: true });
});

test('without the secret they name the variable, and change nothing', async () => {
  const { id, namespace } = await stoppedOrder();
  const before = await aws.record(id);
  const cause = expect.stringContaining('IDEMPOTENCY_ENCRYPTION_SECRETS');
  expect((await json('unfinished', '--namespace', namespace)).operations).toEqual([
    { id, state: 'unreadable', reason: cause },
  ]);
  for (const command of [['inspect'], ['retry', '--force'], ['release', '--force']])
    expect(await cli([...command, '--id', id])).toMatchObject({ code: 1, stderr: cause });
  expect(await aws.record(id)).toEqual(before);
});

test.each([[['none', OLD]], [[NEW, OLD, 'none']], [[OLD, NEW]]])(
  'retry keeps a record under its own secret, whatever the order of the variable (%#)',
  async (list) => {
    const { id, send } = await stoppedOrder();
    useSecrets(...list);
    expect((await cli(['retry', '--id', id, '--force'])).code).toBe(0);
    expect(await send()).toBe('shipped ch_4242');
  },
);

test('a bad variable is named and not printed', async () => {
  useSecrets(`${OLD} ${NEW}`);
  const { stderr } = await cli(['unfinished']);
  expect(stderr).toMatch(/^IDEMPOTENCY_ENCRYPTION_SECRETS must be/);
  expect(stderr).not.toContain('0123456789');
});
