import type { APIGatewayProxyEvent, APIGatewayProxyResult, Context, SQSRecord } from 'aws-lambda';

export type Handler = (event: APIGatewayProxyEvent, context: Context) => Promise<APIGatewayProxyResult>;
export type Consumer = (record: SQSRecord, context: Context) => Promise<{ id: string }>;
export type Framework = 'Hono' | 'fetch' | 'Express' | 'Fastify';

export interface Setup extends Plan {
  readonly shell: 'Middy' | 'wrapper' | Framework;
  readonly caller: 'API key' | 'JWT';
  /** The body is JSON, to be compared by content. */
  readonly json: boolean;
  /** The handler also makes a business write. */
  readonly writes: boolean;
}

/** What a route and a function share: mostly work to do before the handler, each piece with its result saved. */
export interface Plan {
  /** In a saved failure the first step throws. In a rollback each step's work is its undo too. */
  readonly flow: 'in turn' | 'at once' | 'saved failure' | 'rollback' | 'job';
  /** Ours gives each step a `recover`. Powertools has no such thing. */
  readonly recovers: boolean;
  /** An option that ours is given. Powertools runs as it does without. */
  readonly option: 'metrics' | 'tracer' | 'encryption' | 'observe' | 'off' | 'scope' | undefined;
  /** A job's. */
  input(): unknown;
  readonly steps: readonly Step[];
}

export interface Step {
  readonly name: string;
  work(): Promise<{ id?: string }>;
}

export type Protect = (handler: Handler, setup: Setup) => Handler;
/** The key is the message's id. With `compares`, a repeat must have the same JSON in its body. */
export type ProtectFunction = (work: () => ReturnType<Consumer>, compares: boolean, plan: Plan) => Consumer;

/** What a contender's bundle exports: either, or both. */
export interface Exports {
  readonly protect: Protect;
  readonly protectFunction: ProtectFunction;
}

/** For an app's parser. It is Lambda's own limit. */
export const MAX_BODY_BYTES = 6 * 1024 * 1024;

/** The work, ending as a provider's refusal does. */
export function failing(work: Step['work']): Step['work'] {
  return async () => {
    await work();
    throw Object.assign(new Error('The card was declined.'), { code: 'card_declined', statusCode: 402 });
  };
}

export function businessWrite(event: APIGatewayProxyEvent): {
  TableName: string;
  caller: string;
  name: string;
} {
  return { TableName: String(process.env.DATA_TABLE), caller: 'bench', name: event.requestContext.requestId };
}
