import { jest } from '@jest/globals';
import { idempotency, job, once, withIdempotency } from '../../src/index.ts';
import { memoryStore } from '../../src/testing.ts';
import { lambdaContext, restEvent } from '../support/events.ts';
import {
  created,
  EVERY_ADAPTER,
  gate,
  gist,
  IN_PROGRESS,
  inMemory,
  REUSED,
  STORE_DOWN,
  skipSeconds,
  useLog,
} from '../support/harness.ts';

const log = useLog();
afterEach(() => delete process.env.IDEMPOTENCY_MODE);

const reported = (send) => send.outcomes.map(({ type, observed }) => (observed ? `observed ${type}` : type));
const fail = () => {
  throw new Error('broken');
};
const storeThat = (method) => ({
  create: method,
  replace: method,
  remove: method,
  read: method,
  transact: method,
});

/** A handler as people write it: any error of the charge becomes "declined". */
function charging(charges) {
  return async (run, _event, { idempotency: { step } }) => {
    try {
      await step('charge', (key) => charges.push(key));
      return created(run);
    } catch {
      return { statusCode: 402, body: 'declined' };
    }
  };
}

describe.each(EVERY_ADAPTER)('%s', (_name, protect) => {
  test('observe runs a repeat and a reused key, and keeps the first response for enforce', async () => {
    const store = memoryStore();
    const send = protect({ mode: 'observe', store });
    const event = restEvent();
    const answers = [await send(event), await send(event), await send({ ...event, body: '{}' })];

    expect(answers.map(gist)).toEqual(['201', '201', '201']);
    expect(answers.map(({ body }) => body)).toEqual([1, 2, 3].map((run) => created(run).body));
    expect(reported(send)).toEqual(['executed', 'observed replayed', 'observed idempotency_key_reused']);
    expect(send.outcomes[0]).not.toHaveProperty('observed');
    const replay = await protect({ store })(event);
    expect([gist(replay), replay.body]).toEqual(['201 replayed', created(1).body]);
  });

  test('observe runs a concurrent duplicate without waiting', async () => {
    const hold = gate();
    const send = protect({ mode: 'observe', store: memoryStore(), waitMs: 60_000 }, async (run) => {
      if (run === 1) await hold.wait();
      return created(run);
    });
    const event = restEvent();
    const first = send(event);
    await hold.reached;
    expect(gist(await send(event))).toBe('201');
    hold.open();
    await first;
    expect(reported(send)).toEqual(['observed idempotency_in_progress', 'executed']);
  });

  const OBSTACLES = [
    ['idempotency_key_missing', { required: true }, { key: null }, '400 idempotency_key_missing'],
    ['idempotency_key_invalid', {}, { key: 'k'.repeat(256) }, '400 idempotency_key_invalid'],
    ['request_too_large', { maxBodyBytes: 2 }, {}, '413 request_too_large'],
    ['idempotency_store_unavailable', { store: storeThat(fail), storeTimeoutMs: 20 }, {}, STORE_DOWN],
    ['store_misconfigured', { store: undefined }, {}, STORE_DOWN],
    ['scope_required', { scope: () => undefined }, {}, STORE_DOWN],
    ['error', { key: fail }, {}, STORE_DOWN],
    ['error', { required: true, formatError: fail }, { key: null }],
  ];

  test.each(OBSTACLES)('observe lets the handler answer in place of %s', async (type, options, request) => {
    const send = protect({ mode: 'observe', store: memoryStore(), ...options });
    expect(await send(restEvent(request))).toMatchObject({ statusCode: 201, body: created(1).body });
    expect(reported(send)).toEqual([`observed ${type}`]);
  });

  test.each(OBSTACLES.slice(0, -1))(
    'observe starts no step after %s',
    async (_type, options, request, answer) => {
      const charges = [];
      const send = protect({ mode: 'observe', store: memoryStore(), ...options }, charging(charges));
      expect(gist(await send(restEvent(request)))).toBe(answer);
      expect(charges).toEqual([]);
      expect(reported(send)).toEqual([answer.split(' ')[1]]);
    },
  );

  const mail = job('mail', () => null);
  test.each([
    ['step', ({ step }) => step('charge', fail)],
    ['commit', ({ commit }) => commit(created(9))],
    ['rollback', ({ rollback }) => rollback()],
    ['run', ({ run }) => run(mail, {})],
    ['start', ({ start }) => start(mail, {})],
    ['derivedKey', ({ derivedKey }) => derivedKey('charge')],
  ])('a repeat that calls %s gets the replay, whether it catches the error or not', async (_use, use) => {
    const codes = [];
    const send = protect({ mode: 'observe', store: memoryStore() }, async (run, _event, context) => {
      if (run === 1) return created(run);
      try {
        await use(context.idempotency);
      } catch (error) {
        codes.push(error.code);
        if (run === 2) throw error;
      }
      return { statusCode: 402, headers: { 'X-Declined': 'yes' }, body: 'declined' };
    });
    const event = restEvent();
    await send(event);
    for (const repeat of [await send(event), await send(event)]) {
      expect([gist(repeat), repeat.body]).toEqual(['201 replayed', created(1).body]);
      expect(JSON.stringify(repeat)).not.toMatch(/declined/i);
    }
    expect(codes).toEqual(['lock_lost', 'lock_lost']);
    expect(reported(send)).toEqual(['executed', 'replayed', 'replayed']);
  });

  test("an observed handler's own error passes through", async () => {
    const send = protect({ mode: 'observe', required: true }, fail);
    await expect(send(restEvent({ key: null }))).rejects.toThrow('broken');
    expect(reported(send)).toEqual(['observed idempotency_key_missing']);
  });

  test('observe keeps a 4xx whose lock was lost', async () => {
    const hold = gate();
    const send = protect({ mode: 'observe', store: memoryStore() }, async (run) => {
      if (run > 1) return created(run);
      await hold.wait();
      return { statusCode: 404, body: 'gone' };
    });
    const event = restEvent();
    const first = send(event);
    await hold.reached;
    skipSeconds(121);
    await send(event);
    hold.open();
    expect(gist(await first)).toBe('404');
    expect(reported(send)).toEqual(['executed', 'observed idempotency_in_progress']);
  });

  test.each(['observe', 'off'])('authorize keeps a request out under %s, whatever its size', async (mode) => {
    const denied = protect({ mode, maxBodyBytes: 2, authorize: () => false });
    expect(gist(await denied(restEvent()))).toBe('403 forbidden');
    const broken = protect({ mode, maxBodyBytes: 2, authorize: fail });
    await expect(broken(restEvent())).rejects.toThrow('broken');
    expect([denied.runs, broken.runs]).toEqual([0, 0]);
    expect([...reported(denied), ...reported(broken)]).toEqual(['forbidden', 'error']);
  });

  test('off asks nothing of the store or the options', async () => {
    const asked = jest.fn();
    const send = protect({
      mode: 'off',
      store: storeThat(asked),
      scope: asked,
      access: asked,
      fingerprint: asked,
    });
    const event = restEvent();
    const answers = [await send(event), await send(event), await send(restEvent({ key: null }))];
    expect(answers.map(gist)).toEqual(['201', '201', '201']);
    expect(asked).not.toHaveBeenCalled();
    expect(reported(send)).toEqual(['observed skipped', 'observed skipped', 'skipped']);
  });

  test('off runs the steps of a request without a key, and of no other', async () => {
    const charges = [];
    const send = protect({ mode: 'off' }, charging(charges));
    expect(gist(await send(restEvent()))).toBe(STORE_DOWN);
    expect([charges, log]).toEqual([[], [expect.stringContaining("503, because the mode is 'off'")]]);
    expect(gist(await send(restEvent({ key: null })))).toBe('201');
    expect(charges).toHaveLength(1);
  });

  describe('a route goes from off to enforce and back, under concurrent duplicates', () => {
    const WALK = ['off', 'observe', 'enforce', 'observe', 'off'];

    /** At each stage it sends a new key three times at once, and then repeats every key so far. */
    async function walk(handler) {
      const store = memoryStore();
      const events = [];
      const stages = [];
      for (const mode of WALK) {
        const hold = gate();
        const send = protect({ mode, store }, async (run, ...rest) => {
          if (run === 1) await hold.wait();
          return handler(run, ...rest);
        });
        const event = restEvent();
        const first = send(event);
        await hold.reached;
        const duplicates = await Promise.all([send(event), send(event)]);
        hold.open();
        const burst = [await first, ...duplicates].map(gist);
        events.push(event);
        const repeats = [];
        for (const earlier of events) repeats.push(gist(await send(earlier)));
        stages.push({ burst, repeats });
      }
      return stages;
    }
    const [RAN, REPLAYED] = ['201', '201 replayed'];

    test('without steps, only enforce changes an answer', async () => {
      const untouched = (keys) => ({ burst: [RAN, RAN, RAN], repeats: Array(keys).fill(RAN) });
      expect(await walk(created)).toEqual([
        untouched(1),
        untouched(2),
        { burst: [RAN, IN_PROGRESS, IN_PROGRESS], repeats: [REPLAYED, REPLAYED, REPLAYED] },
        untouched(4),
        untouched(5),
      ]);
    });

    test('with a step, each key is charged once', async () => {
      const charges = [];
      const stopped = (keys) => ({ burst: Array(3).fill(STORE_DOWN), repeats: Array(keys).fill(STORE_DOWN) });
      const burst = [RAN, IN_PROGRESS, IN_PROGRESS];
      expect(await walk(charging(charges))).toEqual([
        stopped(1),
        { burst, repeats: [RAN, REPLAYED] },
        { burst, repeats: Array(3).fill(REPLAYED) },
        { burst, repeats: Array(4).fill(REPLAYED) },
        stopped(5),
      ]);
      expect([charges.length, new Set(charges).size]).toEqual([4, 4]);
    });
  });
});

