import { jest } from '@jest/globals';
import { finisher, job, once } from '../../src/index.ts';
import { DAY } from '../core/operations.ts';
import { useAws } from '../support/aws.ts';
import { ON_AWS, skipSeconds, useLog } from '../support/harness.ts';
import { fixture, restore } from './fixtures.ts';
import { booking, DRAFT, MESSAGE, OWN_KEY, RANDOM_KEY, RESPONSE, ROUTE, TRIP } from './format-3/cases.ts';
import { order } from './format-3/more-cases.ts';

const aws = useAws();
useLog();
const records = JSON.parse(fixture('format-3/records.json'));

describe.each(ON_AWS)('%s', (_name, protect) => {
  test.each(Object.entries({ RANDOM_KEY, OWN_KEY, DRAFT }))('format 3 replays: %s', async (name, event) => {
    await restore(aws, records[name]);
    expect(await protect()(event)).toEqual({ ...RESPONSE, headers: { 'Idempotent-Replayed': 'true' } });
  });

  test('the finisher finds a job and finishes its rollback with the same keys, and the route gets the result', async () => {
    await restore(aws, records.ROUTE);
    await restore(aws, records.JOB, { idemDueMs: { N: '1' } });
    const ran = jest.fn(() => []);
    const book = job(
      'book',
      booking((name) => ran.bind(undefined, name)),
    );
    expect(await finisher([book])()).toEqual({ finished: 1, failed: 0, stuck: 0 });
    expect(ran.mock.calls).toEqual([
      ['undo room', 'room', records.keysOfRoom],
      ['undo seat', 'inner'],
    ]);
    const send = protect({}, async (_run, _event, { idempotency }) => ({
      statusCode: 402,
      seen: await idempotency.run(book, {}),
    }));
    const refused = 'TransactionCanceledException';
    expect((await send(ROUTE)).seen).toEqual([
      TRIP,
      'inner',
      'step_invalid',
      refused,
      refused,
      'charge failed',
      'rolled_back',
    ]);
  });
});

test("once's compared input is still the same", async () => {
  await restore(aws, records.MESSAGE);
  expect(await once('bill', () => 'ran again', { key: () => 'format-3' })(MESSAGE)).toEqual({ paid: true });
});

describe('an unfinished operation', () => {
  const more = JSON.parse(fixture('format-3/more-records.json'));
  async function resumed(name, seconds) {
    await restore(aws, more[name]);
    skipSeconds(seconds);
    const work = order((step) => (key) => (step === 'charge' ? key : 'ran again'));
    return once('order', work, { key: String })(name).catch(({ code }) => code);
  }

  test.each(Object.entries(more.keysOfCharge))('%s resumes with its steps and its key', async (name, key) => {
    expect(await resumed(name, 60)).toEqual(['room', key]);
  });

  test.each(['DIED', 'HIDDEN', 'THREW', 'BEGUN'])(
    '%s does not send that key after two days',
    async (name) => {
      expect(await resumed(name, 2 * DAY)).toBe('key_expired');
    },
  );

  test('PROVED does', async () => {
    expect(await resumed('PROVED', 2 * DAY)).toEqual(['room', more.keysOfCharge.PROVED]);
  });
});
