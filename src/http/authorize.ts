import type { HttpSettings } from './options.ts';
import type { HttpRequest } from './request.ts';

/** A browser's preflight carries no credentials, and an event that is no request has no caller. */
export async function isForbidden(
  { authorize }: HttpSettings,
  { method, native }: HttpRequest,
): Promise<boolean> {
  if (!authorize || method === undefined || method === 'OPTIONS') return false;
  return !(await authorize(native[0], native[1]));
}
