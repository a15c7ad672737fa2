import { bytesOf } from '../../core/base/bytes.ts';
import { IdempotencyError } from '../../core/base/error.ts';
import { isOpaque } from '../../core/base/json.ts';
import { canonicalJson } from './json.ts';
import { canonicalPlainValue } from './plain-value.ts';

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

/** Canonical JSON for a value that something else has already parsed. */
export function canonicalValue(value: unknown): Buffer {
  return canonicalPlainValue(value) ?? throughText(value);
}

function throughText(value: unknown): Buffer {
  let text: string;
  try {
    text = JSON.stringify(value, losingNothing);
  } catch (cause) {
    throw parsedTooEarly('holds a value that cannot be compared', cause);
  }
  const bytes = Buffer.from(text);
  return canonicalJson(bytes) ?? bytes;
}

export function parsedTooEarly(problem: string, cause?: unknown): IdempotencyError {
  return new IdempotencyError(
    'options_invalid',
    `The request body was parsed before idempotency() saw it, and ${problem}. Change the order: register idempotency() before the body parser.`,
    { cause },
  );
}

/** `JSON.stringify` alone writes `null` for infinity and `{}` for a `Map`. */
function losingNothing(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const original = this[name];
  if (ArrayBuffer.isView(original)) return { $bytes: bytesOf(original).toString('base64') };
  if (typeof value === 'bigint') return rawJSON(String(value));
  if (value === Infinity || value === -Infinity) return rawJSON(`${Math.sign(value as number)}e999`);
  if (Object.is(value, -0)) return rawJSON('-0');
  if ((isOpaque(value) && !Array.isArray(value)) || Number.isNaN(value))
    throw new TypeError('Not a JSON value');
  return value;
}
