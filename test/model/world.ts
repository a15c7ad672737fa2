import { jest } from '@jest/globals';
import { LEASE_MS } from './moves.ts';
import { createNetwork } from './network.ts';
import { owningTimers, settled } from './timers.ts';

/** Not on a whole second, because the TTL attribute is rounded to one. */
const START = Date.UTC(2030, 0, 1, 0, 0, 0, 500);
/** The longest first back-off, so that a failed call is tried again at once. */
const BACKOFF_MS = 25;
const SLICE_MS = 2000;
/** A flawed store may keep a request going for ever. */
const MAX_TICKS = 1000;

/**
 * Makes a scenario's moves against the real engine, on fake timers. `send` starts a request, which has a `store`
 * of its own, and sets its `answer` in the end. `judge` is told of each call to the store, timer and move.
 */
export function createWorld(scenario, { table, requests, judge, send }) {
  jest.clearAllTimers();
  jest.setSystemTime(START);
  const network = createNetwork();
  const unanswered = () => requests.filter(({ answer, crashed }) => !answer && !crashed);
  let callsSent = 0;

  /** One request's connection to the table. */
  function storeFor(request) {
    function call(method, args) {
      const [sent, signal] = [{ request, order: ++callsSent }, args.at(-1)];
      request.lastCalledAt = Date.now();
      const reply = network.send(request, signal, async () => {
        const { result, ...change } = await table.apply(method, args, request);
        judge.storeCalled(sent, change);
        return result;
      });
      // A call that has been given up on may still arrive, but its reply teaches the request nothing.
      reply.then(() => signal.aborted || judge.replyRead?.(sent)).catch(() => {});
      return reply;
    }
    const methods = ['read', 'create', 'replace', 'remove', 'transact'];
    return {
      ...Object.fromEntries(methods.map((name) => [name, (...args) => call(name, args)])),
      findJobs: async (query) => table.findJobs(query, request.indexLag),
    };
  }

  async function tick(...entries) {
    for (const entry of entries) if (entry) await network.tick(entry);
    await settled();
    judge.moveEnded?.();
  }

  /** From here on these requests may miss a renewal through no fault of the engine's. */
  function hinder(...hindered) {
    for (const request of hindered) request.wasHindered = true;
  }

  const MOVES = {
    request(plan) {
      const request = { ...plan, name: `request ${requests.length + 1}`, sentAt: Date.now() };
      request.store = storeFor(request);
      requests.push(request);
      function mayFire() {
        judge.timerFired?.(request);
        return !request.crashed;
      }
      owningTimers(mayFire, () => send(request, network));
    },
    tick: ({ pick }) => tick(choose(network.waiting(), pick)),
    land: ({ pick }) => tick(choose(network.abandoned(), pick)),
    async sprint({ pick, ticks, takes = 'the newest' }) {
      const runner = choose(requests, pick);
      const awaited = () => network.awaited().filter(({ request }) => request === runner);
      for (let left = ticks; left > 0 && awaited().length > 0; left--) await tick(...TAKES[takes](awaited()));
    },
    async fail({ pick, lingers }) {
      const call = choose(network.awaited().filter(isCall), pick);
      if (!call) return;
      hinder(call.request);
      network.fail(call, lingers);
      await settled();
      jest.advanceTimersByTime(BACKOFF_MS);
    },
    crash({ pick }) {
      const request = choose(unanswered(), pick);
      if (request) network.crash(Object.assign(request, { crashed: true, wasHindered: true }));
    },
    wait({ ms }) {
      hinder(...requests);
      jest.advanceTimersByTime(ms);
    },
    async workOn({ ms }) {
      for (let left = ms; left >= 0; left -= SLICE_MS) {
        for (let ticks = MAX_TICKS; ticks > 0 && network.awaited().some(isCall); ticks--)
          await tick(network.awaited().find(isCall));
        if (left > 0) jest.advanceTimersByTime(SLICE_MS);
        await tick();
      }
    },
    jump({ ms }) {
      if (ms > 0) hinder(...requests);
      jest.setSystemTime(Date.now() + ms);
    },
    /** No process lives for days, so all that still run die first. */
    sleep({ ms }) {
      for (const request of requests) network.crash(Object.assign(request, { crashed: true }));
      jest.setSystemTime(Date.now() + ms);
    },
    expire: table.expire,
    finish,
  };

  async function make(move) {
    await MOVES[move.type](move);
    await tick();
  }

  /** The faults are over: all that still waits goes through. */
  async function finish() {
    for (let left = MAX_TICKS; left > 0; left--) {
      if (network.waiting().length > 0) await tick(network.waiting().at(scenario.endsOldestFirst ? 0 : -1));
      else if (jest.getTimerCount() === 0) return;
      else {
        jest.advanceTimersToNextTimer();
        await tick();
      }
    }
  }

  return {
    async play() {
      for (const move of scenario.moves) await make(move);
      await finish();
    },
    /** Sends a request to a healthy store, a lease or `afterMs` after everything else, and sees it to its end. */
    async sendLast(plan, afterMs = 0) {
      const leaseEnds = requests.map(({ lastCalledAt = 0 }) => lastCalledAt + LEASE_MS);
      jest.setSystemTime(Math.max(Date.now() + afterMs, ...leaseEnds));
      await make({ type: 'request', hasDeadline: true, ...plan });
      await finish();
      return requests.at(-1);
    },
  };
}

/** Which of the things that a request waits for come next. */
const TAKES = {
  'the newest': (awaited) => awaited.slice(-1),
  'the oldest': (awaited) => awaited.slice(0, 1),
  'outside calls first': (awaited) => [awaited.find((entry) => !isCall(entry)) ?? awaited[0]],
  'all at once': (awaited) => awaited,
};

function isCall({ reject }) {
  return reject !== undefined;
}

/** Counts from the newest. */
function choose(list, pick) {
  return list.at(-1 - (pick % list.length));
}
