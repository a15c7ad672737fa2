import { Journal } from '../../../src/core/lock/journal.ts';
import { BEYOND_REACH, MAY_BE_UNKNOWN } from './allowances.ts';
import { createProviders } from './providers.ts';
import { HOUR_MS } from './scenarios.ts';
import { AN_ERROR, isResult, LATE_RESULT, REFUSED_WRITES, RESULT, ROLLBACK, RUNNING } from './told.ts';

export const NOT_REPEATED = 'no effect is repeated';
export const KNOWN = 'no operation ends over an effect that its code has not learned of';
export const UNDONE = 'a rollback leaves no effect that has an undo';
export const ANSWERED = 'every request is answered';
export const ENDS = 'a careful program ends, unless a key has grown too old';

/**
 * Watches a scenario, and judges it by what the providers did. A `caller` is one attempt at the record of one
 * `kind`, the route's or the job's. An `ending` is an answer or a commit, with what its code had been `told` by then.
 * The journal is read only to see when a rollback was decided, and which steps an attempt found finished.
 */
export function createJudge({ steps }, { usesOnce }, requests) {
  const [broken, seen, story] = [new Map(), new Set(), []];
  const [callers, endings, rows] = [[], [], []];
  const records = { route: {}, job: {} };
  const kinds = new Map();
  /** For each outer step, what its work had been told when it last ended. */
  const toldInside = new Map();
  /** The steps whose results have ever been on record. */
  const saved = new Set();
  /** For each outer step that calls a provider itself, how that call last went. */
  const ownCalls = new Map();
  const beganAt = Date.now();

  const tell = ({ name }, what) => story.push(`${name} ${what}`);
  const demand = (holds, guarantee, detail) =>
    holds || broken.has(guarantee) || broken.set(guarantee, detail);
  const providers = createProviders(steps, tell);
  const outersOf = (name) => (steps.get(name).outer ? withOuters(steps.get(name).outer) : []);
  const withOuters = (name) => [name, ...outersOf(name)];
  const stepsInside = (outer) => [...steps.keys()].filter((name) => outersOf(name).includes(outer));
  const callerOf = (request, kind) => callers.findLast((one) => one.request === request && one.kind === kind);

  function isAllowed(allowances, facts) {
    const name = Object.keys(allowances).find((allowance) => allowances[allowance](facts));
    return name && seen.add(name);
  }

  function caught(request, name, { code, message }) {
    tell(request, `caught from ${name}: ${code ?? ''} ${message.slice(0, 120)}`);
    if (code === 'key_expired') seen.add('an expired key');
  }

  async function called(caller, name, call) {
    const { told, request } = caller;
    const earlier = told.get(name);
    function settled(how) {
      // A second call of a step that has succeeded is refused, which takes no knowledge away.
      told.set(name, isResult(earlier) ? earlier : how);
      if (caller.ranInside.has(name)) return;
      for (const [inner, what] of toldInside.get(name) ?? []) told.set(inner, what);
    }
    told.set(name, earlier ?? RUNNING);
    try {
      const result = await call();
      tell(request, `got ${result} from ${name}`);
      settled(caller.outrun.has(name) ? LATE_RESULT : RESULT);
      return result;
    } catch (error) {
      caught(request, name, error);
      const isRefused = error.name === 'TransactionCanceledException' || earlier === REFUSED_WRITES;
      settled(isRefused ? REFUSED_WRITES : error.code === 'result_unavailable' ? RESULT : AN_ERROR);
      throw error;
    }
  }

  function endingNow(caller, status) {
    const ending = { caller, status, told: new Map(caller.told), toldInTurn: caller.told };
    // A promise takes a few microtasks from the library to the code, and so does the answer on its way back.
    process.nextTick(() => Object.assign(ending, { toldInTurn: new Map(caller.told) }));
    return ending;
  }

  function judgeEnding(last, effects) {
    const { kind } = last.caller;
    // A rollback is the decision that matters, and later attempts only carry it out.
    const ending = records[kind].rollback ?? last;
    const { caller, status, told } = ending;
    const isSuccess = Number.isInteger(status) && (status < 400 || usesOnce || kind === 'job');
    for (const effect of effects.filter(({ name, isUndone }) => steps.get(name).kind === kind && !isUndone)) {
      const { name } = effect;
      const what = `${caller.request.name} ended the ${kind} with ${status} over ${name}`;
      const chain = withOuters(name);
      const owesUndo = chain.some((one) => steps.get(one).undo);
      if (status === ROLLBACK && owesUndo) demand(isAllowed(BEYOND_REACH, effect), UNDONE, what);
      else if (told.get(name) !== RESULT) {
        const facts = { ...ending, name, chain, owesUndo, isSuccess, steps, saved, ownCalls };
        const isExcused = isAllowed(BEYOND_REACH, effect) || isAllowed(MAY_BE_UNKNOWN, facts);
        demand(isExcused, KNOWN, `${what}, from which it had ${told.get(name) ?? 'nothing'}`);
      }
    }
  }

  /** To the route, a job is one more effect. */
  const allEffects = () => [...providers.effects, ...(records.job.record ? [{ name: 'job' }] : [])];
  const isOpen = (kind) => records[kind].record?.state === 'in_progress';

  return {
    broken,
    seen,
    story,
    providers,
    stepsInside,
    called,
    hasOpenJob: () => isOpen('job'),
    hasEnded: () => records.route.record?.state === 'completed' && !isOpen('job'),

    began(caller) {
      const { request, kind } = caller;
      tell(request, `runs the ${kind} after ${Math.round((Date.now() - beganAt) / 1000)} s`);
      callers.push(
        Object.assign(caller, request.claims[kind], {
          told: new Map(),
          ranInside: new Set(),
          outrun: new Set(),
          rollbacks: new Set(),
        }),
      );
      return caller;
    },
    async callingItself(name, call) {
      ownCalls.set(name, 'begun');
      await call();
      ownCalls.set(name, 'succeeded');
    },
    inside(caller, name, work) {
      caller.ranInside.add(name);
      return work().finally(() => {
        const told = [...caller.told].filter(([inner]) => outersOf(inner).includes(name));
        if (records[caller.kind].holder === caller.request) toldInside.set(name, told);
      });
    },
    /** Gives what to call if the timer wins. The code then waits for no step that it has called since now. */
    racing({ told, outrun }) {
      const before = new Set(told.keys());
      return () => {
        for (const [name, what] of told) if (what === RUNNING && !before.has(name)) outrun.add(name);
      };
    },
    rollingBack(caller, rollback) {
      tell(caller.request, 'calls rollback');
      const ending = endingNow(caller, ROLLBACK);
      caller.rollbacks.add(ending);
      return rollback().catch((error) => {
        // One that is refused at once decides nothing.
        if (error.message.startsWith('rollback() was called')) caller.rollbacks.delete(ending);
        caught(caller.request, 'rollback', error);
        throw error;
      });
    },
    /** Gives the ending's number. */
    answering(caller, status) {
      tell(caller.request, `answers the ${caller.kind} with ${status}`);
      return endings.push(endingNow(caller, status)) - 1;
    },
    answered(request) {
      tell(request, `was answered ${JSON.stringify(request.answer)}`);
      const ending = endings[callerOf(request, 'route')?.ending];
      // Stored or not, it is the end for this client.
      if (request.answer.isFinal && ending && !records.route.completion) judgeEnding(ending, allEffects());
    },

    storeCalled({ request }, { before, after, written }) {
      for (const { step } of written) {
        demand(step === undefined || !rows.includes(step), NOT_REPEATED, `${step} wrote twice`);
        rows.push(step);
      }
      if (before === after) return;
      const { id } = after ?? before;
      if (!kinds.has(id)) kinds.set(id, after.job ? 'job' : 'route');
      const kind = kinds.get(id);
      const held = Object.assign(records[kind], { record: after, holder: request });
      const journal = Journal.open(after?.steps);
      const entries = [...journal].map(([label, { state }]) => `${label} ${state}`);
      const state = after?.state === 'in_progress' && !after.heldUntilMs ? 'released' : after?.state;
      tell(request, `wrote the ${kind}: ${state ?? 'removed'} [${entries.join(', ')}]`);
      const onRecord = journal.steps().map(([label]) => JSON.parse(label));
      const inState = (...states) =>
        onRecord.filter((name) => states.includes(journal.get(`"${name}"`).state));
      for (const name of inState('done')) saved.add(name);
      if (after && after.owner !== before?.owner) {
        const claim = { rank: story.length, onRecord, finished: inState('done', 'failed') };
        request.claims = { ...request.claims, [kind]: claim };
      }
      if (journal.isRollingBack) held.rollback ??= [...callerOf(request, kind).rollbacks][0];
      if (after?.state === 'completed') held.completion ??= { request, ending: written[0]?.ending };
    },

    scenarioEnded(mustEnd) {
      const hung = requests.find(({ answer, crashed }) => !answer && !crashed);
      demand(!hung, ANSWERED, `${hung?.name} hangs`);
      for (const [name, made] of Map.groupBy(providers.effects, (effect) => effect.name)) {
        const isExcused = () => made.some((effect) => isAllowed(BEYOND_REACH, effect));
        demand(made.length === 1 || isExcused(), NOT_REPEATED, `${name} was made ${made.length} times`);
      }
      for (const [kind, { completion, rollback }] of Object.entries(records)) {
        if (!completion) continue;
        const caller = callerOf(completion.request, kind);
        const ending = endings[completion.ending ?? caller.ending];
        judgeEnding(ending ?? endingNow(caller, 'no answer'), allEffects());
        seen.add(`a ${kind} that ${rollback ? 'is rolled back' : 'ends'}`);
      }
      const mayBeTooOld = Date.now() > beganAt + 23 * HOUR_MS && seen.has('an expired key');
      demand(!mustEnd || this.hasEnded() || mayBeTooOld, ENDS, JSON.stringify(requests.at(-1).answer));
    },
  };
}
