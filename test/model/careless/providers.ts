import { LEASE_MS } from '../moves.ts';
import { DECLINES, errorOf, OUTCOME_UNKNOWN, UNCERTAIN } from './errors.ts';
import { HOUR_MS } from './scenarios.ts';

const KEYS_LAST_MS = 24 * HOUR_MS;
const DECLINE = { error: 'a 402', when: 'before' };

/**
 * One provider for each step, and the truth about what they did. Each forgets a key after a day, and one whose step
 * has `recover` or `atMostOnce` takes no key at all. A `caller` is one attempt.
 */
export function createProviders(steps, tell) {
  const effects = [];
  const contacts = [];
  const standing = (name) => effects.filter((effect) => effect.name === name && !effect.isUndone);

  /** Look-ups lag behind work of unknown outcome, for the attempt that met it and for those that were told of it. */
  const isPending = ({ name, atMs, unknownTo }, caller) =>
    unknownTo === caller || (unknownTo && caller.unknown.includes(name) && Date.now() < atMs + HOUR_MS);

  /** Two ticks, so that a process can die between an effect and the news of it. */
  async function call(caller, what, names, apply) {
    const { request, network } = caller;
    const [fault, sentAt] = [request.faults.shift(), Date.now()];
    const reply = await network.reach(request, () => {
      // No call is on its way for hours.
      if (Date.now() > sentAt + HOUR_MS) return {};
      const isLate =
        Date.now() >= request.sentAt + LEASE_MS &&
        contacts.some((other) => other.caller.rank > caller.rank && other.names.includes(names[0]));
      contacts.push({ caller, names });
      const result = apply(fault, isLate);
      const how = result.error ? `, and got ${result.error} ${result.when} the effect` : '';
      tell(request, `${what} ${names}${isLate ? ', late' : ''}${how}`);
      return result;
    });
    if (reply.error) throw errorOf(reply.error);
    return reply.value;
  }

  const unlessItFails = (act) => (fault) => ({
    value: fault?.when === 'before' ? undefined : act(),
    ...fault,
  });

  return {
    effects,

    work: (caller, name, key) =>
      call(caller, 'called', [name], (met, isLate) => {
        const { recover, atMostOnce, alwaysDeclined, saysUnknown } = steps.get(name);
        // As the payment code in the docs does, for a provider whose search lags.
        const fault = saysUnknown && met?.error in UNCERTAIN ? { ...met, error: OUTCOME_UNKNOWN } : met;
        if (alwaysDeclined) return fault ?? DECLINE;
        const isKnown = (effect) => effect.key === key && Date.now() < effect.atMs + KEYS_LAST_MS;
        const takesKey = (effect) => !(recover || atMostOnce) || isPending(effect, caller);
        const known = effects.filter(takesKey).find(isKnown);
        if (fault?.when === 'before' && !(known && fault.error in DECLINES)) return fault;
        const effect = known ?? { name, key, isLate, atMs: Date.now() };
        if (!known) effects.push(effect);
        if (!known && fault?.error === OUTCOME_UNKNOWN) effect.unknownTo = caller;
        if (fault?.when !== 'after') return { value: name };
        effect.wasDenied ||= !(fault.error in UNCERTAIN);
        return fault;
      }),

    /** The step's own work says that it has failed, whatever it has done so far. */
    deny(name) {
      for (const effect of standing(name)) effect.wasDenied = true;
    },

    lookUp: (caller, name, key) =>
      call(
        caller,
        'looked for',
        [name],
        unlessItFails(
          () => standing(name).find((effect) => effect.key === key && !isPending(effect, caller))?.name,
        ),
      ),

    /** Also takes back what the steps inside it did. */
    undo(caller, outer) {
      const names = [...steps.keys()].filter((name) => steps.get(name).chain.includes(outer));
      return call(
        caller,
        'undid',
        names,
        unlessItFails(() => {
          for (const effect of names.flatMap(standing)) effect.isUndone = true;
        }),
      );
    },
  };
}
