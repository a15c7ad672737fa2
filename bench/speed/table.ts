// A stand-in for DynamoDB. The embedded one takes longer than the calls under test, and loads the other core.
import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { listen } from '../../sample/local/http.ts';
import { type Item, writeUnits } from './item-size.ts';

interface Input {
  readonly Item?: Item;
  readonly Key?: Item;
  readonly ConditionExpression?: string;
  readonly UpdateExpression?: string;
  readonly ExpressionAttributeNames: Record<string, string>;
  readonly ExpressionAttributeValues: Item;
  readonly TransactItems: readonly { readonly Put: Input }[];
  readonly ExclusiveStartKey?: Item;
  readonly Limit?: number;
}

export interface Table {
  readonly url: string;
  /** Before each reply. */
  delayMs: number;
  readonly used: { calls: number; writeUnits: number };
  /** The event of the next Invoke, since this server stands in for Lambda too. */
  nextInvoke(): Promise<unknown>;
  /** Forgets every item and count. */
  clear(): void;
  close(): Promise<void>;
}

/** How long each call to the store takes, where waiting is measured. */
export const DELAY_MS = 20;
/** The table's key and self-signed certificate, which every contender is told to trust. */
export const CERTIFICATE = join(import.meta.dirname, '../../test/core/lock/processes/loopback-test-only.pem');

const CONDITION_FAILED = 'com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException';

const idOf = ({ id, name }: Item = {}): string => String((id ?? name)?.S);
const placeOf = (item: Item): string => `${item.idemDueMs?.N?.padStart(20)} ${idOf(item)}`;

/** Calls never race here, so the only condition that it judges is that a new key is new. */
export async function startTable(): Promise<Table> {
  const items = new Map<string, Item>();
  const used = { calls: 0, writeUnits: 0 };

  /** A write costs the larger of the item before and after it, even if its condition fails. */
  function write(id: string, item: Item | undefined, price = 1): void {
    used.writeUnits += price * Math.max(writeUnits(items.get(id)), writeUnits(item));
    if (item) items.set(id, item);
    else items.delete(id);
  }

  const operations: Record<string, (input: Input) => unknown> = {
    GetItem: ({ Key }) => ({ Item: items.get(idOf(Key)) }),
    DeleteItem: ({ Key }) => write(idOf(Key), undefined),
    PutItem({ Item, ConditionExpression }) {
      const held = ConditionExpression?.startsWith('attribute_not_exists')
        ? items.get(idOf(Item))
        : undefined;
      write(idOf(Item), held ?? Item);
      return held && { __type: CONDITION_FAILED, Item: held };
    },
    UpdateItem({
      Key,
      UpdateExpression = '',
      ExpressionAttributeNames: names,
      ExpressionAttributeValues: values,
    }) {
      const set = [...UpdateExpression.matchAll(/(#\w+) = (:\w+)/g)].map(([, name = '', value = '']) => [
        names[name],
        values[value],
      ]);
      write(idOf(Key), { ...items.get(idOf(Key)), ...Object.fromEntries(set) });
    },
    TransactWriteItems({ TransactItems }) {
      for (const { Put } of TransactItems) write(idOf(Put.Item), Put.Item, 2);
    },
    /** The finisher's, on the index of due jobs. */
    Query({ ExpressionAttributeValues: values, ExclusiveStartKey, Limit }) {
      const after = ExclusiveStartKey ? placeOf(ExclusiveStartKey) : '';
      const Items = [...items.values()]
        .filter((item) => item.idemQueue?.S === values[':queue']?.S)
        .filter((item) => Number(item.idemDueMs?.N) <= Number(values[':due']?.N) && placeOf(item) > after)
        .sort((a, b) => (placeOf(a) < placeOf(b) ? -1 : 1))
        .slice(0, Limit)
        .map(({ id, idemQueue, idemDueMs }) => ({ id, idemQueue, idemDueMs }));
      return { Items, LastEvaluatedKey: Items.length === Limit ? Items.at(-1) : undefined };
    },
  };

  const lambda = new EventEmitter();
  async function delay(): Promise<void> {
    used.calls += 1;
    if (table.delayMs > 0) await sleep(table.delayMs);
  }

  const pem = readFileSync(CERTIFICATE);
  const server = await listen(
    createServer({ key: pem, cert: pem, keepAliveTimeout: 0 }, async (request, response) => {
      if (request.url?.endsWith('/invocations')) {
        const event = await json(request);
        await delay();
        response.writeHead(202).end();
        lambda.emit('invoke', event);
        return;
      }
      const target = String(request.headers['x-amz-target']);
      const operation = operations[target.split('.')[1] ?? ''];
      if (!operation) throw new Error(`The benchmark's table cannot serve ${target}.`);
      const output = Object(operation((await json(request)) as Input));
      await delay();
      const body = Buffer.from(JSON.stringify(output));
      response.writeHead(output.__type ? 400 : 200, {
        Server: 'Server',
        'Content-Type': 'application/x-amz-json-1.0',
        'Content-Length': body.length,
        'x-amzn-RequestId': randomBytes(26).toString('hex'),
        'x-amz-crc32': crc32(body),
      });
      response.end(body);
    }),
  );
  const table = {
    ...server,
    url: server.url.replace('http:', 'https:'),
    delayMs: 0,
    used,
    nextInvoke: async () => (await once(lambda, 'invoke'))[0],
    clear() {
      items.clear();
      Object.assign(used, { calls: 0, writeUnits: 0 });
    },
  };
  return table;
}
