import type { IdempotencyContext } from '../../core/attempt/context.ts';
import { IdempotencyError } from '../../core/base/error.ts';
import type { Awaitable } from '../../core/call/settings.ts';
import type { HttpSettings } from '../../http/options.ts';
import { admit } from '../app/admit.ts';
import type { Recording } from '../app/recording.ts';
import { type Outgoing, replyOf } from '../app/response.ts';
import { isGuarded } from '../app/settings.ts';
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
    if (!isA('Request', request)) {
      throw new IdempotencyError(
        'event_unsupported',
        "The first argument is not a Request, so nothing was run. If the framework passes one object, write (c) => handler(c.request, c). For a Lambda event, import withIdempotency from 'idempotency-layer'.",
      );
    }
    isGuarded(request, request.method, settings);
    const [next] = rest;
    const headers = Object.fromEntries(request.headers);
    let answer: Outgoing | undefined;
    const admitted = await admit(
      settings,
      {
        ...partsOf(request, headers, originOf(next)),
        native: [request, next],
        source: bodyFrom(headers, (maxBytes) => readClone(request, maxBytes)),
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

    const { idempotency, recording, within } = admitted;
    const run = async (): Promise<Response> => within(() => handler(request, idempotency, ...rest));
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
