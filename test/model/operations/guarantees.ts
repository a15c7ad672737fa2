import { isInDoubt, Journal } from '../../../src/core/lock/journal.ts';
import { LEASE_MS } from '../moves.ts';
import { HANDLERS } from './handlers.ts';
import { RETRY_MS } from './scenarios.ts';
import { createServices } from './services.ts';

export const ONE_BRANCH = 'never both branches of a catch or a race';
export const WHOLE = 'an operation ends wholly done or wholly undone';
export const ENDS = 'an operation ends once the faults stop';
export const NOT_DOUBLED = 'no effect or undo happens twice';
export const STEP_KEPT = 'a step that has resolved is kept';
export const NEVER_FORWARD = 'nothing goes forward after the decision to roll back';
export const UNDONE_IN_ORDER = 'undos follow the saved decision and the work, the last step first';
export const TRUE_ANSWER = 'no final answer contradicts the record';
export const ONE_RUNNER = 'nothing runs in two places under a live lease';
export const SAME_KEYS = "derived keys and a job's input never change";
export const FINISHED = 'the finisher ends a job, or counts it as stuck after its last try';
export const LAST_TRY = 'the last try comes after retrySeconds, and none follows one that plainly failed';

/** A search that never comes to one of these has shown nothing about it. */
export const RARE_EVENTS = [
  'a last try',
  'a late effect',
  'a replayed failure',
  'a spoiled attempt',
  'a stuck job',
  'a try by the finisher',
  'an effect that landed after its undo',
  'an undo',
  'an undo without a call of rollback',
];

/** What a client is told when the core has undone an operation whose code did not answer for that. */
const UNDONE = 'declined';

const isWorkLeft = ({ name, isLate }) => !isLate && name !== 'deposit';

/**
 * Watches a scenario, and notes each guarantee that it breaks. A `caller` is one attempt of a request, at the
 * record of one `kind`: the operation's or its job's. Of the journal, only doubts and the decision to roll back are judged by.
 */
