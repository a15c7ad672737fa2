// Someone who may read the table and the bucket, and has no secret.
import { GetObjectCommand, paginateListObjectsV2, S3Client } from '@aws-sdk/client-s3';
import { unpack } from '../../../src/core/call/result.ts';
import { BUCKET, tablesOf } from '../plan.ts';

/** Each effect of a checkout has such an id, and its journal and its response hold them. */
const IDS = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;
const { records } = tablesOf('encrypted');

export function idsIn(text: string): string[] {
  return text.match(IDS) ?? [];
}

export class Reader {
  /** The ids that it could read. */
  readonly inTable = new Set<string>();
  readonly inBucket = new Set<string>();

  /** A journal is gone once its operation ends, so this reads each item on its way into the table. */
  readCall(input: unknown): void {
    const { TableName, TransactItems = [] } = Object(input);
    for (const write of TransactItems) for (const part of Object.values(write)) this.readCall(part);
    if (TableName !== records) return;
    JSON.stringify(input, (type, value: unknown) => {
      if (typeof value === 'string') read(Buffer.from(value, type === 'B' ? 'base64' : 'utf8'), this.inTable);
      return value;
    });
  }

  async readBucket(endpoint: string): Promise<void> {
    const client = new S3Client({ endpoint, forcePathStyle: true });
    for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket: BUCKET })) {
      for (const { Key } of Contents) {
        const { Body } = await client.send(new GetObjectCommand({ Bucket: BUCKET, Key }));
        read(Buffer.from((await Body?.transformToByteArray()) ?? []), this.inBucket);
      }
    }
    client.destroy();
  }
}

function read(bytes: Buffer, found: Set<string>): void {
  for (const id of idsIn(unpack(bytes, bytes.length).toString('latin1'))) found.add(id);
}
