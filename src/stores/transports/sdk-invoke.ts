import type { Invoke } from '../../core/jobs/wake.ts';
import { environmentSettings } from './environment.ts';
import { type LambdaSettings, signedInvoke } from './lambda-protocol.ts';
import { plainSettings } from './plain-settings.ts';
import { dynamoDbSdk, endpointSettingsOf } from './sdk-dynamodb.ts';
import { mockedClient } from './sdk-mock.ts';

/** Kept, because its provider holds the credentials until they expire. */
let fromSdk: LambdaSettings | undefined;

/** Finds Lambda as the SDK would, and loads the SDK only where the environment does not plainly say how. */
export const sdkInvoke: Invoke = async (...call) => {
  // A job that went to a mock is in no table, so a deployed finisher would not find it.
  if (!(await mockedClient())) await signedInvoke(lambdaSettings, ...call);
};

async function lambdaSettings(): Promise<LambdaSettings> {
  const plain = plainSettings();
  if (plain) return { ...environmentSettings('lambda'), provider: plain.provider };
  if (!fromSdk) {
    // Every client resolves these settings alike. The service's id selects Lambda's configured endpoint.
    const { config } = new (await dynamoDbSdk()).DynamoDBClient({ serviceId: 'Lambda' });
    fromSdk = { ...(await endpointSettingsOf(config)), provider: config.credentials };
  }
  return fromSdk;
}
