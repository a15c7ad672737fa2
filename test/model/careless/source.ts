const CATCHES = {
  'a decline': ['if (!isDecline(error)) throw error;'],
  'on the last try': ['if (!lastTry && !isDecline(error)) throw error;'],
};

const indented = (lines) => lines.map((line) => `  ${line}`);
const braced = (before, lines, after = '') =>
  lines.length > 1
    ? [`${before}{`, ...indented(lines), `}${after}`]
    : [`${before}{ ${lines.join('')} }${after}`];

/**
 * Writes a program out as the bodies of its `route` and its `job`, so that a failure shows the very code that ran.
 * `steps` has each step's options, and its `chain`: its own name, then those of the steps around it.
 */
export function sourceOf(program) {
  const steps = new Map();

  function stepCall(options, { kind, outer }) {
    const name = (steps.size + 10).toString(36);
    steps.set(name, { ...options, kind, chain: [name, ...(steps.get(outer)?.chain ?? [])] });
    const given = Object.keys(options).filter((option) => options[option] && option !== 'key');
    return [name, `await step('${name}', {${given.map((option) => ` ${option}: true`)} }`];
  }

  const block = (nodes, place) => nodes.flatMap((node) => STATEMENTS[node.is](node, place));
  /** A `return` in it leaves only that function. */
  const closure = (before, nodes, place, after) =>
    braced(`${before}async () => `, block(nodes, { ...place, isInClosure: true }), after);

  const STATEMENTS = {
    step: ({ is: _step, guard, ...options }, place) => [
      `${stepCall({ [guard]: true, ...options }, place)[1]});`.replace(', { }', ''),
    ],
    outer({ body, undo, retry, recover, calls }, place) {
      const [outer, call] = stepCall({ undo, retry, recover }, place);
      const inner = block(body, { ...place, outer, isInClosure: true });
      const own = (when) => (calls === when ? [`await callProvider('${outer}', key);`] : []);
      return braced(`${call}, async (key) => `, [...own('first'), ...inner, ...own('last')], ');');
    },
    job({ how }, { kind }) {
      steps.set('job', { kind, chain: ['job'] });
      return [`await ${how}(job);`];
    },
    try: ({ body, caught, catches }, place) => [
      ...braced('try ', block(body, place)),
      ...braced('catch (error) ', [...(CATCHES[catches] ?? []), ...block(caught, place)]),
    ],
    optional: ({ body }, place) => [block(body, place)[0].replace(/;$/, '.catch(() => {});')],
    retry: ({ body }, place) => closure('await threeTries(', body, place, ');'),
    unawaited: ({ body }, place) => closure('forget(', body, place, ');'),
    race: ({ body, late }, place) =>
      late.length === 0
        ? closure('await losesToTimer(', body, place, ');')
        : [...closure('if (await losesToTimer(', body, place, '))'), ...braced('', block(late, place))],
    parallel: ({ how, branches }, place) => [
      `await Promise.${how}([`,
      ...indented(branches.flatMap((branch) => closure('(', branch, place, ')(),'))),
      ']);',
    ],
    if({ body, isInStep }, place) {
      const condition = isInStep ? `${stepCall({}, place)[1]}, readsTrue)` : 'await readsTrue()';
      return braced(`if (${condition}) `, block(body, place));
    },
    rollback: () => ['await rollback();'],
    throw: ({ status }, { outer }) => [`throw httpError(${status}${outer ? `, '${outer}'` : ''});`],
    exit({ status, rollsBack, commits }, { isInClosure }) {
      const answer = commits ? ` await commit(${status})` : isInClosure ? '' : ` ${status}`;
      return [`${rollsBack ? 'await rollback(); ' : ''}return${answer};`];
    },
  };

  const [route, job] = ['route', 'job'].map((kind) => block(program[kind] ?? [], { kind }).join('\n'));
  const text = job ? `// The route\n${route}\n// The job\n${job}` : route;
  return { route, job, steps, text };
}
