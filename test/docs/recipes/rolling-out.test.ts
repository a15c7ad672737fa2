import { jest } from '@jest/globals';
import { idempotency, withIdempotency } from 'idempotency-layer';
import { testContext, testEvent } from 'idempotency-layer/testing';
import { useAws } from '../../support/aws.ts';
import { gist, IN_PROGRESS, STORE_DOWN, skipSeconds, useLog } from '../../support/harness.ts';
import { blockOf, runFragment } from './recipe.ts';

const aws = useAws();
useLog();

const beginOutage = () => void Object.assign(aws.dynamodb, { fault: () => 'reset' });

/** A write that the library gave up on may still be on its way, so one more call must fail behind it first. */
async function endOutage() {
  await expect(fetch(aws.dynamodb.url)).rejects.toThrow();
  aws.dynamodb.fault = undefined;
}

/** A route that calls `work`, and one request for it. */
function route(work, options?, key = crypto.randomUUID()) {
  async function create(_event, context) {
    await work(context.idempotency);
    return { statusCode: 201 };
  }
  const handler = withIdempotency(create, { storeTimeoutMs: 300, ...options });
  return () => handler(testEvent({ key }), testContext()).then(gist, () => '500');
}

test('the example logs only the requests that enforce would treat differently', async () => {
  const logger = { warn: jest.fn() };
  const options = await runFragment(`return ${blockOf('rolling-out', 'Turn it on for a live API').trim()}`, {
    idempotency: (given) => idempotency(given) && given,
    logger,
  });
  const send = route(() => {}, { ...options, mode: 'observe' });
  expect([await send(), await send()]).toEqual(['201', '201']);
  expect(logger.warn.mock.calls).toMatchObject([['idempotency', { type: 'replayed' }]]);
});

describe('what the page says of an outage', () => {
  test('a request that arrives in it does not run', async () => {
    const work = jest.fn();
    const send = route(work);
    beginOutage();
    expect([await send(), work.mock.calls]).toEqual([STORE_DOWN, []]);
    await endOutage();
    expect(await send()).toBe('201');
  });

  test.each([
    ['is in the handler', (effect) => effect, '201', 2],
    ['is saving its progress', (effect) => (context) => context.step('work', effect), '500', 2],
  ])('a request that %s', async (_name, workOf, first, runs) => {
    const effect = jest.fn().mockImplementationOnce(beginOutage);
    const send = route(workOf(effect));
    expect([await send(), await send()]).toEqual([first, STORE_DOWN]);
    await endOutage();
    expect(await send()).toBe(IN_PROGRESS);
    skipSeconds(33);
    expect([await send(), effect.mock.calls.length]).toEqual(['201', runs]);
  });

  test.each(['off', 'observe'])('%s keeps serving, unless the handler uses its context', async (mode) => {
    beginOutage();
    const sends = [route(() => {}, { mode }), route(({ step }) => step('work', () => 1), { mode })];
    expect(await Promise.all(sends.map((send) => send()))).toEqual(['201', STORE_DOWN]);
  });
});
