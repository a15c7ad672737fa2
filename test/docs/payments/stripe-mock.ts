import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import Stripe from 'stripe';
import { listen } from '../../../sample/local/http.ts';

const KEY_LIFE_MS = 24 * 3600_000;

const failure = (status, type, code) => [status, { error: { type, code, message: code ?? type } }];
const invalid = (code) => failure(400, 'invalid_request_error', code);
export const UNAVAILABLE = failure(503, 'api_error');
export const RATE_LIMITED = failure(429, 'invalid_request_error', 'rate_limit');
export const BAD_API_KEY = failure(401, 'invalid_request_error');
export const BAD_PARAMETER = invalid('parameter_unknown');
export const NO_SEARCH = invalid();

/**
 * Stripe's API on loopback, on the clock of `Date.now`. It saves each key's response, a 500 too, for 24 hours, and
 * its search lags behind its writes. A payment or refund exists from its `atMs`, which may be in the future.
 */
export async function startStripe() {
  const saved = new Map();
  const mock = {
    payments: [],
    refunds: [],
    searchLagMs: 60_000,
    /** Gets `charge`, `search` or `refund`. A response that it returns is sent in place of doing anything. */
    before: () => undefined,
    /** Likewise, but the request has had its effect, and its own response is saved. */
    after: () => undefined,
    /** For `charge` or `refund`: the next one saves a 500, and takes effect so much later, which may be never. */
    crashes: {},
  };

  function charge(form, atMs) {
    const card = form.get('payment_method');
    if (Number(form.get('amount')) < 50) return invalid('amount_too_small');
    if (!['pm_card', 'pm_declined', 'pm_slow'].includes(card)) return invalid('resource_missing');
    const status = { pm_declined: 'requires_payment_method', pm_slow: 'processing' }[card] ?? 'succeeded';
    const metadata = [...form].flatMap(([name, value]) =>
      name.startsWith('metadata[') ? [[name.slice('metadata['.length, -1), value]] : [],
    );
    const payment = { id: `pi_${crypto.randomUUID()}`, status, metadata: Object.fromEntries(metadata), atMs };
    mock.payments.push(payment);
    return card === 'pm_declined' ? failure(402, 'card_error', 'card_declined') : [200, { ...payment }];
  }

  function refund(form, atMs) {
    const id = form.get('payment_intent');
    if (mock.payments.find((payment) => payment.id === id)?.status !== 'succeeded') return invalid();
    if (mock.refunds.some((made) => made.id === id && made.atMs <= Date.now()))
      return invalid('charge_already_refunded');
    mock.refunds.push({ id, atMs });
    return [200, { id: `re_${id}`, status: 'succeeded' }];
  }

  function search(query) {
    const [, name, value] = /^metadata\['(\w+)'\]:'(\w+)'$/.exec(query);
    const data = mock.payments.filter(
      ({ metadata, atMs }) => metadata[name] === value && atMs + mock.searchLagMs <= Date.now(),
    );
    return [200, { object: 'search_result', data, has_more: false }];
  }

  function write(kind, key, body) {
    const first = saved.get(key);
    if (first && Date.now() - first.atMs < KEY_LIFE_MS)
      return first.body === body
        ? [...first.response, { 'Idempotent-Replayed': 'true' }]
        : failure(400, 'idempotency_error');
    const delayMs = mock.crashes[kind];
    delete mock.crashes[kind];
    const made = { charge, refund }[kind](new URLSearchParams(body), Date.now() + (delayMs ?? 0));
    const response = delayMs === undefined ? made : failure(500, 'api_error');
    saved.set(key, { body, response, atMs: Date.now() });
    return response;
  }

  async function respond(request) {
    const { pathname, searchParams } = new URL(request.url, mock.url);
    const kind = {
      '/v1/payment_intents': 'charge',
      '/v1/payment_intents/search': 'search',
      '/v1/refunds': 'refund',
    }[pathname];
    const body = await text(request);
    const refusal = mock.before(kind);
    if (refusal) return refusal;
    if (kind === 'search') return search(searchParams.get('query'));
    const response = write(kind, request.headers['idempotency-key'], body);
    return mock.after(kind) ?? response;
  }

  const server = createServer(async (request, response) => {
    const [status, body, headers] = await respond(request);
    response.writeHead(status, { 'Content-Type': 'application/json', ...headers }).end(JSON.stringify(body));
  });
  Object.assign(mock, await listen(server));
  const { hostname: host, port } = new URL(mock.url);
  const options = { host, port, protocol: 'http', telemetry: false, maxNetworkRetries: 0 };
  return Object.assign(mock, { client: new Stripe('sk_test_local', options) });
}
