// The two libraries, set up in the same way for a sale and for a checkout.
import { IdempotencyConfig, makeIdempotent } from '@aws-lambda-powertools/idempotency';
import { DynamoDBPersistenceLayer } from '@aws-lambda-powertools/idempotency/dynamodb';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import middy from '@middy/core';
import { ConfiguredRetryStrategy } from '@smithy/core/retry';
import type { APIGatewayProxyEvent, Context } from 'aws-lambda';
import { type IdempotentContext, idempotency } from 'idempotency-layer';
import { type Answer, type Contender, type Invocation, tablesOf } from '../plan.ts';

export type Event = APIGatewayProxyEvent & { readonly invocation: Invocation };
export type Handler<Result = Answer> = (event: Event, context: Context) => Promise<Result>;

/** Quick retries, like the engine's. The SDK's defaults, no timeout and a slow back-off, would sit out the deadline. */
function persistentClient(): DynamoDBClient {
  return new DynamoDBClient({
    requestHandler: { requestTimeout: 1000, throwOnRequestTimeout: true },
    retryStrategy: new ConfiguredRetryStrategy(6, (attempt) => 25 * 2 ** (attempt - 1)),
  });
}

export const documents = DynamoDBDocumentClient.from(persistentClient());
const powertoolsClient = persistentClient();

export function ours(
  contender: Contender,
  handler: (event: Event, context: IdempotentContext) => Promise<Answer>,
  options?: { encryptionSecrets: readonly string[]; bucketName: string },
): Handler {
  const wrapped = middy<Event, Answer>()
    .use(idempotency({ tableName: tablesOf(contender).records, ...options }))
    .handler(handler);
  // Middy's types ask the caller for the context that the middleware makes, and for a callback.
  return wrapped as unknown as Handler;
}

/** The wrapper, because Powertools' Middy middleware also deletes the record when it refuses a duplicate. */
export function powertools<Result>(
  contender: Contender,
  name: string,
  work: Handler<Result>,
): Handler<Result> {
  // It registers its second argument as the Lambda context, so a dead attempt's lock ends at the deadline.
  return makeIdempotent(work, {
    keyPrefix: name,
    persistenceStore: new DynamoDBPersistenceLayer({
      tableName: tablesOf(contender).records,
      awsSdkV3Client: powertoolsClient,
    }),
    config: new IdempotencyConfig({
      eventKeyJmesPath: 'headers."Idempotency-Key"',
      payloadValidationJmesPath: 'body',
      throwOnNoIdempotencyKey: true,
    }),
  });
}
