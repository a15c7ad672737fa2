import * as fc from 'fast-check';
import { FULL_MATRIX } from '../support/matrix.ts';

const SEARCH_MS_PER_RUN = 200;
const FLAW_RUNS = 5000;
const BATCH = 100;

/** Set MODEL_SEED and MODEL_RUNS to look further. A full search must come to each of the `rareEvents`. */
export function testGuarantees(title, { scenarios, play, quickRuns, fullRuns, rareEvents = [] }) {
  const seed = Number(process.env.MODEL_SEED ?? 1);
  const numRuns = Number(process.env.MODEL_RUNS ?? (FULL_MATRIX ? fullRuns : quickRuns));
  const missed = new Set(rareEvents);
  const holds = fc.asyncProperty(scenarios, async (scenario) => {
    const {
      broken,
      seen = [],
      story = [],
      title = scenario.handler ?? scenario.program,
    } = await play(scenario);
    for (const event of seen) missed.delete(event);
    const breaches = [...broken].map(([guarantee, detail]) => `Broken: ${guarantee} (${detail})`);
    if (breaches.length > 0) throw new Error([title, ...breaches, ...story].join('\n'));
  });
  async function search() {
    // The error tells the shrunk scenario better than fast-check's dump of its moves would.
    await fc.assert(holds, { seed, numRuns }).catch((error) => Promise.reject(error.cause ?? error));
    if (numRuns >= fullRuns) expect([...missed]).toEqual([]);
  }
  test(title, search, 60_000 + numRuns * SEARCH_MS_PER_RUN);
}

/** Shows that each guarantee can fail. Some flaws take hundreds of scenarios, so `npm test` tries only the first. */
export function testFlaws(flaws, { scenarios, play }) {
  const batches = [];

  async function firstToBreak(flaw) {
    for (let seed = 0; seed < FLAW_RUNS / BATCH; seed++) {
      batches[seed] ??= await fc.sample(scenarios, { seed, numRuns: BATCH });
      for (const scenario of batches[seed])
        if ((await play(scenario, flaw)).broken.has(flaw.breaks)) return scenario;
    }
  }

  test.each((FULL_MATRIX ? flaws : flaws.slice(0, 1)).map((flaw) => [flaw.title, flaw.breaks, flaw]))(
    'the model catches %s, as a breach of: %s',
    async (_title, breaks, flaw) => {
      const scenario = await firstToBreak(flaw);
      expect(scenario).toBeDefined();
      // The flaw is the cause, and not the scenario.
      expect((await play(scenario)).broken.get(breaks)).toBeUndefined();
    },
    FLAW_RUNS * SEARCH_MS_PER_RUN,
  );
}
