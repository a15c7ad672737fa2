import type { FastifyPluginAsync } from 'fastify';
import fastifyPlugin from 'fastify-plugin';
import type { CommittedResponse } from './adapters/app/response.ts';
import { type Options, plugin, type RouteOptions } from './adapters/fastify/plugin.ts';
import type { IdempotencyContext } from './core/attempt/context.ts';

export { IdempotencyError } from './core/base/error.ts';
export { presets } from './http/presets.ts';

export type { CommittedResponse, Options as IdempotencyOptions };

declare module 'fastify' {
  interface FastifyRequest {
    /** Set just before the handler runs. To send a committed response, return the result of `commit`. */
    idempotency: IdempotencyContext<CommittedResponse>;
  }
  interface FastifyContextConfig {
    /** Options that override the plugin's, or `false` to leave this route unprotected. */
    idempotency?: RouteOptions | undefined;
  }
}

/**
 * The Fastify plugin, for every route of the context that registers it. All hooks up to the handler run before a
 * replay, in whatever order they were added.
 *
 * @example
 * await app.register(idempotency, { scope: (request) => request.user.id });
 */
export const idempotency: FastifyPluginAsync<Options> = fastifyPlugin(plugin, { name: 'idempotency-layer' });
