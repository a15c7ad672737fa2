import type { Transport, TransportFactory } from '../transport.ts';
import { type AwsSettings, plainSettings } from './plain-settings.ts';
import { type S3Transport, signedS3 } from './s3-protocol.ts';
import { dynamoDbBySettings, dynamoDbSdk, dynamoDbThrough } from './sdk-dynamodb.ts';
import { mockedClient } from './sdk-mock.ts';
import { s3Through } from './sdk-s3.ts';

/** Reaches AWS as the SDK would, and loads the SDK only where the environment does not plainly say how. */
export const sdkTransport: TransportFactory = (given): Transport => {
  // Lambda's init has a whole core, and is what a snapshot keeps. A failure to load shows at the first request.
  if (process.env.AWS_LAMBDA_INITIALIZATION_TYPE && (given.dynamodb || !plainSettings()))
    dynamoDbSdk().catch(() => {});

  // Read at the first request, as a client does, since a test may set its variables after its imports.
  let found: { readonly settings: AwsSettings | undefined } | undefined;
  function plain(): AwsSettings | undefined {
    found ??= { settings: plainSettings() };
    return found.settings;
  }

  const ownDynamoDb = dynamoDbBySettings(plain);
  const sdkS3 = s3Through(given.s3);
  async function s3(bucket: string): Promise<S3Transport> {
    // Directory buckets and access points' aliases end in such as `--x-s3`, and have hosts of their own.
    const settings = given.s3 || bucket.includes('--') || (await mockedClient()) ? undefined : plain();
    return settings ? signedS3(settings.provider) : sdkS3;
  }

  return {
    async dynamodb(operation, input, signal) {
      const client = given.dynamodb ?? (await mockedClient());
      return (client ? dynamoDbThrough(client) : ownDynamoDb)(operation, input, signal);
    },
    putObject: async (bucket, ...rest) => (await s3(bucket)).putObject(bucket, ...rest),
    getObject: async (bucket, ...rest) => (await s3(bucket)).getObject(bucket, ...rest),
    listsObject: async (bucket, ...rest) => (await s3(bucket)).listsObject(bucket, ...rest),
  };
};
