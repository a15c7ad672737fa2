import { join } from 'node:path';
import { Annotations, CfnDeletionPolicy, RemovalPolicy, Stack } from 'aws-cdk-lib';
import {
  Architecture,
  CfnLayerVersionPermission,
  Code,
  type ILayerVersion,
  type Function as LambdaFunction,
  LayerVersion,
  Runtime,
} from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { nodeVersionOf, OLDEST_NODE } from './function.ts';

/** Who outside this account may use the layer. */
export interface LayerAudience {
  /** Twelve digits each. */
  readonly accountIds?: readonly string[] | undefined;
  /** Every account of this organisation, such as `o-a1b2c3d4e5`. */
  readonly organizationId?: string | undefined;
}

/** This file is in `lib` in a checkout and in `dist` once installed, so the path goes by their parent. */
const CONTENT = join(import.meta.dirname, '..', 'dist', 'layer');

/** Every Node runtime from 22 that the installed CDK knows. It refuses the layer to a function on another. */
function runtimes(): Runtime[] {
  const usable = Runtime.ALL.filter((runtime) => nodeVersionOf(runtime) >= OLDEST_NODE);
  // CDK's list grows with each `new Runtime`. A change to ours would publish a new version, so it is made stable.
  const distinct = new Map(usable.map((runtime) => [runtime.name, runtime]));
  return [...distinct.values()].sort((one, other) => one.name.localeCompare(other.name));
}

export function newLayer(
  scope: Construct,
  id: string,
  removalPolicy: RemovalPolicy,
  layerVersionName?: string,
): LayerVersion {
  return new LayerVersion(scope, id, {
    layerVersionName,
    description: 'idempotency-layer and @middy/core',
    license: 'MIT',
    code: Code.fromAsset(CONTENT),
    compatibleRuntimes: runtimes(),
    compatibleArchitectures: [Architecture.ARM_64, Architecture.X86_64],
    removalPolicy,
  });
}

export function importLayer(scope: Construct, id: string, layerVersionArn: string): ILayerVersion {
  return LayerVersion.fromLayerVersionAttributes(scope, id, {
    layerVersionArn,
    compatibleRuntimes: runtimes(),
  });
}

export function addLayer(fn: LambdaFunction, layer: ILayerVersion, mode: string | undefined): void {
  fn.addLayers(layer);
  if (!mode || layer instanceof LayerVersion) return;
  Annotations.of(fn).addWarningV2(
    'idempotency-layer:modeWithImportedLayer',
    'This function has a mode, but its layer is imported, so its version is not known here. Up to 0.4.0 the library ignores the mode, and enforces. Check that the layer holds 0.5.0 or later.',
  );
}

/** Makes one layer under `id` for all the functions in the stack of `scope`. */
export function onePerStack(
  scope: Construct,
  id: string,
  make: (stack: Stack, id: string) => ILayerVersion,
): ILayerVersion {
  const stack = Stack.of(scope);
  return (stack.node.tryFindChild(id) as ILayerVersion | undefined) ?? make(stack, id);
}

export function shareLayer(layer: LayerVersion, audience: LayerAudience): void {
  const { accountIds = [], organizationId } = audience;

  function permit(id: string, to: { principal: string; organizationId?: string }): void {
    const { layerVersionArn } = layer;
    const permission = new CfnLayerVersionPermission(layer, id, {
      action: 'lambda:GetLayerVersion',
      layerVersionArn,
      ...to,
    });
    // Taking an account off the list revokes it, but a new version must not revoke the old ones.
    permission.applyRemovalPolicy(RemovalPolicy.DESTROY);
    permission.cfnOptions.updateReplacePolicy = CfnDeletionPolicy.RETAIN;
  }

  for (const principal of new Set(accountIds)) {
    if (!/^\d{12}$/.test(principal)) {
      throw new Error(
        `${layer.node.path}: shareLayerWith.accountIds takes twelve digits, not "${principal}".`,
      );
    }
    permit(`Account${principal}`, { principal });
  }
  if (organizationId === undefined) return;
  // An empty id would leave the principal `*` unlimited, so the id is checked.
  if (!/^o-[a-z0-9]{10,32}$/.test(organizationId)) {
    throw new Error(
      `${layer.node.path}: shareLayerWith.organizationId takes an id such as o-a1b2c3d4e5, not "${organizationId}".`,
    );
  }
  permit('Organization', { principal: '*', organizationId });
}
