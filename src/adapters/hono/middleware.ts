import type { Context, MiddlewareHandler, Next } from 'hono';
import type { HttpEnding } from '../../http/ending.ts';
import type { HttpSettings } from '../../http/options.ts';
import { admit } from '../app/admit.ts';
import { isGuarded } from '../app/guard.ts';
import { checkNotReset } from '../app/node-body.ts';
import type { Recording } from '../app/recording.ts';
import type { HeaderMap } from '../app/request.ts';
import { replyOf } from '../app/response.ts';
import { bodyFrom } from '../fetch/body.ts';
import { type Origin, partsOf } from '../fetch/request.ts';
import { committedOf, headOf, isTimeout, recorded, responseOf } from '../fetch/response.ts';
import { read } from './body.ts';

/** What the Lambda adapter's two handlers, and the Node server, put in `c.env`. */
interface Bindings extends Origin {
  readonly lambdaContext?: Origin['context'];
  readonly outgoing?: { readonly headersSent: boolean; readonly statusCode: number };
}

export function middleware(settings: HttpSettings): MiddlewareHandler {
  return async function idempotency(c, next) {
    // What `next` resolves to is the context, which Hono would take for a response.
    if (isGuarded(c, settings)) return void (await next());
    const { incoming, event, context, lambdaContext }: Bindings = c.env ?? {};
    const headers = c.req.header();
    let hasRun = false;
    const admitted = await admit(
      settings,
      {
        ...partsOf(c.req, headers, { incoming, event, context: lambdaContext ?? context }),
        native: [c],
        source: bodyFrom(headers, (maxBytes) => read(c.req, maxBytes).finally(() => checkNotReset(incoming))),
      },
      {
        headers: () => headersSoFar(c),
        // An error before the handler has run is a timer's. After it, Hono can still replace a response.
        isAnswered: () => !hasRun && c.error !== undefined,
        answer: (response) => replace(c, responseOf(response)),
        committed: async (given, presetHeaders) =>
          replyOf(await committedOf(given, headersSoFar(c)), presetHeaders),
      },
    );
    if (!admitted) return;

    const { idempotency, recording } = admitted;
    c.set('idempotency', idempotency);
    if (!recording) {
      await next();
      hasRun = true;
      return void (c.error && admitted.answerError?.(c.error));
    }
    try {
      await record(c, next, recording);
    } catch (error) {
      // A result that is no `Response` throws as it is read, and the key must still be settled.
      await recording.abandon();
      throw error;
    }
  };
}

async function record(c: Context, next: Next, recording: Recording): Promise<void> {
  const { seen } = recording;
  const statuses = watchStatuses(c);
  seen.statuses = statuses;
  watchErrors(c, recording);
  let threw: HttpEnding['threw'];
  await next().catch((error: unknown) => {
    threw = { error };
  });
  if (threw) recording.noteError(threw.error);

  const { outgoing }: Bindings = c.env ?? {};
  const response = c.finalized && !threw ? c.res : undefined;
  // The handler has written to Node's response itself.
  if (response?.headers.has('x-hono-already-sent')) statuses.splice(0, Infinity, outgoing?.statusCode);
  // Hono answers 500 for a handler that returned nothing, but that handler has come to its end.
  if (!response && !threw) statuses.push(undefined);
  // An earlier timer has answered, and Hono has dropped the handler's response. A later one leaves only its error.
  const hasLeft = outgoing?.headersSent || response?.bodyUsed || response?.body?.locked;
  if (hasLeft || isTimeout(seen.threw?.error)) seen.timedOut = true;

  if (response && !hasLeft) return replace(c, await recorded(response, recording));
  const refusal = await recording.abandon();
  if (refusal) return replace(c, responseOf(refusal));
  if (threw) throw threw.error;
}

/** Reading `c.res` would make one, whose headers would then override the handler's. */
function headersSoFar(c: Context): HeaderMap {
  return headOf(c.newResponse(null, 200)).headers;
}

/** Hono copies the old response's headers to a new one, unless it is cleared first. */
function replace(c: Context, response: Response): undefined {
  c.res = undefined;
  c.res = response;
}

/** Later middleware may replace a success with a failure, and the handler must not run again for that. */
function watchStatuses(c: Context): (number | undefined)[] {
  const statuses: (number | undefined)[] = [];
  const inherited: object = Object.getPrototypeOf(c);
  Object.defineProperty(c, 'res', {
    configurable: true,
    get: () => Reflect.get(inherited, 'res', c),
    set(response: Response | undefined) {
      if (response && !c.error) statuses.push(response.status);
      Reflect.set(inherited, 'res', response, c);
    },
  });
  return statuses;
}

/** Hono sets `c.error` before it calls the app's error handler, and steps beside a failed one must stop by then. */
function watchErrors(c: Context, recording: Recording): void {
  Object.defineProperty(c, 'error', {
    configurable: true,
    get: () => recording.seen.threw?.error,
    set: (error: unknown) => (error ? recording.noteError(error) : delete recording.seen.threw),
  });
}
