import { IdempotencyError } from '../core/base/error.ts';
import { matching, type Rules, rule, withMethods } from '../core/base/rules.ts';
import type { Store } from '../core/record/store.ts';
import { areValidAttributes, itemFormat, type TableAttributes } from './dynamodb/item.ts';
import { dynamoDbStore } from './dynamodb/store.ts';
import { marshallOptionsOf, marshalWrite } from './dynamodb/writes.ts';
import { s3Objects } from './s3.ts';
import { replaceable } from './stand-in.ts';
import type { SdkClient, TransportFactory } from './transport.ts';

export interface AwsStoreOptions {
  /** The DynamoDB table's name, or its ARN in this function's Region. By default `IDEMPOTENCY_TABLE`.
   * @example tableName: 'idempotency' */
  readonly tableName?: string | undefined;
  /** The S3 bucket for responses that are over `overflowBytes`. By default `IDEMPOTENCY_BUCKET`.
   * @example bucketName: 'idempotency-responses' */
  readonly bucketName?: string | undefined;
  /** Your own `DynamoDBClient` or `DynamoDBDocumentClient`, to trace or mock.
   * @example dynamodb: tracer.captureAWSv3Client(new DynamoDBClient()) */
  readonly dynamodb?: SdkClient | undefined;
  /** Your own `S3Client`.
   * @example s3: new S3Client({ useAccelerateEndpoint: true }) */
  readonly s3?: SdkClient | undefined;
  /** The names of the key and TTL attributes, for an existing table that does not use the default ones.
   * @example attributes: { partitionKey: 'pk', sortKey: 'sk', ttl: 'ttl' } */
  readonly attributes?: TableAttributes | undefined;
}

export const AWS_STORE_RULES: Rules<AwsStoreOptions> = {
  tableName: matching(/^\S+$/, 'the name or ARN of a DynamoDB table'),
  bucketName: matching(/^[\w.-]+$/, 'the name of an S3 bucket'),
  dynamodb: withMethods('a DynamoDB client from the AWS SDK v3', 'send'),
  s3: withMethods('an S3 client from the AWS SDK v3', 'send'),
  attributes: rule(
    'an object with any of partitionKey, sortKey and ttl. The names must differ, and none may start with "idem" and a capital letter',
    areValidAttributes,
  ),
};

/** Records go to DynamoDB, and large results to S3, except while a test uses `useMemoryStore`. */
export function awsStore(options: AwsStoreOptions, makeTransport: TransportFactory): Store {
  return replaceable(tableAndBucket(options, makeTransport));
}

function tableAndBucket(options: AwsStoreOptions, makeTransport: TransportFactory): Store {
  const tableName = options.tableName ?? process.env.IDEMPOTENCY_TABLE;
  const bucketName = options.bucketName ?? process.env.IDEMPOTENCY_BUCKET;
  const transport = makeTransport(options);
  if (!tableName) return STORE_WITHOUT_TABLE;

  const marshallOptions = marshallOptionsOf(options.dynamodb);
  return {
    ...dynamoDbStore({
      transport,
      tableName,
      format: itemFormat(options.attributes),
      marshalWrite: (write) => marshalWrite(write, marshallOptions),
    }),
    objects: bucketName ? s3Objects(transport, bucketName) : undefined,
  };
}

/** Fails at first use rather than at import, so that a handler's module loads in tests and build tools. */
async function noTable(): Promise<never> {
  throw new IdempotencyError(
    'store_misconfigured',
    'No DynamoDB table is configured. Set IDEMPOTENCY_TABLE, or pass the tableName option. In a test, call useMemoryStore().',
  );
}

const STORE_WITHOUT_TABLE: Store = {
  create: noTable,
  replace: noTable,
  remove: noTable,
  read: noTable,
  transact: noTable,
  findJobs: noTable,
};
