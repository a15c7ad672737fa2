// Runs the releases that wrote formats 1 to 3, from the git history, beside this one.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { jest } from '@jest/globals';
import * as today from '../../src/index.ts';
import { memoryStore } from '../../src/testing.ts';
import { CRASH, codeOf, DAY, failingOnce } from '../core/operations.ts';
import { useAws } from '../support/aws.ts';
import { lambdaContext, restEvent } from '../support/events.ts';
import { created, gist, skipSeconds, UNAVAILABLE, useLog } from '../support/harness.ts';

const { withIdempotency } = today;
const aws = useAws();
useLog();

/** The lite entry point of the release at `commit`, once the tests have begun. */
function useRelease(commit) {
  const released = {};
  let directory;
  beforeAll(async () => {
    // Inside the checkout, so that its imports find node_modules.
    mkdirSync('.local', { recursive: true });
    directory = mkdtempSync(resolve('.local/release-'));
    execFileSync('tar', ['-x', '-C', directory], {
      input: execFileSync('git', ['archive', commit, 'src'], { maxBuffer: Infinity }),
    });
    Object.assign(released, await import(`${directory}/src/lite.ts`));
  });
  afterAll(() => rmSync(directory, { recursive: true }));
  return released;
}

describe.each(['c0b4c10', '0e14c45'])('the release %s', (commit) => {
  const released = useRelease(commit);

  test.each([
    ['a response', () => created(1), 30_000],
    [
      'a key that is bound after a failure',
      ({ derivedKey }) => ({ statusCode: 503, body: derivedKey('a') }),
      30_000,
    ],
    ['saved steps', ({ step }) => step('a', () => ({ statusCode: 503 })), 30_000],
    ['an abandoned lock', () => ({ statusCode: 503 }), 900],
  ])('it refuses %s in format 3, and runs nothing', async (_what, first, timeoutMs) => {
    const event = restEvent();
    await withIdempotency((_event, { idempotency }) => first(idempotency))(event, lambdaContext(timeoutMs));
    skipSeconds(60);
    const handler = jest.fn();
    expect(gist(await released.withIdempotency(handler)(event, lambdaContext()))).toBe(UNAVAILABLE);
    expect(handler).not.toHaveBeenCalled();
  });

  test('what it stores is replayed by this release', async () => {
    const event = restEvent();
    await released.withIdempotency(() => created(1))(event, lambdaContext());
    expect(await withIdempotency(() => created(2))(event, lambdaContext())).toMatchObject(created(1));
  });

  test('an attempt of its own that died is carried on with the same derived keys', async () => {
    const event = restEvent();
    const keyOf =
      (statusCode) =>
      (_event, { idempotency }) => ({ statusCode, body: idempotency.derivedKey('charge') });
    const first = await released.withIdempotency(keyOf(503))(event, lambdaContext(900));
    skipSeconds(60);
    expect(await withIdempotency(keyOf(201))(event, lambdaContext())).toEqual({ ...first, statusCode: 201 });
  });
});

describe('the release 0204164, whose format is the same', () => {
  const released = useRelease('0204164');

  /** The same program on either release. Its charge fails twice. */
  function shop() {
    const options = { namespace: randomUUID() };
    const [room, keys] = [jest.fn(() => 'room'), []];
    const charge = (key) => (keys.push(key) < 3 ? Promise.reject(CRASH) : 'ch_1');
    const book = (library) =>
      library.job('book', async (_trip, { step }) => [
        await step('room', room, { undo: String }),
        await step('pay', () => step('charge', charge)),
      ]);
    return {
      room,
      keys,
      send: (library) =>
        library.once('route', (trip, { run }) => run(book(library), trip), { ...options, key: String })(1),
      finish: (library) => library.finisher([book(library)], options)(),
    };
  }

  test.each([
    ['this release', today, released],
    ['that release', released, today],
  ])(
    'a job that %s began is carried on by each in turn, with the same keys',
    async (_which, first, second) => {
      const { send, finish, room, keys } = shop();
      await codeOf(send(first));
      for (const library of [second, first]) {
        skipSeconds(900);
        await finish(library);
      }
      expect([await send(second), room.mock.calls.length, keys]).toEqual([
        ['room', 'ch_1'],
        1,
        Array(3).fill(keys[0]),
      ]);
    },
  );

  test('a key that it sent three days ago is not sent again', async () => {
    const { send, keys } = shop();
    await codeOf(send(released));
    skipSeconds(3 * DAY);
    expect([await codeOf(send(today)), keys.length]).toEqual(['key_expired', 1]);
  });

  test('its finisher leaves a started job that has an owner to this one', async () => {
    const options = { namespace: randomUUID() };
    const work = failingOnce(CRASH);
    const rows = today.job('rows', work);
    const id = await today.once('route', (input, { start }) => start(rows, input, { owner: 'ann' }), {
      ...options,
      key: String,
    })(1);
    await released.finisher([released.job('rows', work)], options)();
    expect(work).not.toHaveBeenCalled();
    for (const seconds of [0, 31]) {
      skipSeconds(seconds);
      await today.finisher([rows], options)();
    }
    expect((await today.jobStatus(rows, options)(id, 'ann')).result).toBe('ok');
  });
});

describe('the release 95a14bd, which has no encryption', () => {
  const released = useRelease('95a14bd');
  const encryptionSecrets = [randomUUID()];

  test.each([
    ['a response', () => created(1)],
    ['saved steps', ({ step }) => step('a', () => ({ statusCode: 503 }))],
  ])('it refuses %s in format 4, and leaves the record alone', async (_what, first) => {
    const event = restEvent();
    const onOutcome = jest.fn();
    await withIdempotency((_event, { idempotency }) => first(idempotency), { encryptionSecrets, onOutcome })(
      event,
      lambdaContext(),
    );
    const [{ id }] = onOutcome.mock.lastCall;
    const before = await aws.record(id);
    skipSeconds(60);
    const handler = jest.fn();
    expect(gist(await released.withIdempotency(handler)(event, lambdaContext()))).toBe(UNAVAILABLE);
    expect([handler.mock.calls, before.idemFormat, await aws.record(id)]).toEqual([[], 4, before]);
  });

  /** Starts a job under secrets, and has that release's finisher pass over it. */
  async function passOver(store) {
    const options = { namespace: randomUUID(), store };
    const secured = { ...options, encryptionSecrets };
    const work = jest.fn(() => 'ok');
    const rows = today.job('rows', work);
    const send = today.once('route', (input, { start }) => start(rows, input, { owner: 'ann' }), {
      ...secured,
      key: String,
    });
    const id = await send(1);
    await released.finisher([released.job('rows', work)], options)();
    expect(work).not.toHaveBeenCalled();
    return {
      finish: today.finisher([rows], secured),
      status: () => today.jobStatus(rows, secured)(id, 'ann'),
    };
  }

  test('its finisher leaves an encrypted job to this release', async () => {
    const { finish, status } = await passOver();
    await finish();
    expect((await status()).result).toBe('ok');
  });

  // It checks a record's format only in DynamoDB, and takes this one's journal for a damaged one.
  test("in a user's own store it parks the job, which stays readable", async () => {
    const { status } = await passOver(memoryStore());
    expect(await status()).toMatchObject({ state: 'stuck' });
  });

  test("what this release writes while 'none' is first is replayed by it", async () => {
    const event = restEvent();
    await withIdempotency(() => created(1), { encryptionSecrets: ['none', ...encryptionSecrets] })(
      event,
      lambdaContext(),
    );
    expect(await released.withIdempotency(() => created(2))(event, lambdaContext())).toMatchObject(
      created(1),
    );
  });
});
