import type { DynamoDBClient, DynamoDBClientResolvedConfig } from '@aws-sdk/client-dynamodb';
import { nameOf } from '../../core/base/error.ts';
import type { SdkClient, Transport } from '../transport.ts';
import { checkTableRegion, dynamoDbOutput, dynamoDbRequest, tableRegionOf } from './dynamodb-protocol.ts';
import type { EndpointSettings } from './environment.ts';
import type { AwsSettings } from './plain-settings.ts';
import type { NewError } from './refusal.ts';
import { type Endpoint, endpointAt, sendSigned } from './signed-request.ts';

let loading: Promise<typeof import('@aws-sdk/client-dynamodb')> | undefined;

/** Imports the SDK directly. A module with named imports of it would load it at start-up in an ESM bundle. */
export function dynamoDbSdk(): NonNullable<typeof loading> {
  loading ??= import('@aws-sdk/client-dynamodb');
  return loading;
}

export function dynamoDbThrough(client: SdkClient): Transport['dynamodb'] {
  return async (operation, input, abortSignal) => {
    const { config } = client as Partial<DynamoDBClient>;
    if (tableRegionOf(input) && config?.region) checkTableRegion(input, await config.region());
    const Command: new (input: never) => unknown = (await dynamoDbSdk())[`${operation}Command`];
    // A mock gives nothing for a command that its test has not stubbed.
    return (await client.send(new Command(input as never) as never, { abortSignal } as never)) ?? {};
  };
}

/**
 * DynamoDB with the SDK's Region, endpoint and credentials, but without its `send`, whose middleware takes
 * more time than the request.
 */
export function dynamoDbBySettings(plain: () => AwsSettings | undefined): Transport['dynamodb'] {
  let asked: Promise<AwsSettings> | undefined;
  let last: (Endpoint & { accountId: unknown; tableArn: unknown }) | undefined;

  function sdkSettings(): Promise<AwsSettings> {
    asked ??= askSdk().catch((error) => {
      asked = undefined;
      throw error;
    });
    return asked;
  }

  return async (operation, input, signal) => {
    const { provider, endpointOf } = plain() ?? (await sdkSettings());
    const credentials = await provider();
    const { accountId } = credentials;
    const tableArn = tableArnOf(input);
    if (!last || last.accountId !== accountId || last.tableArn !== tableArn)
      last = { ...endpointOf(accountId, tableArn), accountId, tableArn };
    if (tableArn) checkTableRegion(input, last.region);
    const reply = await sendSigned(
      { credentials, endpoint: last },
      dynamoDbRequest(operation, input),
      signal,
    );
    // A refused transaction's error reaches the handler, which may test it with `instanceof`.
    const reachesHandler = operation === 'TransactWriteItems' && reply.statusCode === 400;
    try {
      return dynamoDbOutput(reply, reachesHandler ? await sdkErrors() : undefined);
    } catch (error) {
      if (nameOf(error) === 'ExpiredTokenException') provider.invalidate?.(credentials);
      throw error;
    }
  };
}

export async function endpointSettingsOf(config: DynamoDBClientResolvedConfig): Promise<EndpointSettings> {
  return {
    region: await config.region(),
    customUrl: await config.serviceConfiguredEndpoint?.(),
    fips: await config.useFipsEndpoint(),
    dualStack: await config.useDualstackEndpoint(),
  };
}

async function askSdk(): Promise<AwsSettings> {
  const { config } = new (await dynamoDbSdk()).DynamoDBClient();
  const { region, customUrl, fips, dualStack } = await endpointSettingsOf(config);
  const parameters = {
    Region: region,
    UseFIPS: fips,
    UseDualStack: dualStack,
    Endpoint: customUrl?.toString(),
    AccountIdEndpointMode: await config.accountIdEndpointMode(),
  };
  return {
    provider: config.credentials,
    endpointOf(AccountId, ResourceArn) {
      const { url, properties } = config.endpointProvider({ ...parameters, AccountId, ResourceArn });
      return endpointAt(url, properties?.authSchemes?.[0]?.signingRegion ?? region);
    },
  };
}

interface Input {
  readonly TableName?: string;
  readonly TransactItems?: readonly Record<string, Input | undefined>[];
}

/** A table named by its ARN is reached at its own account's host. In a transaction the first one decides. */
function tableArnOf({ TableName, TransactItems }: Input): string | undefined {
  const name = TableName ?? Object.values(TransactItems?.[0] ?? {})[0]?.TableName;
  return typeof name === 'string' && name.startsWith('arn:') ? name : undefined;
}

/** A function that ships without the SDK has no class to test for, and its refusal must stay a refusal. */
async function sdkErrors(): Promise<NewError | undefined> {
  const sdk = await dynamoDbSdk().catch(() => undefined);
  if (!sdk) return undefined;
  return (refusal) => {
    if (refusal.name === 'TransactionCanceledException') return new sdk.TransactionCanceledException(refusal);
    if (refusal.name === 'ResourceNotFoundException') return new sdk.ResourceNotFoundException(refusal);
    return new sdk.DynamoDBServiceException(refusal);
  };
}
