import { jest } from '@jest/globals';
import { memoryStore, testEvent } from 'idempotency-layer/testing';
import { skipSeconds, useLog } from '../../support/harness.ts';
import { recipe } from './recipe.ts';

useLog();
const event = testEvent({ key: 'k', body: { fileName: 'rows.csv' } });

test('start: an import responds at once, and shows its progress to its owner alone', async () => {
  const insertPart = jest.fn().mockResolvedValueOnce(1).mockRejectedValueOnce(new Error('down'));
  const app = { files: { countParts: () => 2 }, rows: { insertPart } };
  const heading = '`start`: respond now, work afterwards';
  const { send, getImport, finish } = await recipe('jobs', heading, { app, store: memoryStore() });
  const accepted = await send(event);
  expect([accepted.statusCode, insertPart.mock.calls]).toEqual([202, []]);
  const getAs = (sub) =>
    getImport({
      pathParameters: JSON.parse(accepted.body),
      requestContext: { authorizer: { claims: { sub } } },
    });
  const status = async () => JSON.parse((await getAs('test-user')).body);

  await finish();
  expect(await status()).toEqual({ state: 'running', steps: ['count', 'part 0'] });
  skipSeconds(120);
  await finish();
  expect(await status()).toEqual({ state: 'done', steps: [], result: { parts: 2 } });
  expect(await getAs('someone else')).toEqual({ statusCode: 404 });
});
