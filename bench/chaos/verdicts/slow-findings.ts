// What a slow store was sent, and what became of the sales.
import type { SlowCall } from '../faults/slowness.ts';
import type { Observation } from '../fleet/clients.ts';
import type { Answer, LedgerEntry } from '../plan.ts';
import type { Counts } from './counts.ts';
import { type Finding, tally } from './tally.ts';

/** The state of the store as a request was sent. It is quick again while the traffic is `recovering`. */
export type Phase = 'well' | 'slow' | 'recovering' | 'recovered';

export interface FirstTry {
  readonly key: string;
  readonly phase: Phase;
  readonly answer: Answer;
}

export interface SlowRun {
  readonly firstTries: readonly FirstTry[];
  /** Those of the first tries. */
  readonly calls: readonly SlowCall[];
  /** What clients were told when they sent every sale again. */
  readonly observations: readonly Observation[];
  readonly entries: readonly LedgerEntry[];
}

const MOST_TRIES_AT_ONCE = 2;
/** A claim, a commit and, if either fails, a release. */
const MOST_CALLS = 3 * MOST_TRIES_AT_ONCE;

const sentWhen = ({ firstTries }: SlowRun, when: Phase): FirstTry[] =>
  firstTries.filter(({ phase }) => phase === when);
const failed = (tries: FirstTry[]): number => tries.filter(({ answer }) => answer.statusCode !== 201).length;
const callsOfEach = ({ calls }: SlowRun): number[] =>
  [...Map.groupBy(calls, ({ id }) => id).values()].map(({ length }) => length);

const HARMS = {
  'Tries that were sent beside two others': ({ calls }) =>
    calls.filter(({ triesAtOnce }) => triesAtOnce > MOST_TRIES_AT_ONCE).length,
  'Requests that made over 6 calls': (run) => callsOfEach(run).filter((count) => count > MOST_CALLS).length,
  'Failed, though sent after the recovery': (run) => failed(sentWhen(run, 'recovered')),
} satisfies Record<string, (run: SlowRun) => number>;

const TRIALS = {
  'Sent while the store was slow': (run) => sentWhen(run, 'slow').length,
  'Failed while the store was slow': (run) => failed(sentWhen(run, 'slow')),
  'Sent after the recovery': (run) => sentWhen(run, 'recovered').length,
  'Store calls': ({ calls }) => calls.length,
  'Most calls for one request': (run) => callsOfEach(run).reduce((most, count) => Math.max(most, count), 0),
} satisfies Record<string, (run: SlowRun) => number>;

export type SlowFinding = keyof (typeof HARMS & typeof TRIALS);
export const SLOW_HARMS = Object.keys(HARMS) as SlowFinding[];
export const SLOW_TRIALS = Object.keys(TRIALS) as SlowFinding[];

export function tallySlowStore(run: SlowRun, counts: Counts<SlowFinding | Finding>): void {
  for (const [name, countIn] of Object.entries({ ...HARMS, ...TRIALS }))
    counts.add('slow', name as SlowFinding, countIn(run));

  const sold = new Map(
    run.firstTries.flatMap(({ key, answer }) => (answer.statusCode === 201 ? [[key, answer]] : [])),
  );
  const observations = run.observations.map(({ key, answers, ...rest }) => ({
    ...rest,
    key,
    answers: sold.has(key) ? [sold.get(key), ...answers] : answers,
  }));
  const evidence = { entries: run.entries, shipments: [], calls: [], jobs: [], stopped: new Set<string>() };
  tally('commit', observations, evidence, { add: (_column, name) => counts.add('slow', name) });
}
