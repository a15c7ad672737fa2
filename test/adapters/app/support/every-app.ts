import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { StreamableFile } from '@nestjs/common';
import { withIdempotency } from '../../../../src/fetch.ts';
import { restEvent } from '../../../support/events.ts';
import { onServer } from '../../../support/hosts.ts';
import * as nest from '../../nest/support/shop.ts';
import { FRAMEWORKS, shop } from './frameworks.ts';
import { optionsWith } from './native.ts';

/*
 * Every kind of app, on a server. `open(work, options)` gives a function that sends a request to a new one. Its
 * route answers 201 with the `json` or the `stream` that `work(run, input, idempotency)` gives.
 */

const at = (path, send) => (request) => send(restEvent({ key: 'k', path, ...request }));

async function openFetch(work, options) {
  let runs = 0;
  async function handler(request, idempotency) {
    const { json, stream } = await work(++runs, await request.json(), idempotency);
    return new Response(stream ? ReadableStream.from(stream) : JSON.stringify(json), { status: 201 });
  }
  return at('/', await onServer('fetch', withIdempotency(handler, optionsWith(options))));
}

const openShop = (framework) => async (work, options) => {
  const act = async (...args) => ({ status: 201, ...(await work(...args)) });
  return at('/a/sales', await shop(framework, 'server', { act, ...options }));
};

const openNest = (platform) => async (work, options) => {
  async function act(...args) {
    const { json, stream } = await work(...args);
    return stream ? new StreamableFile(Readable.from(stream)) : json;
  }
  // Fastify sends an empty response if a handler seems to end while a hook still has the real one.
  const prepare = (app) =>
    app
      .getHttpAdapter()
      .getInstance()
      .addHook?.('onSend', (_request, _reply, payload) => sleep(1, payload));
  return at('/sales', await nest.shop(platform, { act, options, prepare }));
};

export const EVERY_APP = [
  ['fetch', openFetch],
  ...FRAMEWORKS.map((framework) => [framework, openShop(framework)]),
  ...Object.keys(nest.PLATFORMS).map((platform) => [`Nest on ${platform}`, openNest(platform)]),
];
