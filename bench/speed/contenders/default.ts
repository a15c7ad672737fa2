import middy from '@middy/core';
import type { APIGatewayProxyEvent, APIGatewayProxyResult, SQSRecord } from 'aws-lambda';
import { type IdempotentContext, idempotency, job, once, withIdempotency } from 'idempotency-layer';
import { businessWrite, type Protect, type ProtectFunction } from './contender.ts';
import { stepsOf } from './flows.ts';
import { optionsFor } from './options.ts';

type Inner = (event: APIGatewayProxyEvent, context: IdempotentContext) => Promise<APIGatewayProxyResult>;

export const protect: Protect = (handler, { shell, writes, ...plan }) => {
  const options = optionsFor(plan);
  const runSteps = stepsOf(plan, job);
  const committing: Inner = async (event, context) => {
    const { TableName, ...Item } = businessWrite(event);
    return context.idempotency.commit(await handler(event, context), [{ Put: { TableName, Item } }]);
  };
  const stepping: Inner = async (event, context) => {
    await runSteps(context.idempotency);
    return handler(event, context);
  };
  const inner = writes ? committing : plan.steps.length > 0 ? stepping : handler;
  const wrapped =
    shell === 'wrapper'
      ? withIdempotency(inner, options)
      : middy<APIGatewayProxyEvent>().use(idempotency(options)).handler(inner);
  return wrapped as typeof handler;
};

export const protectFunction: ProtectFunction = (work, compares, plan) => {
  const runSteps = stepsOf(plan, job);
  return once('bench', plan.steps.length > 0 ? (_record, context) => runSteps(context).then(work) : work, {
    ...optionsFor(plan),
    key: (record: SQSRecord) => record.messageId,
    fingerprint: compares ? undefined : () => '',
  });
};
