import { nameOfPlan, type Plan, type Point } from './points.ts';
import { settlesWithin } from './real-time.ts';
import { type Findings, type SetUp, Trial, type Usual } from './trial.ts';

/** A trial that hangs must not hold up the tests that follow. */
const LONGEST_TURN_MS = 10_000;
/** Trials move the one clock, so those of concurrent tests take turns. */
let lastTrial: Promise<unknown> = Promise.resolve();

/**
 * Disturbs an operation at each of its points: a crash and an outage around each write to the store, and a throw
 * around each step's effect. Then it retries until the operation is done, and calls `verify`. `setUp` runs afresh
 * for each point. Resolves to the points, or rejects with the first that failed. Whatever has no `store` option gets
 * the trial's store too.
 *
 * @example
 * await crashTest(({ store }) => {
 *   const provider = fakeProvider();
 *   const handler = withIdempotency(checkout(provider), { store });
 *   return {
 *     send: () => handler(testEvent({ key: 'k' }), testContext()),
 *     verify: () => expect(provider.charges).toHaveLength(1),
 *   };
 * });
 */
export async function crashTest(setUp: SetUp): Promise<string[]> {
  const tried: string[] = [];
  const { hasFinish } = await tryEveryPoint(setUp, false, tried);
  if (hasFinish) await tryEveryPoint(setUp, true, tried);
  return tried;
}

/** Gives the findings of the undisturbed run. */
async function tryEveryPoint(setUp: SetUp, isClientGone: boolean, tried: string[]): Promise<Findings> {
  const undisturbed = await inTurn(setUp, { points: [], labels: [], isClientGone }, {});
  let usual: Usual = undisturbed;

  async function tryPoints(points: readonly Point[], { labels }: Findings): Promise<Findings> {
    const plan = { points, labels, isClientGone };
    const findings = await inTurn(setUp, plan, usual);
    usual = { ...usual, complaint: usual.complaint ?? findings.complaint };
    if (findings.isAsPlanned) tried.push(nameOfPlan(plan));
    return findings;
  }

  const throws: [Point, Findings][] = [];
  for (const point of byFault(undisturbed.points)) {
    const findings = await tryPoints([point], undisturbed);
    if (point.fault === 'throw') throws.push([point, findings]);
  }
  // A throw leads to catch blocks and undos, whose points are tried once each. The latest leaves the most to undo.
  const known = new Set(undisturbed.points.map(({ event }) => event));
  for (const [thrown, findings] of throws.reverse()) {
    const added = findings.points.filter(({ event }) => !known.has(event));
    for (const point of byFault(added)) await tryPoints([thrown, point], findings);
    for (const { event } of added) known.add(event);
  }
  return undisturbed;
}

function byFault(points: readonly Point[]): Point[] {
  return ['crash', 'outage', 'throw'].flatMap((wanted) => points.filter(({ fault }) => fault === wanted));
}

function inTurn(setUp: SetUp, plan: Plan, usual: Usual): Promise<Findings> {
  const running = settlesWithin(LONGEST_TURN_MS, lastTrial).then(() => new Trial(plan, usual).run(setUp));
  lastTrial = running;
  return running;
}
