/**
 * Handlers as people write them. Each gives the name of its outcome, and `outcomes` lists the effects that must
 * then stand, and no others. `steps` describes each step:
 *
 * - `fails` is what its service may do. `declines`: refuse, but only what it has not done already. `anyhow`: also
 *   fail before or after the effect, which is fair only if the code retries, looks the effect up or undoes it.
 *   `unknown`: the same, but such a failure is an `OutcomeUnknown`.
 * - `unsaved`: the work returns what is not JSON, until the faults are over.
 * - `doubles`: the service ignores keys.
 * - `writes` is `refusable` if their condition may fail. With `local`, the step has no effect but its writes.
 * - `undo` names the effect by its `key`, or by the step's `result`.
 * - `recover`, `atMostOnce` and `retry` are the options of those names.
 */
const DECLINES = { fails: 'declines' };
const RETRIED = { fails: 'anyhow' };
const LOOKED_UP = { fails: 'anyhow', recover: true };

const isDecline = (error) => error.code === 'declined' || error.name === 'TransactionCanceledException';

async function withRetries(work, afterFailure) {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (tries === 3) throw error;
      await afterFailure(tries);
    }
  }
}

/** Gives the name of the step that succeeded. */
const either = (step, first, second) =>
  step(first).then(
    () => first,
    () => step(second).then(() => second),
  );

function inPool(step, names) {
  const left = [...names];
  async function worker() {
    while (left.length > 0) await step(left.shift());
  }
  return Promise.all([worker(), worker()]);
}

const shipOrRefund = (ship) => ({
  steps: { charge: RETRIED, ship, refund: RETRIED },
  outcomes: {
    shipped: ['charge', 'ship', ...(ship.writes ? ['ship row'] : [])],
    refunded: ['charge', 'refund'],
  },
  branches: ['ship', 'refund'],
  async run({ step }) {
    await step('charge');
    try {
      await step('ship');
      return 'shipped';
    } catch {
      await step('refund');
      return 'refunded';
    }
  },
});

const cardOrSpare = (card, tryCard) => ({
  steps: { card, spare: RETRIED, audit1: { local: true }, audit2: { local: true } },
  outcomes: { 'paid by card': ['card', 'paid by card'], 'paid by spare': ['spare', 'paid by spare'] },
  branches: ['card', 'spare'],
  async run(given) {
    const paidBy = await tryCard(given).then(
      () => 'card',
      () => given.step('spare').then(() => 'spare'),
    );
    return given.commit(`paid by ${paidBy}`);
  },
});

const PAYEES = ['ann', 'bob', 'cat', 'dan'];
const payout = (payee, run) => ({
  steps: Object.fromEntries(PAYEES.map((name) => [name, payee])),
  outcomes: { paid: PAYEES },
  run: (given) => run(given).then(() => 'paid'),
});

const race = (runner) => ({
  steps: { fast: runner, slow: DECLINES, 'take fast': RETRIED, 'take slow': RETRIED, 'take none': RETRIED },
  outcomes: Object.fromEntries(
    ['fast', 'slow', 'none'].map((winner) => [`took ${winner}`, [`take ${winner}`]]),
  ),
  mayStand: ['fast', 'fast row', 'slow'],
  outrunsStep: true,
  branches: ['take fast', 'take slow', 'take none'],
  async run({ step }) {
    const winner = await Promise.race(['fast', 'slow'].map((name) => step(name).then(() => name))).catch(
      () => 'none',
    );
    await step(`take ${winner}`);
    return `took ${winner}`;
  },
});

const DOUBTS = {
  'a lost reply': LOOKED_UP,
  'an unknown outcome': { fails: 'unknown' },
  'an unsaved result': { ...LOOKED_UP, unsaved: true },
};

/** For each way to go on: the code of the `catch`, its outcome, and the effects that must then stand. */
const WAYS = {
  'a step': [({ step }) => step('invoice').then(() => 'invoiced'), 'invoiced', ['room', 'invoice']],
  'a commit': [({ commit }) => commit('unpaid'), 'unpaid', ['room', 'unpaid']],
  'a rollback': [({ rollback }) => rollback().then(() => 'declined'), 'declined', []],
  'an answer': [() => 'unpaid', 'unpaid', ['room']],
};

