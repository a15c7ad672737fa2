import { jest } from '@jest/globals';
import { withIdempotency } from '../../../src/index.ts';
import { memoryStore } from '../../../src/testing.ts';
import { lambdaContext, restEvent } from '../../support/events.ts';
import {
  created,
  gist,
  header,
  IN_PROGRESS,
  skipSeconds,
  UNAVAILABLE,
  useLog,
} from '../../support/harness.ts';
import { EVERY_MIDDY } from '../../support/middy.ts';

useLog();

const notFound = () => Object.assign(new Error('not found'), { statusCode: 404 });

describe.each(EVERY_MIDDY)(
  'the wrapper around a chain of %s',
  (_name, { middy, httpCors, httpErrorHandler }) => {
    function around(handler, hooks = []) {
      const chain = middy((_event, context) => handler(++send.runs, context.idempotency)).use([
        httpCors({ origin: '*' }),
        httpErrorHandler({ logger: false, fallbackMessage: 'failed' }),
        ...hooks,
      ]);
      const wrapped = withIdempotency(chain, { store: memoryStore() });
      const event = restEvent();
      const send = () => wrapped(structuredClone(event), {});
      return Object.assign(send, { runs: 0, chain });
    }

    test.each([
      ['', []],
      [
        ', though a hook copies the context',
        [{ before: (request) => void Object.assign(request, { context: { ...request.context } }) }],
      ],
    ])('does not store a 404 that is thrown after a charge%s', async (_how, hooks) => {
      const charge = jest.fn(() => 'charged');
      const send = around(async (run, { step }) => {
        await step('charge', charge);
        if (run === 1) throw notFound();
        return created(run);
      }, hooks);
      const first = await send();
      expect([gist(first), header(first, 'Retry-After')]).toEqual(['404', '1']);
      expect([gist(await send()), gist(await send())]).toEqual(['201', '201 replayed']);
      expect(charge).toHaveBeenCalledTimes(1);
    });

    test('stores a 404 that is returned after a charge, or thrown without one', async () => {
      const returning = around((_run, { step }) =>
        step('charge', () => null).then(() => ({ statusCode: 404 })),
      );
      const throwing = around(() => Promise.reject(notFound()));
      for (const send of [returning, throwing])
        expect([gist(await send()), gist(await send())]).toEqual(['404', '404 replayed']);
    });

    test('does not run the handler again because a hook failed after it', async () => {
      const send = around(created, [{ after: () => Promise.reject(new Error('late')) }]);
      expect([gist(await send()), gist(await send()), send.runs]).toEqual(['500', UNAVAILABLE, 1]);
    });

    test("keeps the chain's CORS headers on a refusal that replaces its answer", async () => {
      const send = around(async (run, { step }) => {
        if (run > 1) return created(run);
        skipSeconds(121);
        await send();
        return step('charge', () => created(run));
      });
      const refusal = await send();
      expect([gist(refusal), header(refusal, 'Access-Control-Allow-Origin')]).toEqual([IN_PROGRESS, '*']);
    });

    test('leaves the chain as it was for those who call it unwrapped', async () => {
      const { chain } = around((run) => (run === 1 ? created(run) : Promise.reject(notFound())));
      const call = () => chain(restEvent(), lambdaContext()).then(gist);
      expect([await call(), await call()]).toEqual(['201', '404']);
    });
  },
);
