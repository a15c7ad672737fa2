import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import aws4 from 'aws4';

const TIMEOUT_MS = 15_000;

const ADVICE: Record<number, string> = {
  403: 'The AWS credentials must be valid, and must allow apigateway:GET on the key.',
  404: 'The stack may have been destroyed, or the AWS credentials may belong to another account.',
};

/**
 * Reads an API key with API Gateway's GetApiKey, as the person who runs the command. A stack's outputs hold only the
 * key's id, because anyone who may describe the stack can read them.
 */
export async function apiKeyValue(id: string, region: string): Promise<string> {
  const url = new URL(`/apikeys/${encodeURIComponent(id)}?includeValue=true`, apiGatewayEndpoint(region));
  const { headers } = aws4.sign(
    {
      service: 'apigateway',
      region,
      host: url.host,
      path: url.pathname + url.search,
      headers: { Accept: 'application/json' },
    },
    await credentialsIn(region),
  );
  const response = await fetch(url, {
    headers: headers as Record<string, string>,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: Error) => {
    throw new Error(
      `API Gateway cannot be reached at ${url.origin} (${((error.cause ?? error) as Error).message}).`,
    );
  });
  if (response.ok) return ((await response.json()) as { value: string }).value;
  const reason = `${response.status} ${response.headers.get('x-amzn-ErrorType') ?? response.statusText}`;
  throw new Error(
    `The API key ${id} cannot be read from API Gateway (${reason}). ${ADVICE[response.status] ?? 'Try again.'}`,
  );
}

export function apiGatewayEndpoint(region: string): string {
  const { AWS_ENDPOINT_URL_API_GATEWAY, AWS_ENDPOINT_URL } = process.env;
  // The SDK knows each partition's domain, which its services share.
  const { url } = new DynamoDBClient({ region }).config.endpointProvider({ Region: region });
  return AWS_ENDPOINT_URL_API_GATEWAY || AWS_ENDPOINT_URL || url.origin.replace('dynamodb', 'apigateway');
}

/** Any SDK client finds the credentials that the CDK used, whether they are variables, a profile or SSO. */
function credentialsIn(region: string) {
  return new DynamoDBClient({ region }).config.credentials().catch((error: Error) => {
    throw new Error(
      `AWS credentials are needed to read the sample's API keys (${error.message}). Use those of cdk deploy; if you passed it --profile, set AWS_PROFILE.`,
    );
  });
}
