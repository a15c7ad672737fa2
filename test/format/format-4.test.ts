import { PutObjectCommand } from '@aws-sdk/client-s3';
import { finisher, job, jobStatus, once } from '../../src/index.ts';
import { useAws } from '../support/aws.ts';
import { ON_AWS } from '../support/harness.ts';
import { fixture, restore } from './fixtures.ts';
import { ANSWERED, MESSAGE, OPTIONS, TRIP } from './format-4/cases.ts';

const aws = useAws();
const records = JSON.parse(fixture('format-4/records.json'));

describe.each(ON_AWS)('%s', (_name, protect) => {
  test.each(Object.entries(ANSWERED))('format 4 replays: %s', async (name, [event, response]) => {
    await restore(aws, records[name]);
    const { name: Key, bytes } = records.OBJECT;
    const Bucket = process.env.IDEMPOTENCY_BUCKET;
    await aws.objects.send(new PutObjectCommand({ Bucket, Key, Body: Buffer.from(bytes, 'base64') }));
    expect(await protect(OPTIONS)(event)).toEqual({
      ...response,
      headers: { 'Idempotent-Replayed': 'true' },
    });
  });
});

test("once's result opens, for the same input only", async () => {
  await restore(aws, records.MESSAGE);
  const bill = once('bill', () => 'ran again', { ...OPTIONS, key: () => 'format-4' });
  expect(await bill(MESSAGE)).toEqual({ paid: true });
  await expect(bill({ ...MESSAGE, body: '{}' })).rejects.toMatchObject({ code: 'key_reused' });
});

test('a job carries on with its input, its steps, its keys and its owner', async () => {
  await restore(aws, records.JOB, { idemDueMs: { N: '1' } });
  const book = job('book', async (trip, { step }) => [
    trip,
    await step('seat', () => 'ran again'),
    await step('charge', (key) => key),
  ]);
  await finisher([book], OPTIONS)();
  const status = await jobStatus(book, OPTIONS)(records.JOB.id.S.split('/')[1], 'ann');
  expect(status.result).toEqual([TRIP, '1A', records.keyOfCharge]);
});
