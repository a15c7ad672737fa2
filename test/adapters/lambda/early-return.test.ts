// Middy 4 and 5 do not mark a hook's early return, so these run on every version even in the short matrix.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { idempotency } from '../../../src/index.ts';
import { memoryStore } from '../../../src/testing.ts';
import { httpApiEvent } from '../../support/events.ts';
import { created, gist, IN_PROGRESS, skipSeconds, useLog } from '../../support/harness.ts';
import { EVERY_MIDDY } from '../../support/middy.ts';

useLog();

const EARLY = { statusCode: 202, body: 'early' };
const fail = () => Promise.reject(new Error('broken'));

describe.each(EVERY_MIDDY)('%s', (_name, { middy, major }) => {
  /** The store is slow, so that a write which the answer does not wait for is missed by the next request. */
  function chain(hooks, handler = created, { plugin, ...options } = {}) {
    const memory = memoryStore();
    const replace = jest.fn((...args) => nextTurn().then(() => memory.replace(...args)));
    const wrapped = middy((_event, context) => handler(++send.runs, context), plugin).use([
      idempotency({ store: { ...memory, replace }, ...options }),
      ...hooks,
    ]);
    const event = httpApiEvent();
    const send = () => wrapped(structuredClone(event), {});
    return Object.assign(send, { runs: 0, replace });
  }

  describe.each([
    ['at once', () => ({ ...EARLY })],
    ['after a pause', async () => nextTurn({ ...EARLY })],
    ['after reading the response', ({ response }) => ({ body: response?.body, ...EARLY })],
    ['frozen', () => Object.freeze({ ...EARLY })],
    ['after assigning it', async (request) => Object.assign(request, { response: { ...EARLY } }).response],
  ])('a response that is returned %s', (_how, hook) => {
    test.each([
      ['a before hook', [{ before: hook }], created, 0],
      ['an after hook', [{ after: hook }], created, 1],
      ['an onError hook', [{ onError: hook }], fail, 1],
      ['an onError hook, after a before hook threw,', [{ before: fail, onError: hook }], created, 0],
    ])('by %s is stored before it is sent', async (_where, hooks, handler, runs) => {
      for (const plugin of [{}, { requestEnd: () => nextTurn() }]) {
        const send = chain(hooks, handler, { plugin });
        expect(await send()).toEqual(EARLY);
        expect(await send()).toEqual({ ...EARLY, headers: { 'Idempotent-Replayed': 'true' } });
        expect(send.runs).toBe(runs);
      }
    });
  });

  test.each(['text', null, 7])(
    'after an early return of %j, the handler does not run again',
    async (value) => {
      const send = chain([{ after: () => value }]);
      expect(await send()).toBe(value);
      await nextTurn();
      await nextTurn();
      skipSeconds(121);
      expect([gist(await send()), send.runs]).toEqual(['200 replayed', 1]);
    },
  );

  test("an early return does not get a lost lock's answer past the refusal", async () => {
    const send = chain([{ after: () => ({ ...EARLY }) }], async (run, { idempotency: { step } }) => {
      if (run > 1) return created(run);
      skipSeconds(121);
      await send();
      return step('charge', () => 'charged').then(created, () => ({ statusCode: 402 }));
    });
    expect(gist(await send())).toBe(IN_PROGRESS);
  });

  test('an observed repeat that calls a step gets the replay past an early return, and is reported', async () => {
    const onOutcome = jest.fn();
    const handler = (run, { idempotency: { step } }) => step('charge', () => created(run));
    const send = chain([{ onError: () => ({ statusCode: 500 }) }], handler, { mode: 'observe', onOutcome });
    expect([gist(await send()), gist(await send())]).toEqual(['201', '201 replayed']);
    expect(onOutcome.mock.calls.map(([{ type }]) => type)).toEqual(['executed', 'replayed']);
  });

  test('inner hooks that pass the response through async functions cause no early write', async () => {
    const adding = (name) => ({
      async after(request) {
        await (async () => request.response)();
        request.response = { ...request.response, body: `${request.response.body} ${name}` };
      },
    });
    const send = chain([adding('b'), adding('a')], () => ({ statusCode: 201, body: 'made' }));
    expect(await send()).toEqual({ statusCode: 201, body: 'made a b' });
    expect(send.replace).toHaveBeenCalledTimes(1);
  });

  if (major < 6)
    test('a response that a before hook assigns ends the request, and settles the key', async () => {
      const before = jest.fn().mockImplementationOnce((request) => {
        request.response = { statusCode: 429 };
      });
      const send = chain([{ before }]);
      expect([gist(await send()), gist(await send())]).toEqual(['429', '201']);
    });
});
