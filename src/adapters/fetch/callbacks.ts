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
    ...Object.fromEntries(given.map((name) => [name, keepingBody(name, settings[name] as Callback)])),
  };
}

function keepingBody(name: string, callback: Callback): Callback {
  return async (request, ...rest) => {
    const wasUsed = request.bodyUsed;
    let hasTried = false;
    // The read is stopped, and not only noticed, because under `observe` the handler still runs.
    function refuse(): never {
      hasTried = true;
      throw tookBody(name);
    }
    const unshadow = shadow(request, Object.fromEntries(READERS.map((reader) => [reader, refuse])));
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
