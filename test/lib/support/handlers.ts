/** A route's work, whose `id` shows a replay. Its jobs come from the default entry point, as in a real app. */
const SALE = `
import { job } from 'idempotency-layer';
const sell = job('sell', async (_input, { step }) => ({ id: await step('charge', () => crypto.randomUUID()) }));
const mail = job('mail', async () => 'sent');
async function makeSale({ run, start }) {
  const sale = await run(sell, {});
  await start(mail, sale, { owner: 'ann' });
  return sale;
}`;

const onMiddy = (entry) => `
import middy from '@middy/core';
import { idempotency } from '${entry}';
${SALE}
export const handler = middy()
  .use(idempotency({ scope: () => 'ann' }))
  .handler(async (_event, { idempotency }) => ({ statusCode: 201, body: JSON.stringify(await makeSale(idempotency)) }));`;

/** What the handlers import. */
export const PACKAGES = [
  ...['@middy/core', '@aws-lambda-powertools/idempotency', 'hono', '@hono/aws-lambda'],
  '@aws-lambda-powertools/event-handler',
  ...['express', '@codegenie/serverless-express', 'fastify', '@fastify/aws-lambda'],
  ...['@nestjs/common', '@nestjs/core', '@nestjs/platform-express', 'reflect-metadata', 'rxjs'],
];

/** For each entry point, a function in TypeScript that answers `POST /sales` with 201 and a sale. */
export const HANDLERS = {
  index: onMiddy('idempotency-layer'),
  lite: onMiddy('idempotency-layer/lite'),

  powertools: `
import { IdempotencyConfig } from '@aws-lambda-powertools/idempotency';
import { makeIdempotent } from 'idempotency-layer/powertools';
export const handler = makeIdempotent(
  async () => ({ statusCode: 201, body: JSON.stringify({ id: crypto.randomUUID() }) }),
  { config: new IdempotencyConfig({ eventKeyJmesPath: 'headers' }), keyPrefix: 'sales' },
);`,

  testing: `
import { withIdempotency } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
export const handler = withIdempotency(
  async () => ({ statusCode: 201, body: JSON.stringify({ id: crypto.randomUUID() }) }),
  { store: memoryStore(), scope: () => 'ann' },
);`,

  client: `
import { withIdempotency } from 'idempotency-layer';
import { idempotentFetch } from 'idempotency-layer/client';
export const handler = withIdempotency(async () => {
  const response = await idempotentFetch(process.env.PROVIDER_URL, { method: 'POST', body: '{}' });
  return { statusCode: response.status, body: await response.text() };
}, { scope: () => 'ann' });`,

  fetch: `
import { Router } from '@aws-lambda-powertools/event-handler/http';
import { withIdempotency } from 'idempotency-layer/fetch';
${SALE}
const create = withIdempotency(
  async (_request, idempotency) => Response.json(await makeSale(idempotency), { status: 201 }),
  { scope: () => 'ann' },
);
const app = new Router();
app.post('/sales', (c) => create(c.req, c));
export const handler = (event, context) => app.resolve(event, context);`,

  hono: `
import { handle } from '@hono/aws-lambda';
import { Hono } from 'hono';
import { idempotency } from 'idempotency-layer/hono';
${SALE}
const app = new Hono();
app.post('/sales', idempotency({ scope: () => 'ann' }), async (c) => c.json(await makeSale(c.get('idempotency')), 201));
export const handler = handle(app);`,

  express: `
import serverlessExpress from '@codegenie/serverless-express';
import express from 'express';
import { idempotency } from 'idempotency-layer/express';
${SALE}
const app = express().use(express.json(), idempotency({ scope: () => 'ann' }));
app.post('/sales', async (req, res) => res.status(201).json(await makeSale(req.idempotency)));
export const handler = serverlessExpress({ app });`,

  fastify: `
import awsLambdaFastify from '@fastify/aws-lambda';
import Fastify from 'fastify';
import { idempotency } from 'idempotency-layer/fastify';
${SALE}
const app = Fastify().register(idempotency, { scope: () => 'ann' });
app.register(async (routes) => {
  routes.post('/sales', async (request, reply) => reply.code(201).send(await makeSale(request.idempotency)));
});
export const handler = awsLambdaFastify(app);`,

  // The controller's service is injected by its type, which needs decorator metadata.
  nest: `
import serverlessExpress from '@codegenie/serverless-express';
import { Controller, Injectable, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Idempotency, IdempotencyModule, Idempotent } from 'idempotency-layer/nest';
${SALE}
@Injectable()
class Sales {
  create(idempotency) { return makeSale(idempotency); }
}
@Controller('sales')
class SalesController {
  constructor(private readonly sales: Sales) {}
  @Post()
  @Idempotent()
  create(@Idempotency() idempotency) { return this.sales.create(idempotency); }
}
@Module({ imports: [IdempotencyModule.forRoot({ scope: () => 'ann' })], controllers: [SalesController], providers: [Sales] })
class AppModule {}
const starting = NestFactory.create(AppModule)
  .then((app) => app.init())
  .then((app) => serverlessExpress({ app: app.getHttpAdapter().getInstance() }));
export const handler = async (event, context) => (await starting)(event, context);`,
};
