import { randomBytes } from 'node:crypto';
import { zstdDecompressSync } from 'node:zlib';
import { GetObjectCommand, ListObjectsV2Command } from '@aws-sdk/client-s3';
import { paginateScan } from '@aws-sdk/lib-dynamodb';
import { finisher, job, withIdempotency } from '../../../src/index.ts';
import { CRASH } from '../../core/operations.ts';
import { useAws } from '../../support/aws.ts';
import { lambdaContext, restEvent } from '../../support/events.ts';
import { skipSeconds, useLog } from '../../support/harness.ts';
import { NEW, OLD } from './secrets.ts';

const aws = useAws();
useLog();

const CARD = '4242424242424242';
const SALES_PER_DEPLOYMENT = 8;

/** A shop whose every receipt is different, and whose mail fails the first time. Every other receipt goes to S3. */
function shop(namespace) {
  const charges = [];
  const mailed = new Map();
  const book = job('book', async ({ sale, card }, { step }) => {
    const charge = await step('charge', () => `${card} ${charges.push(sale)}`);
    await step('mail', (key) => {
      const keys = mailed.get(sale) ?? mailed.set(sale, []).get(sale);
      if (keys.push(key) === 1) throw CRASH;
    });
    return `${charge} ${randomBytes(sale % 2 ? 1000 : 10).toString('hex')}`;
  });
  function deploy(encryptionSecrets) {
    const options = { namespace, encryptionSecrets, overflowBytes: 1000, storeTimeoutMs: 20_000 };
    const handler = withIdempotency(
      async ({ body }, { idempotency }) => ({
        statusCode: 201,
        body: await idempotency.run(book, JSON.parse(body)),
      }),
      options,
    );
    const event = (sale) => restEvent({ key: `sale-${sale}`, body: JSON.stringify({ sale, card: CARD }) });
    return {
      send: (sale) => handler(event(sale), lambdaContext(60_000)).catch(() => ({ statusCode: 500 })),
      finish: finisher([book], options),
    };
  }
  return { charges, mailed, deploy };
}

/** What a reader of the table and the bucket sees of a namespace, with whatever is compressed unpacked. */
async function dump(namespace) {
  const [Bucket, TableName] = [process.env.IDEMPOTENCY_BUCKET, process.env.IDEMPOTENCY_TABLE];
  const items = [];
  for await (const { Items } of paginateScan({ client: aws.documents }, { TableName }))
    items.push(...Items.filter(({ id }) => id.startsWith(`${namespace}/`)));
  const { Contents } = await aws.objects.send(new ListObjectsV2Command({ Bucket, Prefix: `${namespace}/` }));
  const objects = [];
  for (const { Key } of Contents) {
    const { Body } = await aws.objects.send(new GetObjectCommand({ Bucket, Key }));
    objects.push(await Body.transformToByteArray());
  }
  return {
    table: items.flatMap(Object.values).map(textOf).join(),
    bucket: objects.map(textOf).join(),
  };
}

function textOf(value) {
  if (!ArrayBuffer.isView(value)) return String(value);
  const bytes = Buffer.from(value);
  return (bytes.toString('hex', 0, 4) === '28b52ffd' ? zstdDecompressSync(bytes) : bytes).toString();
}

test('no sale is doubled or lost while each deployment of a rotation serves beside the next', async () => {
  const { charges, mailed, deploy } = shop('rotation');
  const lists = [undefined, ['none', OLD], [OLD, 'none'], [OLD, NEW, 'none'], [NEW, OLD, 'none']];
  // The first cannot read what the third writes, so it has gone by then.
  const deployments = lists.map(deploy);
  const receipts = [];
  for (let next = 1; next < deployments.length; next++) {
    const serving = deployments.slice(next - 1, next + 1);
    for (let sale = 0; sale < SALES_PER_DEPLOYMENT; sale++) receipts.push(new Set());
    const buy = async ({ send }, sale) => {
      const { statusCode, body } = await send(sale);
      if (statusCode === 201) receipts[sale].add(body);
    };
    await Promise.all([
      ...serving.map(({ finish }) => finish()),
      ...receipts.flatMap((_, sale) => serving.map((deployment) => buy(deployment, sale))),
    ]);
    skipSeconds(120);
  }

  const last = deployments.at(-1);
  await last.finish();
  for (const [sale, seen] of receipts.entries()) {
    const { statusCode, body } = await last.send(sale);
    expect([statusCode, seen.add(body).size]).toEqual([201, 1]);
    expect(mailed.get(sale)).toEqual(Array(2).fill(mailed.get(sale)[0]));
  }
  expect(charges.toSorted((a, b) => a - b)).toEqual([...receipts.keys()]);
  const sent = aws.dynamodb.calls.flatMap(({ input }) => input.Item ?? []);
  const keysUsed = new Set(
    sent.map(({ idemFormat, idemRequest }) => (idemFormat.N === '4' ? idemRequest.S : 'none')),
  );
  expect(keysUsed.size).toBe(3);
});

test.each([
  ['shows the card without secrets', 'plain', undefined, true],
  ['shows none of it with them', 'encrypted', [OLD], false],
])('a scan of the table and the bucket %s', async (_what, namespace, secrets, shows) => {
  const { send } = shop(namespace).deploy(secrets);
  // The third sale is left unfinished, with its input and its charge in a journal.
  for (const sale of [0, 0, 1, 1, 2]) await send(sale);
  const { table, bucket } = await dump(namespace);
  const shown = [
    table.includes(CARD),
    table.includes('charge'),
    table.includes(',201,'),
    bucket.includes(CARD),
  ];
  expect(shown).toEqual(Array(4).fill(shows));
});
