import { RemovalPolicy, Stack } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { ILayerVersion, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import type { StorageAddress } from './access.ts';
import { IdempotencyBase } from './base.ts';
import { importLayer, type LayerAudience, newLayer, onePerStack, shareLayer } from './layer.ts';
import { publish, readPublished } from './parameters.ts';
import { checkReach } from './reach.ts';
import { type Storage, type StorageProps, storageOf } from './storage.ts';

export interface IdempotencyProps extends StorageProps {
  /** Publishes the resources in SSM, for `Idempotency.fromName` in other stacks. @default not published */
  readonly name?: string | undefined;
  /** Lets other accounts use the layer. Each needs a table and a bucket of its own. @default this account only */
  readonly shareLayerWith?: LayerAudience | undefined;
  /**
   * What happens to the table, the bucket and each layer version when they leave the stack. `DESTROY` also
   * empties the bucket, and deletes a replaced layer version even if another stack still uses it.
   * @default RemovalPolicy.RETAIN
   */
  readonly removalPolicy?: RemovalPolicy | undefined;
}

/**
 * Creates the table, the bucket and the Lambda layer that protected functions use.
 *
 * @example
 * const idempotency = new Idempotency(this, 'Idempotency', { name: 'payments' });
 * idempotency.attach(fn);
 */
export class Idempotency extends IdempotencyBase {
  /**
   * What esbuild should leave out of a function's bundle, because the layer or Lambda's runtime provides it.
   * The entry points for Nest and Powertools are not listed. They must be bundled with the framework that they
   * import, since code in a layer cannot load a function's packages. Nor is Middy, so that a function runs the
   * version that it was tested with.
   */
  static get externalModules(): string[] {
    const subpaths = ['lite', 'hono', 'express', 'fastify', 'fetch', 'client', 'testing'];
    return [
      // To esbuild, a package's plain name includes all its subpaths. With a wildcard in it, the name stands alone.
      'idempotency*-layer',
      ...subpaths.map((subpath) => `idempotency-layer/${subpath}`),
      '@aws-sdk/*',
    ];
  }

  /**
   * Refers to the resources that a construct with this `name` has published in the same account and Region.
   *
   * @example
   * Idempotency.fromName(this, 'Shared', 'payments').attach(fn);
   */
  static fromName(scope: Construct, id: string, name: string): IdempotencyBase {
    return new PublishedIdempotency(scope, id, name);
  }

  readonly table: ITable;
  readonly bucket: IBucket;
  readonly layer: ILayerVersion;
  private readonly storage: Storage;
  private readonly removalPolicy: RemovalPolicy;

  constructor(scope: Construct, id: string, props: IdempotencyProps = {}) {
    super(scope, id, props.name);
    const { name, shareLayerWith = {}, removalPolicy = RemovalPolicy.RETAIN } = props;

    this.storage = storageOf(this, props, removalPolicy);
    const { table, bucket, address } = this.storage;
    const layer = newLayer(this, 'Layer', removalPolicy, name && `idempotency-layer-${name}`);
    shareLayer(layer, shareLayerWith);
    if (name) publish(this, name, { ...address, layerArn: layer.layerVersionArn });

    this.table = table;
    this.bucket = bucket;
    this.layer = layer;
    this.removalPolicy = removalPolicy;
  }

  protected storageFor(user: Construct): StorageAddress {
    checkReach(user, this.storage);
    return this.storage.address;
  }

  protected layerFor(fn: LambdaFunction): ILayerVersion {
    if (Stack.of(fn) === Stack.of(this)) return this.layer;
    // A reference from another stack would export the layer's ARN and block its updates, so that gets a copy.
    return onePerStack(fn, 'IdempotencyLayerCopy', (stack, id) => newLayer(stack, id, this.removalPolicy));
  }
}

class PublishedIdempotency extends IdempotencyBase {
  private readonly name: string;

  constructor(scope: Construct, id: string, name: string) {
    super(scope, id, name);
    this.name = name;
  }

  protected storageFor(user: Construct): StorageAddress {
    return {
      tableName: readPublished(user, this.name, 'tableName'),
      tableArn: readPublished(user, this.name, 'tableArn'),
      tableKeyArn: readPublished(user, this.name, 'tableKeyArn'),
      bucketName: readPublished(user, this.name, 'bucketName'),
      bucketKeyArn: readPublished(user, this.name, 'bucketKeyArn'),
    };
  }

  protected layerFor(fn: LambdaFunction): ILayerVersion {
    return onePerStack(fn, `IdempotencyLayer-${this.name}`, (stack, id) =>
      importLayer(stack, id, readPublished(fn, this.name, 'layerArn')),
    );
  }
}
