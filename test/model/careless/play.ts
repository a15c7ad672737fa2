import { createTable } from '../table.ts';
import { createWorld } from '../world.ts';
import { createJudge } from './guarantees.ts';
import { send } from './requests.ts';
import { sourceOf } from './source.ts';

const LONGEST_PAUSE_MS = 900_000;
/** One may only find out what an earlier attempt did. */
const CLOSING_TRIES = 2;

/** Says which guarantees broke, which kinds of event were `seen`, and the `story` of it all. */
export async function play(scenario, flaw) {
  const source = sourceOf(scenario.program);
  const requests = [];
  const world = createWorld(scenario, {
    table: createTable(scenario, flaw),
    requests,
    judge: { storeCalled: (...given) => judge.storeCalled(...given) },
    send(request, network) {
      request.isFinisher &&= judge.hasOpenJob();
      request.shell = scenario.usesOnce ? 'once' : (request.shell ?? 'wrapper');
      send(request, network, scenario, source, judge);
    },
  });
  const judge = createJudge(source, scenario, requests);
  const mend = flaw?.mutate?.();
  try {
    await world.play();
    for (let left = CLOSING_TRIES; left > 0 && !judge.hasEnded(); left--) {
      await world.sendLast({});
      if (judge.hasOpenJob()) await world.sendLast({ isFinisher: true }, LONGEST_PAUSE_MS);
    }
    judge.scenarioEnded(scenario.mustEnd);
  } finally {
    mend?.();
  }
  return { ...judge, title: source.text };
}
