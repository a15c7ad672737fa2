import { checkOptions } from '../core/base/rules.ts';
import { coreSettings } from '../core/call/settings.ts';
import { HTTP_RULES, type HttpSettings, httpSettings } from '../http/options.ts';
import { STORE_RULES, storeOf } from '../stores/store-of.ts';
import type { TransportFactory } from '../stores/transport.ts';

const RULES = { ...HTTP_RULES, ...STORE_RULES };

/** Checks the options of any HTTP adapter, and fills in their defaults. */
export function settingsOf(
  options: object = {},
  transport: TransportFactory,
  defaultLeaseSeconds?: number,
): HttpSettings {
  checkOptions(options, RULES);
  return httpSettings(options, coreSettings(options, storeOf(options, transport), defaultLeaseSeconds));
}
