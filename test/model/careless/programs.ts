import * as fc from 'fast-check';
import { mostly, weighted } from '../moves.ts';

/** The generators give trees, which shrink well. `source.ts` writes them out as the code that then runs. */
const node = (is, members = {}) => fc.record({ is: fc.constant(is), ...members });
const some = (minLength, maxLength, arbitrary) => fc.array(arbitrary, { minLength, maxLength, size: 'max' });
const choice = (...pairs) => fc.oneof(...pairs.map((pair) => weighted(...pair)));
const inOrder = (...parts) => fc.tuple(...parts).map((drawn) => drawn.flat());
const never = fc.constant(false);

const call = (members) =>
  node('step', {
    guard: fc.constantFrom('key', 'key', 'key', 'recover', 'recover', 'ownKey', 'atMostOnce'),
    undo: fc.constantFrom(false, false, true),
    retry: never,
    writes: mostly(false, true),
    alwaysDeclined: never,
    saysUnknown: mostly(false, true),
    ...members,
  });
const jobCall = node('job', { how: fc.constantFrom('run', 'run', 'start') });
const exit = (members) =>
  node('exit', {
    status: fc.constantFrom(200, 402, 402),
    rollsBack: fc.constantFrom(false, false, true),
    commits: mostly(false, true, true),
    ...members,
  });

/** Whether a step with steps inside it also calls a provider itself. */
const ownCall = fc.constantFrom('never', 'never', 'first', 'last');
const anyCall = call({
  retry: mostly(false, false, false, true),
  alwaysDeclined: mostly(false, false, true),
});

/** Whatever compiles. */
function careless(depth) {
  const inner = depth > 0 ? careless(depth - 1) : anyCall;
  const block = some(1, 2, inner);
  const afterTrouble = inOrder(some(0, 1, inner), some(0, 1, exit()));
  return choice(
    [10, anyCall],
    [7, node('try', { body: block, caught: afterTrouble, catches: mostly('all', 'on the last try') })],
    [2, node('retry', { body: some(1, 1, fc.oneof(anyCall, anyCall, inner)) })],
    [2, node('race', { body: some(1, 1, inner), late: afterTrouble })],
    [1, node('unawaited', { body: some(1, 1, inner) })],
    [
      3,
      node('parallel', {
        how: fc.constantFrom('all', 'all', 'allSettled', 'any'),
        branches: some(2, 2, block),
      }),
    ],
    [
      3,
      node('outer', {
        body: block,
        calls: ownCall,
        undo: mostly(false, true, true),
        retry: mostly(false, false, true),
      }),
    ],
    [4, node('if', { body: fc.oneof(some(1, 1, exit()), some(1, 1, exit()), block) })],
    [1, node('if', { body: some(1, 1, node('throw', { status: fc.constantFrom(500, 404) })) })],
    [1, node('if', { body: some(1, 1, node('rollback')) })],
  );
}

/** Whatever keeps to the docs: it awaits every step, reads in steps, and catches only a decline. */
function careful() {
  const plain = call({ writes: never });
  const withoutUndo = call({ writes: never, undo: never });
  const givingUp = exit({ status: fc.constant(402), rollsBack: fc.constant(true) });
  const refusal = (body, caught) => node('try', { body, caught, catches: fc.constant('a decline') });
  const refusable = call({ alwaysDeclined: mostly(false, true, true, true) });
  const together = (each) =>
    node('parallel', { how: fc.constant('all'), branches: some(2, 3, some(1, 2, each)) });
  return choice(
    [6, plain],
    [2, together(plain)],
    [2, refusal(some(1, 1, together(refusable)), some(1, 1, givingUp))],
    [2, node('retry', { body: some(1, 1, plain) })],
    [2, node('optional', { body: some(1, 1, call({ undo: never, retry: fc.constant(true) })) })],
    [2, node('outer', { body: some(1, 2, withoutUndo), calls: ownCall, undo: fc.boolean(), retry: never })],
    [2, refusal(some(1, 1, refusable), some(1, 1, plain))],
    [3, refusal(some(1, 2, refusable), some(1, 1, givingUp))],
    [2, node('if', { isInStep: fc.constant(true), body: some(1, 1, givingUp) })],
  );
}

const withEnding = (...parts) =>
  inOrder(...parts, some(0, 1, exit({ status: fc.constant(201), rollsBack: never })));
const anything = (least, most) => some(least, most, fc.oneof(careless(0), careless(0), careless(1)));
const aroundJob = fc.oneof(
  jobCall,
  node('try', { body: some(1, 1, jobCall), caught: inOrder(some(0, 1, anyCall), some(0, 1, exit())) }),
  node('race', { body: some(1, 1, jobCall), late: some(0, 1, exit()) }),
);

/** Reads outside steps decide its path, so each attempt may take another. */
function fickle() {
  const sometimes = (statement) => node('if', { body: some(1, 1, statement) });
  const skippable = fc.oneof(sometimes(call({ undo: never })), sometimes(anyCall));
  const inner = fc.tuple(sometimes(call({ undo: never })), call({ undo: never }));
  const outer = node('outer', { body: inner, calls: ownCall, undo: mostly(false, true) });
  const besideRollback = fc.tuple(
    some(1, 1, sometimes(exit({ rollsBack: fc.constant(true) }))),
    some(1, 2, fc.oneof(anyCall, sometimes(call({ undo: never })))),
  );
  const statement = choice(
    [3, anyCall],
    [3, skippable],
    [1, sometimes(exit())],
    [2, outer],
    [1, node('try', { body: some(1, 1, outer), caught: some(0, 1, exit()) })],
    [3, node('parallel', { how: fc.constantFrom('all', 'allSettled'), branches: besideRollback })],
  );
  return inOrder(some(2, 3, statement), some(1, 1, exit()));
}

/** One branch gives up beside a step whose undo runs only if its recover finds something. */
function givingUpBesideLookUp() {
  const always = fc.constant(true);
  const lookedUp = fc.oneof(
    call({ guard: fc.constant('recover'), undo: always, saysUnknown: always }),
    // Its recover looks for its own call, so that must be the last.
    node('outer', {
      body: some(1, 1, call({ undo: never, writes: never })),
      calls: fc.constant('last'),
      undo: always,
      recover: always,
    }),
  );
  const givingUp = node('if', { body: some(1, 1, exit({ rollsBack: always })) });
  // A read can hold the branch up until rollback() has been called.
  const delay = node('if', { body: some(0, 1, anyCall) });
  const branches = fc.tuple(some(1, 1, givingUp), inOrder(some(0, 2, delay), some(1, 1, lookedUp)));
  return withEnding(some(1, 1, node('parallel', { how: fc.constant('all'), branches })));
}

export const carelessPrograms = choice(
  [1, fc.record({ route: givingUpBesideLookUp() })],
  [2, fc.record({ route: fickle() })],
  [6, fc.record({ route: withEnding(anything(1, 3)) })],
  [
    2,
    fc.record({
      route: withEnding(anything(0, 1), some(1, 1, aroundJob), anything(0, 1)),
      job: withEnding(anything(1, 2)),
    }),
  ],
);

export const carefulPrograms = choice(
  [3, fc.record({ route: withEnding(some(1, 4, careful())) })],
  [
    1,
    fc.record({
      route: inOrder(some(0, 1, careful()), some(1, 1, jobCall)),
      job: withEnding(some(1, 3, careful())),
    }),
  ],
);
