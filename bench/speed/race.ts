import { bundle, type Contender, type Rig, startWorker } from './processes.ts';
import { type Figures, KB } from './report.ts';
import { type Case, scenarioOf } from './scenario.ts';

/** A contender that takes every case through an interface, or with an option, of its own. */
export interface Variant extends Partial<Pick<Case, 'shell' | 'option'>> {
  readonly name: string;
  readonly contender: Contender;
}
export type Entrant = Contender | Variant;

/** CPU µs for one call, by entrant: the mean of `count` calls, so that collections count in full. */
export type Measure = (each: Case, count: number, only?: readonly string[]) => Promise<Figures>;

/** A machine's speed drifts by a third within seconds, so a turn must be much shorter than that. */
const MOST_ROUNDS = 100;
/** Before a process's first figure. Most Lambda processes are young, and V8 is still compiling their code. */
const MOST_WARM_UP_CALLS = 500;
/** Of those, a row's own, where one process serves many rows. A row of fewer calls runs twice. */
const ROW_WARM_UP_CALLS = 150;
/** Left for the calls that check a contender, and for those that store what it will replay. */
const SPARE_CALLS = 40;

/** A call costs about as much as this many bytes of body. */
const CALL_BYTES = 60 * KB;

/** How many calls take the same time, whatever their size. */
export function callsFor({ request, response }: Case, bytes: number): number {
  return Math.ceil(bytes / (CALL_BYTES + request[1] + response[1]));
}

/** Gives `use` one warm process for each entrant. They take short turns, so that a slow moment falls on all. */
export async function race<T>(
  rig: Rig,
  entrants: readonly Entrant[],
  use: (measure: Measure) => Promise<T>,
  warmUp: readonly Case[] = [],
): Promise<T> {
  const rowWarmUpCalls = warmUp.length > 0 ? ROW_WARM_UP_CALLS : MOST_WARM_UP_CALLS - SPARE_CALLS;
  const sharedWarmUpCalls = MOST_WARM_UP_CALLS - SPARE_CALLS - rowWarmUpCalls;
  const named = entrants.map(
    (each): Variant => (typeof each === 'string' ? { name: each, contender: each } : each),
  );
  await bundle(
    rig,
    named.map(({ contender }) => contender),
  );
  const workers = named.map((entrant) => ({ ...entrant, ...startWorker(rig, entrant.contender) }));
  const scaled = (count: number): number => Math.ceil(count * rig.effort);

  async function prepare(running: typeof workers, each: Case, count: number): Promise<void> {
    rig.table.clear();
    const scenario = scenarioOf(each);
    // One by one, or a call of many steps would share the core until it passed its deadline.
    for (const { ask, contender, shell = each.shell, option = each.option } of running) {
      const stores = !contender.startsWith('apps/bare');
      const path = stores ? each.path : 'first call';
      await ask({
        scenario: { ...scenario, shell, option, path },
        count,
        check: stores && path !== 'no key',
      });
    }
  }

  const measure: Measure = async (each, count, only) => {
    const running = workers.filter(({ name }) => only?.includes(name) ?? true);
    await prepare(running, each, Math.min(scaled(count), rowWarmUpCalls));
    const rounds = Math.min(MOST_ROUNDS, Math.ceil(Math.sqrt(scaled(count) * 4)), scaled(count));
    const turn = Math.round(scaled(count) / rounds);
    const figures: Figures = {};
    for (let round = 0; round < rounds; round += 1) {
      // No one always follows the same process, and no one follows itself, with its caches still warm.
      const order = round % 2 ? [...running.slice(0, 1), ...running.slice(1).reverse()] : running;
      for (const { name, ask } of order)
        figures[name] = (figures[name] ?? 0) + (await ask({ count: turn })).cpuUs / rounds;
    }
    return figures;
  };

  try {
    for (const each of warmUp) await prepare(workers, each, Math.floor(sharedWarmUpCalls / warmUp.length));
    return await use(measure);
  } finally {
    for (const { stop } of workers) stop();
  }
}

/** The figures of one row in each of `races` races, every one in new processes, as on Lambda. */
export async function repeated(
  rig: Rig,
  entrants: readonly Entrant[],
  each: Case,
  count: number,
  races: number,
): Promise<Figures[]> {
  const results: Figures[] = [];
  while (results.length < races) results.push(await race(rig, entrants, (measure) => measure(each, count)));
  return results;
}