/** A charge that cannot be undone, and a catch-all around it. */
export const GOING_ON = Object.fromEntries(
  Object.entries(DOUBTS).flatMap(([doubt, charge]) =>
    Object.entries(WAYS).map(([way, [goOn, outcome, effects]]) => [
      `${way} after ${doubt}`,
      {
        steps: { room: { ...RETRIED, undo: 'key' }, charge, invoice: RETRIED },
        outcomes: { paid: ['room', 'charge'], [outcome]: effects },
        async run(given) {
          await given.step('room');
          return given.step('charge').then(
            () => 'paid',
            () => goOn(given),
          );
        },
      },
    ]),
  ),
);

export const CATCHING = {
  'a catch inside a step': {
    steps: { pay: { local: true }, charge: LOOKED_UP },
    outcomes: { paid: ['charge'], unpaid: [] },
    run: ({ step }) =>
      step('pay', () =>
        step('charge').then(
          () => 'paid',
          () => 'unpaid',
        ),
      ),
  },
  'a timer that answers 402': {
    needsHttp: true,
    steps: { charge: RETRIED },
    outcomes: { paid: ['charge'], declined: [] },
    run({ step, check }) {
      const charging = step('charge').then(() => 'paid');
      return Promise.race([charging, check().then((isInTime) => (isInTime ? charging : 'declined'))]);
    },
  },
  'ship or refund': shipOrRefund(DECLINES),
  'ship or refund, with recover': shipOrRefund(LOOKED_UP),
  'ship or refund, with recover and writes': shipOrRefund({ ...LOOKED_UP, writes: true }),
  'card or spare': cardOrSpare(DECLINES, ({ step }) => step('card')),
  'a retry library, then the spare': cardOrSpare(LOOKED_UP, ({ step, pause }) =>
    withRetries(() => step('card'), pause),
  ),
  'a retry library that audits': cardOrSpare(LOOKED_UP, ({ step }) =>
    withRetries(
      () => step('card'),
      (tries) => step(`audit${tries}`),
    ),
  ),
  'a retry library around the card and the spare': {
    ...cardOrSpare(LOOKED_UP),
    steps: { card: LOOKED_UP, spare: LOOKED_UP },
    async run({ step, pause, commit }) {
      return commit(`paid by ${await withRetries(() => either(step, 'card', 'spare'), pause)}`);
    },
  },
  'a retry library around ship or refund': {
    ...shipOrRefund(LOOKED_UP),
    steps: { charge: RETRIED, ship: LOOKED_UP, refund: LOOKED_UP },
    async run({ step, pause }) {
      await step('charge');
      return (await withRetries(() => either(step, 'ship', 'refund'), pause)) === 'ship'
        ? 'shipped'
        : 'refunded';
    },
  },
  // Each chain goes on from the other's failures too, so a step whose failure leaves the handler needs `retry`.
  'two parcels, each shipped or refunded': {
    steps: {
      'ship 1': LOOKED_UP,
      'ship 2': DECLINES,
      'refund 1': { ...RETRIED, retry: true },
      'refund 2': { ...RETRIED, retry: true },
    },
    outcomes: Object.fromEntries(
      ['ship 1', 'refund 1'].flatMap((one) =>
        ['ship 2', 'refund 2'].map((two) => [`${one},${two}`, [one, two]]),
      ),
    ),
    run: ({ step }) => Promise.all([1, 2].map((n) => either(step, `ship ${n}`, `refund ${n}`))).then(String),
  },
  'a refused commit, then a refund': {
    steps: { charge: RETRIED, refund: RETRIED },
    refusable: 'ordered',
    outcomes: { ordered: ['charge', 'ordered'], refunded: ['charge', 'refund', 'refunded'] },
    branches: ['ordered', 'refund'],
    async run({ step, commit }) {
      await step('charge');
      try {
        return await commit('ordered');
      } catch {
        await step('refund');
        return commit('refunded');
      }
    },
  },
  'refused writes, then a refund': {
    steps: { charge: RETRIED, stock: { local: true, writes: 'refusable' }, refund: RETRIED },
    outcomes: { ordered: ['charge', 'stock row'], refunded: ['charge', 'refund'] },
    branches: ['stock row', 'refund'],
    async run({ step }) {
      await step('charge');
      return step('stock').then(
        () => 'ordered',
        () => step('refund').then(() => 'refunded'),
      );
    },
  },
  'a catch-all that answers 402': {
    needsHttp: true,
    steps: { charge: RETRIED, receipt: { ...RETRIED, writes: true } },
    outcomes: { paid: ['charge', 'receipt', 'receipt row'], declined: [] },
    run: ({ step }) =>
      step('charge')
        .then(() => step('receipt'))
        .then(
          () => 'paid',
          () => 'declined',
        ),
  },
  'a catch-all that audits and commits its 402': {
    steps: { charge: LOOKED_UP, audit: { local: true } },
    outcomes: { paid: ['charge'], declined: ['declined'] },
    run: ({ step, commit }) =>
      step('charge').then(
        () => 'paid',
        () => step('audit').then(() => commit('declined')),
      ),
  },
  'a failure that leaves an inner step': {
    ...shipOrRefund(LOOKED_UP),
    steps: { charge: RETRIED, parcel: { local: true }, ship: LOOKED_UP, refund: RETRIED },
    async run({ step }) {
      await step('charge');
      return step('parcel', () => step('ship')).then(
        () => 'shipped',
        () => step('refund').then(() => 'refunded'),
      );
    },
  },
  'a retry library around a step with steps inside': {
    ...shipOrRefund(LOOKED_UP),
    steps: {
      parcel: { local: true },
      charge: RETRIED,
      label: { local: true },
      ship: LOOKED_UP,
      refund: RETRIED,
    },
    async run({ step, pause }) {
      await step('charge');
      const pack = () => step('label').then(() => step('ship'));
      return withRetries(() => step('parcel', pack), pause).then(
        () => 'shipped',
        () => step('refund').then(() => 'refunded'),
      );
    },
  },
  'a check before the steps that answers 402': {
    needsHttp: true,
    steps: { stock: { local: true, writes: true }, charge: RETRIED },
    outcomes: { paid: ['stock row', 'charge'], declined: [] },
    async run({ step, check }) {
      if (!(await check())) return 'declined';
      await step('stock');
      await step('charge');
      return 'paid';
    },
  },
  'a 404 that is thrown after the charge': {
    steps: { charge: RETRIED, mail: RETRIED },
    outcomes: { paid: ['charge', 'mail'] },
    async run({ step, check }) {
      await step('charge');
      if (!(await check())) throw Object.assign(new Error('No such template.'), { statusCode: 404 });
      await step('mail');
      return 'paid';
    },
  },
  'a loop with retry: true': payout({ ...RETRIED, retry: true }, async ({ step }) => {
    const errors = [];
    for (const payee of PAYEES) await step(payee).catch((error) => errors.push(error));
    if (errors.length > 0) throw new AggregateError(errors);
  }),
  'steps side by side': payout(RETRIED, ({ step }) => Promise.all(PAYEES.map((payee) => step(payee)))),
  'a pool': payout(RETRIED, ({ step }) => inPool(step, PAYEES)),
  'a retry library for each of several steps': payout(RETRIED, ({ step, pause }) =>
    Promise.all(PAYEES.map((payee) => withRetries(() => step(payee), pause))),
  ),
  'services that ignore keys': {
    steps: { payout: { ...LOOKED_UP, doubles: true }, text: { ...RETRIED, doubles: true, atMostOnce: true } },
    outcomes: { paid: ['payout'] },
    mayStand: ['text'],
    async run({ step, pause }) {
      await Promise.all(['payout', 'text'].map((name) => withRetries(() => step(name), pause)));
      return 'paid';
    },
  },
  'a race': race(DECLINES),
  'a race with writes': race({ ...LOOKED_UP, writes: true }),
  'a step inside a step': {
    steps: { order: RETRIED, ship: DECLINES, refund: RETRIED },
    outcomes: { shipped: ['order', 'ship'], refunded: ['order', 'refund'] },
    branches: ['ship', 'refund'],
    run: ({ step }) =>
      step('order', () =>
        step('ship').then(
          () => 'shipped',
          () => step('refund').then(() => 'refunded'),
        ),
      ),
  },
};

