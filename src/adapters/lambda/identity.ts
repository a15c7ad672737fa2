import type { Identity } from '../../http/caller.ts';
import type { HttpEvent } from './event.ts';

/** Members of `authorizer` that the gateway writes. Any other is a Lambda authorizer's. */
const GATEWAY_MEMBERS = ['claims', 'scopes', 'jwt', 'iam', 'integrationLatency'];
/** CloudFront signs every visitor's request to a Function URL as this role, so it names no caller. */
const CLOUDFRONT_ROLE = ':assumed-role/OriginAccessControlRole/';
/** How serverless-offline's placeholders begin. */
const OFFLINE = 'offlineContext_';

/** FROZEN: record ids and access digests are made from it. */
export function identityOf({ requestContext }: Pick<HttpEvent, 'requestContext'>): Identity {
  const { authorizer, identity, authentication } = requestContext ?? {};
  const { integrationLatency: _latency, ...output } = authorizer ?? {};
  const isOffline = requestContext?.apiId === `${OFFLINE}apiId`;
  // With these the request would pass for signed, and another person's token would not be compared.
  const signer = (name: string | null | undefined) =>
    isOffline && name?.startsWith(OFFLINE) ? undefined : name;
  const userArn = authorizer?.iam?.userArn ?? signer(identity?.userArn);
  const isLambdaAuthorizer = Object.entries(output).some(
    ([name, value]) =>
      value !== undefined && !GATEWAY_MEMBERS.includes(name) && !(isOffline && isPlaceholder(name, value)),
  );
  return {
    claims: authorizer?.jwt?.claims ?? authorizer?.claims,
    scopes: authorizer?.jwt?.scopes ?? authorizer?.scopes,
    authorizerOutput: isLambdaAuthorizer ? output : undefined,
    identityPoolId: authorizer?.iam?.cognitoIdentity?.identityId ?? signer(identity?.cognitoIdentityId),
    userArn: userArn?.includes(CLOUDFRONT_ROLE) ? undefined : userArn,
    apiKeyId: identity?.apiKeyId,
    certificate: authentication?.clientCert ?? identity?.clientCert,
  };
}

/** serverless-offline fills these in for a route that has no Lambda authorizer. */
function isPlaceholder(name: string, value: unknown): boolean {
  if (name === 'lambda') return Object.keys(value ?? {}).length === 0;
  return name === 'principalId' && value === `${OFFLINE}authorizer_principalId`;
}
