/**
 * The wrong results that the library's rules allow, each by name. Nothing else is excused, and a full search must
 * come to every one, so that none outlives its reason.
 */

/** These may also be repeated, or outlast a rollback. */
export const BEYOND_REACH = {
  'a call that lands after its lease, and after a later attempt has asked the provider': ({ isLate }) =>
    isLate,
  'an error that says that the call failed, though it had its effect': ({ wasDenied }) => wasDenied,
};

/**
 * The operation may end over these without knowing of them. `told` is what the ending's code had from the step:
 * nothing if it never called it, or else `running`, `an error` or `refused writes`.
 */
export const MAY_BE_UNKNOWN = {
  'a step with retry: true, once called, and the steps inside it': ({ isOptional }) => isOptional,
  'a saved result that the code has asked for, and does not wait for': ({ isReplaying }) => isReplaying,
  'a result that comes after it has lost a race, but no later than the answer': ({ cameInTime }) =>
    cameInTime,
  'work whose writes were refused': ({ hasRefusedWrites }) => hasRefusedWrites,
  'a success that skips a step without an undo': ({ isSuccess, isSkipped, owesUndo }) =>
    isSuccess && isSkipped && !owesUndo,
  'a finished step that the work around it skips on a later try': ({ isSkippedInside }) => isSkippedInside,
  'a finished step that is skipped on the way to a later one': ({ isSkipped, isPassed, owesUndo }) =>
    isSkipped && isPassed && !owesUndo,
};
