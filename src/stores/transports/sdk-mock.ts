import { isRealLambda } from '../stand-in.ts';
import type { SdkClient } from '../transport.ts';
import { dynamoDbSdk } from './sdk-dynamodb.ts';

/**
 * A `DynamoDBClient`, while a test has mocked that class's `send`. Our own requests would go round the mock, to the
 * network. Outside a test the SDK is not loaded to find out.
 */
export async function mockedClient(): Promise<SdkClient | undefined> {
  if (!isUnderTest()) return undefined;
  const Client = (await dynamoDbSdk().catch(() => undefined))?.DynamoDBClient;
  if (!Client) return undefined;
  // The real class inherits `send`, and tracers patch it where it is inherited from.
  const inherited: unknown = Object.getPrototypeOf(Client.prototype)?.send;
  return inherited && Client.prototype.send === inherited ? undefined : new Client();
}

/** `node --test` sets its variable only in the processes that it starts, and it may start none. */
export function isUnderTest(): boolean {
  const { env, execArgv } = process;
  if (isRealLambda()) return false;
  return env.NODE_ENV === 'test' || env.NODE_TEST_CONTEXT !== undefined || execArgv.includes('--test');
}