describe('a store that hangs', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());
  const hang = () => new Promise(() => {});

  async function answerWithin(ms, send) {
    let answer;
    send(restEvent()).then((response) => {
      answer = gist(response);
    });
    await jest.advanceTimersByTimeAsync(ms);
    return answer;
  }

  test.each([
    ['from the start', () => storeThat(hang)],
    ['after the claim', () => ({ ...memoryStore(), replace: hang })],
  ])('%s holds an observed request for half a second', async (_when, newStore) => {
    expect(await answerWithin(510, inMemory({ mode: 'observe', store: newStore() }))).toBe('201');
    expect(await answerWithin(510, inMemory({ store: newStore() }))).toBeUndefined();
  });

  test('gets its usual time once the handler has called a step', async () => {
    const store = memoryStore();
    const replace = (...args) =>
      new Promise((resolve) => setTimeout(resolve, 700)).then(() => store.replace(...args));
    const send = inMemory({ mode: 'observe', store: { ...store, replace } }, charging([]));
    expect(await answerWithin(5000, send)).toBe('201');
    expect(send.outcomes[0]).toMatchObject({ type: 'executed', completionFailed: false });
  });
});

test.each([
  ['is done', () => 'charged'],
  ['is in doubt', fail],
])('an operation whose step %s is enforced, even if this attempt calls none', async (_state, charge) => {
  const send = inMemory({ mode: 'observe' }, async (run, _event, { idempotency: { step } }) => {
    if (run === 2) return { statusCode: 404, body: 'sold out' };
    await step('charge', charge);
    return fail();
  });
  const event = restEvent();
  await expect(send(event)).rejects.toThrow('broken');
  expect(await send(event)).toMatchObject({ statusCode: 404, headers: { 'Retry-After': '1' } });
  expect(gist(await send({ ...event, body: '{}' }))).toBe(REUSED);
});

