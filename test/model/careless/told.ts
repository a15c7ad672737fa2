// What an attempt's code has been told by a step that it has called.
export const RUNNING = 'nothing yet';
export const RESULT = 'its result';
/** The step had lost a race, so no code was waiting for it. */
export const LATE_RESULT = 'its result, too late';
export const AN_ERROR = 'an error';
export const REFUSED_WRITES = 'a refusal of its writes';

export const isResult = (told) => told === RESULT || told === LATE_RESULT;

/** Stands for the status of an ending that is a call of `rollback`. */
export const ROLLBACK = 'a rollback';

/** What an attempt begins with. `outrun` are its steps that have lost a race. */
export const toldNothing = () => ({ told: new Map(), ranInside: new Set(), outrun: new Set() });

/** An answer, a commit or a call of `rollback`, with what the code had been told by then. */
export function endingNow(caller, status) {
  const ending = { caller, status, told: new Map(caller.told), toldInTurn: caller.told };
  // A promise takes a few microtasks from the library to the code, and so does the answer on its way back.
  process.nextTick(() => Object.assign(ending, { toldInTurn: new Map(caller.told) }));
  return ending;
}

/** Keeps each `caller`'s `told` up to date. A step's saved result stands for what its work had been told. */
export function createKnowledge(steps, holdsLock) {
  /** For each outer step, what its work had been told when it last ended. */
  const toldInside = new Map();
  /** For each outer step that calls a provider itself, how that call last went. */
  const ownCalls = new Map();

  return {
    ownCalls,

    async calling(caller, name, call) {
      const { told } = caller;
      const earlier = told.get(name);
      function settled(how) {
        // A second call of a step that has succeeded is refused, which takes no knowledge away.
        told.set(name, isResult(earlier) ? earlier : how);
        if (caller.ranInside.has(name)) return;
        for (const [inner, what] of toldInside.get(name) ?? []) told.set(inner, what);
        // What an outer step's recover finds is its last call, which it makes once the steps inside have returned.
        if (!steps.get(name).recover || !isResult(how)) return;
        for (const [inner, { chain }] of steps) if (chain.includes(name, 1)) told.set(inner, how);
      }
      told.set(name, earlier ?? RUNNING);
      try {
        const result = await call();
        settled(caller.outrun.has(name) ? LATE_RESULT : RESULT);
        return result;
      } catch (error) {
        const isRefused = error.name === 'TransactionCanceledException' || earlier === REFUSED_WRITES;
        settled(isRefused ? REFUSED_WRITES : AN_ERROR);
        throw error;
      }
    },

    async callingItself(name, call) {
      ownCalls.set(name, 'begun');
      await call();
      ownCalls.set(name, 'succeeded');
    },

    inside(caller, name, work) {
      caller.ranInside.add(name);
      return work().finally(() => {
        const told = [...caller.told].filter(([inner]) => steps.get(inner).chain.includes(name, 1));
        if (holdsLock(caller)) toldInside.set(name, told);
      });
    },

    /** Gives what to call if the timer wins. The code then waits for no step that it has called since now. */
    racing({ told, outrun }) {
      const before = new Set(told.keys());
      return () => {
        for (const [name, what] of told) if (what === RUNNING && !before.has(name)) outrun.add(name);
      };
    },
  };
}
