import { IdempotencyError } from '../../core/base/error.ts';
import type { Invoke } from '../../core/jobs/wake.ts';
import { standIn } from '../stand-in.ts';
import { explain, regionOfArn } from '../transport.ts';
import { type EndpointSettings, serviceEndpoint } from './environment.ts';
import { membersOf, refusalOf } from './refusal.ts';
import { type Credentials, sendSigned } from './signed-request.ts';

export interface LambdaSettings extends EndpointSettings {
  readonly provider: () => Credentials | Promise<Credentials>;
}

const FUNCTION_NAME = /^[\w-][\w.:$-]*$/;
const FIXES = {
  AccessDeniedException:
    "Allow lambda:InvokeFunction on it in this function's role, as attach(fn, { finisher }) does.",
  ResourceNotFoundException: 'Deploy it, or correct its name, alias or Region in IDEMPOTENCY_FINISHER.',
  ValidationException: "Set IDEMPOTENCY_FINISHER to the function's name or ARN, with or without an alias.",
};

export async function signedInvoke(
  settingsOf: () => LambdaSettings | Promise<LambdaSettings>,
  ...[functionName, event, signal]: Parameters<Invoke>
): Promise<void> {
  // A deployed finisher cannot see a test's jobs.
  if (standIn()) return;
  const resource = `Lambda function ${JSON.stringify(functionName)}`;
  if (!FUNCTION_NAME.test(functionName))
    throw new IdempotencyError('store_misconfigured', `Cannot use ${resource}. ${FIXES.ValidationException}`);
  try {
    const settings = await settingsOf();
    const region = regionOfArn(functionName) ?? settings.region;
    const { url } = serviceEndpoint('lambda', { ...settings, region });
    url.pathname += `2015-03-31/functions/${encodeURIComponent(functionName)}/invocations`;
    const headers = { 'Content-Type': 'application/octet-stream', 'X-Amz-Invocation-Type': 'Event' };
    const reply = await sendSigned(
      { endpoint: { url, region }, credentials: await settings.provider() },
      { service: 'lambda', method: 'POST', headers, body: JSON.stringify(event) },
      signal,
    );
    if (reply.statusCode === 202) return;
    const { message, Message } = membersOf(reply.body.toString());
    // A colon and an address may follow the error's code.
    throw refusalOf(reply, reply.headers['x-amzn-errortype']?.toString().split(':')[0], message ?? Message);
  } catch (error) {
    throw explain(error, resource, FIXES);
  }
}
