import { hash, randomUUID } from 'node:crypto';

export function digestOf(data: string | Uint8Array): string {
  return hash('sha256', data, 'base64url');
}

/** JSON keeps the parts apart, so no two lists share a digest by moving text between parts. */
export function digestOfParts(...parts: unknown[]): string {
  return digestOf(JSON.stringify(parts));
}

/** 128 bits in hex, which fits the limits that payment APIs set on their own idempotency keys. */
export function deriveKey(...parts: string[]): string {
  return hash('sha256', JSON.stringify(['derived', ...parts])).slice(0, 32);
}

/** A snapshot gives every process restored from it the same random numbers, so the invocation and clocks count too. */
export function uniqueText(invocationId?: string): string {
  return `${randomUUID()} ${invocationId} ${Date.now()} ${performance.now()}`;
}
