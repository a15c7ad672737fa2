const failure = (code, statusCode) =>
  Object.assign(new Error(`The service said ${code}.`), { code, statusCode });

/**
 * The other services that steps call, and the user's own table. Each request has a list of `faults`, and each of its
 * calls meets the next. `judge` says whether an effect comes late.
 */
export function createServices(judge) {
  let effects = [];
  const find = (key) => effects.find((effect) => effect.key === key);

  /** Two ticks, so that a process can die between an effect and the news of it. */
  async function call({ request, network }, fault, apply) {
    if (fault === 'fails at once') throw failure('rate_limit', 400);
    const { value, error } = await network.reach(request, () => {
      if (fault === 'fails before') return { error: failure('unavailable', 503) };
      const answer = apply();
      return fault === 'fails after' ? { error: failure('timeout') } : answer;
    });
    if (error) throw error;
    return value;
  }

  return {
    standing: () => effects,

    work(caller, name, key, { fails, doubles }) {
      const drawn = caller.request.faults.shift();
      const fault = drawn && fails === 'declines' ? 'declines' : drawn;
      return call(caller, fault, () => {
        const isLate = judge.reachedService(caller, name, fault ?? 'work');
        if (find(key) && !doubles) return { value: key };
        if (fault === 'declines') return { error: failure('declined', 402) };
        effects.push({ name, key, isLate });
        return { value: key };
      }).catch((error) => {
        throw fails === 'unknown' && error.code !== 'declined'
          ? Object.assign(error, { name: 'OutcomeUnknown' })
          : error;
      });
    },

    lookUp: (caller, name, key) =>
      call(caller, caller.request.faults.shift(), () => {
        judge.reachedService(caller, name, 'look-up');
        return { value: find(key)?.key ?? null };
      }),

    undo: (caller, name, key) =>
      call(caller, caller.request.faults.shift(), () => {
        judge.reachedService(caller, name, 'undo');
        effects = effects.filter((effect) => effect.key !== key);
        return {};
      }),

    /** Says whether the row was there before. */
    write({ name, isUndo }) {
      const wasThere = effects.some((effect) => effect.name === name);
      effects = isUndo ? effects.filter((effect) => effect.name !== name) : [...effects, { name }];
      return wasThere;
    },
  };
}
