import { createTable } from '../table.ts';
import { createWorld } from '../world.ts';
import { createJudge } from './guarantees.ts';
import { HANDLERS } from './handlers.ts';
import { send } from './requests.ts';
import { LONGEST_PAUSE_MS } from './scenarios.ts';

/** One to find what a dead attempt did, one to finish, and one to count what is left. */
const CLOSING_PASSES = 3;

/** Says which guarantees broke, which kinds of event were `seen`, and the `story` of it all. */
export async function play(scenario, flaw) {
  const requests = [];
  const judge = createJudge(scenario, requests);
  const world = createWorld(scenario, {
    table: createTable(scenario, flaw),
    requests,
    judge,
    send: (request, network) => send(request, network, scenario, judge),
  });
  const mend = flaw?.mutate?.();
  try {
    await world.play();
    let pass;
    for (let left = CLOSING_PASSES; left > 0 && judge.hasOpenJob(); left--)
      pass = await world.sendLast({ isFinisher: true, isUndisturbed: true }, LONGEST_PAUSE_MS);
    judge.finisherEnded(pass);
    // An answer beside a running step is refused, and only the next retry finds that step finished.
    if (HANDLERS[scenario.handler].outrunsStep) await world.sendLast({ shell: 'wrapper' });
    await world.sendLast({ shell: 'wrapper' });
    judge.retryEnded();
    judge.scenarioEnded(await world.sendLast({ shell: 'wrapper' }));
  } finally {
    mend?.();
  }
  return judge;
}
