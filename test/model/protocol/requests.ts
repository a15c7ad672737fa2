import { restEvent } from '../../support/events.ts';
import { contextFor, optionsFor, SHELLS } from '../shells.ts';
import { put } from '../table.ts';
import { TTL_MS } from './scenarios.ts';

/** Every response, result and write names the request that made it. */
const response = (statusCode, name, more) => ({ statusCode, body: JSON.stringify({ name, ...more }) });
const entry = (name, kind) => put({ name, kind });

async function fail() {
  throw new Error('The handler failed.');
}

const ENDINGS = {
  returns: (name) => response(201, name),
  throws: fail,
  'answers 503': (name) => response(503, name),
  commits: (_name, commit) => commit(),
  'commits, then throws': (_name, commit) => commit().then(fail),
  'commits, then edits': (name, commit) =>
    commit().then(() => response(201, name, { committed: true, edited: true })),
  'commits, or else returns': (name, commit) => commit().catch(() => response(402, name)),
  'commits, or else commits again': (_name, commit) => commit().catch(commit),
};

/** Sends one request through a public shell, and notes on `request` all that an observer could see of it. */
export function send(request, { pause, judge }) {
  const { name, shell, differsIn } = request;
  Object.assign(request, { busy: 0, openSteps: 0, ran: new Set(), results: new Map(), errors: new Map() });

  async function whileBusy(work) {
    request.busy += 1;
    await work().finally(() => {
      request.busy -= 1;
    });
  }

  function noting(what, doing) {
    doing.then(
      (result) => request.results.set(what, result),
      (error) => request.errors.set(what, error.code),
    );
    return doing;
  }

  const STEP_OPTIONS = {
    writes: { writes: () => entry(name, 'writes') },
    asks: { recover: () => pause().then(() => judge.whoRan(request, 'asks')) },
    'at most once': { atMostOnce: true },
  };

  function startStep({ step }, plan) {
    async function work() {
      request.ran.add(plan.name);
      await whileBusy(pause);
      return plan.throws ? fail() : name;
    }
    judge.reachedOutside(request);
    request.openSteps += 1;
    return noting(plan.name, step(plan.name, work, STEP_OPTIONS[plan.name])).finally(() => {
      // The answer takes a few microtasks, and a step that ends during those was open when it was given.
      process.nextTick(() => {
        request.openSteps -= 1;
      });
    });
  }

  async function handler(_event, { idempotency: given }) {
    judge.handlerBegan(request);
    await whileBusy(async () => {
      if (request.derivesKey) judge.reachedOutside(request, given.derivedKey('charge'));
      const started = [];
      for (const plan of request.steps) {
        const doing = startStep(given, plan);
        const caught = doing.catch(() => {});
        if (plan.handler !== 'forgets') started.push(plan.handler === 'catches' ? caught : doing);
        if (plan.handler === 'awaits' || plan.handler === 'catches') await Promise.all(started);
      }
      await Promise.all(started);
      await pause();
    });
    const committed = response(201, name, { committed: true });
    return ENDINGS[request.ending](name, () =>
      noting('commit', given.commit(committed, entry(name, 'commit'))),
    );
  }

  const options = { ...optionsFor(request), ttlSeconds: TTL_MS / 1000 };
  const event = restEvent({
    key: 'key',
    body: differsIn === 'body' ? '{"amount":2}' : '{"amount":1}',
    headers: { 'X-Tenant-Id': differsIn === 'access' ? 'other' : 'usual' },
  });
  SHELLS[shell](handler, options, () => response(400, name))(event, contextFor(request))
    .then(({ statusCode, body }) => ({ ...JSON.parse(body), isFault: statusCode >= 500 }))
    .catch((error) => ({ code: error.code, isFault: true }))
    .then((answer) => Object.assign(request, { answer, leftStepsOpen: request.openSteps > 0 }));
}