async function inTurn({ step }, ...names) {
  for (const name of names) await step(name);
}

const booking = ({
  book = (given) => inTurn(given, 'seat', 'room', 'charge'),
  givesUp = isDecline,
  refuse = () => 'declined',
  ...rest
}) => ({
  steps: {
    seat: { local: true, writes: 'refusable', undoWrites: true },
    room: { ...RETRIED, undo: 'key', writes: 'refusable', undoWrites: true },
    charge: { ...LOOKED_UP, undo: 'result' },
  },
  refusable: 'booked',
  outcomes: { booked: ['seat row', 'room', 'room row', 'charge', 'booked'], declined: [] },
  mayStand: ['declined'],
  async run(given) {
    try {
      await book(given);
      return await given.commit('booked');
    } catch (error) {
      if (!givesUp(error) && !given.lastTry) throw error;
      await given.rollback();
      return refuse(given);
    }
  },
  ...rest,
});

export const UNDOING = {
  'a booking': booking({}),
  'a booking that gives up at any error': booking({ givesUp: () => true }),
  'a booking that commits its refusal': booking({ refuse: ({ commit }) => commit('declined') }),
  'a booking that throws its refusal': booking({
    needsHttp: true,
    needsErrorHandler: true,
    refuse: () =>
      Promise.reject(Object.assign(new Error('Declined.'), { statusCode: 402, outcome: 'declined' })),
  }),
  'a booking side by side': booking({
    book: ({ step }) => Promise.all(['seat', 'room', 'charge'].map((name) => step(name))),
  }),
  'a booking in a pool': booking({ book: ({ step }) => inPool(step, ['seat', 'room', 'charge']) }),
  'a booking that waits for all to settle': booking({
    async book({ step }) {
      const ended = await Promise.allSettled(['seat', 'room', 'charge'].map((name) => step(name)));
      for (const { reason } of ended) if (reason) throw reason;
    },
    givesUp: () => true,
  }),
  'a booking with a retry library for each step at once': booking({
    book: ({ step, pause }) =>
      Promise.all(['seat', 'room', 'charge'].map((name) => withRetries(() => step(name), pause))),
    givesUp: () => true,
  }),
  'a booking in two chains': booking({
    book: (given) => Promise.all([inTurn(given, 'seat', 'room'), inTurn(given, 'charge')]),
    givesUp: () => true,
  }),
  'a booking with a retry library': booking({
    async book({ step, pause }) {
      for (const name of ['seat', 'room', 'charge']) await withRetries(() => step(name), pause);
    },
    givesUp: () => true,
  }),
  'a booking with a spare card': booking({
    steps: {
      seat: { local: true, writes: 'refusable', undoWrites: true },
      card: { ...LOOKED_UP, undo: 'result' },
      spare: { ...LOOKED_UP, undo: 'result', writes: 'refusable', undoWrites: true },
    },
    outcomes: {
      card: ['seat row', 'card', 'booked'],
      spare: ['seat row', 'spare', 'spare row', 'booked'],
      declined: [],
    },
    branches: ['card', 'spare'],
    async run({ step, commit, rollback }) {
      try {
        await step('seat');
        return await commit(await either(step, 'card', 'spare'), 'booked');
      } catch {
        await rollback();
        return 'declined';
      }
    },
  }),
  // The check is no step, so the next attempt may pass it, and end without calling `rollback`.
  'a booking that one attempt gives up': booking({
    async run({ step, check, rollback, commit }) {
      await inTurn({ step }, 'seat', 'room', 'charge');
      if (await check()) return commit('booked');
      await rollback();
      return 'declined';
    },
  }),
  'a booking that one attempt gives up before its steps': booking({
    async book(given) {
      if (!(await given.check())) throw Object.assign(new Error('Sold out.'), { code: 'declined' });
      await inTurn(given, 'seat', 'room', 'charge');
    },
  }),
  'a booking that swallows the failure of its rollback': booking({
    async run(given) {
      try {
        await inTurn(given, 'seat', 'room', 'charge');
        return await given.commit('booked');
      } catch {
        await given.rollback().catch(() => {});
        return 'declined';
      }
    },
  }),
};

export const HANDLERS = { ...CATCHING, ...GOING_ON, ...UNDOING };

export const ROUTE_STEPS = { apology: RETRIED, deposit: { ...RETRIED, undo: 'key' } };

/** What a route does around a job, with `runJob`. An apology is a branch that no finished job may stand beside. */
export const ROUTES = {
  'passes errors on': ({ runJob }) => runJob(),
  'answers 402 for any error': ({ runJob }) => runJob().catch(() => 'declined'),
  apologises: ({ runJob, step }) => runJob().catch(() => step('apology').then(() => 'declined')),
  async 'takes a deposit'({ runJob, step, rollback }) {
    const results = await Promise.all([runJob(), step('deposit')]).catch((error) => {
      if (error.code !== 'result_unavailable') throw error;
      return ['declined'];
    });
    if (results[0] === 'declined') await rollback();
    return results[0];
  },
  'rolls back': ({ runJob, rollback }) => runJob().catch(() => rollback().then(() => 'declined')),
};
