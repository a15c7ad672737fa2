import type { Store } from '../../../../src/core/record/store.ts';
import { idempotency as forExpress } from '../../../../src/express.ts';
import { idempotency as forFastify } from '../../../../src/fastify.ts';
import { withIdempotency } from '../../../../src/fetch.ts';
import { idempotency as forHono } from '../../../../src/hono.ts';
import { job } from '../../../../src/lite.ts';
import type { Plan } from '../contender.ts';
import { stepsOf } from '../flows.ts';
import { optionsFor } from '../options.ts';
import type { Middleware } from './app.ts';

/** Without `newStore`, records go to DynamoDB. */
export function ourMiddleware(newStore?: () => Store): Middleware {
  const options = (plan: Plan) => ({ ...optionsFor(plan), store: newStore?.(), scope: () => 'caller' });
  return {
    hono: (app, plan) => app.use(forHono(options(plan))),
    fetch: (route, plan) => withIdempotency(route, options(plan)),
    express: (app, plan) => app.use(forExpress(options(plan))),
    fastify: (app, plan) => app.register(forFastify, options(plan)),
    steps: (plan) => stepsOf(plan, job),
  };
}
