import type { Claims, ClientCertificate } from '../../http/caller.ts';

type Single = Record<string, string | undefined> | null | undefined;
type Multiple = Record<string, string[] | undefined> | null | undefined;

interface Authorizer {
  claims?: Claims | null;
  scopes?: unknown;
  jwt?: { claims?: Claims | null; scopes?: unknown } | null;
  iam?: { userArn?: string | null; cognitoIdentity?: { identityId?: string | null } | null } | null;
  lambda?: Record<string, unknown> | null;
  [output: string]: unknown;
}

/** An event from a REST API, an HTTP API, a Function URL or an ALB. Each has only some of these properties. */
export interface HttpEvent {
  version?: string;
  cookies?: string[];
  httpMethod?: string;
  path?: string;
  rawPath?: string;
  rawQueryString?: string;
  headers?: Single;
  multiValueHeaders?: Multiple;
  queryStringParameters?: Single;
  multiValueQueryStringParameters?: Multiple;
  body?: string | null;
  isBase64Encoded?: boolean;
  requestContext?: {
    apiId?: string;
    stage?: string;
    domainName?: string;
    http?: { method?: string; path?: string };
    elb?: object;
    authorizer?: Authorizer | null;
    authentication?: { clientCert?: ClientCertificate | null } | null;
    identity?: {
      apiKeyId?: string | null;
      userArn?: string | null;
      cognitoIdentityId?: string | null;
      clientCert?: ClientCertificate | null;
    } | null;
  };
}

/** Decides how a result is read. `v1` is payload 1.0; `v2` is payload 2.0 and Function URLs. */
export type Source = 'rest' | 'v1' | 'v2' | 'alb' | 'other';

export function sourceOf(input: unknown): Source {
  const given = Object(input) as HttpEvent;
  const { requestContext } = given;
  // WebSocket frames and authorizer calls can carry a method too.
  if ('methodArn' in given || 'routeArn' in given || isOfWebSocket(given)) return 'other';
  if (typeof requestContext?.http?.method === 'string') return 'v2';
  if (typeof given.httpMethod === 'string' && ('path' in given || 'headers' in given || requestContext)) {
    return requestContext?.elb ? 'alb' : given.version ? 'v1' : 'rest';
  }
  return 'other';
}

export function isOfWebSocket({ requestContext }: HttpEvent): boolean {
  return Boolean(Object(requestContext).connectionId);
}
