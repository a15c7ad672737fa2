import { IdempotencyError } from '../../core/base/error.ts';
import type { HttpOptions, HttpSettings } from '../../http/options.ts';
import type { EncryptionOptions } from '../../stores/encryption/keyring.ts';
import type { StoreOptions } from '../../stores/store-of.ts';
import { sdkTransport } from '../../stores/transports/sdk.ts';
import { settingsOf } from '../settings.ts';

export interface AppOptions<Request, Next = undefined> extends HttpOptions<Request, Next>, StoreOptions {
  /** Returns the id of the authenticated caller, so that each caller has keys of its own.
   * The request fails unless this returns a non-empty string.
   * @example scope: (request) => request.user.id */
  readonly scope: (request: Request, next: Next) => unknown;
}

const LEASE_SECONDS = 30;

export function appSettings(options: object | undefined): HttpSettings {
  const settings = settingsOf(options, sdkTransport, LEASE_SECONDS);
  if (settings.scope) return settings;
  throw new IdempotencyError(
    'options_invalid',
    "The scope option is required, so that no caller can get another's response. Return the id of the caller from it, or 'public' for a public endpoint.",
  );
}

/** A route's `undefined` restores an option's default, but a secret that failed to arrive must not end encryption. */
export function withOverrides<Options extends EncryptionOptions>(
  shared: Options,
  own: Partial<Options> | undefined,
): Options {
  const encryptionSecrets = own?.encryptionSecrets ?? shared.encryptionSecrets;
  return { ...shared, ...own, ...(encryptionSecrets && { encryptionSecrets }) };
}
