import { IdempotencyError } from '../../core/base/error.ts';
import type { HttpSettings } from '../../http/options.ts';
import type { Recording } from './recording.ts';

/** The middleware that protects a request. There can be only one. */
interface Guard {
  readonly settings: HttpSettings;
  recording?: Recording;
}

/** A registered symbol, because a layer and a bundle may each bring a copy of this file. */
const GUARD = Symbol.for('idempotency-layer.guard');

type Guarded = { [GUARD]?: Guard };

/** Whether this same middleware has already seen the request. */
export function isGuarded(request: object, settings: HttpSettings): boolean {
  return (request as Guarded)[GUARD]?.settings === settings;
}

/** Gives the request's guard, which is this middleware unless another came first. */
export function guardOf(request: object, method: string, settings: HttpSettings): Guard | undefined {
  const guarded: Guarded = request;
  if (settings.methods.includes(method)) guarded[GUARD] ??= { settings };
  return guarded[GUARD];
}

/**
 * A request is refused by a second middleware, because the first would replay it, and skip this one's options and
 * any authentication between the two. If neither enforces, this gives the error to observe, and the first lets go
 * of the key, so that it has no response to replay once it does.
 */
export async function refuseSecond(first: Guard, second: HttpSettings): Promise<IdempotencyError> {
  const error = new IdempotencyError(
    'options_invalid',
    'This request passed through idempotency() twice, so a replay would ignore the options of the second one. If a route has its own idempotency(), declare that route before the app-wide middleware.',
  );
  if (first.settings.mode === 'enforce' || second.mode === 'enforce') throw error;
  await first.recording?.abandon();
  return error;
}
