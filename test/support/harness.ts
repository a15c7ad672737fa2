import { S3Client } from '@aws-sdk/client-s3';
import { jest } from '@jest/globals';
import middy7 from '@middy/core';
import middy4 from 'middy4';
import middy5 from 'middy5';
import middy6 from 'middy6';
import * as standard from '../../src/index.ts';
import * as lite from '../../src/lite.ts';
import { memoryStore } from '../../src/testing.ts';
import { appShell } from './app-shells.ts';
import { lambdaContext } from './events.ts';
import { FULL_MATRIX } from './matrix.ts';

const SHELLS = {
  'Middy 7': (library, handler, options) => middy7(handler).use(library.idempotency(options)),
  'Middy 6': (library, handler, options) => middy6(handler).use(library.idempotency(options)),
  'Middy 5': (library, handler, options) => middy5(handler).use(library.idempotency(options)),
  'Middy 4': (library, handler, options) => middy4(handler).use(library.idempotency(options)),
  wrapper: (library, handler, options) => library.withIdempotency(handler, options),
};

export const created = (run) => ({
  statusCode: 201,
  headers: { Location: `/sales/${run}` },
  body: `{"run":${run}}`,
});

/**
 * `protect(options, handler)` gives a function that sends an event, and counts `runs` and `outcomes`.
 * The handler gets the number of the run first.
 */
function protecting(shell, newStore, newContext) {
  return (options = {}, handler = created) => {
    const send = (event, context = newContext?.()) => wrapped(structuredClone(event), context);
    Object.assign(send, { runs: 0, outcomes: [], store: newStore?.() });
    const wrapped = shell(async (event, context) => handler(++send.runs, event, context), {
      store: send.store,
      onOutcome: (outcome) => send.outcomes.push(outcome),
      ...options,
    });
    // An app reads the environment only once it has `started`.
    return Object.assign(send, { started: wrapped.started });
  };
}

function variant(shell, name, library, newStore) {
  return [
    `${shell}, ${name}`,
    protecting((...args) => SHELLS[shell](library, ...args), newStore, lambdaContext),
  ];
}

function appVariant(framework, host, newStore) {
  const shell = (...args) => appShell(framework, host, ...args);
  const protect = protecting(shell, newStore, host === 'Lambda' ? lambdaContext : undefined);
  return [
    `${framework}, ${host}, ${newStore ? 'memory' : 'default'}`,
    Object.assign(protect, { isApp: true }),
  ];
}

/** In the tests' environment the default entry needs no SDK, so only a given client takes S3's faults through it. */
const throughSdk = {
  withIdempotency: (handler, options) =>
    standard.withIdempotency(handler, {
      s3: new S3Client({ forcePathStyle: true, maxAttempts: 1 }),
      ...options,
    }),
};

const MIDDY_BY_DEFAULT = variant('Middy 7', 'default', standard);
const WRAPPER_WITH_LITE = variant('wrapper', 'lite', lite);
const WRAPPER_IN_MEMORY = variant('wrapper', 'memory', lite, memoryStore);
const FRAMEWORKS = ['Hono', 'Express', 'Fastify', 'fetch'];

const lambdasOnAws = [
  MIDDY_BY_DEFAULT,
  variant('wrapper', 'SDK', throughSdk),
  variant('Middy 7', 'lite', lite),
  WRAPPER_WITH_LITE,
];
const olderMiddies = [6, 5, 4].map((major) => variant(`Middy ${major}`, 'default', standard));
const lambdas = [...lambdasOnAws, ...olderMiddies, WRAPPER_IN_MEMORY];
const appsOnAws = FRAMEWORKS.map((name) => appVariant(name, 'server'));
const appsInMemory = FRAMEWORKS.flatMap((name) => [
  appVariant(name, 'Lambda', memoryStore),
  appVariant(name, 'server', memoryStore),
]);

/** Never shortened, so `npm test` still takes every adapter through test/adapters/every-adapter.test.ts. */
export const EVERY_ADAPTER = [...lambdas, ...appsInMemory];
/** For what depends on the transport, so `npm test` keeps one variant of each. */
export const ON_AWS = FULL_MATRIX ? lambdasOnAws : [MIDDY_BY_DEFAULT, WRAPPER_WITH_LITE];
/** For what is about the shapes of Lambda's events and results. */
export const ON_EVENTS = FULL_MATRIX ? lambdas : [MIDDY_BY_DEFAULT];
export const EVERYWHERE = FULL_MATRIX ? EVERY_ADAPTER : [MIDDY_BY_DEFAULT];
export const ON_AWS_WITH_APPS = FULL_MATRIX ? [...lambdasOnAws, ...appsOnAws] : [MIDDY_BY_DEFAULT];
export const [, inMemory] = WRAPPER_IN_MEMORY;

export function header(response, name) {
  const entries = Object.entries({ ...response.headers, ...response.multiValueHeaders });
  return entries.find(([sent]) => sent.toLowerCase() === name.toLowerCase())?.[1]?.toString();
}

/** Sums an answer up: `201`, `201 replayed` or `409 conflict`. */
export function gist(response) {
  if (header(response, 'Content-Type') === 'application/problem+json') {
    return `${response.statusCode} ${JSON.parse(response.body).code}`;
  }
  return `${response.statusCode}${header(response, 'Idempotent-Replayed') === 'true' ? ' replayed' : ''}`;
}

export const IN_PROGRESS = '409 idempotency_in_progress';
export const UNAVAILABLE = '409 idempotency_response_unavailable';
export const REUSED = '422 idempotency_key_reused';
export const STORE_DOWN = '503 idempotency_store_unavailable';

/** Holds a handler: it awaits `wait()`; the test awaits `reached`, and later calls `open()`. */
export function gate() {
  const reached = Promise.withResolvers();
  const opened = Promise.withResolvers();
  function wait() {
    reached.resolve();
    return opened.promise;
  }
  return { wait, reached: reached.promise, open: opened.resolve };
}

/** Moves `Date.now` forward; timers go on as they were. */
export function skipSeconds(seconds) {
  const before = jest.isMockFunction(Date.now) ? Date.now.getMockImplementation() : Date.now;
  jest.spyOn(Date, 'now').mockImplementation(() => before() + seconds * 1000);
}

/** Sends `event`, whose first run waits at `hold`, and again once the lease has ended. Gives the first's answer. */
export async function overtake(send, event, hold) {
  const first = send(event, {});
  await hold.reached;
  skipSeconds(121);
  await send(event);
  hold.open();
  return first;
}

/** Collects what is logged in each test, and undoes every spy after it. */
export function useLog() {
  const lines = [];
  beforeEach(() => {
    lines.length = 0;
    jest.spyOn(console, 'error').mockImplementation((line) => lines.push(line));
  });
  afterEach(() => jest.restoreAllMocks());
  return lines;
}
