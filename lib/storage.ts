import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import {
  AttributeType,
  BillingMode,
  type CfnGlobalTable,
  type ITable,
  Table,
  TableEncryption,
} from 'aws-cdk-lib/aws-dynamodb';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { BlockPublicAccess, Bucket, BucketEncryption, type IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { UNFINISHED_SECONDS } from '../src/core/call/settings.ts';
import { DEFAULT_ATTRIBUTES } from '../src/stores/dynamodb/item.ts';
import type { StorageAddress } from './access.ts';
import { addDueIndex } from './due-index.ts';
import { warnOfReplicas } from './replicas.ts';

export interface StorageProps {
  /**
   * An existing table in this account and Region. Handlers need the `attributes` option unless its partition key
   * is the string `id` and its TTL attribute is `expiration`. If this CDK app defines the table, the construct
   * adds the index `idemDue` to it.
   * @default a new on-demand table
   */
  readonly table?: ITable | undefined;
  /** An existing bucket. Give it a lifecycle rule of your own. @default a new private bucket */
  readonly bucket?: IBucket | undefined;
  /**
   * The KMS key for the new table and bucket. For an existing table or bucket, its own `encryptionKey` is used.
   * @default keys that AWS owns
   */
  readonly encryptionKey?: IKey | undefined;
  /**
   * The longest `ttlSeconds` of any function. The new bucket keeps large responses for a day more.
   * @default Duration.days(30), which is the default of `once`
   */
  readonly retention?: Duration | undefined;
}

export interface Storage {
  readonly table: ITable;
  readonly bucket: IBucket;
  readonly address: StorageAddress;
}

export function storageOf(scope: Construct, props: StorageProps, removalPolicy: RemovalPolicy): Storage {
  const problem = problemWith(props);
  if (problem) throw new Error(`${scope.node.path}: ${problem}`);
  const table = props.table ?? newTable(scope, props, removalPolicy);
  addDueIndex(table);
  warnOfReplicas(scope, table);
  const bucket = props.bucket ?? newBucket(scope, props, removalPolicy);
  const address = {
    tableName: table.tableName,
    tableArn: table.tableArn,
    tableKeyArn: table.encryptionKey?.keyArn,
    bucketName: bucket.bucketName,
    bucketKeyArn: bucket.encryptionKey?.keyArn,
  };
  return { table, bucket, address };
}

function problemWith({ table, bucket, encryptionKey, retention }: StorageProps): string | undefined {
  if ((table?.node.defaultChild as CfnGlobalTable | undefined)?.multiRegionConsistency === 'STRONG') {
    return 'a strongly consistent global table has no transactions and no TTL, so commit would fail and responses would never be deleted. Use a table in one Region.';
  }
  if (retention && bucket)
    return 'retention cannot change an existing bucket. Set its lifecycle rule instead.';
  if (retention?.isUnresolved()) return 'retention cannot be a token. Pass a fixed Duration.';
  if (encryptionKey && table && bucket) {
    return 'encryptionKey cannot change an existing table and bucket. Import each with its own encryptionKey.';
  }
  if ([encryptionKey, table?.encryptionKey, bucket?.encryptionKey].some((key) => key && 'aliasName' in key)) {
    return 'IAM cannot grant a key by the ARN of its alias. Pass the key itself, such as from Key.fromKeyArn.';
  }
  return undefined;
}

function newTable(scope: Construct, { encryptionKey }: StorageProps, removalPolicy: RemovalPolicy): ITable {
  return new Table(scope, 'Table', {
    partitionKey: { name: DEFAULT_ATTRIBUTES.partitionKey, type: AttributeType.STRING },
    timeToLiveAttribute: DEFAULT_ATTRIBUTES.ttl,
    billingMode: BillingMode.PAY_PER_REQUEST,
    encryption: encryptionKey && TableEncryption.CUSTOMER_MANAGED,
    encryptionKey,
    removalPolicy,
  });
}

function newBucket(scope: Construct, props: StorageProps, removalPolicy: RemovalPolicy): IBucket {
  const { encryptionKey, retention = Duration.seconds(UNFINISHED_SECONDS) } = props;
  // An object may be replayed just as its record expires, so it gets a day more.
  const days = Math.ceil(retention.toDays({ integral: false })) + 1;
  // Old versions would keep responses that have expired, so the bucket is unversioned.
  return new Bucket(scope, 'Bucket', {
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    encryption: encryptionKey ? BucketEncryption.KMS : BucketEncryption.S3_MANAGED,
    encryptionKey,
    bucketKeyEnabled: encryptionKey && true,
    lifecycleRules: [{ expiration: Duration.days(days) }],
    removalPolicy,
    autoDeleteObjects: removalPolicy === RemovalPolicy.DESTROY,
  });
}
