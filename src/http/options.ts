import { inRange, isBoolean, isFunction, oneOf, type Rules, rule } from '../core/base/rules.ts';
import { type Awaitable, CORE_RULES, type CoreOptions, type Settings } from '../core/call/settings.ts';
import { MAX_BODY_BYTES } from './body.ts';
import type { KeyFormat } from './key.ts';
import { MODES, type Mode, modeOfEnvironment } from './mode.ts';
import type { Problem, ProblemCode } from './problem.ts';
import type { HttpResponse } from './response.ts';

/** Callbacks get Lambda's event and context or, inside an app, the framework's request. */
export interface HttpOptions<Request = unknown, Context = unknown> extends CoreOptions<ProblemCode> {
  /** `observe` reports what `enforce` would do and lets the handler answer; `off` also leaves the store alone.
   * By default `IDEMPOTENCY_MODE`, else `enforce`.
   * @example mode: 'observe' */
  readonly mode?: Mode | undefined;
  /** The methods to protect. By default only POST.
   * @example methods: ['POST', 'PATCH'] */
  readonly methods?: readonly string[] | undefined;
  /** Refuses a request without a key, which by default runs unprotected.
   * @example required: true */
  readonly required?: boolean | undefined;
  /** Another source of the key than the Idempotency-Key header.
   * @example key: (event) => event.headers?.['webhook-id'] */
  readonly key?: ((request: Request) => Awaitable<string | number | null | undefined>) | undefined;
  /** `ascii`, the default, is 1 to 255 printable ASCII characters; `text` is any text.
   * @example keyFormat: 'text' */
  readonly keyFormat?: KeyFormat | undefined;
  /** Whose key it is; anything but non-empty text throws. By default the caller that the gateway verified.
   * @example scope: (event) => event.requestContext?.authorizer?.tenantId */
  readonly scope?: ((request: Request, context: Context) => unknown) | undefined;
  /** Text that stands for what the caller may see. A repeat with other text gets 409 `conflict`.
   * @example access: (event) => String(event.requestContext?.authorizer?.userId) */
  readonly access?: ((request: Request, context: Context) => Awaitable<string>) | undefined;
  /** The route's permission check, made before any replay.
   * @example authorize: (event) => hasValidSignature(event) */
  readonly authorize?: ((request: Request, context: Context) => Awaitable<boolean>) | undefined;
  /** How bodies are compared (by default `content`), or the text to compare in place of the body.
   * @example fingerprint: 'bytes' */
  readonly fingerprint?: 'content' | 'bytes' | ((request: Request) => Awaitable<string>) | undefined;
  /** Takes `/Sales` and `/sales` for one path.
   * @example ignorePathCase: true */
  readonly ignorePathCase?: boolean | undefined;
  /** A response that is not stored frees the key. By default, 5xx and what asks for another try are not.
   * @example shouldStore: (status) => status < 300 */
  readonly shouldStore?: ((status: number) => boolean) | undefined;
  /** A larger request body gets 413. By default 6 MB.
   * @example maxBodyBytes: 64 * 1024 */
  readonly maxBodyBytes?: number | undefined;
  /** Returns the body of a refusal, or a whole response with `statusCode` and a text `body`.
   * @example formatError: ({ code, detail }) => ({ error: { code, message: detail } }) */
  readonly formatError?: ((problem: Problem) => unknown) | undefined;
  /** A last edit to a replay: change `response`, or return another.
   * @example onReplay: (response) => ({ ...response, statusCode: 200 }) */
  readonly onReplay?:
    | ((response: HttpResponse) => Awaitable<HttpResponse | undefined> | Awaitable<void>)
    | undefined;
}

export type HttpSettings = Readonly<ReturnType<typeof httpSettings>>;

/** "Not now" rather than "no". */
const PASSING_STATUSES = [403, 408, 409, 421, 425, 429];
/** They ask for other headers, with which the client sends the same request again. */
const HEADER_STATUSES = [401, 406, 407, 411, 412, 415, 416, 417, 426, 428, 431];

/** A redirect that the client follows with the same method, body and key. */
export function isResent(status: number): boolean {
  return status === 307 || status === 308;
}

function storesByDefault(status: number): boolean {
  return (
    status < 500 &&
    !isResent(status) &&
    !PASSING_STATUSES.includes(status) &&
    !HEADER_STATUSES.includes(status)
  );
}

export const HTTP_RULES: Rules<HttpOptions> = {
  ...CORE_RULES,
  mode: oneOf(...MODES),
  methods: rule(
    "a list of HTTP methods, such as ['POST']",
    (value) =>
      Array.isArray(value) &&
      value.length > 0 &&
      value.every((name) => typeof name === 'string' && /^[a-z-]+$/i.test(name)),
  ),
  required: isBoolean,
  key: isFunction,
  keyFormat: oneOf('ascii', 'text'),
  scope: isFunction,
  access: isFunction,
  authorize: isFunction,
  fingerprint: rule(
    "'content', 'bytes' or a function",
    (value) => value === 'content' || value === 'bytes' || typeof value === 'function',
  ),
  ignorePathCase: isBoolean,
  shouldStore: isFunction,
  maxBodyBytes: inRange(0, Number.MAX_SAFE_INTEGER),
  formatError: isFunction,
  onReplay: isFunction,
};

/** Fills in the defaults of options that have passed `HTTP_RULES`. */
export function httpSettings(options: HttpOptions, core: Settings) {
  const { key, scope, access, authorize, formatError, onReplay } = options;
  return {
    ...core,
    ...{ key, scope, access, authorize, formatError, onReplay },
    mode: options.mode ?? modeOfEnvironment(),
    methods: (options.methods ?? ['POST']).map((method) => method.toUpperCase()),
    required: options.required ?? false,
    keyFormat: options.keyFormat ?? 'ascii',
    fingerprint: options.fingerprint ?? 'content',
    ignorePathCase: options.ignorePathCase ?? false,
    shouldStore: options.shouldStore ?? storesByDefault,
    maxBodyBytes: options.maxBodyBytes ?? MAX_BODY_BYTES,
  };
}
