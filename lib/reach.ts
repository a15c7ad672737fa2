import { Arn, ArnFormat, Resource, Stack, Token, TokenComparison } from 'aws-cdk-lib';
import { type IFunction, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { Storage } from './storage.ts';

const REMEDY =
  'Give each account and Region an Idempotency construct of its own, and give the stacks that share one the same env.';

/** Refuses a function or role that could not use the storage from where it is deployed. */
export function checkReach(user: Construct, { table, address }: Storage): void {
  const isOwned = Resource.isOwnedResource(table);
  const home = isOwned ? table.env : Arn.split(table.tableArn, ArnFormat.SLASH_RESOURCE_NAME);
  const stack = Stack.of(user);
  // The code is told only the table's name, and looks for it where it runs. A role can be used in any Region.
  if (
    differ(home.account, stack.account) ||
    (user instanceof LambdaFunction && differ(home.region, stack.region))
  )
    throw new Error(
      `${user.node.path} is not in the account and Region of its table ${isOwned ? table.node.path : table.tableArn}. ${REMEDY}`,
    );
  try {
    stack.resolve(address);
  } catch (cause) {
    throw new Error(
      `${user.node.path} cannot refer to its table and bucket, because their stack has another env than its own. ${REMEDY}`,
      { cause },
    );
  }
}

/** CDK would fail on the reference to such a finisher before any validation could say what is wrong. */
export function checkFinisherReach(fn: LambdaFunction, finisher: IFunction): void {
  if (differ(fn.env.account, finisher.env.account) || differ(fn.env.region, finisher.env.region))
    throw new Error(
      `${fn.node.path} is not in the account and Region of its finisher ${finisher.node.path}. The two must use the same table, so give each account and Region a finisher of its own.`,
    );
}

/** A value that is known only at deployment may turn out to be the same. */
function differ(one: string | undefined, other: string): boolean {
  return Token.compareStrings(one as string, other) === TokenComparison.DIFFERENT;
}
