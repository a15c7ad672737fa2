import { hash, randomUUID } from 'node:crypto';
import { PutCommand } from '@aws-sdk/lib-dynamodb';
import type { IdempotentContext } from 'idempotency-layer';
import {
  type Answer,
  BUCKET,
  type CHECKOUTS,
  type Invocation,
  isLarge,
  ROTATION,
  tablesOf,
} from '../plan.ts';
import { openDatabase, ship } from '../receivers/shipments.ts';
import { ask } from './ask.ts';
import { documents, type Event, type Handler, ours, powertools } from './libraries.ts';

/** Over the default `overflowBytes`. */
const LARGE_BYTES = 257 * 1024;

const database = openDatabase(process.env.CHAOS_DATABASE_URL as string);

function putOrder(id: string, { contender, key }: Invocation) {
  return { TableName: tablesOf(contender).ledger, Item: { id, key } };
}

function created(ids: Record<string, string | undefined>): Answer {
  return { statusCode: 201, body: JSON.stringify(ids) };
}

async function checkout(
  { invocation: from }: Event,
  { idempotency: { step } }: IdempotentContext,
): Promise<Answer> {
  const order = await step('order', () => randomUUID(), {
    keySeconds: Infinity,
    writes: (id) => [{ Put: putOrder(id, from) }],
  });
  const charge = await step('charge', (key) => ask('charge', key, from));
  const shipment = await step('shipment', (key) => ship(database, key, from));
  const mail = await step('mail', (key) => ask('send', key, from), {
    recover: (key) => ask('find', key, from),
  });
  const padding = from.contender === 'encrypted' && isLarge(from.key) ? ' '.repeat(LARGE_BYTES) : undefined;
  return created({ order, charge, shipment, mail, padding });
}

const deployments = ROTATION.map((encryptionSecrets) =>
  ours('encrypted', checkout, { encryptionSecrets, bucketName: BUCKET }),
);

/** One effect in its own `makeIdempotent`, with a key that is the same on every try. */
function effect(name: string, work: (key: string, from: Invocation) => Promise<string | undefined>) {
  return powertools('powertools-checkout', name, ({ headers, body, invocation }) =>
    work(hash('sha256', JSON.stringify([headers['Idempotency-Key'], body, name])), invocation),
  );
}

// With a random id it would double, as the sale does.
const order = effect('order', (key, from) =>
  documents.send(new PutCommand(putOrder(key, from))).then(() => key),
);
const charge = effect('charge', (key, from) => ask('charge', key, from));
const shipment = effect('shipment', (key, from) => ship(database, key, from));
const mail = effect('mail', (key, from) => ask('send', key, from));

export const checkouts: Record<(typeof CHECKOUTS)[number], Handler> = {
  steps: ours('steps', checkout),
  encrypted: (event, context) =>
    (deployments[event.invocation.deployment as number] as Handler)(event, context),
  // One more around the whole stores the response, so that a repeat costs one call and not four.
  'powertools-checkout': powertools('powertools-checkout', 'checkout', async (event, context) =>
    created({
      order: await order(event, context),
      charge: await charge(event, context),
      shipment: await shipment(event, context),
      mail: await mail(event, context),
    }),
  ),
};
