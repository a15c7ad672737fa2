import { randomBytes, randomUUID } from 'node:crypto';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, GetCommand } from '@aws-sdk/lib-dynamodb';
import { storeOf } from '../../src/stores/store-of.ts';
import { liteTransport } from '../../src/stores/transports/lite.ts';
import { sdkTransport } from '../../src/stores/transports/sdk.ts';

const { signal } = new AbortController();
const WRITTEN = { type: 'written' };

function newLock(changes) {
  const now = Date.now();
  const times = { startedAtMs: now, heldUntilMs: now + 1000, expiresAtSeconds: Math.ceil(now / 1000) + 600 };
  const digests = { fingerprint: 'request', access: 'access' };
  return {
    state: 'in_progress',
    id: `suite/${randomUUID()}`,
    owner: randomUUID(),
    version: 1,
    format: 3,
    salt: 'salt',
    ...digests,
    ...times,
    ...changes,
  };
}

function completed(
  lock,
  result = { status: 201, sizeBytes: 3, digest: 'digest', data: Buffer.from([0, 128, 255]) },
) {
  return { ...lock, state: 'completed', salt: undefined, heldUntilMs: lock.expiresAtSeconds * 1000, result };
}

/** Compares records whichever kind of byte array they hold. */
const plain = (value) =>
  JSON.parse(
    JSON.stringify(value, function (name, member) {
      return ArrayBuffer.isView(this[name]) ? Buffer.from(this[name]).toString('base64') : member;
    }) ?? 'null',
  );

/** What every `Store` must do. `wasWritten(id)` says whether a transaction has put an item with this id. */
export function storeSuite(newStore, wasWritten) {
  let store;
  let lock;
  beforeEach(async () => {
    store = newStore();
    lock = newLock();
    expect(await store.create(lock, Date.now(), signal)).toEqual(WRITTEN);
  });
  const expectStored = async (record) =>
    expect(plain(await store.read(lock.id, signal))).toEqual(plain(record));
  const put = (id) => ({
    Put: { TableName: process.env.IDEMPOTENCY_TABLE, Item: { id, expiration: lock.expiresAtSeconds } },
  });

  test('create refuses a taken id and shows the record, until its expiry is reached', async () => {
    const next = newLock({ id: lock.id });
    const expiry = lock.expiresAtSeconds * 1000;
    expect(await store.create(next, expiry - 1, signal)).toEqual({ type: 'conflict', current: lock });
    expect(await store.create(next, expiry, signal)).toEqual(WRITTEN);
    await expectStored(next);
  });

  test('replace and remove need the owner, the state and the version', async () => {
    for (const expected of [
      { ...lock, owner: 'other' },
      completed(lock),
      { ...lock, version: 2 },
      { ...lock, version: undefined },
    ]) {
      expect(await store.replace(completed(lock), expected, signal)).toEqual({
        type: 'conflict',
        current: lock,
      });
      expect(await store.remove(lock.id, expected, signal)).toBe(false);
    }
    await expectStored(lock);
    expect(await store.remove(lock.id, lock, signal)).toBe(true);
    await expectStored(undefined);
  });

  test('a lock keeps its steps and what it knows of earlier attempts', async () => {
    const next = { ...lock, version: 2, earlier: 'failed', steps: Buffer.from([0, 128, 255]) };
    expect(await store.replace(next, lock, signal)).toEqual(WRITTEN);
    await expectStored(next);
  });

  test('a record without a version can be replaced', async () => {
    const format1 = { ...lock, format: 1, salt: undefined, version: undefined };
    await store.replace(format1, lock, signal);
    await expectStored(format1);
    expect(await store.replace(lock, format1, signal)).toEqual(WRITTEN);
  });

  test('neither brings a removed record back', async () => {
    await store.remove(lock.id, lock, signal);
    expect(await store.replace(completed(lock), lock, signal)).toEqual({
      type: 'conflict',
      current: undefined,
    });
    expect(await store.remove(lock.id, lock, signal)).toBe(false);
    await expectStored(undefined);
  });

  test.each([
    ['a small result', undefined],
    ['the largest result', { status: 200, sizeBytes: 1, digest: 'digest', data: randomBytes(384 * 1024) }],
    ['a pointer to an object', { status: 200, sizeBytes: 300_000, digest: 'digest' }],
    ['a marker', { sizeBytes: 0 }],
  ])('%s comes back whole, from a read and from a conflict', async (_what, result) => {
    const record = completed(lock, result);
    expect(await store.replace(record, lock, signal)).toEqual(WRITTEN);
    await expectStored(record);
    expect(plain((await store.create(newLock({ id: lock.id }), Date.now(), signal)).current)).toEqual(
      plain(record),
    );
  });

  test('a transaction applies the writes and the record together, or neither', async () => {
    const [lost, kept] = [`suite/${randomUUID()}`, `suite/${randomUUID()}`];
    const commit = (id, expected) =>
      store.transact(
        { writes: [put(id)], token: randomUUID(), fence: { record: completed(lock), expected } },
        signal,
      );
    expect(await commit(lost, { ...lock, owner: 'other' })).toEqual({ type: 'conflict', current: lock });
    expect(await commit(kept, lock)).toEqual(WRITTEN);
    expect(plain(await commit(lost, lock))).toEqual(plain({ type: 'conflict', current: completed(lock) }));
    expect([await wasWritten(lost, store), await wasWritten(kept, store)]).toEqual([false, true]);
  });

  test('a transaction needs no record', async () => {
    const id = `suite/${randomUUID()}`;
    expect(await store.transact({ writes: [put(id)], token: randomUUID() }, signal)).toEqual(WRITTEN);
    expect(await wasWritten(id, store)).toBe(true);
  });

  test('findJobs gives the due jobs with their due times, the earliest first', async () => {
    const queue = `suite/${randomUUID()}`;
    const jobs = [30, 10, 99, 20].map((dueMs) =>
      newLock({ job: { name: 'job', phase: 'open', queue, dueMs, tries: 0, lastFromMs: 0 } }),
    );
    for (const job of jobs) await store.create(job, Date.now(), signal);
    // A real table's index lags.
    let page = { ids: [] };
    while (page.ids.length < 3) page = await store.findJobs({ queue, dueByMs: 30 }, signal);
    expect(page).toEqual({ ids: [1, 3, 0].map((at) => jobs[at].id), dueMs: [10, 20, 30] });
  });

  test('an object comes back whole, and a missing one is undefined', async () => {
    const bytes = randomBytes(1000);
    await store.objects.put(`${lock.id}/a-_`, bytes, signal);
    expect(Buffer.from(await store.objects.get(`${lock.id}/a-_`, signal))).toEqual(bytes);
    expect(await store.objects.get(`${lock.id}/b`, signal)).toBeUndefined();
  });
}

