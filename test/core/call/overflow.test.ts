import { randomBytes } from 'node:crypto';
import { DeleteObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { presets } from '../../../src/index.ts';
import { useAws } from '../../support/aws.ts';
import { lambdaContext, restEvent } from '../../support/events.ts';
import { failing } from '../../support/fault-proxy.ts';
import {
  EVERYWHERE,
  gate,
  gist,
  ON_AWS_WITH_APPS,
  overtake,
  STORE_DOWN,
  UNAVAILABLE,
  useLog,
} from '../../support/harness.ts';

const aws = useAws();
useLog();

const KB = 1024;
const denied = { status: 403, code: 'AccessDenied' };
const large = (run) => ({ statusCode: 201, body: String(run).repeat(300 * KB) });
const incompressible = () => ({ statusCode: 201, body: randomBytes(500 * KB).toString('hex') });
const isUpload = ({ method }) => method === 'PUT';
const isDownload = ({ method, path }) => method === 'GET' && !path.includes('list-type');

describe.each(EVERYWHERE)('%s', (_name, protect) => {
  test.each([500 * KB, 5 * KB * KB])('%i bytes replay byte for byte, compressible or not', async (size) => {
    const binary = { body: randomBytes(size).toString('base64'), isBase64Encoded: true };
    for (const content of [{ body: 'é'.repeat(size / 2) }, binary]) {
      const send = protect({ storeTimeoutMs: 20_000 }, () => ({ statusCode: 201, ...content }));
      const event = restEvent();
      await send(event, {});
      const replay = await send(event, {});
      expect([gist(replay), replay.body === content.body, send.runs]).toEqual(['201 replayed', true, 1]);
    }
  });

  test('byContent remembers a large response without keeping it', async () => {
    const send = protect(presets.byContent, large);
    const event = restEvent();
    expect([gist(await send(event)), gist(await send(event)), send.runs]).toEqual(['201', UNAVAILABLE, 1]);
    // A second try of the last test's download may still arrive.
    expect(aws.s3.calls.filter(({ path }) => path.includes(send.outcomes[0].id))).toEqual([]);
  });
});

describe.each(ON_AWS_WITH_APPS)('%s', (_name, protect) => {
  async function overflowed(options) {
    const send = protect(options, large);
    const event = restEvent();
    expect(await send(event)).toMatchObject(large(1));
    const { id } = send.outcomes[0];
    const record = await aws.record(id);
    return {
      send,
      event,
      record,
      object: { Bucket: process.env.IDEMPOTENCY_BUCKET, Key: `${id}/${record.idemDigest}` },
    };
  }

  test('the limit is 256 KB of body bytes, before compression and after base64', async () => {
    for (const [content, uploads] of [
      [{ body: 'é'.repeat(128 * KB) }, 0],
      [{ body: randomBytes(256 * KB).toString('base64'), isBase64Encoded: true }, 0],
      [{ body: `${'é'.repeat(128 * KB)}a` }, 1],
      // No HTTP client takes such a header.
      ...(protect.isApp ? [] : [[{ headers: { Large: randomBytes(500 * KB).toString('hex') } }, 2]]),
    ]) {
      const send = protect({}, () => ({ statusCode: 201, ...content }));
      const event = restEvent();
      await send(event);
      expect(gist(await send(event))).toBe('201 replayed');
      expect(aws.s3.calls.filter(isUpload)).toHaveLength(uploads);
    }
  });

  test('the record keeps only a marker', async () => {
    const { record } = await overflowed();
    expect(record).toMatchObject({ idemState: 'completed', idemStatus: 201, idemSize: 300 * KB });
    expect(record).not.toHaveProperty('idemData');
  });

  const WITHOUT_S3 = [
    ['is kept in the record if it packs small', large, '201 replayed', false],
    ['is otherwise counted as not stored', incompressible, UNAVAILABLE, true],
  ];

  test.each(WITHOUT_S3)(
    'without a bucket a large response %s',
    async (_how, handler, retry, completionFailed) => {
      const { IDEMPOTENCY_BUCKET } = process.env;
      delete process.env.IDEMPOTENCY_BUCKET;
      const send = protect({}, handler);
      await send.started;
      Object.assign(process.env, { IDEMPOTENCY_BUCKET });
      const event = restEvent();
      expect([gist(await send(event)), gist(await send(event))]).toEqual(['201', retry]);
      expect(send.outcomes[0]).toMatchObject({ completionFailed });
    },
  );

  test.each(WITHOUT_S3)(
    'a response whose upload is refused %s',
    async (_how, handler, retry, completionFailed) => {
      aws.s3.fault = () => denied;
      const send = protect({}, handler);
      const event = restEvent();
      expect([gist(await send(event)), gist(await send(event)), send.runs]).toEqual(['201', retry, 1]);
      expect(send.outcomes[0]).toMatchObject({
        completionFailed,
        storeError: { message: expect.stringContaining('s3:PutObject') },
      });
    },
  );

  test('an upload that hangs with 3 s left still leaves the marker', async () => {
    aws.s3.fault = () => 'hang';
    const send = protect({}, incompressible);
    const event = restEvent();
    expect(gist(await send(event, lambdaContext(3000)))).toBe('201');
    expect([gist(await send(event)), send.runs]).toEqual([UNAVAILABLE, 1]);
  });

  test.each([
    ['gone', (object) => new DeleteObjectCommand(object)],
    ['altered', (object) => new PutObjectCommand({ ...object, Body: Buffer.from('other') })],
  ])('an object that is %s gives 409', async (_what, command) => {
    const { send, event, object } = await overflowed();
    await aws.objects.send(command(object));
    expect([gist(await send(event)), send.runs]).toEqual([UNAVAILABLE, 1]);
  });

  test('a 403 is told apart: for an object that exists it is denied access, else the object is gone', async () => {
    const { send, event, object } = await overflowed();
    aws.s3.fault = failing(isDownload, denied);
    await expect(send(event)).rejects.toMatchObject({ code: 'store_misconfigured' });
    await aws.objects.send(new DeleteObjectCommand(object));
    expect(gist(await send(event))).toBe(UNAVAILABLE);
  });

  test.each(['reset', 'stall-body', { status: 503, code: 'SlowDown' }])(
    'a replay that meets %j gives 503, and a later one works',
    async (fault) => {
      const { send, event } = await overflowed();
      aws.s3.fault = () => fault;
      expect(gist(await protect({ storeTimeoutMs: 600 })(event))).toBe(STORE_DOWN);
      aws.s3.fault = undefined;
      expect((await send(event)).body).toBe(large(1).body);
    },
  );

  test("a late attempt's upload does not replace its successor's", async () => {
    const hold = gate();
    const send = protect({}, (run) => (run === 1 ? hold.wait().then(() => large(run)) : large(run)));
    const event = restEvent();
    await overtake(send, event, hold);
    expect(aws.s3.calls.filter(isUpload)).toHaveLength(2);
    expect((await send(event)).body).toBe(large(2).body);
  });
});
