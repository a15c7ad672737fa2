import type { ErrorRequestHandler, Request } from 'express';
import type { Admitted } from '../app/admit.ts';

/*
 * A 404 that the error handler made of an SDK's error must not be stored as if the route had chosen it. Express
 * shows an error only to handlers that come after the one that threw, so each route that an admitted request
 * reaches gets one more at its end, which passes the error on.
 */
type ExpressRoute = Record<string, ((handler: ErrorRequestHandler) => unknown) | undefined>;

/** Not a `WeakMap`, whose entry would keep a large body from being collected young. */
const ADMITTED = Symbol('admitted');
type Watched = Request & { [ADMITTED]?: Admitted };

const watchedMethods = new WeakMap<ExpressRoute, string[]>();

const noteError: ErrorRequestHandler = (error, req, _res, next) => {
  const admitted = (req as Watched)[ADMITTED];
  // An error after the answer, as from sending twice, does not change what that answer means.
  if (admitted?.recording?.hasEnded === false) admitted.recording.noteError(error);
  if (!admitted?.answerError?.(error)) next(error);
};

/** Watches the request's route for errors, now or when the router has found one. */
export function watchErrors(req: Watched, admitted: Admitted): void {
  // A handler for HEAD would stop the route from answering it as a GET.
  if (req.method === 'HEAD') return;
  req[ADMITTED] = admitted;
  let route: ExpressRoute | undefined;
  function watch(found: ExpressRoute | undefined): void {
    route = found;
    if (typeof found !== 'object' || !found) return;
    const method = req.method.toLowerCase();
    const methods = watchedMethods.get(found) ?? [];
    if (methods.includes(method)) return;
    watchedMethods.set(found, [...methods, method]);
    found[method]?.(noteError);
  }
  // `req.route` may be left from a route that has passed the request on, which is harmless to watch too.
  watch(req.route);
  Object.defineProperty(req, 'route', { configurable: true, enumerable: true, get: () => route, set: watch });
}
