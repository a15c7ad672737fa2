import type { IdempotencyErrorCode } from '../core/base/error.ts';
import { addHeaders, type HttpResponse } from './response.ts';

const KINDS = {
  request_too_large: [413, 'The request body is too large'],
  forbidden: [403, 'The caller may not do this'],
  idempotency_key_missing: [400, 'An idempotency key is required'],
  idempotency_key_invalid: [400, 'The idempotency key is not valid'],
  idempotency_store_unavailable: [503, 'The request could not be checked for a repeat'],
  idempotency_key_reused: [422, 'The idempotency key belongs to another request'],
  idempotency_in_progress: [409, 'The operation with this key has not finished'],
  conflict: [409, "The caller's access has changed"],
  idempotency_response_unavailable: [409, 'The first response is not available'],
} as const;

export type ProblemCode = keyof typeof KINDS;

/** A refusal, as in RFC 9457. */
export interface Problem {
  readonly type: string;
  readonly title: string;
  readonly status: (typeof KINDS)[ProblemCode][0];
  /** The cause, and what the client should do. */
  readonly detail: string;
  readonly code: ProblemCode;
  /** Stripe-style clients take a body without `error` for a success. */
  readonly error: { readonly type: string; readonly code: ProblemCode; readonly message: string };
}

function problem(code: ProblemCode, detail: string): Problem {
  const [status, title] = KINDS[code];
  const family = code.startsWith('idempotency_') ? 'idempotency_error' : 'invalid_request_error';
  const error = { type: status === 503 ? 'api_error' : family, code, message: detail };
  return { type: `urn:idempotency-layer:${code}`, title, status, detail, code, error };
}

const LOOK_IT_UP = 'Look the result up; sending the request under a new key would run it again.';

/** The core's refusals are found here by their own names. */
export const problems = {
  too_large: (maxBytes: number) =>
    problem('request_too_large', `The body is over the limit of ${maxBytes} bytes. Send a smaller one.`),
  forbidden: () =>
    problem('forbidden', 'The caller lacks the permission for this route. Ask for it, then retry.'),
  key_missing: () =>
    problem(
      'idempotency_key_missing',
      'This route needs an Idempotency-Key. Make a unique one for the operation, such as a UUID, and send it with every try.',
    ),
  key_invalid: (cause: string) =>
    problem(
      'idempotency_key_invalid',
      `The Idempotency-Key ${cause}. Send one unique value, such as a UUID.`,
    ),
  store_unavailable: () =>
    problem(
      'idempotency_store_unavailable',
      'The record of earlier requests could not be reached or read. Retry with the same key.',
    ),
  unchecked: () =>
    problem(
      'idempotency_store_unavailable',
      'This route cannot check for a repeat at the moment, and must not go on without that. Retry with the same key.',
    ),
  key_reused: () =>
    problem(
      'idempotency_key_reused',
      'This key was first sent with another method, path, query or body, or to another API. Repeat the first request unchanged, or use a new key for a new operation.',
    ),
  in_progress: () =>
    problem(
      'idempotency_in_progress',
      'A try of this request is still running, or stopped before its result was known. Retry with the same key to get the response; do not make a new key.',
    ),
  access_changed: () =>
    problem(
      'conflict',
      `The request may already have run, with other credentials or permissions, another host or tenant, or other conditional headers. ${LOOK_IT_UP} For a key that holds no random UUID or ULID, all of the API's own headers must match too; a random key avoids that.`,
    ),
  result_unavailable: (damage?: string) =>
    problem(
      'idempotency_response_unavailable',
      damage
        ? `The request may already have run, but this key's record cannot be read: ${damage}. ${LOOK_IT_UP}`
        : `The request has already run, but its response was not kept or is gone. ${LOOK_IT_UP}`,
    ),
  key_expired: () =>
    problem(
      'idempotency_response_unavailable',
      `An earlier try of this request may have had its effect, and it was too long ago to carry on from safely. ${LOOK_IT_UP}`,
    ),
  coding_not_accepted: () =>
    problem(
      'idempotency_response_unavailable',
      'The request has already run, and its response is compressed and too large to decode. Repeat it with the Accept-Encoding of the first try.',
    ),
};

/** For a refusal by `once` or `run` that the handler let out. Its `key_reused` is about a key of the handler's own. */
export function problemForError(code: IdempotencyErrorCode | undefined): Problem | undefined {
  if (code === 'idempotency_key_missing') return problems.key_missing();
  return code === 'in_progress' ||
    code === 'store_unavailable' ||
    code === 'result_unavailable' ||
    code === 'key_expired'
    ? problems[code]()
    : undefined;
}

const RETRYABLE: readonly ProblemCode[] = ['idempotency_in_progress', 'idempotency_store_unavailable'];

export function refusalResponse(
  refusal: Problem,
  formatError: ((problem: Problem) => unknown) | undefined,
  listsHeaders: boolean | undefined,
): HttpResponse {
  const envelope = formatError?.(refusal);
  const content = envelope ?? refusal;
  const { headers, ...own } = isResponse(content)
    ? content
    : { body: typeof content === 'string' ? content : JSON.stringify(content), headers: undefined };
  const response: HttpResponse = { statusCode: refusal.status, isBase64Encoded: false, ...own };

  const added: Record<string, string> = {};
  if (!Object.keys(headers ?? {}).some((name) => name.toLowerCase() === 'content-type')) {
    added['Content-Type'] = content === refusal ? 'application/problem+json' : 'application/json';
  }
  if (RETRYABLE.includes(refusal.code)) added['Retry-After'] = '1';
  return addHeaders(response, Object.assign(added, headers), listsHeaders);
}

function isResponse(value: unknown): value is HttpResponse {
  const { statusCode, body } = value as Partial<HttpResponse>;
  return typeof statusCode === 'number' && typeof body === 'string';
}
