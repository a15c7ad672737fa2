import { configure as serverlessExpress } from '@codegenie/serverless-express';
import awsLambdaFastify from '@fastify/aws-lambda';
import { handle } from '@hono/aws-lambda';
import type { APIGatewayProxyEvent } from 'aws-lambda';
import express, { type Express, type Request as ExpressRequest } from 'express';
import fastify, { type FastifyInstance } from 'fastify';
import { Hono } from 'hono';
import { CONTEXT } from '../../events.ts';
import { type Framework, type Handler, MAX_BODY_BYTES, type Plan, type Protect } from '../contender.ts';
import type { RunSteps, Steps } from '../flows.ts';

type FetchRoute = (request: Request, idempotency?: unknown) => Promise<Response>;

/** How a contender adds itself to an app, before the route. */
export interface Middleware {
  hono?(app: Hono, plan: Plan): void;
  fetch?(route: FetchRoute, plan: Plan): FetchRoute;
  express?(app: Express, plan: Plan): void;
  fastify?(app: FastifyInstance, plan: Plan): void;
  /** For a middleware that calls the route on a replay too. */
  hasAnswered?(request: ExpressRequest): boolean;
  steps?(plan: Plan): RunSteps;
}

/** `request` is whatever holds `idempotency` in the framework. */
type Answer = (request: () => object) => Promise<string>;

const JSON_TYPE = 'application/json';

/** One route, which has its JSON body parsed and sends the handler's text, under the framework's Lambda adapter. */
const APPS: Record<Framework, (answer: Answer, middleware: Middleware, plan: Plan) => unknown> = {
  Hono(answer, middleware, plan) {
    const app = new Hono();
    middleware.hono?.(app, plan);
    app.post('/invoices', async (c) => {
      await c.req.json();
      return c.body(await answer(() => c.var), 201, { 'Content-Type': JSON_TYPE });
    });
    return handle(app);
  },
  /** Inside Hono too, so that the two differ only in how they are protected. */
  fetch(answer, middleware, plan) {
    const route: FetchRoute = async (request, idempotency) => {
      await request.json();
      const body = await answer(() => ({ idempotency }));
      return new Response(body, { status: 201, headers: { 'Content-Type': JSON_TYPE } });
    };
    const create = middleware.fetch?.(route, plan) ?? route;
    return handle(new Hono().post('/invoices', (c) => create(c.req.raw)));
  },
  Express(answer, middleware, plan) {
    const app = express().use(express.json({ limit: MAX_BODY_BYTES }));
    middleware.express?.(app, plan);
    app.post('/invoices', async (request, response) => {
      if (middleware.hasAnswered?.(request)) return;
      response
        .status(201)
        .type(JSON_TYPE)
        .send(await answer(() => request));
    });
    return serverlessExpress({ app });
  },
  Fastify(answer, middleware, plan) {
    const app = fastify({ bodyLimit: MAX_BODY_BYTES });
    middleware.fastify?.(app, plan);
    app.post('/invoices', async (request, reply) => {
      reply.code(201).type(JSON_TYPE);
      return answer(() => request);
    });
    return awsLambdaFastify(app);
  },
};

export function appsWith(middleware: Middleware): Protect {
  return (handler, { shell, ...plan }) => {
    const runSteps = plan.steps.length > 0 ? middleware.steps?.(plan) : undefined;
    const answer: Answer = async (request) => {
      if (runSteps) await runSteps((request() as { idempotency: Steps }).idempotency);
      return (await handler({} as APIGatewayProxyEvent, CONTEXT)).body;
    };
    return APPS[shell as Framework](answer, middleware, plan) as Handler;
  };
}
