import { readFileSync } from 'node:fs';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { jest } from '@jest/globals';

export const fixture = (path) => readFileSync(new URL(path, import.meta.url));

afterEach(() => jest.restoreAllMocks());

/**
 * Puts a record that an earlier release wrote into the table. The clock stops a second after that record's attempt
 * began, since a lease, a result and a step's key all age.
 */
export async function restore(aws, record, changes) {
  jest.spyOn(Date, 'now').mockReturnValue(Number(record.idemStartMs.N) + 1000);
  const Item = { ...record, ...changes };
  for (const [name, { B }] of Object.entries(Item)) if (B) Item[name] = { B: Buffer.from(B, 'base64') };
  await aws.documents.send(new PutItemCommand({ TableName: process.env.IDEMPOTENCY_TABLE, Item }));
}
