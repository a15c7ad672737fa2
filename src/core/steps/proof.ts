import { isError } from '../base/kept-error.ts';

/** The tries of a step that an error proves to have failed. `this try` leaves an earlier one in doubt. */
export type Proof = 'no try' | 'this try' | 'every try';

const WEAKEST_FIRST: readonly Proof[] = ['no try', 'this try', 'every try'];

/** A provider gives these for the request itself, so it would have replayed an earlier success instead. */
const FINAL_STATUSES = [400, 402, 404, 410, 422];
const OPEN_STATUSES = [408, 409, 424, 499];

/** In the order of their numbers, with their HTTP statuses. */
const GRPC_CODES = Object.entries({
  ok: 200,
  cancelled: 499,
  unknown: 500,
  invalid_argument: 400,
  deadline_exceeded: 504,
  not_found: 404,
  already_exists: 409,
  permission_denied: 403,
  resource_exhausted: 429,
  failed_precondition: 400,
  aborted: 409,
  out_of_range: 400,
  unimplemented: 501,
  internal: 500,
  unavailable: 503,
  data_loss: 500,
  unauthenticated: 401,
});

const STATUS_AS_TEXT = /^[1-5]\d\d$/;
const OPEN_NAME = /^(OutcomeUnknown|IdempotencyPersistenceLayerError|AbortError|TimeoutError)$/;
/** This package's codes for a call that it refused before any work. */
const OWN_REFUSAL =
  /^(options_invalid|scope_required|event_unsupported|\w*key_(missing|reused)|rolled_back)$/;
/** Axios, got and undici give these to any error that is made of a response, so only its status counts. */
const RESPONSE_CODE = /^(ERR_BAD_REQUEST|ERR_NON_2XX_3XX_RESPONSE|UND_ERR_RESPONSE(_STATUS_CODE)?)$/;
/** Node and its HTTP clients. `EXPIRED` and `EMPTY` are words, and no errno. */
const NODE_CODE = /^(E(?!X[^D]|MPTY)[A-Z\d]+$|(ERR|EAI|UND|HPE|Z|ABORT|UNABLE_TO|CRL)_)|(^|_)CERT(_|$)/;
/** SQLSTATE's classes for a lost connection or server, and the like from MySQL's, Prisma's and Oracle's drivers. */
const LOST_SQL_CODE =
  /^((08|57P|58|XX)\w{2,3}$|40003$|PROTOCOL_|ER_SERVER_|P[156]\d{3}$|P202[48]$|ORA-031|NJS-5)/;
/** What a 5xx or a lost reply is called where there is no status. */
const FAULT_CODE =
  /timed?.?out|network|connection|socket|(server|internal|unknown|api).?(error|failure)|(service|temporarily).?unavailable|abort|deadline|bad.?gateway|client.?closed|(bad|invalid).?response|^(conflict|canceled|pending|processing)$/i;
const IN_PROGRESS = /(?<![a-z])in[ _-]?progress/i;
/** Such a refusal comes before the provider looks the key up, or is about the key itself. */
const BEFORE_LOOKUP = /idempoten|rate.?limit|throttl|too.?many.?requests|unauthori[sz]ed|forbidden/i;

/** What an error from a step's work proves. Where that is unsure, it proves nothing. */
export function proofOf(error: unknown): Proof {
  try {
    return withWrapped(error) ?? 'no try';
  } catch {
    // A getter threw, or the causes form a circle.
    return 'no try';
  }
}

/** The innermost errors must prove it. One around them may say less, or nothing, as `new Error(…, { cause })` does. */
function withWrapped(error: unknown): Proof | undefined {
  // Sequelize keeps the driver's error as `original`.
  const { name, original, cause = original, errors } = Object(error);
  // Elsewhere `errors` may list a form's fields, and a `cause` may be a response's body.
  const members = name === 'AggregateError' ? errors : [errors].flat().filter(isError);
  const inner = [...members, ...[cause].filter(isError)].map((wrapped) => withWrapped(wrapped) ?? 'no try');
  const said = [saidBy(error), cause && saidBy(cause), ...inner];
  return WEAKEST_FIRST.find((proof) => said.includes(proof));
}

/** What one error says by itself, if it has a status or a code. */
function saidBy(thrown: unknown): Proof | undefined {
  const error = Object(thrown);
  const { name, type, message, response, request } = error;
  const code = typeof error.code === 'string' && !RESPONSE_CODE.test(error.code) ? error.code : '';
  if (name === 'IdempotencyError') return OWN_REFUSAL.test(code) ? 'this try' : 'no try';

  const body = JSON.stringify(response?.data ?? response?.body ?? error.body);
  const words = `${name} ${type} ${code} ${message} ${body}`.replace(/([a-z])([A-Z])/g, '$1 $2');
  if (OPEN_NAME.test(name) || IN_PROGRESS.test(words) || NODE_CODE.test(code)) return 'no try';
  // After a redirect, the status may be that of a page about the effect.
  if (response?.redirected || response?.redirectUrls?.length || request?._redirectable?._isRedirect)
    return 'no try';

  const statuses = statusesOf(thrown, code);
  if (statuses.some((status) => status < 400 || status > 499 || OPEN_STATUSES.includes(status)))
    return 'no try';
  if (statuses.length === 0 && !code) return undefined;
  if (statuses.length === 0 && (LOST_SQL_CODE.test(code) || FAULT_CODE.test(code))) return 'no try';

  const isFinal = statuses.every((status) => FINAL_STATUSES.includes(status));
  if (isFinal && !BEFORE_LOOKUP.test(words) && !ignoresKey(thrown, code)) return 'every try';
  // A client's own retry makes an earlier try. Stripe's does not tell of it, and meets rate limits when replies are slow.
  const retries = response?.retryCount ?? error.config?.['axios-retry']?.retryCount;
  return retries > 0 || error.$metadata?.attempts > 1 || type === 'StripeRateLimitError'
    ? 'no try'
    : 'this try';
}

function statusesOf(error: unknown, code: string): number[] {
  const { status, statusCode, response, $metadata, output, details, name, code: number } = Object(error);
  // DOMException and MongoDB have small numbers for codes too.
  const isGrpc = typeof details === 'string' || name === 'ConnectError';
  const grpcName = code.toLowerCase().replaceAll('-', '_');
  const grpc = GRPC_CODES.find(([known], index) => known === grpcName || (isGrpc && index === number));
  const ofResponse = response?.status ?? response?.statusCode ?? $metadata?.httpStatusCode;
  const { httpStatus, httpStatusCode, status_code } = Object(error);
  return [
    ofResponse,
    statusCode,
    status,
    httpStatus,
    httpStatusCode,
    status_code,
    output?.statusCode,
    code,
    grpc?.[1],
  ]
    .map((given) => (typeof given === 'string' && STATUS_AS_TEXT.test(given) ? Number(given) : given))
    .filter(Number.isInteger);
}

/** AWS and databases may refuse a try because an earlier one took effect. Stripe checks parameters before the key. */
function ignoresKey(error: unknown, code: string): boolean {
  const { $metadata, $fault, retryable, severity, sqlState, clientVersion, type, statusCode, headers } =
    Object(error);
  const isAwsOrDatabase =
    ($metadata ?? $fault ?? retryable ?? severity ?? sqlState ?? clientVersion) !== undefined;
  if (isAwsOrDatabase || /^(ER_|SQLITE_|ORA-)/.test(code)) return true;
  return /^Stripe/.test(type) && statusCode !== 402 && headers?.['idempotent-replayed'] !== 'true';
}
