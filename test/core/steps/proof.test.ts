import { constants } from 'node:os';
import * as powertools from '@aws-lambda-powertools/idempotency';
import { TRPCError } from '@trpc/server';
import { OutcomeUnknown } from '../../../src/client/outcome-unknown.ts';
import { IdempotencyError, refusalError } from '../../../src/core/base/error.ts';
import { keptOf, replayedError } from '../../../src/core/base/kept-error.ts';
import { proofOf } from '../../../src/core/steps/proof.ts';

const [NONE, THIS, EVERY] = ['no try', 'this try', 'every try'];
const errorWith = (members) => Object.assign(new Error('No.'), members);
const saved = (error) => replayedError(JSON.stringify(keptOf(error)));
const declined = errorWith({ code: 'declined' });
const denied = errorWith({ status: 401 });
const reset = errorWith({ code: 'ECONNRESET' });

test.each([
  [EVERY, ['declined', 'EXPIRED', 'EMPTY', 'SOLD_OUT', 'seat_unavailable', 'unknown_customer', 'not-found']],
  [EVERY, ['CONCERT_SOLD_OUT', 'CONCERT', '10001', '402']],
  [THIS, ['rate_limited', 'RateLimit', 'TOO_MANY_REQUESTS', 'idempotency_mismatch', 'permission-denied']],
  [THIS, ['ER_DUP_ENTRY', 'SQLITE_CONSTRAINT', '429']],
  [NONE, Object.keys(constants.errno)],
  [NONE, ['temporarily_unavailable', 'request_aborted', 'RequestAbortedError', 'P6004', 'P5010']],
  [NONE, ['', 'ENOTFOUND', 'EAI_AGAIN', 'ERR_STREAM_PREMATURE_CLOSE', 'UND_ERR_SOCKET', 'CERT_HAS_EXPIRED']],
  [NONE, ['DEPTH_ZERO_SELF_SIGNED_CERT', 'PROTOCOL_CONNECTION_LOST', 'CONNECTION_CLOSED', 'P1017', '503']],
  [
    NONE,
    ['timeout', 'TimedOut', 'deadline-exceeded', 'UNAVAILABLE', 'internal_error', 'PAYMENT_IN_PROGRESS'],
  ],
])('a code alone proves %s, before and after it is saved: %j', (proof, codes) => {
  for (const code of codes) {
    const error = errorWith({ code });
    expect([code, proofOf(error), proofOf(saved(error))]).toEqual([code, proof, proof]);
  }
});

test.each([
  [{ statusCode: 402 }, EVERY],
  [{ code: 'no_courier', status: '503' }, NONE],
  [{ code: 'no_courier', httpStatus: 503 }, NONE],
  [{ code: 'no_courier', httpStatusCode: 503 }, NONE],
  [{ code: 'no_courier', status_code: 503 }, NONE],
  [{ code: 'no_courier', original: reset }, NONE],
  [{ output: { statusCode: 422 } }, EVERY],
  [{ status: 401, code: 'declined' }, THIS],
  [{ status: 400, message: 'Rate limit exceeded' }, THIS],
  [{ status: 400, message: 'A payment is already in progress' }, NONE],
  [{ status: 500, code: 'declined' }, NONE],
  [{ status: 200, code: 'declined' }, NONE],
  [{ status: 400, code: 'ECONNRESET' }, NONE],
  [{ status: 400, response: { status: 504 } }, NONE],
  [{ status: 504, response: { status: 400 } }, NONE],
  [{ status: 401, config: { 'axios-retry': { retryCount: 1 } } }, NONE],
  [{ code: 'P2002', clientVersion: '6.0.0' }, THIS],
  [{ code: 11000 }, NONE],
])('%j proves %s', (members, proof) => {
  expect(proofOf(errorWith(members))).toBe(proof);
});

test("gRPC's codes count as their statuses, and other numbers do not", () => {
  const codes = Array.from({ length: 18 }, (_, code) => code);
  const proving = (proof) => codes.filter((code) => proofOf(errorWith({ code, details: '' })) === proof);
  expect([proving(EVERY), proving(THIS)]).toEqual([
    [3, 5, 9, 11],
    [7, 8, 16],
  ]);
  expect(proofOf(new DOMException('No.', 'InvalidCharacterError'))).toBe(NONE);
});

test.each([
  ['BAD_REQUEST', EVERY],
  ['UNAUTHORIZED', THIS],
  ['CONFLICT', NONE],
  ['CLIENT_CLOSED_REQUEST', NONE],
  ['INTERNAL_SERVER_ERROR', NONE],
  ['BAD_GATEWAY', NONE],
])("tRPC's %s proves %s", (code, proof) => {
  expect(proofOf(new TRPCError({ code }))).toBe(proof);
});

test.each([
  ['a bare wrapper around a decline', errorWith({ cause: errorWith({ cause: declined }) }), EVERY],
  ['a decline around a reset', errorWith({ code: 'declined', cause: reset }), NONE],
  ['a decline around a bare error', errorWith({ code: 'declined', cause: new Error('No.') }), NONE],
  ['a decline around a 401', errorWith({ code: 'declined', cause: denied }), THIS],
  ['a 504 around a decline', errorWith({ status: 504, cause: declined }), NONE],
  ['a timeout around a decline', errorWith({ name: 'TimeoutError', cause: declined }), NONE],
  ['a decline whose cause is data', errorWith({ status: 402, cause: { reason: 'funds' } }), EVERY],
  ['a 422 that lists its fields', errorWith({ status: 422, errors: [{ field: 'card' }] }), EVERY],
  ['two declines', new AggregateError([declined, declined]), EVERY],
  ['a decline and a 401', new AggregateError([declined, denied]), THIS],
  ['a decline and a reset', new AggregateError([declined, reset]), NONE],
  ['a decline and a thrown string', new AggregateError([declined, 'timeout']), NONE],
  ['an empty aggregate', new AggregateError([]), NONE],
])('%s', (_what, error, proof) => {
  expect(proofOf(error)).toBe(proof);
});

test('an operation that may yet end proves nothing, whatever it wraps', () => {
  const codes = ['in_progress', 'store_unavailable', 'store_misconfigured', 'lock_lost', 'commit_invalid'];
  const errors = [
    ...[...codes, 'key_expired', 'result_unavailable', 'step_invalid'].map((code) =>
      refusalError(code, 'No.'),
    ),
    new OutcomeUnknown({ key: 'k', reason: 'deadline', response: new Response('', { status: 400 }) }),
    new powertools.IdempotencyAlreadyInProgressError('No.'),
    new powertools.IdempotencyPersistenceLayerError('No.'),
  ];
  for (const error of errors) {
    const proofs = [proofOf(saved(error)), proofOf(Object.assign(error, { cause: declined }))];
    expect([error.code ?? error.name, ...proofs]).toEqual([error.code ?? error.name, NONE, NONE]);
  }
});

test.each(['key_reused', 'options_invalid', 'scope_required'])('%s proves only this try', (code) => {
  expect(proofOf(new IdempotencyError(code, 'No.'))).toBe(THIS);
});

test('anything can be thrown, and what cannot be read proves nothing', () => {
  const circle = errorWith({ code: 'declined' });
  circle.cause = circle;
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const throwing = Object.defineProperty(errorWith({ code: 'declined' }), 'status', {
    get: () => proxy.status,
  });
  const thrown = [
    undefined,
    null,
    'declined',
    402,
    Symbol('no'),
    {},
    new Error('No.'),
    circle,
    proxy,
    throwing,
  ];
  expect(thrown.map((error) => proofOf(error))).toEqual(thrown.map(() => NONE));
});
