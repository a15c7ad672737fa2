import { withIdempotency } from 'idempotency-layer/fetch';

export const POST = withIdempotency(
  (request) => Response.redirect(new URL(`/receipts/${crypto.randomUUID()}`, request.url), 303),
  { scope: () => 'public' },
);
