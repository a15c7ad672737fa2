import { LEASE_MS } from '../moves.ts';
import { RENEWAL_LIMIT_MS, TTL_MS } from './scenarios.ts';

export const ONE_OWNER = 'no two live owners';
export const ONE_RESPONSE = 'a completed response never changes';
export const ONE_EFFECT = "a commit's writes apply once";
export const STEP_WRITES = "a step's writes apply once";
export const STEP_KEPT = 'a step that has resolved is kept';
export const AT_MOST_ONCE = 'a step with atMostOnce runs at most once';
export const NO_HIDDEN_WRITES = 'no response is stored in ignorance of its own writes';
export const IN_ORDER = 'a late write never replaces a newer one';
export const BOUND = 'a bound key serves no other request';
export const NEVER_STUCK = 'a key is free a lease after its last renewal';
export const NO_TIMER_LEFT = 'no timer outlives its request';

const renewalLimitMs = (shell) => (shell === 'once' ? Infinity : RENEWAL_LIMIT_MS);

/**
 * Watches a scenario and notes each guarantee that it breaks. Leases and lifetimes are worked out from when
 * a request was sent, not read from the records that the engine wrote. Only a request that was hindered
 * while it renewed is taken at its record's word, and `NEVER_STUCK` limits that.
 */
export function createJudge(requests) {
  const broken = new Map();
  const completers = new Set();
  const judged = new Set();
  const ledger = [];
  /** The call that last changed the record. */
  let lastWrite;
  /** What the key must remember. It may forget once the TTL of its last writer has passed. */
  let memory;

  const isRemembered = (request) => Date.now() < request.sentAt + TTL_MS;
  const wrote = ({ name }, kind) => ledger.some((entry) => entry.name === name && entry.kind === kind);
  const demand = (holds, guarantee, detail) =>
    holds || broken.has(guarantee) || broken.set(guarantee, detail);

  function hasLease({ hasDeadline, wasHindered, answer, sentAt, shell, renewedUntil = 0 }) {
    const isRenewing = !hasDeadline && !wasHindered && !answer;
    return Date.now() < Math.max(sentAt + (isRenewing ? renewalLimitMs(shell) : LEASE_MS), renewedUntil);
  }

  function mayHoldAt(time, { sentAt, lastCalledAt, shell, steps }) {
    // A step renews a lease that has ended, even past the limit.
    const limitMs = steps.length > 0 ? Infinity : renewalLimitMs(shell);
    return time < Math.min(lastCalledAt, sentAt + limitMs) + LEASE_MS;
  }

  function handlerBegan(request) {
    request.began = true;
    if (!hasLease(request)) return;
    const rival = requests.find((other) => other.busy > 0 && hasLease(other) && !completers.has(other));
    demand(!rival, ONE_OWNER, `${request.name} began while ${rival?.name} was running`);
    const done = [...completers].find(isRemembered);
    demand(!done, ONE_RESPONSE, `${request.name} ran after ${done?.name} had completed`);
  }

  function recordChanged(call, before, after) {
    const { request } = call;
    const last = lastWrite?.request;
    const change = `${request.name} changed the record of ${last?.name}`;
    const wasLocked = before?.state === 'in_progress' && before.heldUntilMs > 0;
    if (wasLocked && hasLease(last)) demand(request === last, ONE_OWNER, change);
    if (before?.state === 'completed' && isRemembered(last)) {
      // Under `.use()` a committed response is written again when it has passed the hooks.
      const isDraft = before.draftUntilMs !== undefined;
      const isOwnEdit = request === last && (isDraft || request.ending === 'commits, then edits');
      demand(isOwnEdit && after?.state === 'completed', ONE_RESPONSE, change);
    }
    if (!after?.heldUntilMs)
      demand(!request.busy, ONE_OWNER, `${request.name} freed the key while it worked`);
    if (before && request === last && isRemembered(last))
      demand(call.order > lastWrite.order, IN_ORDER, change);

    if (!before || before.owner !== after?.owner) changedHands(request, wasLocked && after);
    else if (after.state === 'in_progress') request.renewedUntil = after.heldUntilMs;
    if (after?.state === 'completed') {
      completers.add(request);
      const isIgnorant = request.errors.has('writes') && wrote(request, 'writes');
      demand(!isIgnorant, NO_HIDDEN_WRITES, `${request.name} was told that its step had failed`);
    }
    lastWrite = call;
  }

  function changedHands(request, isTakeOver) {
    // A late write may bring a deleted lock back, but not its renewals.
    request.renewedUntil = 0;
    if (!lastWrite || !isRemembered(lastWrite.request)) memory = { holders: [], applied: new Map() };
    else if (isTakeOver) memory.boundTo ??= lastWrite.request;
    const { boundTo = request } = memory;
    demand(boundTo.differsIn === request.differsIn, BOUND, `${request.name} took the key of ${boundTo.name}`);
    if (request.began) return;
    Object.assign(request, { memory, claimedAt: Date.now() });
    memory.holders = [...memory.holders.filter((other) => other !== request), request];
  }

  function effectApplied({ name, kind }) {
    const earlier = memory.applied.get(kind);
    demand(!earlier, kind === 'commit' ? ONE_EFFECT : STEP_WRITES, `${name} wrote after ${earlier} had`);
    memory.applied.set(kind, name);
  }

  function answered(request) {
    const { name, answer, results, errors } = request;
    const isToldToWait = answer.code?.endsWith('in_progress');
    if (results.has('commit')) demand(wrote(request, 'commit'), ONE_EFFECT, `${name} lost its writes`);
    // Once the record has expired, nothing is left to say that a commit with a lost reply was applied.
    if (errors.get('commit') === 'lock_lost' && isRemembered(request) && !request.ending.endsWith('again')) {
      demand(!wrote(request, 'commit'), ONE_EFFECT, `${name} was told that it wrote nothing`);
    }
    if ([...errors.values()].includes('lock_lost')) {
      // An attempt that is only spoiled still has the lock, and its error may pass on.
      const isRefused = isToldToWait || (answer.isFault && !request.sawSuccessor);
      demand(isRefused, ONE_RESPONSE, `${name} answered for itself without the lock`);
    }
    if (request.began) return;
    if (isToldToWait) {
      const isHeld = requests.some((other) => other !== request && mayHoldAt(request.sentAt, other));
      demand(isHeld, NEVER_STUCK, `${name} was told to wait for nobody`);
    }
    if (!answer.name) return;
    const source = [...completers].find((other) => other.name === answer.name);
    const replay = `${name} got the response of ${answer.name}`;
    demand(source && request.sentAt < source.claimedAt + TTL_MS, ONE_RESPONSE, replay);
    demand(source?.differsIn === request.differsIn, BOUND, replay);
    if (answer.committed) demand(wrote(answer, 'commit'), ONE_EFFECT, `${replay} without its writes`);
  }

  /** At the end, because an attempt may hear that its step was saved after its successor has begun. */
  function judgeSteps(request) {
    const { name, ran, results } = request;
    const holders = request.memory?.holders.filter((holder) => holder.memory === request.memory) ?? [];
    if (results.has('writes')) {
      demand(wrote({ name: results.get('writes') }, 'writes'), STEP_WRITES, `${name} resolved without them`);
    }
    for (const other of holders.slice(0, holders.indexOf(request))) {
      const ranTwice = ran.has('at most once') && other.ran.has('at most once');
      demand(!ranTwice, AT_MOST_ONCE, `${name} and ${other.name} both ran it`);
      for (const [step, result] of other.results) {
        const isKept = !ran.has(step) && (!results.has(step) || results.get(step) === result);
        demand(isKept || step === 'commit', STEP_KEPT, `${name} did not get "${step}" from ${other.name}`);
      }
    }
  }

  return {
    broken,
    handlerBegan,
    lastWriter: () => lastWrite?.request,
    /** What the receiver of a step's effect would say if it were asked. */
    whoRan: (request, step) => request.memory.holders.find(({ ran }) => ran.has(step))?.name,
    reachedOutside(request) {
      request.memory.boundTo ??= request;
    },
    storeCalled(call, { before, after, written }) {
      ledger.push(...written);
      call.metSuccessor = call.request.began && lastWrite.request !== call.request;
      if (before !== after) recordChanged(call, before, after);
      for (const entry of written) effectApplied(entry);
    },
    replyRead({ request, metSuccessor }) {
      if (!request.answer) request.sawSuccessor ||= metSuccessor;
    },
    timerFired({ name, answer, leftStepsOpen, results }) {
      // A step that the handler left running still tries to save its result. So does one that has returned before
      // its save, if a late fault has kept the lock and so made no last write to wait for.
      const isSaving = leftStepsOpen || (answer?.isFault && results.has('asks'));
      demand(!answer || isSaving, NO_TIMER_LEFT, `${name} had been answered`);
    },
    moveEnded() {
      for (const request of requests) {
        if (!request.answer || judged.has(request)) continue;
        judged.add(request);
        answered(request);
      }
    },
    /** `last` was sent to a healthy store, a lease after everything else. */
    scenarioEnded(last) {
      for (const request of requests) judgeSteps(request);
      const hung = requests.find(({ answer, crashed }) => !answer && !crashed);
      demand(!hung, NEVER_STUCK, `${hung?.name} was never answered`);
      demand(last.answer?.name, NEVER_STUCK, `the last retry got ${last.answer?.code}`);
    },
  };
}
