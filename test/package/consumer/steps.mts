import { IdempotencyConfig } from '@aws-lambda-powertools/idempotency';
import { Logger } from '@aws-lambda-powertools/logger';
import type { GetItemCommandOutput } from '@aws-sdk/client-dynamodb';
import type { PutObjectCommandOutput } from '@aws-sdk/client-s3';
import middy from '@middy/core';
import { trace } from '@opentelemetry/api';
import type {
  APIGatewayProxyEvent,
  APIGatewayProxyHandler,
  Context,
  Handler,
  SQSHandler,
  SQSRecord,
} from 'aws-lambda';
import {
  finisher,
  type IdempotencyContext,
  type IdempotentContext,
  idempotency,
  type JobStatus,
  job,
  jobStatus,
  type Outcome,
  once,
  type SharedOptions,
  type StatusOf,
  type TransactWrite,
  type WakeEvent,
  withIdempotency,
} from 'idempotency-layer';
import { makeIdempotent } from 'idempotency-layer/powertools';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
/** `typeOf(value).is<T>()` compiles only if the value's type is exactly `T`. */
declare function typeOf<Actual>(value: Actual): {
  is<Expected>(...mismatch: Same<Actual, Expected> extends true ? [] : [never]): void;
};
// @ts-expect-error: the comparison can fail.
typeOf(new Date()).is<string>();

declare const { step, run, start }: IdempotencyContext;
declare const context: Context;
declare const record: SQSRecord;
declare function make<T>(): Promise<T>;

interface Order {
  id: string;
  placedAt: Date;
  note?: string;
  paidAt?: Date;
  total(): number;
}
type SavedOrder = { id: string; placedAt: string; note?: string; paidAt?: string };
interface Tree {
  at: Date;
  children: Tree[];
}
type Document = null | boolean | number | string | Document[] | { [name: string]: Document };

typeOf(await step('date', make<Date>)).is<string>();
typeOf(await step('members', make<Order>)).is<SavedOrder>();
typeOf(await step('list', make<Order[]>)).is<SavedOrder[]>();
typeOf(await step('tuple', make<[Date, 1]>)).is<[string, 1]>();
typeOf(await step('gaps', make<(number | undefined)[]>)).is<(number | null)[]>();
typeOf(await step('union', make<{ ok: true; at: Date } | { ok: false } | null | undefined>)).is<
  { ok: true; at: string } | { ok: false } | null | undefined
>();
typeOf(await step('void', async () => {})).is<void>();
typeOf(await step('unknown', make<unknown>)).is<unknown>();
typeOf(await step('any', () => JSON.parse(''))).is<ReturnType<typeof JSON.parse>>();
typeOf(await step('record', make<Record<string, unknown>>)).is<{ [name: string]: unknown }>();
typeOf((await step('tree', make<Tree>)).children[0]?.children[0]?.at).is<string | undefined>();
export const document: Document = await step('document', make<Document>);
typeOf((await step('s3', make<PutObjectCommandOutput>)).ETag).is<string | undefined>();
typeOf((await step('dynamodb', make<GetItemCommandOutput>)).Item?.a?.L?.[0]?.M?.b?.S).is<
  string | undefined
>();
// @ts-expect-error: not JSON.
step('response', () => fetch('http://localhost'));
// @ts-expect-error: not JSON.
step('map', make<Map<string, string>>);
// @ts-expect-error: not JSON.
step('bigint', make<bigint | undefined>);
// @ts-expect-error: not JSON.
step('nested', make<{ lines: { total: bigint }[] }>);
// @ts-expect-error: not JSON.
step('bytes', make<{ file: Buffer }>, { retry: true });
typeOf((await step('settled', make<{ error: Error }>)).error.message).is<string>();
export function retried<T>(name: string, work: () => Promise<T>, find: (key: string) => Promise<T | null>) {
  return step(name, work).catch(() => step(name, work, { recover: find }));
}
declare function put(item: object): TransactWrite[];
typeOf(await step('any object', make<Order>, { writes: put, undoWrites: put })).is<SavedOrder>();

declare function findOrder(key: string): Promise<Order | undefined>;
typeOf(await step('at most once', make<Date>, { atMostOnce: true })).is<string | null>();
// @ts-expect-error: the way to say this is atMostOnce.
step('never again', make<Date>, { recover: () => null });
// @ts-expect-error: the same.
step('never again', make<Date>, { recover: async () => null });
typeOf(await step('find one', make<Order>, { recover: (_key) => make<Order | null>() })).is<SavedOrder>();
typeOf(await step('exists', make<Date>, { recover: (_key) => make<boolean>() })).is<string | true>();
typeOf(await step('again', make<Date>, { recover: () => undefined })).is<string>();
await step('hold', make<Order>, {
  undo(order, keys) {
    typeOf(order).is<SavedOrder | undefined>();
    return keys.key + keys.undoKey;
  },
  undoWrites: (order) => [{ Delete: { TableName: 'orders', Key: { id: order.id } } }],
});
await step('hold', (_key) => make<Order>(), {
  undo: (order) => typeOf(order).is<SavedOrder>(),
  recover: (key) => findOrder(key),
});

const book = job('book', async (trip: { flight: string }, { step, rollback, lastTry }) => {
  if (lastTry) await rollback();
  return { at: new Date(), seat: await step('seat', () => trip.flight) };
});
const dated = job('dated', (input: { at: Date }) => input.at.getTime());
typeOf(await run(book, { flight: 'A1' })).is<{ at: string; seat: string }>();
// @ts-expect-error: the input's type is kept.
run(book, { flight: 1 });
// @ts-expect-error: the job would get text, not a Date.
run(dated, { at: new Date() });
export const finish: Handler = finisher([book, dated], { tableName: 'idempotency' });
typeOf((await finisher([book])()).stuck).is<number>();
typeOf(await step('looked up', make<Order>, { recover: (key) => findOrder(key) })).is<SavedOrder>();
typeOf(
  await step('both', (_key) => make<Order>(), {
    writes: (order) => [{ Put: { TableName: 'orders', Item: { day: order.placedAt.slice(0, 10) } } }],
    recover: (key) => findOrder(key),
  }),
).is<SavedOrder>();
// @ts-expect-error: an unknown option.
step('misspelt', make<Order>, { recovr: () => null });

