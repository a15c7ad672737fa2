import type { NextFunction, Request, Response } from 'express';
import type { IdempotencyContext } from '../../core/attempt/context.ts';
import type { HttpSettings } from '../../http/options.ts';
import { isGuarded } from '../app/guard.ts';
import { send, setHead } from '../app/node-response.ts';
import type { CommittedResponse } from '../app/response.ts';
import { enter, spelledOut } from './enter.ts';
import { watchErrors } from './errors.ts';

/** Resolves to whether the rest of the app is to run. */
async function guard(settings: HttpSettings, req: Request, res: Response): Promise<boolean> {
  if (isGuarded(req, settings)) return true;
  const admitted = await enter(settings, req, res);
  if (!admitted) return false;

  watchErrors(req, admitted);
  const { idempotency } = admitted;
  const commit: IdempotencyContext<CommittedResponse>['commit'] = async (given, writes) => {
    await idempotency.commit(given, writes);
    // Express ignores what a handler returns, so `return commit(…)` has to send.
    if (!res.headersSent) sendCommitted(res, given);
    return given;
  };
  req.idempotency = { ...idempotency, commit };
  return true;
}

/** JSON goes through `res.json`, which is where middleware edits it. */
function sendCommitted(res: Response, given: CommittedResponse): void {
  const response = spelledOut(res, given);
  setHead(res, response);
  if (response.isJson) res.json(given.body);
  else send(res, response);
}

/** Its request and response are left open, so that it does not decide how a route's own are typed. */
export type Middleware = (req: unknown, res: unknown, next: NextFunction) => void;

export function middleware(settings: HttpSettings): Middleware {
  return function idempotency(req, res, next) {
    function goOn(error?: unknown): void {
      reopen(req as Request);
      next(error);
    }
    guard(settings, req as Request, res as Response).then(
      (goesOn) => goesOn && goOn(),
      (error: unknown) => goOn(asFailure(error)),
    );
  };
}

/** A callback may reject with nothing, or with `'route'`, and Express would treat neither as an error. */
function asFailure(cause: unknown): object {
  return Object(cause) === cause
    ? Object(cause)
    : new Error(`An option of idempotency() threw ${String(cause)}.`, { cause });
}

/**
 * serverless-express marks a body as read at the first `await`, so a parser after this would skip it. The socket
 * that it makes up has no events, and Express's last handler would throw as it waits there for an unread body.
 */
function reopen(req: Request): void {
  req.readable = true;
  if (req.socket && !req.socket.on) Object.assign(req.socket, { on() {}, removeListener() {} });
}
