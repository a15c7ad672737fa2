import { randomUUID } from 'node:crypto';
import { presets } from '../../../src/index.ts';
import { useAws } from '../../support/aws.ts';
import { restEvent } from '../../support/events.ts';
import { created, EVERYWHERE, gate, gist, REUSED, skipSeconds, useLog } from '../../support/harness.ts';

useAws();
useLog();

const FAILED = { statusCode: 503 };
const PAST_THE_LEASE = 125;

describe.each(EVERYWHERE)('%s', (_name, protect) => {
  /** The first run is `first`, and the second fails plainly. */
  async function afterFirstTry(first, options) {
    const key = randomUUID();
    const hold = gate();
    const send = protect(options, async (run, _event, { idempotency }) => {
      if (run > 1) return run === 2 ? FAILED : created(run);
      await first(idempotency, hold);
      return FAILED;
    });
    const answering = send(restEvent({ key }));
    await Promise.race([answering, hold.reached]);
    skipSeconds(PAST_THE_LEASE);
    const answer = async (changes) => gist(await send(restEvent({ key, ...changes })));
    return { send, answer, wake: () => Promise.all([hold.open(), answering]) };
  }

  describe.each([
    ['derivedKey', ({ derivedKey }) => derivedKey('charge'), {}],
    ['a step that threw', ({ step }) => step('charge', () => JSON.parse('{')).catch(() => {}), {}],
    ['a death', (_idempotency, hold) => hold.wait(), {}],
    ['derivedKey under byContent', ({ derivedKey }) => derivedKey('charge'), presets.byContent],
    ['a death under byBytes', (_idempotency, hold) => hold.wait(), presets.byBytes],
  ])('after %s', (_what, first, options) => {
    test('only the same request may use the key, also after a plain failure', async () => {
      const { send, answer, wake } = await afterFirstTry(first, options);
      expect(await answer({ body: '{"amount":1,"note":"again"}' })).toBe(REUSED);
      expect(await answer({ headers: { 'X-Tenant-Id': 'other' } })).toBe('409 conflict');
      expect(await answer()).toBe('503');
      expect(await answer({ body: '{}' })).toBe(REUSED);
      expect(await answer()).toBe('201');
      expect(send.runs).toBe(3);
      await wake();
    });
  });

  test('the binding ends with the TTL', async () => {
    const { send, answer } = await afterFirstTry(({ derivedKey }) => derivedKey('charge'), {
      ttlSeconds: 120,
    });
    await answer({ body: '{}' });
    expect(send.runs).toBe(2);
  });

  test('a failure that did nothing outside forgets the request', async () => {
    const { send, answer } = await afterFirstTry(() => {});
    await answer({ body: '{}' });
    expect(await answer({ headers: { 'X-Tenant-Id': 'other' } })).toBe('201');
    expect(send.outcomes.map(({ recovered }) => recovered)).toEqual([false, false, false]);
  });
});
