import { logError } from '../core/base/log.ts';

export const MODES = ['enforce', 'observe', 'off'] as const;

export type Mode = (typeof MODES)[number];

/** The variable is edited by hand in emergencies, so a slip must neither stop the function nor unprotect it. */
export function modeOfEnvironment(): Mode {
  const given = process.env.IDEMPOTENCY_MODE?.trim() || 'enforce';
  const mode = MODES.find((name) => name === given.toLowerCase());
  if (!mode)
    logError(
      "IDEMPOTENCY_MODE must be 'enforce', 'observe' or 'off', so this route enforces.",
      undefined,
      undefined,
      { given },
    );
  return mode ?? 'enforce';
}
