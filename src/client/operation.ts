import type { HeaderDigests } from './headers.ts';
import type { OutcomeUnknownReason } from './outcome-unknown.ts';

/** What every try sends unchanged, and all that is saved. */
export interface Operation {
  readonly key: string;
  /** The date of the first try, in milliseconds. */
  readonly time: number;
  readonly method: string;
  readonly url: string;
  /** The `Content-Type`, or empty. */
  readonly type: string;
  /** An entry that 0.4.0 saved has none. */
  readonly headers?: HeaderDigests | undefined;
  /** Empty text if there is none. */
  readonly body: string | ArrayBuffer;
}

export const KEY_HEADER = 'Idempotency-Key';
export const TYPE_HEADER = 'Content-Type';

const HOUR_MS = 3_600_000;
/** An hour short of the day for which an API keeps a key by default. */
export const KEY_LIFE_MS = 23 * HOUR_MS;

/** A version 4 UUID. `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
export function newKey(): string {
  return 'xxxxxxxx-xxxx-4xxx-vxxx-xxxxxxxxxxxx'.replace(/[xv]/g, (place) => {
    const random = crypto.getRandomValues(new Uint8Array(1))[0] as number;
    return (place === 'v' ? 8 + (random % 4) : random % 16).toString(16);
  });
}

/** Why the operation must not be sent any more. A time well ahead means that its age cannot be known. */
export function whyUnsendable({ key, time }: Operation): OutcomeUnknownReason | undefined {
  if (!key) return 'unreadable';
  const ageMs = Date.now() - time;
  return ageMs > KEY_LIFE_MS || ageMs < -HOUR_MS ? 'expired' : undefined;
}

/** Equal for the same request. `FormData` gets a new boundary each time that it is encoded, so that is left out. */
export function comparable({ method, url, type, body }: Operation): string {
  const boundary = /^multipart\/form-data; boundary=(.+)/.exec(type)?.[1];
  return JSON.stringify([method, url, boundary ? `${body}`.split(`--${boundary}`) : { type, body }]);
}

/** What `fetch` gets for each try. */
export function initFor({ key, method, type, body }: Operation, settings: RequestInit): RequestInit {
  const headers = new Headers(settings.headers);
  // Both may describe the body of a call that is settling another's saved request.
  headers.delete('Content-Length');
  headers.delete(TYPE_HEADER);
  if (type) headers.set(TYPE_HEADER, type);
  headers.set(KEY_HEADER, key);
  return {
    ...settings,
    method,
    headers,
    // `fetch` would give bare text a type of its own.
    body: body ? (type ? body : new Blob([body])) : null,
    // With `error`, a redirect would look like a lost answer.
    redirect: settings.redirect === 'follow' ? 'follow' : 'manual',
  };
}