export function createJudge(scenario, requests) {
  const handler = HANDLERS[scenario.handler];
  const broken = new Map();
  /** The rare events that the scenario came to. */
  const seen = new Set();
  const story = [];
  const callers = [];
  const keys = new Map();
  /** For each kind: its `record`, the requests that have claimed it, the journals that they `found`, and when it was rolled back. */
  const records = { operation: { claims: [], found: [] }, job: { claims: [], found: [] } };
  const kinds = new Map();
  const services = createServices({ reachedService });

  const tell = ({ name }, what) => story.push(`${name} ${what}`);
  const demand = (holds, guarantee, detail) =>
    holds || broken.has(guarantee) || broken.set(guarantee, detail);
  const rivalsOf = (caller) => callers.filter((other) => other !== caller && other.kind === caller.kind);
  const predecessorsOf = (caller) => rivalsOf(caller).filter(({ rank }) => rank < caller.rank);
  const hasLease = (caller) =>
    Date.now() < Math.max(caller.request.sentAt + LEASE_MS, caller.leaseEndsAt ?? 0);

  function gave(what, value) {
    if (!keys.has(what)) {
      demand(![...keys.values()].includes(value), SAME_KEYS, `${what} is not its own`);
      keys.set(what, value);
    }
    demand(keys.get(what) === value, SAME_KEYS, `${what} changed`);
    return value;
  }

  /** Says whether the call is late: a successor has taken over, and has already dealt with the service about this step. */
  function reachedService(caller, name, what) {
    const isLate = rivalsOf(caller).some(({ rank, reached }) => rank > caller.rank && reached.has(name));
    caller.reached.add(name);
    tell(caller.request, `reached ${name}: ${what}${isLate ? ', late' : ''}`);
    return isLate;
  }

  async function whileBusy(caller, what, work) {
    caller.busy.add(what);
    try {
      return await work();
    } finally {
      caller.busy.delete(what);
    }
  }

  function running(caller, work) {
    const { request, kind } = caller;
    const rank = records[kind].claims.lastIndexOf(request);
    Object.assign(caller, { rank, busy: new Set(), begun: [], reached: new Set(), results: new Map() });
    tell(request, `runs the ${kind}${caller.lastTry ? ' for the last time' : ''}`);
    const rival = rivalsOf(caller).find(
      (other) => other.busy.size > 0 && hasLease(other) && !other.hasCompleted,
    );
    demand(!rival || !hasLease(caller), ONE_RUNNER, `${request.name} began beside ${rival?.request.name}`);
    if (request.isFinisher) finisherRuns(caller);
    callers.push(caller);
    return whileBusy(caller, 'the handler', work).catch((error) => {
      // The core's own errors say that the attempt was spoiled, or left something undecided.
      Object.assign(caller, { error, metTrouble: caller.metTrouble || error.name === 'IdempotencyError' });
      throw error;
    });
  }

  function finisherRuns(caller) {
    const { request, lastTry } = caller;
    seen.add(lastTry ? 'a last try' : 'a try by the finisher');
    demand(
      !lastTry || Date.now() >= requests[0].sentAt + RETRY_MS,
      LAST_TRY,
      `${request.name} was too early`,
    );
    const isOverdue = request.sentAt >= records.job.madeAt + RETRY_MS;
    demand(lastTry || !isOverdue, LAST_TRY, `${request.name} was not told`);
    const hasFailedPlainly = ({ request, lastTry, error, metTrouble }) =>
      request.isFinisher && lastTry && error && !metTrouble && request.answer && !request.wasHindered;
    const last = predecessorsOf(caller).findLast(({ rank }) => rank === caller.rank - 1);
    demand(!last || !hasFailedPlainly(last) || isRolledBack(), LAST_TRY, `${request.name} tried again`);
  }

  function working(caller, name, key, work) {
    const { request, kind } = caller;
    tell(request, `starts ${name}`);
    gave(`the key of ${name}`, key);
    // A rollback lets a step that an earlier attempt left in doubt run, until its decision is saved.
    const wasInDoubt = isInDoubt(records[kind].found[caller.rank].get(`"${name}"`));
    const isDecided = (caller.hasGivenUp && !wasInDoubt) || records[kind].decidedAt <= caller.rank;
    demand(!isDecided, NEVER_FORWARD, `${request.name} started ${name}`);
    const saver = predecessorsOf(caller).find(({ results }) => results.has(name));
    demand(!saver, STEP_KEPT, `${request.name} ran ${name} after ${saver?.request.name}`);
    if (handler.steps[name]?.atMostOnce) {
      const hasRun = callers.some(({ begun }) => begun.includes(name));
      demand(!hasRun, NOT_DOUBLED, `${request.name} ran ${name} again`);
    }
    caller.begun.push(name);
    return whileBusy(caller, name, work);
  }

  function undoBegan(caller, name) {
    const { request, kind } = caller;
    tell(request, `undoes ${name}`);
    seen.add(caller.hasGivenUp ? 'an undo' : 'an undo without a call of rollback');
    demand(records[kind].decidedAt !== undefined, UNDONE_IN_ORDER, `${name} came before the decision`);
    const working = caller.begun.find((other) => caller.busy.has(other));
    demand(!working, UNDONE_IN_ORDER, `${name} was undone while ${working} ran`);
  }

  function rowWritten(request, row) {
    const wasThere = services.write(row);
    tell(request, `${row.isUndo ? 'removed' : 'wrote'} ${row.name}`);
    demand(wasThere === Boolean(row.isUndo), NOT_DOUBLED, `${request.name} wrote ${row.name} out of turn`);
    if (row.name === 'booked') demand(!isRolledBack(), NEVER_FORWARD, `${request.name} committed`);
    if (!row.isUndo) return;
    // A seat is always the first step to begin. From the last try on, an undo that throws holds up no other.
    const keepsOrder = !callers.some(({ lastTry }) => lastTry);
    const later = keepsOrder && row.name === 'seat row' && services.standing().find(isWorkLeft);
    demand(!later, UNDONE_IN_ORDER, `the seat was undone before ${later?.name}`);
  }

  const kindOfWork = scenario.route ? 'job' : 'operation';
  const isRolledBack = () => records[kindOfWork].decidedAt !== undefined;

  function recordChanged(request, before, after) {
    const { id } = after ?? before;
    if (!kinds.has(id)) kinds.set(id, after.job ? 'job' : 'operation');
    const kind = kinds.get(id);
    const held = Object.assign(records[kind], { record: after });
    held.madeAt ??= Date.now();
    const journal = Journal.open(after?.steps);
    if (after && after.owner !== before?.owner) {
      held.claims.push(request);
      held.found.push(journal);
    }
    if (journal.isRollingBack) held.decidedAt ??= held.claims.length - 1;
    const entries = [...journal].map(([label, { state }]) => `${label} ${state}`);
    const lease = after?.heldUntilMs ? 'held' : 'released';
    tell(
      request,
      `wrote the ${kind}: ${after?.state} ${lease} ${after?.job?.phase ?? ''} [${entries.join(', ')}]`,
    );

    const caller = callers.findLast((other) => other.request === request && other.kind === kind);
    if (after?.state === 'completed') {
      held.completer ??= request;
      if (caller) caller.hasCompleted = true;
    } else if (caller && after?.heldUntilMs) caller.leaseEndsAt = after.heldUntilMs;
  }

  /** An effect that came late may stand or not. Nothing but a service that fences can stop it. */
  function judgeEffects(outcome) {
    const { outcomes, mayStand = [], branches = [] } = handler;
    const all = services.standing().map(({ name }) => name);
    const timely = services.standing().flatMap(({ name, isLate }) => (isLate ? [] : name));
    const state = `${outcome} has [${all}]`;
    demand(branches.filter((name) => timely.includes(name)).length <= 1, ONE_BRANCH, state);
    demand(!timely.includes('apology') || isRolledBack(), ONE_BRANCH, state);
    demand(new Set(timely).size === timely.length, NOT_DOUBLED, state);
    const wanted = outcomes[outcome]?.concat(
      scenario.route === 'takes a deposit' && outcome !== UNDONE ? 'deposit' : [],
    );
    const isAllowed = (name) => wanted?.includes(name) || [...mayStand, 'apology'].includes(name);
    demand(wanted?.every((name) => all.includes(name)) && timely.every(isAllowed), WHOLE, state);
    if (isRolledBack()) demand(outcome === UNDONE, NEVER_FORWARD, state);
    if (!all.every(isAllowed))
      seen.add(isRolledBack() ? 'an effect that landed after its undo' : 'a late effect');
  }

  const outcomeOf = ({ outcome, code }) => (code?.endsWith('unavailable') ? UNDONE : outcome);

  return {
    broken,
    seen,
    story,
    services,
    running,
    working,
    hasOpenJob: () => records.job.record?.state === 'in_progress',
    gaveKey: (name, key) => gave(`the key of ${name}`, key),
    gaveInput: (input) => gave('the input', input),
    undoing(caller, name, { key, undoKey }, work) {
      gave(`the key of ${name}`, key);
      gave(`the undo key of ${name}`, undoKey);
      undoBegan(caller, name);
      return whileBusy(caller, `the undo of ${name}`, work);
    },
    stepResolved(caller, name, result) {
      const other = rivalsOf(caller).find(({ results }) => results.has(name) && results.get(name) !== result);
      demand(!other, STEP_KEPT, `${name} had two results`);
      caller.results.set(name, result);
    },
    stepThrew(caller, name, error) {
      const { request } = caller;
      caller.metTrouble ||= error.name === 'IdempotencyError';
      tell(request, `caught ${error.code ?? error.name} from ${name}${error.replayed ? ', replayed' : ''}`);
      if (error.replayed) seen.add('a replayed failure');
      if (error.code === 'lock_lost' && !error.message.includes('no longer holds'))
        seen.add('a spoiled attempt');
    },
    answered: (request) => tell(request, `was answered ${JSON.stringify(request.answer)}`),
    storeCalled({ request }, { before, after, written }) {
      for (const row of written) rowWritten(request, row);
      if (before !== after) recordChanged(request, before, after);
    },

    /** `pass` is the last of several that met no fault, while no client came back. */
    finisherEnded(pass) {
      const { record, claims } = records.job;
      if (record?.state !== 'in_progress') return;
      seen.add('a stuck job');
      demand(pass.answer?.stuck === 1, FINISHED, 'an open job is not counted');
      const mayBeLast = ({ isFinisher, lastCalledAt }) =>
        isFinisher && lastCalledAt >= requests[0].sentAt + RETRY_MS;
      demand(
        claims.some((request) => mayBeLast(request) && !request.isUndisturbed),
        FINISHED,
        'a job is open, though no last try was disturbed',
      );
      const left = services.standing().filter(isWorkLeft);
      demand(!isRolledBack() || left.length === 0, FINISHED, `a rollback was left with ${left[0]?.name}`);
    },

    /** After one retry that met no fault, and came a lease after everything else. */
    retryEnded() {
      const hung = requests.find(({ answer, crashed }) => !answer && !crashed);
      demand(!hung, ENDS, `${hung?.name} was never answered`);
      const { answer } = requests.at(-1);
      // A job that the core has undone has no result, so its route has none to store.
      const kind = scenario.route && answer?.code?.endsWith('unavailable') ? 'job' : 'operation';
      demand(records[kind].record?.state === 'completed', ENDS, `the retry got ${JSON.stringify(answer)}`);
    },

    /** `last` came after that retry, and so says what is on record. */
    scenarioEnded(last) {
      demand(last.answer?.isFinal, ENDS, `the last repeat got ${JSON.stringify(last.answer)}`);
      if (!last.answer?.isFinal) return;
      const outcome = outcomeOf(last.answer);
      judgeEffects(outcome);
      for (const { name, answer, metOutage, calledStep } of requests) {
        // A handler that has called no step keeps its answer if the store cannot take that.
        if (!answer?.isFinal || (metOutage && !calledStep)) continue;
        demand(
          outcomeOf(answer) === outcome,
          TRUE_ANSWER,
          `${name} was told ${outcomeOf(answer)}, not ${outcome}`,
        );
      }
    },
  };
}