test.each([
  ['with', {}],
  ['without', { key: null }],
])("observe leaves a refusal by once to the handler's caller, %s a key", async (_how, request) => {
  const unreachable = once('mail', () => null, {
    key: () => 'k',
    store: storeThat(fail),
    storeTimeoutMs: 20,
  });
  const handler = () => unreachable({});
  await expect(inMemory({ mode: 'observe' }, handler)(restEvent(request))).rejects.toMatchObject({
    code: 'store_unavailable',
  });
  expect(gist(await inMemory({}, handler)(restEvent(request)))).toBe(STORE_DOWN);
});

test('observe logs the error that it passes over', async () => {
  await inMemory({ mode: 'observe', scope: () => '' })(restEvent());
  expect(log.map((line) => JSON.parse(line).cause)).toEqual([expect.stringContaining('The scope option')]);
});

test('off needs no table', async () => {
  jest.replaceProperty(process, 'env', { IDEMPOTENCY_MODE: 'off' });
  expect(gist(await withIdempotency(() => created(1))(restEvent(), lambdaContext()))).toBe('201');
  expect(log).toEqual([]);
});

describe('choosing the mode', () => {
  async function repeatUnder(variable, options) {
    process.env.IDEMPOTENCY_MODE = variable;
    const send = inMemory(options);
    const event = restEvent();
    await send(event);
    await send(event);
    return reported(send)[1];
  }

  test.each([
    ['Observe', {}, 'observed replayed'],
    [' OFF ', {}, 'observed skipped'],
    ['', {}, 'replayed'],
    ['off', { mode: 'enforce' }, 'replayed'],
  ])('IDEMPOTENCY_MODE=%j with %j', async (variable, options, outcome) => {
    expect(await repeatUnder(variable, options)).toBe(outcome);
    expect(log).toEqual([]);
  });

  test('a bad variable is logged once, and enforces', async () => {
    expect(await repeatUnder('disabled')).toBe('replayed');
    expect(log.map((line) => JSON.parse(line).given)).toEqual(['disabled']);
  });

  test('a bad option is refused at start-up', () => {
    expect(() => idempotency({ mode: 'Off' })).toThrow(
      "The mode option must be 'enforce' or 'observe' or 'off'",
    );
  });

  test('once has no mode', async () => {
    process.env.IDEMPOTENCY_MODE = 'off';
    const work = jest.fn(() => null);
    const options = { key: () => 'k', store: memoryStore() };
    const run = once('mail', work, options);
    await run({});
    await run({});
    expect(work).toHaveBeenCalledTimes(1);
    expect(() => once('mail', work, { ...options, mode: 'off' })).toThrow('There is no option "mode"');
  });
});
