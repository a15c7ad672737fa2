import { DynamoDBClient, PutItemCommand, TransactWriteItemsCommand } from '@aws-sdk/client-dynamodb';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { jest } from '@jest/globals';
import { mockClient } from 'aws-sdk-client-mock';
import { finisher, job, jobStatus, once, withIdempotency } from 'idempotency-layer';
import { testContext, testEvent } from 'idempotency-layer/testing';
import { created, gist, STORE_DOWN, useLog } from '../support/harness.ts';
import { useWire } from './wire.ts';

const wire = useWire();
useLog();
const options = { tableName: 'idempotency', bucketName: 'responses' };
const handler = withIdempotency(async () => created(1), options);
const post = async (route = handler) => gist(await route(testEvent({ key: 'k' }), testContext()));
let dynamodb;
let s3;

beforeEach(() => {
  [dynamodb, s3] = [mockClient(DynamoDBClient), mockClient(S3Client)];
});
afterEach(() => {
  dynamodb.restore();
  s3.restore();
});

test('the mock gets the calls while it is in place, and no longer', async () => {
  expect([await post(), dynamodb.commandCalls(PutItemCommand).length, wire.requests]).toEqual(['201', 2, []]);
  dynamodb.restore();
  expect([await post(), wire.requests.length]).toEqual(['201', 2]);
});

test("a large response goes to S3's mock", async () => {
  expect(await post(withIdempotency(async () => created(1), { ...options, overflowBytes: 0 }))).toBe('201');
  expect([s3.commandCalls(PutObjectCommand).length, wire.requests]).toEqual([1, []]);
});

test('a stub decides the answer', async () => {
  dynamodb.on(PutItemCommand).rejects(new Error('down'));
  expect(await post(withIdempotency(async () => created(1), { ...options, storeTimeoutMs: 100 }))).toBe(
    STORE_DOWN,
  );
});

test('unstubbed reads, queries and transactions are empty replies, and no deployed finisher is woken', async () => {
  process.env.IDEMPOTENCY_FINISHER = 'deployed';
  const rows = job('rows', String);
  const writes = () => [{ Put: { TableName: 'imports', Item: { id: 1 } } }];
  const id = await once(
    'import',
    async (input, { step, start }) => {
      await step('note', () => 1, { writes });
      return start(rows, input, { owner: 'ann' });
    },
    { ...options, key: String },
  )(1);
  expect([await jobStatus(rows, options)(id, 'ann'), await finisher([rows], options)()]).toEqual([
    undefined,
    { finished: 0, failed: 0, stuck: 0 },
  ]);
  expect([dynamodb.commandCalls(TransactWriteItemsCommand).length, wire.requests]).toEqual([1, []]);
});

test('a spy on send is a mock too', async () => {
  dynamodb.restore();
  const send = jest.spyOn(DynamoDBClient.prototype, 'send').mockResolvedValue({});
  expect([await post(), send.mock.calls.length, wire.requests]).toEqual(['201', 2, []]);
});

test.each([
  ['outside a test', { NODE_ENV: 'production' }],
  ['on Lambda', { AWS_LAMBDA_INITIALIZATION_TYPE: 'on-demand' }],
])('%s, a patched send is left alone', async (_where, variables) => {
  Object.assign(process.env, variables);
  const route = withIdempotency(async () => created(1), options);
  expect([await post(route), dynamodb.calls(), wire.requests.length]).toEqual(['201', [], 2]);
});
