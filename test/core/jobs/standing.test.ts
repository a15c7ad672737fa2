// `strikes` is stored, and 0.4.0 reads it from the same records, so each transition must write what that release does.
import {
  afterFailure,
  afterProgress,
  clientsTry,
  finishersTry,
  NEVER_MS,
} from '../../../src/core/record/job-state.ts';

const ID = `default/${'A'.repeat(43)}`;
const stored = (phase, strikes, more) => ({
  phase,
  strikes,
  tries: 3,
  dueMs: 0,
  lastFromMs: NEVER_MS,
  ...more,
});
const failing = (failure) => (id, job) => afterFailure(id, job, failure);

test.each([
  ['a first try', finishersTry, stored('open', undefined), 'open 1'],
  ['a try after two deaths', finishersTry, stored('open', 2), 'open 3'],
  ['a last try after two deaths', finishersTry, stored('open', 2, { lastFromMs: 0 }), 'last 1'],
  ['the try after a last one that died', finishersTry, stored('last', 1), 'stuck 2'],
  ["a client's try", clientsTry, stored('last', 1), 'last 0'],
  ["a client's try of a parked job", clientsTry, stored('stuck', 1, { dueMs: NEVER_MS }), 'stuck 2'],
  ['a saved step', (_id, job) => afterProgress(job), stored('stuck', 2), 'stuck 0'],
  ['a failure', failing('plain'), stored('open', 2), 'open 0'],
  ['a failed last try', failing('plain'), stored('last', 1), 'stuck 1 parked'],
  ['an unsettled last try', failing('unsettled'), stored('last', 1), 'stuck 0'],
  ["the finisher's expired key", failing('expired'), stored('open', 1), 'stuck 1 parked'],
  ["a client's expired key", failing('expired'), stored('open', 0), 'open 0'],
])('%s', (_what, transition, before, after) => {
  const { phase, strikes, dueMs } = transition(ID, before);
  const isNewlyParked = dueMs === NEVER_MS && before.dueMs !== NEVER_MS;
  expect(`${phase} ${strikes}${isNewlyParked ? ' parked' : ''}`).toBe(after);
});
