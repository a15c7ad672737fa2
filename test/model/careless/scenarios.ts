import * as fc from 'fast-check';
import { LEASE_MS, mostly, move, newest, upTo, weighted } from '../moves.ts';
import { jump, someTurns, sprint, turn } from '../turns.ts';
import { DECLINES, OUTCOME_UNKNOWN, REJECTIONS, UNCERTAIN } from './errors.ts';

export const HOUR_MS = 3_600_000;
/** A job's `retrySeconds`. */
export const RETRY_MS = 120_000;

const failing = (errors, when) =>
  fc.record({ error: fc.constantFrom(...Object.keys(errors)), when: fc.constant(when) });
const fault = fc.oneof(
  { withCrossShrink: true },
  weighted(28, fc.constant(null)),
  weighted(10, failing(UNCERTAIN, 'after')),
  weighted(2, fc.constant({ error: OUTCOME_UNKNOWN, when: 'after' })),
  weighted(3, failing(UNCERTAIN, 'before')),
  weighted(7, failing(DECLINES, 'before')),
  weighted(4, failing(REJECTIONS, 'before')),
  // As when one step makes two calls, and the second is refused.
  weighted(1, failing({ ...DECLINES, ...REJECTIONS }, 'after')),
);

/** Each call to a provider meets the next of the `faults`, and each read outside steps gives the next of `reads`. */
const request = (members) =>
  move('request', {
    hasDeadline: fc.boolean(),
    faults: upTo(8, fault),
    reads: fc.array(fc.boolean(), { minLength: 2, maxLength: 4 }),
    refusals: upTo(2, mostly(false, true, true)),
    ...members,
  });
const client = request({ shell: fc.constantFrom('wrapper', 'middy', 'middy with an error handler') });
const finisher = request({ isFinisher: fc.constant(true) });

const pause = fc.oneof(
  weighted(4, jump(LEASE_MS, LEASE_MS, 0, RETRY_MS)),
  weighted(1, move('sleep', { ms: fc.constantFrom(13 * HOUR_MS, 48 * HOUR_MS, 72 * HOUR_MS) })),
);
const toTheEnd = [sprint(newest, 12), sprint(newest, 12), move('finish')];
const crash = [sprint(newest, 16), move('crash', { pick: newest })];

const movesOf = (sender) =>
  someTurns(
    fc.oneof(
      weighted(3, fc.tuple(sender, ...toTheEnd, pause)),
      weighted(2, fc.tuple(sender, ...crash, pause)),
      weighted(2, fc.tuple(...turn(sender, pause))),
    ),
  );

/** Every request in a scenario has the same key, and runs the same program. */
export const scenariosOf = (programs, mustEnd) =>
  fc.noBias(
    fc.record({
      program: programs,
      mustEnd: fc.constant(mustEnd),
      usesOnce: mostly(false, true),
      honoursTokens: fc.boolean(),
      endsOldestFirst: fc.boolean(),
      moves: movesOf(fc.oneof(client, client, client, finisher)),
    }),
  );