declare function charge(order: { id: string }, options: { idempotencyKey: string }): Promise<{ id: string }>;
declare function sendMail(order: { id: string }, options: { tag: string }): Promise<void>;
declare function findMail(tag: string): Promise<{ id: string } | undefined>;

export const checkout = withIdempotency(async (_event, context) => {
  const { step, commit } = context.idempotency;
  const order = await step('order', () => make<Order>(), {
    writes: (order) => [{ Put: { TableName: 'orders', Item: order } }],
  });
  const paid = await step('charge', (key) => charge(order, { idempotencyKey: key }));
  await step('receipt', (key) => sendMail(order, { tag: key }), { recover: (key) => findMail(key) });
  return commit({ statusCode: 201, body: paid.id }, [{ Put: { TableName: 'payments', Item: paid } }]);
});

export const bill = once(
  'bill',
  async (record: SQSRecord, { step, commit }) => {
    await step('charge', (key) => charge({ id: record.body }, { idempotencyKey: key }));
    return commit({ at: new Date() });
  },
  { key: (record) => record.messageId },
);
typeOf(await bill(record, context)).is<{ at: string }>();
export const queue: SQSHandler = async ({ Records }) => {
  for (const record of Records) await bill(record);
};
// @ts-expect-error: the input's type is kept.
bill('record');
// @ts-expect-error: key is required.
once('keyless', () => 1, {});

export const adapted = makeIdempotent(
  (record: SQSRecord, { idempotency }: IdempotentContext) =>
    idempotency.step('size', () => record.body.length),
  { config: new IdempotencyConfig({ eventKeyJmesPath: 'messageId' }) },
);
typeOf(await adapted(record, context)).is<number>();

const logger = new Logger();
const isRefused = ({ type }: Outcome): boolean =>
  type === 'idempotency_in_progress' || type === 'in_progress';
withIdempotency(async () => ({}), { onOutcome: isRefused });
withIdempotency(async () => ({}), { onOutcome: (outcome) => logger.info('idempotency', outcome) });
withIdempotency(async () => ({}), { onOutcome: (outcome) => typeOf(outcome).is<Outcome>() });
once('observed', () => 1, { key: String, onOutcome: isRefused });
// @ts-expect-error: no such outcome.
once('misspelt', () => 1, { key: String, onOutcome: ({ type }) => type === 'replay' });

const shared: SharedOptions = {
  tableName: 'idempotency',
  namespace: 'sales',
  onOutcome: isRefused,
  tracer: trace.getTracer('sales'),
  wake: (event) => typeOf(event).is<WakeEvent>(),
};
export const route: APIGatewayProxyHandler = withIdempotency(
  async (event: APIGatewayProxyEvent) => ({ statusCode: 201, body: event.path }),
  shared,
);
withIdempotency(async (event) => ({ body: event.body }), { ...shared, required: true });
idempotency<APIGatewayProxyEvent>(shared);
finisher([book], shared);
once('shared', (record: SQSRecord) => record.body, { ...shared, key: (record) => record.messageId });
makeIdempotent(String, shared);
// @ts-expect-error: a finisher would refuse an option that only routes have.
export const ofRoutes: SharedOptions = { required: true };

typeOf(await start(book, { flight: 'A1' }, { owner: 'ann', name: 'outward', added: true })).is<string>();
// @ts-expect-error: the input's type is kept.
start(book, { flight: 1 });
// @ts-expect-error: the job would get a string, not a Date.
start(dated, { at: new Date() });
// @ts-expect-error: an owner is an id, not a user.
start(book, { flight: 'A1' }, { owner: { id: 'ann' } });
await run(book, { flight: 'A1' }, { added: true });
typeOf(await step('new', (key) => key, { added: true, keySeconds: Infinity })).is<string | undefined>();
const asAdded = { added: true };
typeOf(await step('newer', (key) => key, asAdded)).is<string | undefined>();

export const accepted = withIdempotency(async (_event, { idempotency }) => ({
  statusCode: 202,
  body: await idempotency.start(book, { flight: 'A1' }),
}));
export const acceptedInMiddy = middy<APIGatewayProxyEvent>()
  .use(idempotency(shared))
  .handler(async ({ path }, { idempotency }) => ({
    statusCode: 202,
    body: await idempotency.start(book, { flight: path }),
  }));
once('starts', (flight: string, { start }) => start(book, { flight }), { key: String });
job('starts', async (flight: string, { start, id, tries, timeLeftMs }) => {
  typeOf([id, tries, timeLeftMs()] as const).is<readonly [string, number, number]>();
  return start(book, { flight });
});

const finishHere = finisher([book], shared);
withIdempotency(async () => ({}), { wake: (event) => void finishHere(event).catch(console.error) });
export const statusOf = jobStatus(book, shared);
typeOf(statusOf).is<StatusOf<{ at: string; seat: string }>>();
const status: JobStatus<{ at: string; seat: string }> | undefined = await statusOf('id', 'ann');
typeOf(status?.state).is<'running' | 'done' | 'stuck' | undefined>();
typeOf(status?.result?.at).is<string | undefined>();
// @ts-expect-error: a status is shown only to an owner.
statusOf('id');
