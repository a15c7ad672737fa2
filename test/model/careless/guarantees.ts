import { Journal, UNKNOWN } from '../../../src/core/lock/journal.ts';
import { BEYOND_REACH, MAY_BE_UNKNOWN, MAY_STAND } from './allowances.ts';
import { createProviders } from './providers.ts';
import { HOUR_MS } from './scenarios.ts';
import { createKnowledge, endingNow, RESULT, ROLLBACK, toldNothing } from './told.ts';

export const NOT_REPEATED = 'no effect is repeated';
export const KNOWN = 'no operation ends over an effect that its code has not learned of';
export const UNDONE = 'a rollback leaves no effect that has an undo';
export const ANSWERED = 'every request is answered';
export const ENDS = 'a careful program ends, unless a key has grown too old';

/**
 * Watches a scenario, and judges it by what the providers did. A `caller` is one attempt at the record of one
 * `kind`, the route's or the job's. An `ending` is an answer or a commit, with what its code had been `told` by then.
 * The journal is read only to see when a rollback was decided, and which steps an attempt found finished or unknown.
 */
export function createJudge({ steps }, { usesOnce }, requests) {
  const [broken, seen, story] = [new Map(), new Set(), []];
  const [callers, endings, rows] = [[], [], []];
  const records = { route: {}, job: {} };
  const kinds = new Map();
  /** The steps whose results have ever been on record. */
  const saved = new Set();
  const beganAt = Date.now();

  const tell = ({ name }, what) => story.push(`${name} ${what}`);
  const demand = (holds, guarantee, detail) =>
    holds || broken.has(guarantee) || broken.set(guarantee, detail);
  const providers = createProviders(steps, tell);
  const knowledge = createKnowledge(steps, ({ request, kind }) => records[kind].holder === request);
  const callerOf = (request, kind) => callers.findLast((one) => one.request === request && one.kind === kind);

  function isAllowed(allowances, facts) {
    const name = Object.keys(allowances).find((allowance) => allowances[allowance](facts));
    return name && seen.add(name);
  }

  const caughtFrom = (caller, name) => (error) => {
    tell(caller.request, `caught from ${name}: ${error.code ?? ''} ${error.message.slice(0, 120)}`);
    if (error.code === 'key_expired') seen.add('an expired key');
    throw error;
  };

  function judgeEnding(last, effects) {
    const { kind } = last.caller;
    // A rollback is the decision that matters, and later attempts only carry it out.
    const ending = records[kind].rollback ?? last;
    const { caller, status, told } = ending;
    const isSuccess = Number.isInteger(status) && (status < 400 || usesOnce || kind === 'job');
    for (const effect of effects.filter(({ name, isUndone }) => steps.get(name).kind === kind && !isUndone)) {
      const { name } = effect;
      const what = `${caller.request.name} ended the ${kind} with ${status} over ${name}`;
      const chain = steps.get(name).chain;
      const owesUndo = chain.some((one) => steps.get(one).undo);
      if (status === ROLLBACK && owesUndo) {
        const facts = { name, chain, steps, saved };
        demand(isAllowed(BEYOND_REACH, effect) || isAllowed(MAY_STAND, facts), UNDONE, what);
      } else if (told.get(name) !== RESULT) {
        const facts = {
          ...ending,
          name,
          chain,
          owesUndo,
          isSuccess,
          steps,
          saved,
          ownCalls: knowledge.ownCalls,
        };
        const isExcused = isAllowed(BEYOND_REACH, effect) || isAllowed(MAY_BE_UNKNOWN, facts);
        demand(isExcused, KNOWN, `${what}, from which it had ${told.get(name) ?? 'nothing'}`);
      }
    }
  }

  /** To the route, a job is one more effect. */
  function allEffects() {
    const { record, rollback, completion } = records.job;
    return [...providers.effects, ...(record ? [{ name: 'job', isUndone: rollback && completion }] : [])];
  }

  const isOpen = (kind) => records[kind].record?.state === 'in_progress';

  return {
    broken,
    seen,
    story,
    providers,
    knowledge,
    hasOpenJob: () => isOpen('job'),
    hasEnded: () => records.route.record?.state === 'completed' && !isOpen('job'),

    began(caller) {
      const { request, kind } = caller;
      tell(request, `runs the ${kind} after ${Math.round((Date.now() - beganAt) / 1000)} s`);
      callers.push(Object.assign(caller, request.claims[kind], toldNothing(), { rollbacks: new Set() }));
      return caller;
    },
    async called(caller, name, call) {
      const result = await knowledge.calling(caller, name, call).catch(caughtFrom(caller, name));
      tell(caller.request, `got ${result} from ${name}`);
      return result;
    },
    rollingBack(caller, rollback) {
      tell(caller.request, 'calls rollback');
      const ending = endingNow(caller, ROLLBACK);
      caller.rollbacks.add(ending);
      return rollback().catch((error) => {
        // One that is refused at once decides nothing.
        if (error.message.startsWith('rollback() was called')) caller.rollbacks.delete(ending);
        return caughtFrom(caller, 'rollback')(error);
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
      if (request.answer.isFinal && ending && !records.route.completion)
        judgeEnding({ ...ending, isOvertaken: records.route.holder !== request }, allEffects());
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
        const unknown = onRecord.filter((name) => journal.get(`"${name}"`).json === UNKNOWN);
        const claim = { rank: story.length, onRecord, unknown, finished: inState('done', 'failed') };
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
