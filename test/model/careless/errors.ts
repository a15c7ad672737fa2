const fromAws = (httpStatusCode) => ({ $metadata: { httpStatusCode }, $fault: 'client' });
const fromSql = (code) => ({ code, severity: 'ERROR', routine: 'ExecInsert' });
const fromGrpc = (code) => ({ code, details: 'It failed.', metadata: {} });
const withCause = (members) => ({ cause: Object.assign(new Error('It failed.'), members) });

export const OUTCOME_UNKNOWN = 'an unknown outcome';

/** The members of errors that leave it open whether the call had its effect. */
export const UNCERTAIN = {
  'a bare error': {},
  'a timeout': { name: 'TimeoutError', code: 23 },
  'a 500': { statusCode: 500 },
  'a 504 with a code': { status: 504, code: 'gateway_timeout' },
  'a 502 in a response': { code: 'ERR_BAD_RESPONSE', response: { status: 502 } },
  'a 408': { statusCode: 408 },
  'a 409': { statusCode: 409, code: 'idempotency_key_in_use' },
  'a 424': { status: 424 },
  'a 499': { status: 499 },
  'a 400 for work in progress': { statusCode: 400, code: 'request_in_progress' },
  'a reset': { code: 'ECONNRESET' },
  'a failed fetch': { name: 'TypeError', ...withCause({ code: 'UND_ERR_SOCKET' }) },
  'a lost SQL connection': fromSql('08006'),
  "gRPC's deadline": fromGrpc(4),
  'a 402 around a reset': { statusCode: 402, ...withCause({ code: 'ECONNRESET' }) },
  'a 503 around a 404': { statusCode: 503, ...withCause({ statusCode: 404 }) },
  [OUTCOME_UNKNOWN]: { name: 'OutcomeUnknown' },
};

/** A provider gives these once it has looked the key up, and has found nothing under it. */
export const DECLINES = {
  'a 400': { status: 400 },
  'a 402': { statusCode: 402, code: 'card_declined' },
  'a 404': { response: { status: 404 } },
  'a 410': { statusCode: 410 },
  'a 422': { statusCode: 422 },
  'a code': { code: 'sold_out' },
};

/** A provider gives these without a look at the key, so an earlier call may have had its effect. */
export const REJECTIONS = {
  'a 401': { statusCode: 401 },
  'a 403': { status: 403 },
  'a 429': { statusCode: 429 },
  'a 400 for a rate limit': { statusCode: 400, code: 'rate_limit' },
  'a 400 about idempotency': { statusCode: 400, code: 'idempotency_error' },
  "AWS's 400": { name: 'ThrottlingException', ...fromAws(400) },
  'a deadlock in SQL': fromSql('40P01'),
  "gRPC's 401": fromGrpc(16),
};

const MEMBERS = { ...UNCERTAIN, ...DECLINES, ...REJECTIONS };

export const errorOf = (name) =>
  Object.assign(new Error('It failed.'), MEMBERS[name], { isDecline: name in DECLINES });
