import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startDynamoDb } from '../../../sample/local/dynamodb.ts';
import { startS3 } from '../../../sample/local/s3.ts';
import { addDueIndex, createTable, LOCAL_CREDENTIALS, useEnvironment } from '../../../sample/local/stores.ts';
import { injectProcessFaults, type ProcessFaults } from '../faults/processes.ts';
import { rotateSecrets } from '../faults/rotation.ts';
import { startFaultyStore } from '../faults/store.ts';
import { runTicketOffice } from '../faults/ticket-office.ts';
import { startWakeUps } from '../faults/wake-ups.ts';
import type { Flags } from '../flags.ts';
import { BUCKET, CONTENDERS, type Contender, isBooking, tablesOf } from '../plan.ts';
import { seeded } from '../random.ts';
import { startPostgres } from '../receivers/postgres.ts';
import { startProviders } from '../receivers/providers.ts';
import { Reader } from '../receivers/reader.ts';
import { createShipments, openDatabase, readShipments } from '../receivers/shipments.ts';
import { Tables } from '../receivers/tables.ts';
import type { Counts } from '../verdicts/counts.ts';
import type { Counted } from '../verdicts/report.ts';
import { tallySecrecy } from '../verdicts/secrecy-findings.ts';
import { tally } from '../verdicts/tally.ts';
import { runClients } from './clients.ts';
import { drainJobs, runFinishers } from './finishers.ts';
import { startFleet } from './fleet.ts';

/** Sends the contenders' operations to real processes under faults, and counts what came of them. */
export async function runFleet(
  contenders: readonly Contender[],
  flags: Flags,
  counts: Counts<Counted>,
  whole: AbortController,
): Promise<ProcessFaults['signals']> {
  const { seed } = flags;
  const databaseUrl = await startPostgres();
  const database = openDatabase(databaseUrl);
  await createShipments(database);
  const providers = await startProviders(seed, (call) => processes.onProviderCall(call));

  const dynamodb = await startDynamoDb();
  const directory = mkdtempSync(join(tmpdir(), 'chaos-bucket-'));
  process.once('exit', () => rmSync(directory, { recursive: true }));
  const s3 = await startS3(directory, BUCKET);
  const reader = new Reader();
  const store = await startFaultyStore(dynamodb.url, seeded(seed, 'store'), counts, (input) =>
    reader.readCall(input),
  );
  const wakeUps = await startWakeUps((task) => processes.invoke(task), seed, counts);
  // The workers inherit this.
  useEnvironment({
    ...LOCAL_CREDENTIALS,
    AWS_ENDPOINT_URL: store.url,
    AWS_ENDPOINT_URL_LAMBDA: wakeUps.url,
    AWS_ENDPOINT_URL_S3: s3.url,
    IDEMPOTENCY_FINISHER: 'finisher',
    CHAOS_DATABASE_URL: databaseUrl,
    CHAOS_PROVIDERS_URL: providers.url,
  });
  for (const contender of CONTENDERS) {
    for (const table of Object.values(tablesOf(contender))) await createTable(dynamodb.url, table, ['id']);
  }
  const bookings = contenders.filter(isBooking);
  for (const contender of bookings) await addDueIndex(dynamodb.url, tablesOf(contender).records);
  const tables = new Tables(dynamodb.url, bookings);

  const run = new AbortController();
  whole.signal.addEventListener('abort', () => run.abort(whole.signal.reason));
  if (whole.signal.aborted) run.abort();

  const fleet = startFleet(run);
  const processes = injectProcessFaults(fleet, seeded(seed, 'processes'), counts);
  const clientsDone = new AbortController();
  const finishers = bookings.map((contender) =>
    runFinishers(processes.invoke, contender, clientsDone.signal),
  );
  const ticketOffice = runTicketOffice(tables, seeded(seed, 'tickets'), run.signal);
  const rotation = rotateSecrets(processes.invoke, flags.operations, seeded(seed, 'rotation'));
  const observations = await runClients(rotation.invoke, contenders, flags, run.signal);
  clientsDone.abort();
  await Promise.all(finishers);
  // With no job open, this only waits for stalled workers and delayed calls.
  await drainJobs(
    processes.invoke,
    tables,
    () => processes.settle().then(wakeUps.settle).then(store.settle),
    run.signal,
  );
  if (run.signal.aborted) whole.abort(run.signal.reason);
  await fleet.close();
  await Promise.all([ticketOffice, store.settle()]);
  await store.close();
  await providers.close();
  await wakeUps.close();

  const evidence = {
    shipments: await readShipments(database),
    calls: providers.calls,
    stopped: processes.stopped,
  };
  for (const contender of contenders) {
    const own = {
      entries: await tables.ledgerOf(contender),
      jobs: isBooking(contender) ? await tables.jobsOf(contender) : [],
    };
    tally(contender, observations, { ...evidence, ...own }, counts);
  }
  await reader.readBucket(s3.url);
  tallySecrecy(observations, rotation.writers, reader, counts);
  await s3.close();
  tables.close();
  await database.end();
  await dynamodb.close();

  return processes.signals;
}
