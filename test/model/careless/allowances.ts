import { AN_ERROR, isResult, REFUSED_WRITES, ROLLBACK, RUNNING } from './told.ts';

/**
 * The wrong results that the library's rules allow, each by name. Nothing else is excused.
 */

/** These may also be repeated, or outlast a rollback. */
export const BEYOND_REACH = {
  'a call that lands after its lease, and after a later attempt has asked the provider': ({ isLate }) =>
    isLate,
  'an error that says that the call failed, though it had its effect': ({ wasDenied }) => wasDenied,
};

/** These may outlast a rollback, as any finished step without an undo does. */
export const MAY_STAND = {
  'a finished step inside one whose recover finds nothing to undo': ({ name, chain, steps, saved }) =>
    saved.has(name) && chain.slice(1).some((outer) => steps.get(outer).recover),
};

const OVERTAKEN = 'a success that is not stored, from an overtaken attempt that has called no step';

/** A rollback waits for the steps that are running. */
const toldAtLast = ({ name, status, toldInTurn, caller }) =>
  (status === ROLLBACK ? caller.told : toldInTurn).get(name);
const isSkipped = ({ chain, told, owesUndo }) => !owesUndo && !chain.some((one) => told.has(one));

/**
 * The operation may end over these without knowing of them. `chain` has the step's `name`, and then those of the
 * steps around it. `told` is what the code knew as it ended, and `toldInTurn` what it knew a few microtasks later.
 */
export const MAY_BE_UNKNOWN = {
  'a step with retry: true, once called, and the steps inside it': ({ chain, steps, caller }) =>
    chain.some((one) => steps.get(one).retry && caller.told.has(one)),
  'work whose writes were refused': (facts) => toldAtLast(facts) === REFUSED_WRITES,
  'work whose own call succeeded, before a step inside it failed': (facts) =>
    toldAtLast(facts) === AN_ERROR && facts.ownCalls.get(facts.name) === 'succeeded',
  'a result that comes after it has lost a race, but no later than the answer': ({ name, toldInTurn }) =>
    isResult(toldInTurn.get(name)),
  'a saved result that the code has asked for, and does not wait for': ({ chain, told, caller }) =>
    chain.some((one) => told.get(one) === RUNNING && caller.finished.includes(one)),
  [OVERTAKEN]: ({ isSuccess, isOvertaken, told }) => isSuccess && isOvertaken && told.size === 0,
  'a success that skips a step without an undo': (facts) => facts.isSuccess && isSkipped(facts),
  'a finished step that the work around it skips on a later try': ({ chain, told, saved }) =>
    chain.some((one, depth) => saved.has(one) && !told.has(one) && told.has(chain[depth + 1])),
  'a finished step that is skipped on the way to a later one'(facts) {
    const { onRecord, finished, told } = facts.caller;
    const place = onRecord.findIndex((one) => facts.chain.includes(one) && finished.includes(one));
    return isSkipped(facts) && place >= 0 && onRecord.slice(place + 1).some((one) => told.has(one));
  },
  'a result that parallel code gets only after the call of rollback'({
    name,
    status,
    told,
    toldInTurn,
    caller,
  }) {
    // Without a failure it may be a timer that gives up on this very step.
    const isBesideFailure = [...toldInTurn.values()].some(
      (what) => what === AN_ERROR || what === REFUSED_WRITES,
    );
    return status === ROLLBACK && (!told.has(name) || isBesideFailure) && isResult(caller.told.get(name));
  },
};

/** A full search must come to these, so that none outlives its reason. The other comes once in 10,000 scenarios. */
export const COMMON_ALLOWANCES = Object.keys({ ...BEYOND_REACH, ...MAY_STAND, ...MAY_BE_UNKNOWN }).filter(
  (name) => name !== OVERTAKEN,
);
