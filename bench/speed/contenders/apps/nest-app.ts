import { configure as serverlessExpress } from '@codegenie/serverless-express';
import { Controller, type DynamicModule, Header, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter, type NestExpressApplication } from '@nestjs/platform-express';
import type { APIGatewayProxyEvent } from 'aws-lambda';
import { CONTEXT } from '../../events.ts';
import { type Handler, MAX_BODY_BYTES, type Plan, type Protect } from '../contender.ts';
import type { RunSteps, Steps } from '../flows.ts';

/** What a contender adds to the app. */
interface Protection {
  readonly module: DynamicModule;
  readonly onMethod: MethodDecorator;
  readonly onParameter: ParameterDecorator;
  readonly runSteps: RunSteps;
}

/** The decorators are called by hand, since this project is not compiled with them. */
async function nestApp(handler: Handler, protection: Protection | undefined): Promise<Handler> {
  class Invoices {
    async create(idempotency: Steps): Promise<string> {
      await protection?.runSteps(idempotency);
      return (await handler({} as APIGatewayProxyEvent, CONTEXT)).body;
    }
  }
  protection?.onParameter(Invoices.prototype, 'create', 0);
  const method = Object.getOwnPropertyDescriptor(Invoices.prototype, 'create') as PropertyDescriptor;
  for (const decorate of [protection?.onMethod, Header('Content-Type', 'application/json'), Post()])
    decorate?.(Invoices.prototype, 'create', method);
  Controller('invoices')(Invoices);
  class App {}
  Module({ imports: protection ? [protection.module] : [], controllers: [Invoices] })(App);

  const adapter = new ExpressAdapter();
  const app = await NestFactory.create<NestExpressApplication>(App, adapter, { logger: ['error'] });
  await app.useBodyParser('json', { limit: MAX_BODY_BYTES }).init();
  return serverlessExpress({ app: adapter.getInstance() }) as unknown as Handler;
}

export function nestWith(protectionFor?: (plan: Plan) => Protection): Protect {
  return (handler, setup) => {
    const starting = nestApp(handler, protectionFor?.(setup));
    return async (event, context) => (await starting)(event, context);
  };
}
