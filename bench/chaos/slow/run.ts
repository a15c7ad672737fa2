// Sales arrive at a steady rate, whatever the answers, while the store is slow for a spell and then well again.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from 'aws-lambda';
import { type IdempotentContext, withIdempotency } from 'idempotency-layer';
import { startDynamoDb } from '../../../sample/local/dynamodb.ts';
import { createTable, LOCAL_CREDENTIALS, useEnvironment } from '../../../sample/local/stores.ts';
import { startSlowStore } from '../faults/slowness.ts';
import type { Flags } from '../flags.ts';
import { runClients } from '../fleet/clients.ts';
import { type Answer, eventOf, tablesOf } from '../plan.ts';
import { Tables } from '../receivers/tables.ts';
import type { FirstTry, Phase, SlowRun } from '../verdicts/slow-findings.ts';

const SALES_PER_SECOND = 50;
/** Long enough for a commit to use all of its 10 seconds. */
const TIMEOUT_MS = 15_000;
/** One phase for each second of a cycle. */
const CYCLE: readonly Phase[] = [
  ...Array<Phase>(3).fill('well'),
  ...Array<Phase>(10).fill('slow'),
  ...Array<Phase>(2).fill('recovering'),
  ...Array<Phase>(5).fill('recovered'),
];

export async function runSlowStore(flags: Flags, signal: AbortSignal): Promise<SlowRun> {
  const dynamodb = await startDynamoDb();
  const store = await startSlowStore(dynamodb.url);
  useEnvironment({ ...LOCAL_CREDENTIALS, AWS_ENDPOINT_URL: store.url });
  const { records, ledger } = tablesOf('commit');
  for (const table of [records, ledger]) await createTable(dynamodb.url, table, ['id']);

  const handler = withIdempotency(
    ({ body }: { body: string | null }, { idempotency }: IdempotentContext) => {
      const Item = { id: randomUUID(), ...JSON.parse(body as string) };
      const response = { statusCode: 201, body: JSON.stringify(Item) };
      return idempotency.commit(response, [{ Put: { TableName: ledger, Item } }]);
    },
    { tableName: records },
  );
  function invoke({ key }: { key: string }): Promise<Answer> {
    const deadlineMs = Date.now() + TIMEOUT_MS;
    const context = { getRemainingTimeInMillis: () => deadlineMs - Date.now() } as Context;
    return handler(eventOf(key), context).catch(() => ({ statusCode: 502 }));
  }

  // The log would be that of the injected fault.
  const { error } = console;
  console.error = () => {};
  const sent: Promise<FirstTry>[] = [];
  const beganMs = Date.now();
  for (let place = 0; place < flags.operations && !signal.aborted; place++) {
    const seconds = place / SALES_PER_SECOND;
    await sleep(Math.max(0, beganMs + seconds * 1000 - Date.now()));
    const phase = CYCLE[Math.floor(seconds) % CYCLE.length] as Phase;
    store.isSlow = phase === 'slow';
    const key = `sale-${place}`;
    sent.push(invoke({ key }).then((answer) => ({ key, phase, answer })));
  }
  store.isSlow = false;
  const firstTries = await Promise.all(sent);
  // No client has retried yet, so each record's calls are those of one request.
  const calls = [...store.calls];
  const observations = await runClients(invoke, ['commit'], flags, signal);
  console.error = error;

  const tables = new Tables(dynamodb.url, []);
  const entries = await tables.ledgerOf('commit');
  tables.close();
  await store.close();
  await dynamodb.close();
  return { firstTries, calls, observations, entries };
}
