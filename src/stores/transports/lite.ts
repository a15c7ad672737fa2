import { IdempotencyError } from '../../core/base/error.ts';
import type { Transport, TransportFactory } from '../transport.ts';
import { checkTableRegion, dynamoDbOutput, dynamoDbRequest } from './dynamodb-protocol.ts';
import { currentCredentials, serviceEndpoint } from './environment.ts';
import { preloadHttps } from './exchange.ts';
import { signedS3 } from './s3-protocol.ts';
import { type Endpoint, sendSigned } from './signed-request.ts';

/** Finds AWS by environment variables alone, and so needs no SDK client. */
export const liteTransport: TransportFactory = (given): Transport => {
  if (given.dynamodb || given.s3) {
    throw new IdempotencyError(
      'options_invalid',
      'idempotency-layer/lite loads no AWS SDK, so it cannot use the dynamodb or s3 option. Remove it, or use the default entry point, idempotency-layer.',
    );
  }
  if (process.env.AWS_LAMBDA_INITIALIZATION_TYPE) preloadHttps();
  let endpoint: Endpoint | undefined;

  return {
    async dynamodb(operation, input, signal) {
      endpoint ??= serviceEndpoint('dynamodb');
      checkTableRegion(input, endpoint.region);
      const route = { endpoint, credentials: await currentCredentials() };
      return dynamoDbOutput(await sendSigned(route, dynamoDbRequest(operation, input), signal));
    },
    ...signedS3(currentCredentials),
  };
};
