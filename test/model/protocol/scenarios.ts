import * as fc from 'fast-check';
import {
  disturbance,
  LEASE_MS,
  mostly,
  move,
  newest,
  setbacks,
  sprint,
  turns,
  upTo,
  weighted,
  workOn,
} from '../moves.ts';

export const TTL_MS = 60_000;
export const RENEWAL_LIMIT_MS = 15 * 60_000;

const step = fc.record({
  name: fc.constantFrom('plain', 'writes', 'writes', 'asks', 'at most once'),
  // One that the handler `starts` runs beside the next ones, and is awaited with them.
  handler: fc.constantFrom('awaits', 'awaits', 'catches', 'catches', 'starts', 'forgets'),
  throws: mostly(false, true),
});

const request = (steps) =>
  move('request', {
    shell: fc.constantFrom('wrapper', 'middy', 'middy with an error handler'),
    // Without a deadline, the engine renews its lease, and goes on writing after that has ended.
    hasDeadline: fc.boolean(),
    differsIn: fc.oneof(weighted(8, fc.constant('nothing')), weighted(1, fc.constantFrom('body', 'access'))),
    derivesKey: mostly(false, true),
    steps,
    ending: fc.constantFrom(
      'returns',
      'throws',
      'throws',
      'answers 503',
      'commits',
      'commits, then throws',
      'commits, then edits',
      'commits, or else returns',
      'commits, or else commits again',
    ),
    // A condition in the request's writes fails for the first try that reaches the store, and holds after that.
    conditionFailsOnce: fc.boolean(),
  });

/** Only the wall clock moves, as for a process that was frozen. */
const jump = move('jump', {
  ms: fc.constantFrom(0, 0, 0, LEASE_MS - 1, LEASE_MS, LEASE_MS, LEASE_MS, LEASE_MS, TTL_MS - 1, TTL_MS),
});

const someSteps = fc.uniqueArray(step, { maxLength: 3, selector: ({ name }) => name });

const withoutSteps = turns(
  8,
  request(fc.constant([])),
  // Most often to the write that follows the handler: three ticks on, or five after a take-over.
  sprint(newest, 0, 1, 2, 2, 3, 3, 3, 3, 4, 5, 5, 6, 9),
  setbacks(2),
  upTo(4, disturbance),
  jump,
);

const withSteps = turns(
  6,
  request(someSteps),
  sprint(newest, 0, 1, 2, 3, 4, 5, 5, 5, 6, 7, 7, 8, 10, 12, 20),
  setbacks(4),
  upTo(4, disturbance),
  jump,
);

/** A stalled attempt wakes while its successor is part-way through taking over. */
const handOvers = turns(
  4,
  request(someSteps),
  sprint(newest, 2, 2, 2, 4),
  sprint(fc.constant(1), 0, 2, 3, 4, 6),
  sprint(newest, 2, 3, 4, 5, 6, 8),
  setbacks(1),
  move('jump', { ms: fc.constant(LEASE_MS) }),
);

/** A step's writes are refused on their second try, and the first arrives after that. */
const lateWrites = turns(
  2,
  request(fc.constant([{ name: 'writes', handler: 'catches' }])),
  sprint(newest, 5),
  move('fail', { pick: newest, lingers: fc.constant(true) }),
  sprint(newest, 2),
  upTo(2, disturbance),
  jump,
);

const longRuns = turns(
  3,
  request(someSteps),
  sprint(newest, 2, 4, 6),
  workOn(fc.constantFrom(LEASE_MS, RENEWAL_LIMIT_MS - 2000, RENEWAL_LIMIT_MS + LEASE_MS)),
  upTo(1, disturbance),
);

/** Every request in a scenario has the same key. */
export const scenarios = fc.record({
  // `once` has records of its own, so it takes the place of every request's shell or of none.
  usesOnce: mostly(false, true, true),
  // DynamoDB forgets a transaction's token after ten minutes, and some local servers never know it.
  honoursTokens: fc.boolean(),
  moves: fc.oneof(
    weighted(35, withoutSteps),
    weighted(55, withSteps),
    weighted(10, handOvers),
    weighted(5, lateWrites),
    weighted(1, longRuns),
  ),
  /** The order in which what still waits goes through, once the faults are over. */
  endsOldestFirst: fc.boolean(),
});
