import { judge } from '../../../src/core/attempt/ending.ts';
import { IdempotencyError } from '../../../src/core/base/error.ts';

const result = { sizeBytes: 2, bytes: Buffer.from('{}') };
const threw = { error: new Error('no') };
const ENDINGS = [
  { type: 'done', answer: 'success', result },
  { type: 'done', answer: 'decline', result },
  { type: 'done', answer: 'decline', result, threw },
  { type: 'failed', answer: 'fault', threw },
];

function gist({ ending, refusal, asksRetry }) {
  if (ending.type === 'done') return refusal ? 'marker' : 'stored';
  return refusal ?? (asksRetry ? 'retry' : 'passes');
}

const BUSY = 'in_progress';

// The columns are a success, a 4xx that was returned, a 4xx that was thrown, and a fault.
test.each([
  [{}, ['stored', 'stored', 'stored', 'passes']],
  [{ hasSteps: true }, ['stored', 'stored', 'retry', 'retry']],
  [{ hasSteps: true, hasLooseStep: true }, ['stored', 'retry', 'retry', 'retry']],
  [{ hasSteps: true, passesDoubt: true }, [BUSY, 'retry', 'retry', 'retry']],
  [{ hasSteps: true, isOpen: true }, [BUSY, BUSY, 'retry', 'retry']],
  [{ hasSteps: true, rolledBackBy: 'code' }, ['stored', 'stored', 'stored', 'passes']],
  [{ hasSteps: true, rolledBackBy: 'core' }, ['marker', 'marker', 'retry', 'retry']],
  [{ hasSteps: true, rolledBackBy: 'core', metRollback: true }, Array(4).fill('marker')],
  [{ state: 'spoiled' }, [BUSY, BUSY, BUSY, 'retry']],
  [{ state: 'spoiled', hasExpiredKey: true }, Array(4).fill('key_expired')],
  [{ state: 'committed', passesDoubt: true }, ['stored', 'stored', 'stored', 'passes']],
  [{ state: 'commit_unknown', hasSteps: true }, [BUSY, BUSY, BUSY, 'retry']],
  [{ state: 'lost' }, ['stored', BUSY, BUSY, 'passes']],
  [{ state: 'lost', reliesOnLock: true }, Array(4).fill(BUSY)],
  [{ mayBeOvertaken: true }, ['stored', BUSY, BUSY, 'passes']],
  [{ mayBeOvertaken: true, reliesOnLock: true }, [BUSY, BUSY, BUSY, 'passes']],
])('%j', (facts, expected) => {
  expect(ENDINGS.map((told) => gist(judge({ state: 'sound', ...facts }, told)))).toEqual(expected);
});

test("a spoiled attempt's own error becomes a refusal", () => {
  const told = {
    type: 'failed',
    answer: 'fault',
    threw: { error: new IdempotencyError('lock_lost', 'Stopped.') },
  };
  expect(gist(judge({ state: 'spoiled' }, told))).toBe(BUSY);
});

test('a success that an error handler made of an error does not pass an open job', () => {
  expect(gist(judge({ state: 'sound', isOpen: true }, { ...ENDINGS[0], threw }))).toBe(BUSY);
});
