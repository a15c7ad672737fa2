import { once } from 'idempotency-layer';
import { idempotency } from 'idempotency-layer/hono';

// One file with two entry points, of which a page uses only a part. Turbopack splits such a bundle by its exports.

export const tip = once(
  'tip',
  (input: { user: string; key: string; amount: string }) => `${input.user}-${crypto.randomUUID()}`,
  { key: ({ key }) => key, scope: ({ user }) => user },
);

export const protection = () => idempotency({ scope: () => 'public' });
