import type { IdempotencyContext, job } from 'idempotency-layer';
import { failing, type Plan } from './contender.ts';

export type Steps = Pick<IdempotencyContext, 'step' | 'rollback' | 'run'>;
export type RunSteps = (context: Steps) => Promise<unknown>;

function neverAsked(): never {
  throw new Error('A first attempt called recover.');
}

/** Runs the plan's steps through any of our interfaces. */
export function stepsOf({ flow, steps, recovers, input }: Plan, makeJob: typeof job): RunSteps {
  const options = recovers ? { recover: neverAsked } : {};
  async function inTurn({ step }: Steps): Promise<void> {
    for (const { name, work } of steps) await step(name, work, options);
  }
  const asJob = makeJob('bench', (_input: unknown, context) => inTurn(context));
  const flows: Record<Plan['flow'], RunSteps> = {
    'in turn': inTurn,
    'at once': ({ step }) => Promise.all(steps.map(({ name, work }) => step(name, work, options))),
    async 'saved failure'({ step }) {
      for (const [place, { name, work }] of steps.entries())
        await (place === 0 ? step(name, failing(work), options).catch(() => {}) : step(name, work, options));
    },
    async rollback({ step, rollback }) {
      for (const { name, work } of steps) await step(name, work, { ...options, undo: work });
      await rollback();
    },
    job: ({ run }) => run(asJob, input()),
  };
  return flows[flow];
}
