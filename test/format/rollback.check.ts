// Runs the releases that wrote formats 1 to 3, from the git history, beside this one.
import { randomUUID } from 'node:crypto';
import { jest } from '@jest/globals';
import * as today from '../../src/index.ts';
import { memoryStore } from '../../src/testing.ts';
import { CRASH, codeOf, DAY, failingOnce, provider } from '../core/operations.ts';
import { useAws } from '../support/aws.ts';
import { lambdaContext, restEvent } from '../support/events.ts';
import { created, gist, skipSeconds, UNAVAILABLE, useLog } from '../support/harness.ts';
import { useRelease } from './releases.ts';

const { withIdempotency } = today;
const aws = useAws();
useLog();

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

describe('the release 95a14bd, which records most steps only after their work', () => {
  const releases = { old: useRelease('95a14bd'), new: today };
  const STEPS = ['room', 'charge', 'mail'];
  const FAULTS = STEPS.flatMap((step) => ['loses its reply', 'dies', 'is refused'].map((how) => [step, how]));
  const TURNS = [
    ['old', 'new', 'old'],
    ['new', 'old', 'new'],
  ];

  // An attempt that "dies" would go on renewing its lease after the store has closed, and Jest fails a late log line.
  let timers;
  beforeEach(() => {
    timers = jest.spyOn(globalThis, 'setTimeout');
  });
  afterEach(() => {
    for (const { value } of timers.mock.results) clearTimeout(value);
  });

  /** One booking, as a function or as a job. Each step has a provider that forgets a key after a day. */
  function booking(isJob) {
    const options = { namespace: randomUUID() };
    const providers = Object.fromEntries(STEPS.map((name) => [name, provider()]));
    let fault = [];
    let death;
    const call = (name) => async (key) => {
      const how = fault[0] === name && fault[1];
      if (how === 'is refused') throw Object.assign(new Error('No'), { code: 'refused' });
      providers[name].losesReply = how === 'loses its reply';
      const id = providers[name].call(key);
      return how === 'dies' ? new Promise(() => death.resolve()) : id;
    };
    const work = async (_trip, { step }) => [
      await step('room', call('room'), { undo: String }),
      await step('pay', () => step('charge', call('charge'))),
      await step('mail', call('mail'), { recover: providers.mail.find }),
    ];
    const send = ({ once, job }) =>
      once('route', isJob ? (trip, { run }) => run(job('book', work), trip) : work, {
        ...options,
        key: String,
      })(1, lambdaContext());
    const finish = ({ finisher, job }) => finisher([job('book', work)], options)({}, lambdaContext());
    let hasBegun = false;
    return {
      send: (release) => send(releases[release]),
      effects: () => STEPS.map((name) => providers[name].effects.length),
      /** After the first, a job's attempts are the finisher's. */
      async attempt(release, nextFault = [], pauseSeconds = 900) {
        [fault, death] = [nextFault, Promise.withResolvers()];
        await Promise.race([codeOf((isJob && hasBegun ? finish : send)(releases[release])), death.promise]);
        [fault, hasBegun] = [[], true];
        skipSeconds(pauseSeconds);
      },
    };
  }

  describe.each([
    ['an operation', false],
    ['a job', true],
  ])('%s', (_what, isJob) => {
    describe.each(TURNS)('under %s, %s and %s in turn', (first, second, third) => {
      test.each(FAULTS)(
        'has each effect once if "%s" %s, whatever stops the next attempt',
        async (...fault) => {
          for (const next of FAULTS) {
            const { attempt, send, effects } = booking(isJob);
            await attempt(first, fault);
            await attempt(second, next);
            await attempt(third);
            expect([next, effects()]).toEqual([next, [1, 1, 1]]);
            expect(await send(second)).toEqual(Array(3).fill('ch_1'));
          }
        },
      );

      test.each(['loses its reply', 'dies'])(
        'is not charged again two days after its charge %s',
        async (how) => {
          for (const between of [undefined, ['charge', 'dies'], ['charge', 'loses its reply']]) {
            const { attempt, send, effects } = booking(isJob);
            await attempt(first, ['charge', how]);
            if (between) await attempt(second, between);
            skipSeconds(2 * DAY);
            const codes = [await codeOf(send(second)), await codeOf(send(third))];
            expect([between, codes, effects()]).toEqual([between, ['key_expired', 'key_expired'], [1, 1, 0]]);
          }
        },
      );
    });
  });

  test('a failure that this release has proved is in doubt again once that release has held the lock', async () => {
    const codes = [];
    for (const second of ['new', 'old']) {
      const { attempt, send } = booking(false);
      await attempt('new', ['room', 'is refused']);
      await attempt(second, ['room', 'is refused'], 2 * DAY);
      codes.push(await codeOf(send('new')));
    }
    expect(codes).toEqual(['no error', 'key_expired']);
  });
});
