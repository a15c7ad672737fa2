import type { IdempotencyContext } from '../../core/attempt/context.ts';
import { IdempotencyError } from '../../core/base/error.ts';
import type { Awaitable } from '../../core/call/settings.ts';
import type { HttpSettings } from '../../http/options.ts';
import { admit } from '../app/admit.ts';
import { checkNotReset } from '../app/node-body.ts';
import type { Recording } from '../app/recording.ts';
import type { AppRequest } from '../app/request.ts';
import { type Outgoing, replyOf } from '../app/response.ts';
import { bodyFrom, readClone } from './body.ts';
import { withBodyKept } from './callbacks.ts';
import { type Origin, partsOf } from './request.ts';
import { committedOf, isA, isTimeout, recorded, responseOf } from './response.ts';

export type Handler<Req, Rest extends unknown[]> = (
  request: Req,
  idempotency: IdempotencyContext<Response>,
  ...rest: Rest
) => Awaitable<Response>;

/** A client follows these with a GET, so they end the operation. It repeats the request after a 307 or a 308. */
const FINAL_REDIRECTS: unknown[] = [301, 302, 303];

export function wrap(
  handler: Handler<Request, unknown[]>,
  given: HttpSettings,
): (request: Request, ...rest: unknown[]) => Promise<Response> {
  if (typeof handler !== 'function')
    throw new IdempotencyError(
      'options_invalid',
      'withIdempotency takes the handler first, then the options.',
    );
  const settings = withBodyKept(given);

  return async (request, ...rest) => {
    let answer: Outgoing | undefined;
    const admitted = await admit(
      settings,
      {
        ...(isA('Request', request) ? described(request, rest[0]) : noRequest()),
        native: [request, rest[0]],
      },
      {
        headers: () => ({}),
        isAnswered: () => false,
        answer(response) {
          answer = response;
        },
        committed: async (response) => replyOf(await committedOf(response, {}), {}),
      },
    );
    if (!admitted) return responseOf(answer as Outgoing);

    const { idempotency, recording } = admitted;
    const run = async (): Promise<Response> => handler(request, idempotency, ...rest);
    if (recording)
      return run().then(
        (result) => returned(result, recording),
        (error) => threw(error, recording),
      );
    return run().catch((error) =>
      admitted.answerError?.(error) ? responseOf(answer as Outgoing) : Promise.reject(error),
    );
  };
}

type Described = Omit<AppRequest, 'native' | 'committed'>;

function described(request: Request, next: unknown): Described {
  const headers = Object.fromEntries(request.headers);
  // Hono's Node server passes Node's request beside this one, and Hono's `c` has it in `env`.
  const { incoming }: Origin = Object(Object(next).env ?? next);
  const source = bodyFrom(headers, (maxBytes) =>
    readClone(request, maxBytes).finally(() => checkNotReset(incoming)),
  );
  return { ...partsOf(request, headers, originOf(next)), source };
}

/** The rules throw this error, and not the wrapper, so that it is reported and follows the mode. */
function noRequest(): Described {
  const unsupported = new IdempotencyError(
    'event_unsupported',
    "The first argument is not a Request. If the framework passes one object, write (c) => handler(c.request, c). For a Lambda event, import withIdempotency from 'idempotency-layer'.",
  );
  return { ...described(new Request('about:blank'), undefined), method: undefined, unsupported };
}

/** Powertools passes Lambda's `event` and `context`. Hono's `c` has only an `event`, and reading that throws. */
function originOf(next: unknown): Origin {
  const given: Origin = Object(next);
  return given.context ? { context: given.context, event: given.event } : {};
}

async function returned(result: Response, recording: Recording): Promise<Response> {
  const isResponse = isA('Response', result) && result.status >= 200;
  if (isResponse && !result.bodyUsed && !result.body?.locked) return recorded(result, recording);
  // The handler has come to its end, whatever the framework makes of this.
  recording.seen.statuses = [isResponse ? result.status : undefined];
  const refusal = await recording.abandon();
  return refusal ? responseOf(refusal) : result;
}

async function threw(error: unknown, recording: Recording): Promise<Response> {
  const redirect = await redirectIn(error);
  if (!redirect) recording.noteError(error);
  if (isTimeout(error)) recording.seen.timedOut = true;
  const refusal = await (redirect ? recording.whole(redirect) : recording.abandon());
  if (refusal) return responseOf(refusal);
  throw error;
}

/** React Router throws a `Response`, and SvelteKit `{ status, location }`. */
async function redirectIn(thrown: unknown): Promise<Outgoing | undefined> {
  const { status, location } = Object(thrown);
  if (!FINAL_REDIRECTS.includes(status)) return undefined;
  if (isA('Response', thrown)) return committedOf(thrown, {}).catch(() => undefined);
  return typeof location === 'string' ? { status, headers: { location }, body: undefined } : undefined;
}
