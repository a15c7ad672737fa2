import { finisher, job } from 'idempotency-layer';
import { restEvent } from '../../support/events.ts';
import { contextFor, optionsFor, SHELLS } from '../shells.ts';
import { PROGRAMS } from './programs.ts';

/** Sends a client's request, a pass or a wake-up, and sets its `answer`. `wakeUps` are those sent so far. */
export function send(request, network, scenario, judge, wakeUps) {
  const program = PROGRAMS[scenario.program];
  const versions = Object.values(program.versions);
  const faults = [...(request.faults ?? [])];
  const pause = () => network.pause(request);

  async function call(effect) {
    const fault = faults.shift();
    const value = fault === 'fails before' ? undefined : effect();
    await pause();
    if (fault) throw new Error('The service did not answer.');
    return value;
  }

  const told = (doing) =>
    doing.catch((error) => {
      judge.stepThrew(request, error);
      throw error;
    });

  function toolsOf(given) {
    function step(name, { service = name, local, inside, recover, undo, ...options } = {}) {
      const wasOvertaken = judge.isOvertaken(request, given.id);
      function work(key) {
        // If a renewal's reply is held up, the attempt may be overtaken without a way to know it.
        const hasLapsed = judge.isOvertaken(request, given.id) && !request.hasJustRenewed;
        if (wasOvertaken || hasLapsed) judge.startedWhenOvertaken(request, name);
        return call(() => judge.work(request, service, key) ?? key);
      }
      const undoing = (_result, { key, undoKey }) =>
        call(() => judge.lookUp(key) && judge.undo(request, service, undoKey));
      return told(
        given.step(name, inside ?? (local ? () => pause() : work), {
          ...options,
          keySeconds: local ? Infinity : undefined,
          recover: recover ? (key) => call(() => judge.lookUp(key)) : undefined,
          undo: undo ? undoing : undefined,
        }),
      );
    }
    return {
      step,
      isDone: judge.isDone,
      check: () => pause().then(() => !faults.shift()),
      rollback: () => told(given.rollback()),
      run: (name) => told(given.run(jobs[name], 1)),
      start: (name) => told(given.start(jobs[name], 1)),
    };
  }

  const jobs = Object.fromEntries(
    Object.entries(program.jobs ?? {}).map(([name, code]) => [
      name,
      // Ordinary failures must not park it, since giving up is not what this model is about.
      job(name, (_input, given) => code(toolsOf(given)), { retrySeconds: 30 * 86_400 }),
    ]),
  );
  async function route(_event, { idempotency }) {
    await versions[request.version % versions.length](toolsOf(idempotency)).finally(() => {
      request.hasEnded = true;
    });
    return { statusCode: 201, body: '{}' };
  }

  const options = { ...optionsFor(request), ttlSeconds: 30 * 86_400, wake: (event) => wakeUps.push(event) };
  const event = wakeUps[request.woken];
  if (event) judge.seen.add('a woken job');
  const answering = request.isFinisher
    ? finisher(Object.values(jobs), options)(event, contextFor(request))
    : SHELLS[request.shell](route, options, () => ({ statusCode: 500 }))(
        restEvent({ key: 'key', body: '{}' }),
        contextFor(request),
      );
  answering.catch(({ message }) => ({ message })).then((answer) => Object.assign(request, { answer }));
}
