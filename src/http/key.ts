export const KEY_HEADER = 'idempotency-key';

export type KeyFormat = 'ascii' | 'text';

export interface ValidKey {
  readonly type: 'key';
  readonly key: string;
  /** The text that was sent, if that was `key` several times over. */
  readonly joined?: string;
}

export type Key =
  | ValidKey
  | { readonly type: 'missing' }
  /** `cause` never quotes the key. */
  | { readonly type: 'invalid'; readonly cause: string };

const MAX_ASCII_LENGTH = 255;
/** `1,1` may well be a key of its own, but nobody means a UUID twice over. */
const SHORTEST_JOINED_KEY = 16;

const RANDOM_UUID = /[\da-f]{8}-[\da-f]{4}-[47][\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}/i;
/** It starts with a time, and its random part has a letter past F: a padded number or a hex digest is no ULID. */
const ULID = /(?<![\da-z])0[\da-hjkmnp-tv-z]{9}(?![\da-f]{16})[\da-hjkmnp-tv-z]{16}(?![\da-z])/i;

/** Whether no two clients would come to this key by themselves. FROZEN: it decides what the access digest covers. */
export function isRandom(key: string): boolean {
  return RANDOM_UUID.test(key) || ULID.test(key);
}

/** Judges all that a request gave as its key. FROZEN: record ids are made from the result. */
export function readKey(given: readonly unknown[], format: KeyFormat): Key {
  const keys = new Set<string>();
  for (const value of given) {
    if (value === undefined || value === null) continue;
    // A larger number may already have been rounded into another key.
    if (typeof value !== 'string' && !Number.isSafeInteger(value)) return invalid('is not text');
    keys.add(normaliseKey(String(value)));
  }
  const [sent] = keys;
  if (sent === undefined) return { type: 'missing' };
  const key = unjoined(sent);
  if (keys.size > 1 && [...keys].some((other) => unjoined(other) !== key))
    return invalid('was sent more than once, with different values');
  if (key.trim() === '') return invalid('is empty');
  if (format === 'ascii') {
    if (key.length > MAX_ASCII_LENGTH) return invalid(`is longer than ${MAX_ASCII_LENGTH} characters`);
    if (/[^ -~]/.test(key)) return invalid('has a character that is not printable ASCII');
  }
  return key === sent ? { type: 'key', key } : { type: 'key', key, joined: sent };
}

/** Payload 2.0, Node and proxies join a repeated header with commas. */
function unjoined(sent: string): string {
  if (!sent.includes(',')) return sent;
  const [first = '', ...others] = sent.split(',');
  const key = normaliseKey(first);
  const isWhole = key.length >= SHORTEST_JOINED_KEY || key !== first.trim();
  return isWhole && others.every((other) => normaliseKey(other) === key) ? key : sent;
}

/** Drops the padding that HTTP allows, and the quotes of the IETF form. */
export function normaliseKey(sent: string): string {
  let start = 0;
  let end = sent.length;
  while (sent[start] === ' ' || sent[start] === '\t') start += 1;
  while (end > start && (sent[end - 1] === ' ' || sent[end - 1] === '\t')) end -= 1;
  const key = sent.slice(start, end);
  if (key.length < 2 || !key.startsWith('"') || !key.endsWith('"')) return key;

  const inner = key.slice(1, -1);
  const isOneString = !/["\\]/.test(inner.replace(/\\["\\]/g, ''));
  return isOneString ? inner.replace(/\\(["\\])/g, '$1') : key;
}

function invalid(cause: string): Key {
  return { type: 'invalid', cause };
}
