/**
 * Programs that are deployed anew while an operation is unfinished. Each of its `versions` is the route's code, and
 * `jobs` has its jobs' code. `effects` happen once each, unless the program gives up and undoes them. `mayStand`
 * happen at most once. Only one that `mayExpire` has a step or an undo that nothing but its key protects.
 *
 * `step(name, options)` calls the service of that name, or the one that `service` names. With `inside`, its
 * work is that function. A `local` step has no effect, and says so with `keySeconds: Infinity`.
 */
const UNDONE = { undo: true };
const SAFE = { undo: true, recover: true };
const PAYEES = ['ann', 'bob', 'cat', 'dan'];

const inTurn =
  (...steps) =>
  async ({ step }) => {
    for (const [name, options] of steps) await step(name, options);
  };

function booking(options) {
  const [room, charge, ticket] = [
    ['room', options],
    ['charge', options],
    ['ticket', { recover: options.recover }],
  ];
  return {
    effects: ['charge', 'ticket'],
    mayStand: ['room', 'check'],
    versions: {
      usual: inTurn(room, charge, ticket),
      'a step renamed': inTurn(room, ['pay', { ...options, service: 'charge' }], ticket),
      'a step added': inTurn(['check', { ...options, undo: false, added: true }], room, charge, ticket),
      'a step added without saying so': inTurn(['check', { ...options, undo: false }], room, charge, ticket),
      'a step dropped': inTurn(charge, ticket),
    },
  };
}

async function withRetries(work) {
  return work().catch(work).catch(work);
}

const ordinary = (usual, effects = PAYEES, mayStand = []) => ({
  isOrdinary: true,
  effects,
  mayStand,
  versions: { usual },
});

export const PROGRAMS = {
  'a booking that relies on keys': { ...booking(UNDONE), mayExpire: true },
  'a booking with recover': booking(SAFE),
  'plain steps': {
    effects: ['charge', 'ticket'],
    mayExpire: true,
    versions: { usual: inTurn(['charge'], ['ticket']) },
  },
  'a check that throws inside an outer step': {
    effects: ['charge'],
    mayExpire: true,
    versions: {
      usual: ({ step, check }) =>
        step('pay', {
          inside: () =>
            check().then((isSound) => (isSound ? step('charge') : Promise.reject(new Error('No stock.')))),
        }),
    },
  },
  'a check that throws before the steps': {
    effects: ['charge'],
    mayExpire: true,
    versions: {
      async usual({ step, check }) {
        if (!(await check())) throw new Error('The stock could not be read.');
        await step('charge');
      },
    },
  },
  'a loop with retry: true that relies on keys': {
    effects: PAYEES,
    mayExpire: true,
    versions: {
      async usual({ step }) {
        const errors = [];
        for (const payee of PAYEES) await step(payee, { retry: true }).catch((error) => errors.push(error));
        if (errors.length > 0) throw errors[0];
      },
    },
  },
  'a booking that is given up': {
    effects: [],
    mayExpire: true,
    versions: { usual: (given) => inTurn(['room', SAFE], ['charge', SAFE])(given).then(given.rollback) },
  },
  'a job that is renamed': {
    effects: ['charge', 'ticket'],
    mayExpire: true,
    jobs: {
      order: inTurn(['charge', UNDONE], ['ticket']),
      placeOrder: inTurn(['charge', UNDONE], ['ticket']),
    },
    versions: { usual: ({ run }) => run('order'), 'the job renamed': ({ run }) => run('placeOrder') },
  },
  'a started job, or a refund if a check fails': {
    effects: ['charge', 'ticket'],
    mayExpire: true,
    jobs: { issue: inTurn(['ticket', { recover: true }]) },
    versions: {
      async usual({ step, check, start, rollback }) {
        await step('charge', SAFE);
        const isSound = await check();
        if (isSound) await start('issue');
        if (!isSound || !(await check())) await rollback();
      },
    },
  },

  'a pool': ordinary(({ step }) => {
    const left = [...PAYEES];
    async function worker() {
      for (let payee = left.shift(); payee; payee = left.shift()) {
        await step(`price ${payee}`, { local: true });
        await step(payee, SAFE);
      }
    }
    return Promise.all([worker(), worker()]);
  }),
  'a retry library': ordinary(({ step }) =>
    Promise.all(PAYEES.map((payee) => withRetries(() => step(payee, SAFE)))),
  ),
  'an optional step': ordinary(
    async ({ step }) => {
      await step('promo', { retry: true, recover: true }).then(
        () => step('discount', { local: true }),
        () => {},
      );
      await inTurn(['charge', SAFE], ['ticket', SAFE])({ step });
    },
    ['charge', 'ticket'],
    ['promo'],
  ),
  'a loop over what is left': ordinary(async ({ step, isDone }) => {
    for (const payee of PAYEES.filter((name) => !isDone(name))) await step(payee, { recover: true });
  }),
  'a step that only some attempts call': ordinary(
    async ({ step, check }) => {
      if (!(await check())) await step('alert', { local: true, added: true });
      await inTurn(['charge', SAFE], ['ticket', SAFE])({ step });
    },
    ['charge', 'ticket'],
  ),
  'jobs that are started': {
    ...ordinary(({ start }) => Promise.all(PAYEES.slice(0, 2).map(start)), PAYEES.slice(0, 2)),
    jobs: Object.fromEntries(PAYEES.map((payee) => [payee, inTurn([payee, { recover: true }])])),
  },
};