/** The suite for every way of reaching the table and bucket that the environment names. */
export function awsStoreSuites() {
  const documents = () => DynamoDBDocumentClient.from(new DynamoDBClient());
  const TableName = () => process.env.IDEMPOTENCY_TABLE;
  const wasWritten = async (id) =>
    (await documents().send(new GetCommand({ TableName: TableName(), Key: { id }, ConsistentRead: true })))
      .Item !== undefined;

  describe.each([
    ['SDK', () => storeOf({}, sdkTransport)],
    ['document client', () => storeOf({ dynamodb: documents() }, sdkTransport)],
    ['lite', () => storeOf({}, liteTransport)],
    ['encrypted', () => storeOf({ encryptionSecrets: [randomUUID()] }, liteTransport)],
  ])('%s', (_name, newStore) => {
    storeSuite(newStore, wasWritten);

    test("a user's failed condition rejects the transaction and leaves the lock", async () => {
      const store = newStore();
      const lock = newLock();
      await store.create(lock, Date.now(), signal);
      const check = {
        TableName: TableName(),
        Key: { id: 'suite/absent' },
        ConditionExpression: 'attribute_exists(id)',
      };
      const fence = { record: completed(lock), expected: lock };
      const result = await store.transact(
        { writes: [{ ConditionCheck: check }], token: randomUUID(), fence },
        signal,
      );
      expect(result).toMatchObject({
        type: 'rejected',
        error: { CancellationReasons: [{ Code: 'ConditionalCheckFailed' }] },
      });
      expect(await store.read(lock.id, signal)).toEqual(lock);
    });
  });
}
