import type { Transport, TransportFactory } from '../transport.ts';
import { preloadHttps } from './exchange.ts';
import { type AwsSettings, plainSettings } from './plain-settings.ts';
import { type S3Transport, signedS3 } from './s3-protocol.ts';
import { dynamoDbBySettings, dynamoDbSdk, dynamoDbThrough } from './sdk-dynamodb.ts';
import { isUnderTest, mockedClient } from './sdk-mock.ts';
import { s3Through } from './sdk-s3.ts';

/** Reaches AWS as the SDK would, and loads the SDK only where the environment does not plainly say how. */
export const sdkTransport: TransportFactory = (given): Transport => {
  // Lambda's init has a whole core, and is what a snapshot keeps.
  if (process.env.AWS_LAMBDA_INITIALIZATION_TYPE) {
    preloadHttps();
    // A failure to load shows at the first request.
    if (given.dynamodb || !plainSettings()) dynamoDbSdk().catch(() => {});
  }

  // Read at the first request, as a client does, since a test may set its variables after its imports.
  let found: { readonly settings: AwsSettings | undefined; readonly mayBeMocked: boolean } | undefined;
  function environment(): NonNullable<typeof found> {
    found ??= { settings: plainSettings(), mayBeMocked: isUnderTest() };
    return found;
  }

  const ownDynamoDb = dynamoDbBySettings(() => environment().settings);
  const mockOrOwn: Transport['dynamodb'] = async (...call) => {
    const client = await mockedClient();
    return (client ? dynamoDbThrough(client) : ownDynamoDb)(...call);
  };

  const sdkS3 = s3Through(given.s3);
  async function s3(bucket: string): Promise<S3Transport> {
    // Directory buckets and access points' aliases end in such as `--x-s3`, and have hosts of their own.
    if (given.s3 || bucket.includes('--') || (await mockedClient())) return sdkS3;
    const { settings } = environment();
    return settings ? signedS3(settings.provider) : sdkS3;
  }

  return {
    dynamodb: given.dynamodb
      ? dynamoDbThrough(given.dynamodb)
      : (operation, input, signal) =>
          (environment().mayBeMocked ? mockOrOwn : ownDynamoDb)(operation, input, signal),
    putObject: async (bucket, ...rest) => (await s3(bucket)).putObject(bucket, ...rest),
    getObject: async (bucket, ...rest) => (await s3(bucket)).getObject(bucket, ...rest),
    listsObject: async (bucket, ...rest) => (await s3(bucket)).listsObject(bucket, ...rest),
  };
};
