import type { Observation } from '../fleet/clients.ts';
import { type Contender, isBooking, SALES } from '../plan.ts';
import { madeBy } from '../receivers/providers.ts';
import { BOOKING_FINDINGS } from './booking-findings.ts';
import type { Counts } from './counts.ts';
import { doubledMail } from './mails.ts';
import type { Evidence, Findings, Trace } from './trace.ts';

const CLIENT_FINDINGS = {
  Operations: () => true,
  'Clients got different responses': ({ answers }) =>
    new Set(answers.flatMap((answer) => (answer ? [`${answer.statusCode} ${answer.body}`] : []))).size > 1,
  Unfinished: ({ answers, isAbandoned }) => !isAbandoned && answers.includes(undefined),
} satisfies Findings;

/** Of a sale or a checkout. */
const EFFECT_FINDINGS = {
  'DynamoDB write doubled': ({ entries }) => entries.length > 1,
  'Charge doubled': ({ calls }) => madeBy('charge', calls).length > 1,
  'SQL transaction doubled': ({ shipments }) => shipments.length > 1,
  'Mail doubled': ({ calls, stopped }) => doubledMail(calls, stopped) === 'doubled',
  'Mail doubled by a stall, after `recover`': ({ calls, stopped }) =>
    doubledMail(calls, stopped) === 'stalled',
  'Effect lost': hasLostEffect,
  'Repeated charge stopped by its key': ({ calls }) =>
    calls.some(({ action, isNew }) => action === 'charge' && !isNew),
  'Repeated SQL stopped by its key': ({ shipments }) => shipments.some(({ repeats }) => repeats > 0),
  'Mail found by `recover`': ({ calls }) => calls.some(({ action, id }) => action === 'find' && id),
} satisfies Findings;

export type Finding = keyof (typeof CLIENT_FINDINGS & typeof EFFECT_FINDINGS & typeof BOOKING_FINDINGS);

/** A client has its final answer, and one of the receivers has nothing that matches it. */
function hasLostEffect({ contender, answers, entries, shipments, calls }: Trace): boolean {
  const isSale = SALES.some((sale) => sale === contender);
  const receivers = isSale ? [entries] : [entries, madeBy('charge', calls), shipments, madeBy('send', calls)];
  return answers.some(
    (answer) => answer && !receivers.every((made) => made.some(({ id }) => id && answer.body?.includes(id))),
  );
}

/** Counts the contender's operations that each finding is true of. The `entries` and `jobs` are its own. */
export function tally(
  contender: Contender,
  observations: readonly Observation[],
  evidence: Evidence,
  counts: Pick<Counts<Finding>, 'add'>,
): void {
  const findings: Findings = {
    ...CLIENT_FINDINGS,
    ...(isBooking(contender) ? BOOKING_FINDINGS : EFFECT_FINDINGS),
  };
  const isOwn = (operation: { contender: Contender }): boolean => operation.contender === contender;
  const entries = Map.groupBy(evidence.entries, ({ key }) => key);
  const shipments = Map.groupBy(evidence.shipments.filter(isOwn), ({ key }) => key);
  const calls = Map.groupBy(evidence.calls, ({ from }) => isOwn(from) && from.key);
  const jobs = Map.groupBy(evidence.jobs, ({ key }) => key);
  for (const observation of observations.filter(isOwn)) {
    const trace: Trace = {
      ...observation,
      entries: entries.get(observation.key) ?? [],
      shipments: shipments.get(observation.key) ?? [],
      calls: calls.get(observation.key) ?? [],
      jobs: jobs.get(observation.key) ?? [],
      stopped: evidence.stopped,
    };
    for (const [name, isTrueOf] of Object.entries(findings)) {
      if (isTrueOf(trace)) counts.add(contender, name as Finding);
    }
  }
}
