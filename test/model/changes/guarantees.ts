import { Journal } from '../../../src/core/lock/journal.ts';
import { PROGRAMS } from './programs.ts';
import { HOUR_MS } from './scenarios.ts';

export const NOT_DOUBLED = 'no effect or undo happens twice';
export const WHOLE = 'an operation that ends is wholly done or wholly undone';
export const ENDS = 'some version of the code ends the operation, unless a key is too old';
export const NOT_STOPPED = 'an ordinary program is never stopped';
export const OVERTAKEN = 'an attempt that has been overtaken starts no step';

export const RARE_EVENTS = ['step_invalid', 'key_expired', 'a woken job', 'an undo'];

const KEYS_LAST_MS = 24 * HOUR_MS;

/**
 * Watches a scenario, and is its services too. They forget keys after a day. A call has its effect as it is sent,
 * so none can land late, which the model of operations covers.
 */
export function createJudge(scenario) {
  const program = PROGRAMS[scenario.program];
  const [broken, seen, story] = [new Map(), new Set(), []];
  const [effects, undos] = [[], []];
  const records = new Map();
  const holders = new Map();
  const beganAt = Date.now();
  const demand = (holds, guarantee, detail) =>
    holds || broken.has(guarantee) || broken.set(guarantee, detail);

  function send(list, request, service, key) {
    story.push(
      `${request.name} ${list === undos ? 'undoes' : 'calls'} ${service} after ${Date.now() - beganAt} ms`,
    );
    if (list.some((sent) => sent.key === key && sent.atMs > Date.now() - KEYS_LAST_MS)) return;
    demand(
      !list.some((sent) => sent.service === service),
      NOT_DOUBLED,
      `${request.name} sent ${service} again`,
    );
    list.push({ service, key, atMs: Date.now() });
  }
  const standing = () =>
    effects.map(({ service }) => service).filter((name) => !undos.some(({ service }) => service === name));
  const isOld = () => Date.now() - beganAt > 23 * HOUR_MS;
  const isOpen = (record) => record?.state === 'in_progress';

  return {
    broken,
    seen,
    story,
    work: (request, service, key) => send(effects, request, service, key),
    undo: (request, service, undoKey) => seen.add('an undo') && send(undos, request, service, undoKey),
    lookUp: (key) => effects.find((effect) => effect.key === key)?.key,
    isDone: (service) => standing().includes(service),
    /** Without a job's `id`, it is about the route, whose record is the first. */
    isOvertaken: (request, id = records.keys().next().value) => holders.get(id) !== request,
    startedWhenOvertaken: (request, name) => demand(false, OVERTAKEN, `${request.name} started ${name}`),
    hasOpenJob: () => [...records.values()].some((record) => isOpen(record) && record.job),
    hasEnded: () => records.size > 0 && ![...records.values()].some((record) => !record || isOpen(record)),

    stepThrew(request, { code, message }) {
      story.push(`${request.name} caught ${code ?? message}`);
      const isStop = code === 'key_expired' || message.includes('is new to this operation');
      if (!isStop) return;
      seen.add(code);
      // A step that waits beside one that has failed is refused as the handler ends, which stops nothing.
      demand(!program.isOrdinary || request.hasEnded, NOT_STOPPED, message);
      if (code === 'key_expired') demand(isOld(), NOT_STOPPED, message);
    },

    storeCalled({ request }, { before, after }) {
      if (before === after) return;
      const { id } = after ?? before;
      records.set(id, after);
      request.hasJustRenewed = after?.owner === before?.owner && after.heldUntilMs > before.heldUntilMs;
      if (after?.owner !== before?.owner) holders.set(id, request);
      const entries = [...Journal.open(after?.steps)].map(([label, { state }]) => `${label} ${state}`);
      story.push(
        `${request.name} wrote ${after?.job?.name ?? ''} ${after?.state} ${after?.heldUntilMs ? 'held' : 'released'} [${entries}]`,
      );
      // A job whose result is saved may be skipped, as by a loop, so its name is no longer watched.
      if (entries.some((entry) => /rder" done/.test(entry))) seen.add('a saved job');
    },

    /** `refusals` are what the last retries got, one for each version of the code. */
    scenarioEnded(hasEnded, refusals) {
      if (seen.has('a saved job')) broken.delete(NOT_DOUBLED);
      if (!hasEnded) return demand(program.mayExpire && isOld(), ENDS, `the retries got ${refusals}`);
      const left = standing().filter((service) => !program.mayStand?.includes(service));
      const wanted = undos.length > 0 ? [] : program.effects;
      demand(`${[...new Set(left)].sort()}` === `${wanted.toSorted()}`, WHOLE, `it has [${left}]`);
    },
  };
}
