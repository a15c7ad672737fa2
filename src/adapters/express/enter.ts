import type { Request, Response } from 'express';
import type { HttpSettings } from '../../http/options.ts';
import { type Admitted, admit } from '../app/admit.ts';
import { nodeBody } from '../app/node-body.ts';
import { recordResponse, send } from '../app/node-response.ts';
import type { Invocation } from '../app/request.ts';
import { committedOf, copyOf, replyOf } from '../app/response.ts';
import { leftoversOf } from './body.ts';

/** What other packages put on a request: Lambda adapters, and `connect-timeout`. */
type Decorated = Request & { apiGateway?: Invocation; timedout?: boolean };
type SpelledOut = ReturnType<typeof committedOf>;

/** Claims the key and starts to record. Resolves to `undefined` if the request is answered instead. */
export async function enter(
  settings: HttpSettings,
  req: Decorated,
  res: Response,
): Promise<Admitted | undefined> {
  const admitted = await admit(
    settings,
    {
      native: [req],
      method: req.method,
      target: req.originalUrl,
      host: req.headers.host,
      headers: req.headers,
      rawHeaders: () => req.rawHeaders,
      invocation: req.apiGateway,
      source: nodeBody(req, res, leftoversOf(req)),
    },
    {
      headers: () => copyOf(res.getHeaders()),
      isAnswered: () => res.headersSent,
      answer: (response) => send(res, response),
      committed: (given, presetHeaders) => replyOf(withEtag(req, spelledOut(res, given)), presetHeaders),
    },
  );
  const recording = admitted?.recording;
  if (recording) {
    recordResponse(res, recording, () => {
      if (req.timedout) recording.seen.timedOut = true;
    });
  }
  return admitted;
}

/** The argument of `commit`, as the app would send it. */
export function spelledOut(res: Response, given: unknown): SpelledOut {
  return committedOf(given, res.getHeaders(), (body) =>
    JSON.stringify(body, res.app.get('json replacer'), res.app.get('json spaces')),
  );
}

/** `res.json` will add one, and the record would be written again for it. */
function withEtag(req: Request, response: SpelledOut): SpelledOut {
  const etag = response.isJson ? req.app.get('etag fn')?.(response.body, 'utf8') : undefined;
  return { ...response, headers: { etag, ...response.headers } };
}
