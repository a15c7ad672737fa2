import { jest } from '@jest/globals';
import { finisher, job, once } from '../../../../src/index.ts';
import { memoryStore } from '../../../../src/testing.ts';
import { gate, gist, header, IN_PROGRESS, STORE_DOWN, UNAVAILABLE } from '../../../support/harness.ts';

const fail = (error) => Promise.reject(error);

/**
 * What every framework must pass on between steps, jobs and `once` and its client. `open(work, options)` gives a
 * function that sends one and the same request to an app with CORS. Its handler answers 201 with the result of
 * `work(run, idempotency)`, or with that result's `status`. The app answers an `httpError(status)` with its status.
 */
export function stepCases(open, httpError) {
  test.each([
    ['a step', (step, error) => step('ship', () => fail(error))],
    ['the handler', (_step, error) => fail(error)],
  ])(
    'a 404 that %s throws after the charge gets Retry-After, and the retry resumes',
    async (_who, throws) => {
      const charge = jest.fn(() => 'ch_1');
      const post = await open(async (run, { step }) => {
        const id = await step('charge', charge);
        if (run === 1) await throws(step, httpError(404));
        return { id };
      });
      const first = await post();
      expect([gist(first), header(first, 'Retry-After')]).toEqual(['404', expect.stringMatching(/^\d+$/)]);
      expect(header(first, 'Access-Control-Expose-Headers')).toMatch(/^X-Sale, ?Retry-After$/i);
      const second = await post();
      expect([gist(second), second.body, header(second, 'Retry-After')]).toEqual([
        '201',
        '{"id":"ch_1"}',
        undefined,
      ]);
      expect([gist(await post()), charge.mock.calls.length]).toEqual(['201 replayed', 1]);
    },
  );

  test.each([false, true])(
    "so does the handler's own 404 after a failed step (streamed: %s)",
    async (isStreamed) => {
      const post = await open(async (run, { step }) => {
        await step('charge', () => 'ch_1');
        const shipping = step('ship', () => (run === 1 ? fail(new Error('no such parcel')) : {}));
        return shipping.catch(() => ({ status: 404, isStreamed }));
      });
      const first = await post();
      expect([gist(first), header(first, 'Retry-After')]).toEqual(['404', expect.stringMatching(/^\d+$/)]);
      expect(gist(await post())).toBe('201');
    },
  );

  test('a pool that goes on after the handler has thrown saves no failure', async () => {
    const post = await open(async (run, { step }) => {
      const failing = step('a', () => (run === 1 ? fail(new Error('down')) : 1));
      const following = failing.catch(() => {}).then(() => step('b', () => 2));
      return { done: await Promise.all([failing, following]) };
    });
    expect([gist(await post()), (await post()).body]).toEqual(['500', '{"done":[1,2]}']);
  });

  test('a refusal after rollback is final, and the steps are undone once', async () => {
    const release = jest.fn();
    const post = await open(async (_run, { step, rollback }) => {
      await step('hold', () => 'room', { undo: release });
      await step('charge', () => fail(httpError(402))).catch(() => rollback());
      throw httpError(402);
    });
    const first = await post();
    expect([gist(first), header(first, 'Retry-After'), gist(await post())]).toEqual([
      '402',
      undefined,
      '402 replayed',
    ]);
    expect(release.mock.calls).toEqual([['room', { key: expect.any(String), undoKey: expect.any(String) }]]);
  });

  test.each([false, true])(
    'a success after an earlier rollback is replaced (streamed: %s)',
    async (isStreamed) => {
      const post = await open(async (run, { step, rollback }) => {
        await step('hold', () => 'room', { undo() {} });
        if (run === 1) await rollback().then(() => fail(new Error('crash')));
        return { isStreamed };
      });
      expect([gist(await post()), gist(await post())]).toEqual(['500', UNAVAILABLE]);
    },
  );

  test("an outage at a step's save is not hidden by the handler's 402", async () => {
    const store = memoryStore();
    const charge = jest.fn(() => {
      jest
        .spyOn(store, 'replace')
        .mockRejectedValue(Object.assign(new Error('down'), { code: 'ECONNRESET' }));
      return 'ch_1';
    });
    const post = await open((_run, { step }) => step('charge', charge).catch(() => ({ status: 402 })), {
      store,
      storeTimeoutMs: 30,
    });
    expect([IN_PROGRESS, STORE_DOWN]).toContain(gist(await post()));
  });

  test("a job's result is the answer, and the finisher completes one that failed", async () => {
    const store = memoryStore();
    const work = jest.fn(async ({ flight }) => ({ flight })).mockRejectedValueOnce(new Error('down'));
    const book = job('book', work);
    const post = await open((_run, { run }) => run(book, { flight: 'F1' }).catch(() => ({ status: 402 })), {
      store,
    });
    expect(gist(await post())).toBe(IN_PROGRESS);
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 120_000);
    expect(await finisher([book], { store })()).toMatchObject({ finished: 1 });
    expect([(await post()).body, work.mock.calls.length]).toEqual(['{"flight":"F1"}', 2]);
  });

  test('a job without a key is refused with 400', async () => {
    const work = jest.fn();
    const post = await open((_run, { run }) => run(job('book', work), {}));
    expect([gist(await post(null)), work.mock.calls]).toEqual(['400 idempotency_key_missing', []]);
  });

  test.each(['k', null])("once's in_progress, thrown out of the handler, is a 409 (key %s)", async (key) => {
    const hold = gate();
    const pay = once('pay', () => hold.wait().then(() => ({ id: 1 })), {
      key: () => 'o1',
      store: memoryStore(),
    });
    const elsewhere = pay({});
    await hold.reached;
    const post = await open(() => pay({}));
    const refusal = await post(key);
    expect([gist(refusal), header(refusal, 'Access-Control-Allow-Origin')]).toEqual([
      IN_PROGRESS,
      expect.any(String),
    ]);
    hold.open();
    await elsewhere;
    expect((await post(key)).body).toBe('{"id":1}');
  });

  test("once's store_unavailable is a 503", async () => {
    const store = memoryStore();
    store.create = () => fail(Object.assign(new Error('down'), { code: 'ECONNRESET' }));
    const pay = once('pay', () => ({}), { key: () => 'o1', store, storeTimeoutMs: 30 });
    expect(gist(await (await open(() => pay({})))())).toBe(STORE_DOWN);
  });

  test("once's result_unavailable is a 409", async () => {
    const pay = once('pay', () => new Map(), { key: () => 'o1', store: memoryStore() });
    await pay({}).catch(() => {});
    expect(gist(await (await open(() => pay({})))())).toBe(UNAVAILABLE);
  });
}
