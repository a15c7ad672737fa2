import { describeError } from './error.ts';

/** Not a literal, for which every cold start would load Unicode's tables. */
const INVISIBLE = String.raw`[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}]`;

/** One JSON line, so that text from elsewhere cannot forge a log entry. Only the id names the request. */
export function logError(message: string, id: string | undefined, error?: unknown, details?: object): void {
  const cause = error === undefined ? undefined : describeError(error);
  console.error(
    escapeInvisible(JSON.stringify({ source: 'idempotency-layer', message, id, cause, ...details })),
  );
}

/** Escapes the characters that JSON leaves as they are, though a terminal or a log viewer would act on them. */
function escapeInvisible(text: string): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(new RegExp(INVISIBLE, 'gu'), (character) => character.split('').map(escaped).join(''));
}
