import { IdempotencyError } from '../../core/base/error.ts';
import type { HttpSettings } from '../../http/options.ts';
import { shadow } from '../app/shadow.ts';

const CALLBACKS = ['authorize', 'key', 'scope', 'access', 'fingerprint'] as const;
const READERS = ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text'];

type Callback = (request: Request, ...rest: unknown[]) => unknown;

/** A body can be read once, and that is for the handler. So an option that reads it fails, by its name. */
export function withBodyKept(settings: HttpSettings): HttpSettings {
  const given = CALLBACKS.filter((name) => typeof settings[name] === 'function');
  return {
    ...settings,
    ...Object.fromEntries(
      given.map((name) => [name, keepingBody(name, settings[name] as Callback, settings)]),
    ),
  };
}

function keepingBody(name: string, callback: Callback, { mode }: HttpSettings): Callback {
  return async (request, ...rest) => {
    const wasUsed = request.bodyUsed;
    let hasTried = false;
    function refuse(): never {
      hasTried = true;
      throw tookBody(name);
    }
    // Under `observe` and `off` the handler still runs, so there the read is stopped and not only noticed.
    const stopped = mode === 'enforce' ? [] : READERS;
    const unshadow = shadow(request, Object.fromEntries(stopped.map((reader) => [reader, refuse])));
    try {
      const result = await callback(request, ...rest);
      if (hasTried || request.bodyUsed !== wasUsed) throw tookBody(name);
      return result;
    } finally {
      unshadow();
    }
  };
}

function tookBody(name: string): IdempotencyError {
  return new IdempotencyError(
    'options_invalid',
    `The ${name} option reads the request's body, which would leave none for the handler. Read request.clone() instead.`,
  );
}
