import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { Agent, createServer, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { lambdaContext } from './events.ts';

// Ways to run an app. Each gives a function that sends it a gateway event, and answers as Lambda would.
// The frameworks are loaded late, because most tests need none of them.

const LAMBDA_ADAPTERS = {
  async Hono(app) {
    return (await import('@hono/aws-lambda')).handle(app);
  },
  /** Hono's adapter only converts here. The function gets `{ event, context }` second, as under Powertools. */
  fetch: (route) =>
    LAMBDA_ADAPTERS.Hono({
      fetch: (request, { event, lambdaContext: context }) => route(request, { event, context }),
    }),
  async Express(app) {
    const { default: serverlessExpress } = await import('@codegenie/serverless-express');
    return serverlessExpress({ app, binarySettings: { isBinary: () => true } });
  },
  async Fastify(app) {
    return (await import('@fastify/aws-lambda')).default(app, { enforceBase64: () => true });
  },
};

const LISTENERS = {
  Hono: async (app) => (await import('@hono/node-server')).getRequestListener(app.fetch),
  fetch: (route) => LISTENERS.Hono({ fetch: route }),
  Express: (app) => app,
  Fastify: (app) => app.ready().then(() => app.routing),
};

const agent = new Agent({ keepAlive: true });
const servers = [];
afterAll(() => {
  agent.destroy();
  for (const server of servers) server.close().closeAllConnections();
});

export async function onLambda(framework, app) {
  const handler = await LAMBDA_ADAPTERS[framework](app);
  return async (event, context = lambdaContext()) => {
    const requestContext = { domainName: 'api.example.com', ...event.requestContext };
    const result = await handler(structuredClone({ ...event, requestContext }), context);
    const { statusCode, headers, multiValueHeaders, cookies, body, isBase64Encoded } = result;
    const all = { ...headers, ...multiValueHeaders, ...(cookies?.length && { 'set-cookie': cookies }) };
    return answerOf(statusCode, all, Buffer.from(body, isBase64Encoded ? 'base64' : 'utf8'));
  };
}

/** `send.open(event)` gives the client's request with its head sent, for a test to go on with. */
export async function onServer(framework, app) {
  const server = createServer(await LISTENERS[framework](app));
  // Only the client ends a connection, so that it never writes to one that is being closed.
  server.keepAliveTimeout = 0;
  servers.push(server);
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 1024 }), 'listening');

  function open(event) {
    const query = event.rawQueryString ?? new URLSearchParams(event.queryStringParameters ?? {}).toString();
    const lists = Object.entries(event.multiValueHeaders ?? event.headers);
    return request({
      agent,
      host: '127.0.0.1',
      port: server.address().port,
      method: event.httpMethod ?? event.requestContext.http.method,
      path: `${event.path ?? event.rawPath}${query && `?${query}`}`,
      headers: Object.fromEntries(
        lists.map(([name, value]) => [name, value.length === 1 ? value[0] : value]),
      ),
    });
  }
  async function send(event) {
    const body = Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8');
    const outgoing = open(event);
    if (body.length > 0 && !outgoing.hasHeader('transfer-encoding'))
      outgoing.setHeader('content-length', body.length);
    return answerTo(outgoing.end(body));
  }
  return Object.assign(send, { open, server });
}

export async function answerTo(outgoing) {
  const [response] = await once(outgoing, 'response');
  // A server may refuse a body and close the connection while the rest is still being written.
  outgoing.on('error', () => {});
  return answerOf(response.statusCode, response.headers, await buffer(response));
}

const OF_THE_TRANSPORT = /^(?:date|connection|keep-alive|content-length|transfer-encoding)$/i;

function answerOf(statusCode, sent, bytes) {
  const headers = Object.entries(sent)
    .filter(([name]) => !OF_THE_TRANSPORT.test(name))
    .map(([name, value]) => [
      name.toLowerCase().replace(/\b./g, (first) => first.toUpperCase()),
      String(value),
    ]);
  const content = isUtf8(bytes)
    ? { body: bytes.toString() }
    : { body: bytes.toString('base64'), isBase64Encoded: true };
  return { statusCode, headers: Object.fromEntries(headers), ...content };
}

export const HOSTS = { Lambda: onLambda, server: onServer };
