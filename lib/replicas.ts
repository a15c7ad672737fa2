import { Annotations, CfnResource, Stack } from 'aws-cdk-lib';
import { CfnGlobalTable, type ITable, Table } from 'aws-cdk-lib/aws-dynamodb';
import type { Construct, IConstruct } from 'constructs';

/** It looks at synthesis, because a replica may be added after the construct is made. */
export function warnOfReplicas(scope: Construct, table: ITable): void {
  scope.node.addValidation({
    validate() {
      // What `TableV2.replica()` returns is a child of the global table.
      if (table.node.scopes.some(hasReplicas))
        Annotations.of(scope).addWarningV2(
          'idempotency-layer:replicas',
          'This table has replicas, and each Region grants locks by itself, so a request, a job or an atMostOnce step can run once in each. Serve requests and run the finisher in only one Region at a time. In a standby Region, keep the schedule that attachFinisher returns disabled.',
        );
      return [];
    },
  });
}

function hasReplicas(table: IConstruct): boolean {
  const resource = table.node.defaultChild;
  // A global table lists its own Region as a replica too.
  if (resource instanceof CfnGlobalTable) return Stack.of(table).resolve(resource.replicas).length > 1;
  return table instanceof Table && table.node.findAll().some(isCustomReplica);
}

function isCustomReplica(child: IConstruct): boolean {
  return CfnResource.isCfnResource(child) && child.cfnResourceType === 'Custom::DynamoDBReplica';
}
