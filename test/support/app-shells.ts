import { randomUUID } from 'node:crypto';
import { HOSTS } from './hosts.ts';
import { scopeOf } from './internals.ts';

// Apps that run a handler written for Lambda events, so that one behaviour suite serves both.

/**
 * Names a test's call, so that its event and context can be found again behind a socket. It differs between
 * tries, so it is named as a request id, which never counts as part of the caller.
 */
const CALL = 'x-test-request-id';
const calls = new Map();
const CALLBACKS = ['scope', 'access', 'authorize', 'key', 'fingerprint'];

function note(call, error) {
  call.threw = { error };
}

const contentOf = ({ body, isBase64Encoded }) => (isBase64Encoded ? Buffer.from(body, 'base64') : body);
const spelledOut = (response) => ({
  statusCode: response.statusCode,
  headers: { 'content-type': 'application/x-test', ...response.headers },
  body: contentOf(response),
});
const asResponse = ({ statusCode, headers, body }) => new Response(body, { status: statusCode, headers });

/** `serve(call, idempotency, convert)` resolves to the handler's result, converted. */
const APPS = {
  async Hono(options, serve) {
    const [{ Hono }, { idempotency }] = await Promise.all([import('hono'), import('../../src/hono.ts')]);
    const callOf = (c) => calls.get(c.req.header(CALL));
    return new Hono()
      .onError((error, c) => note(callOf(c), error) ?? c.body(null, 500))
      .use((c, next) => {
        c.env.lambdaContext ??= callOf(c).context;
        return next();
      })
      .use(idempotency(options(callOf)))
      .all('*', (c) => serve(callOf(c), c.get('idempotency'), asResponse));
  },
  async fetch(options, serve) {
    const { withIdempotency } = await import('../../src/fetch.ts');
    const callOf = (request) => calls.get(request.headers.get(CALL));
    const route = withIdempotency(
      (request, idempotency) => serve(callOf(request), idempotency, asResponse),
      options(callOf),
    );
    return (request, { event, context = callOf(request).context }) =>
      route(request, { event, context }).catch(
        (error) => note(callOf(request), error) ?? new Response(null, { status: 500 }),
      );
  },
  async Express(options, serve) {
    const [express, { idempotency }] = await Promise.all([import('express'), import('../../src/express.ts')]);
    const callOf = (req) => calls.get(req.headers[CALL]);
    return express
      .default()
      .disable('x-powered-by')
      .use((req, _res, next) => {
        req.apiGateway = { context: callOf(req).context };
        next();
      })
      .use(idempotency(options(callOf)))
      .all(/.*/, async (req, res) => {
        const { statusCode, headers, body } = await serve(callOf(req), req.idempotency);
        if (!res.headersSent)
          res
            .status(statusCode)
            .setHeaders(new Map(Object.entries(headers)))
            .end(body);
      })
      .use(
        (error, req, res, _next) => note(callOf(req), error) ?? (res.headersSent || res.status(500).end()),
      );
  },
  async Fastify(options, serve, host) {
    const [fastify, { idempotency }] = await Promise.all([import('fastify'), import('../../src/fastify.ts')]);
    const callOf = (request) => calls.get(request.headers[CALL]);
    const app = fastify.default();
    app.addContentTypeParser('*', (_request, _body, done) => done(null));
    app.removeContentTypeParser('application/json');
    app.addHook('onRequest', async (request) => {
      if (host === 'server') request.awsLambda = { context: callOf(request).context };
    });
    app.setErrorHandler((error, request, reply) => note(callOf(request), error) ?? reply.code(500).send());
    app.register(idempotency, options(callOf));
    return app.all('*', async (request, reply) => {
      const { statusCode, headers, body } = await serve(callOf(request), request.idempotency);
      return reply.code(statusCode).headers(headers).send(body);
    });
  },
};

/** On a server there is a Lambda context only if the test gives one. An error that gets 500 is thrown to the test. */
export function appShell(framework, host, handler, given) {
  function options(callOf) {
    const all = { scope: scopeOf, ...given };
    for (const name of CALLBACKS) {
      const callback = all[name];
      if (typeof callback === 'function') all[name] = (request) => callback(callOf(request).event);
    }
    return all;
  }

  async function serve(call, idempotency, convert = (response) => response) {
    const commit = (response, writes) =>
      idempotency.commit(convert(spelledOut(response)), writes).then(() => response);
    call.handling = handler(call.event, { idempotency: { ...idempotency, commit } });
    return convert(spelledOut(await call.handling));
  }

  const starting = APPS[framework](options, serve, host).then((app) => HOSTS[host](framework, app));
  async function send(event, context) {
    const [id, call] = [randomUUID(), { event, context }];
    calls.set(id, call);
    const named = { ...event };
    if (event.headers) named.headers = { ...event.headers, [CALL]: id };
    if (event.multiValueHeaders) named.multiValueHeaders = { ...event.multiValueHeaders, [CALL]: [id] };
    const answer = await (await starting)(named, context);
    // In Express a commit answers while the handler still runs.
    await Promise.allSettled([call.handling]);
    if (call.threw && answer.statusCode === 500) throw call.threw.error;
    if (answer.headers['Content-Type'] === 'application/x-test') delete answer.headers['Content-Type'];
    return answer;
  }
  return Object.assign(send, { started: starting });
}
