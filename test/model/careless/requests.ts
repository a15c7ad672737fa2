import { finisher, job } from 'idempotency-layer';
import { restEvent } from '../../support/events.ts';
import { contextFor, optionsFor, SHELLS } from '../shells.ts';
import { put } from '../table.ts';
import { RETRY_MS } from './scenarios.ts';

const MONTH_SECONDS = 30 * 86_400;
const AsyncFunction = (async () => {}).constructor;

/** Sends a client's request or a finisher's pass, and sets its `answer`. */
export function send(request, network, { mustEnd }, source, judge) {
  for (const list of ['faults', 'reads', 'refusals']) request[list] = [...(request[list] ?? [])];
  request.isRefused = ({ step }) => step !== undefined && request.refusals.shift();
  const { providers, knowledge } = judge;
  const pause = () => network.pause(request);

  /** What the program's code can call. */
  function toolsOf(caller, given, shape) {
    function step(name, { ownKey, recover, undo, writes, atMostOnce, retry } = {}, inside) {
      const callProvider = ownKey
        ? () => providers.work(caller, name, `the id of ${name}`)
        : (key) => providers.work(caller, name, key);
      const work = inside
        ? (key) => knowledge.inside(caller, name, () => inside(key)).then(Boolean)
        : callProvider;
      return judge.called(caller, name, () =>
        given.step(name, work, {
          atMostOnce,
          retry,
          recover: recover && ((key) => providers.lookUp(caller, name, key)),
          undo: undo && (() => providers.undo(caller, name)),
          writes: writes && (() => put({ step: name })),
        }),
      );
    }
    const threeTries = (code) => code().catch(code).catch(code);
    return {
      step,
      threeTries,
      job: theJob,
      lastTry: given.lastTry,
      run: () => judge.called(caller, 'job', () => given.run(theJob, 1)),
      start: () => judge.called(caller, 'job', () => given.start(theJob, 1)),
      rollback: () => judge.rollingBack(caller, given.rollback),
      commit: (status) =>
        given.commit(shape(status), put({ ending: judge.answering(caller, status) })).then(() => status),
      readsTrue: () => pause().then(() => request.reads.shift() ?? false),
      async losesToTimer(code) {
        const noteLoss = knowledge.racing(caller);
        const hasLost = await Promise.race([code().then(() => false), pause().then(() => true)]);
        if (hasLost) noteLoss();
        return hasLost;
      },
      callProvider: (name, key) => knowledge.callingItself(name, () => providers.work(caller, name, key)),
      forget: (code) => void code().catch(() => {}),
      isDecline: (error) => error.isDecline || error.name === 'TransactionCanceledException',
      httpError(statusCode, inStep) {
        if (statusCode < 500) providers.deny(inStep);
        return Object.assign(new Error('The handler threw.'), { statusCode });
      },
    };
  }

  function attempt(kind, given, shape) {
    const caller = judge.began({ request, network, kind });
    const tools = toolsOf(caller, given, shape);
    return new AsyncFunction(`{ ${Object.keys(tools)} }`, source[kind])(tools).then(
      (status = 201) => {
        caller.ending = judge.answering(caller, status);
        return shape(status);
      },
      (error) => {
        caller.ending = judge.answering(caller, 'an error');
        throw error;
      },
    );
  }

  // A job that is stuck after its last try waits for a person, so one that must end never comes to that.
  const retrySeconds = mustEnd ? MONTH_SECONDS : RETRY_MS / 1000;
  const theJob = job('job', (_input, given) => attempt('job', given, Number), { retrySeconds });
  const route = (_event, { idempotency }) =>
    attempt('route', idempotency, (statusCode) => ({ statusCode, body: '{}' }));
  const options = { ...optionsFor(request), ttlSeconds: MONTH_SECONDS };
  const answerTo = ({ statusCode = 500 }) => ({ statusCode, body: '{}' });

  const answering = request.isFinisher
    ? finisher([theJob], options)({}, contextFor(request))
    : SHELLS[request.shell](
        route,
        options,
        answerTo,
      )(restEvent({ key: 'key', body: '{}' }), contextFor(request)).then(answerOf);
  answering
    .catch(({ code, message }) => ({ code, message }))
    .then((answer) => judge.answered(Object.assign(request, { answer })));
}

/** An answer of the handler's is final if a client that keeps to the rules would not ask again. */
function answerOf({ statusCode, headers = {}, body }) {
  const { code } = JSON.parse(body);
  const asksRetry = statusCode >= 500 || Object.keys(headers).some((name) => /^retry-after$/i.test(name));
  return { statusCode, code, isFinal: !asksRetry && !code };
}
