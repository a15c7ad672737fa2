import type { FastifyInstance, FastifyRequest } from 'fastify';
import { IdempotencyError } from '../../core/base/error.ts';
import type { HttpSettings } from '../../http/options.ts';
import { type AppOptions, appSettings, withOverrides } from '../app/settings.ts';
import { FastifyRequestState } from './request-state.ts';
import { prependHooks, type RouteContext, routeContextOf } from './route.ts';

export type Options = AppOptions<FastifyRequest>;
/** A route's `config.idempotency`: options over the plugin's, or `false` to leave the route alone. */
export type RouteOptions = Partial<Options> | false;

/** A decoration, so that a route finds the registration nearest to it. */
const SETTINGS_FOR = Symbol.for('idempotency-layer.settings');

type Decorated = FastifyInstance & { [SETTINGS_FOR]: (own: RouteOptions | undefined) => HttpSettings };

const guarded = new WeakSet<RouteContext>();

export async function plugin(app: FastifyInstance, options: Options): Promise<void> {
  if (Object.hasOwn(app, SETTINGS_FOR)) {
    throw new IdempotencyError(
      'options_invalid',
      'The plugin is registered twice in one context. Give a route its own options in its config.idempotency.',
    );
  }
  const shared = appSettings(options);
  const settingsFor = (own: RouteOptions | undefined): HttpSettings =>
    own ? appSettings(withOverrides(options, own)) : shared;
  app.decorate(SETTINGS_FOR, settingsFor);
  if (!app.hasRequestDecorator('idempotency')) app.decorateRequest('idempotency');

  // So that a mistake in a route's options stops the app from starting.
  app.addHook('onRoute', ({ config }) => void settingsFor(config?.idempotency));
  app.addHook('onRequest', (request, _reply, done) => {
    const route = routeContextOf(request);
    if (!guarded.has(route) && !request.is404) guard(route, request);
    done();
  });
}

function guard(route: RouteContext, { server, routeOptions }: FastifyRequest): void {
  const own = routeOptions.config.idempotency;
  const settings = (server as Decorated)[SETTINGS_FOR](own);
  const { handler } = route;
  prependHooks(route, {
    preParsing(request, reply, payload, done) {
      const state = new FastifyRequestState(settings, own !== false, request, reply);
      state.beforeParsing().then((goesOn) => goesOn && done(null, payload), done);
    },
  });
  route.handler = (request) => (FastifyRequestState.of(request) as FastifyRequestState).run(handler);
  guarded.add(route);
}
