import type { HttpSettings } from './options.ts';
import type { HttpRequest } from './request.ts';

/** A browser's preflight carries no credentials, and an event that is no request has no caller. */
export async function isForbidden(
  { authorize }: HttpSettings,
  { method, native }: HttpRequest,
): Promise<boolean> {
  if (!authorize || method === undefined || method === 'OPTIONS') return false;
  return isRefusal(await authorize(native[0], native[1]));
}

/** A check that was written as a handler refuses with a response or an error, and both are truthy. */
function isRefusal(result: unknown): boolean {
  const { status, statusCode = status } = Object(result);
  return !result || result instanceof Error || statusCode >= 300;
}
