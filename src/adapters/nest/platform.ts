import type { Request, Response } from 'express';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { IdempotencyError } from '../../core/base/error.ts';
import type { HttpSettings } from '../../http/options.ts';
import type { Admitted } from '../app/admit.ts';
import { enter } from '../express/enter.ts';
import { FastifyRequestState } from '../fastify/request-state.ts';

export type PlatformResponse = Response | FastifyReply;

/** Claims the key and starts to record. Resolves to `undefined` if the request is answered instead. */
export function enterPlatform(
  settings: HttpSettings,
  request: object,
  response: PlatformResponse,
): Promise<Admitted | undefined> {
  if (isFastifys(response))
    return new FastifyRequestState(settings, true, request as FastifyRequest, response).enter();
  if (!('sendStatus' in response))
    throw new IdempotencyError('options_invalid', "@Idempotent() needs Nest's Express or Fastify platform.");
  return enter(settings, request as Request, response);
}

/** After a replay or refusal, Nest goes on to send what the outer interceptors make of no result. */
export async function ignoreFurtherAnswers(response: PlatformResponse): Promise<undefined> {
  // A reply is a promise of its own end. Until then an onSend hook may fail, and its error must still be sent.
  if (isFastifys(response)) await response;
  else {
    const { setHeader } = response;
    response.setHeader = (...args) => (response.headersSent ? response : setHeader.apply(response, args));
  }
  for (const name of ['status', 'send', 'json', 'redirect', 'render', 'view'])
    Object.assign(response, { [name]: () => response });
}

export function isFastifys(response: PlatformResponse): response is FastifyReply {
  return 'hijack' in response;
}
