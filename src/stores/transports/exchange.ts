import type { Agent, ClientRequest, IncomingMessage, OutgoingHttpHeaders, request } from 'node:http';
import { isIP } from 'node:net';
import { joined } from '../../core/base/bytes.ts';
import { cancellersOf } from '../../core/call/aborts.ts';

export interface WireRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string | Uint8Array | undefined;
}

export interface AwsReply {
  readonly statusCode: number;
  readonly headers: IncomingMessage['headers'];
  readonly body: Buffer;
}

/** The connections to one origin. */
interface Channel {
  readonly http: { request: typeof request };
  readonly agent: Agent;
  /** For a try that joins an unanswered one. In the same pool it would wait behind the sockets that have hung. */
  readonly reserve: Agent;
  /** The requests with `agent`, by their signal, which is the same for all tries of one call. */
  readonly unanswered: Map<AbortSignal, ClientRequest>;
  readonly host: string;
  readonly port: string;
}

/** Gateways drop idle connections, some without a word. */
const MAX_IDLE_MS = 50_000;
/** In each agent. A burst waits its turn, since a handshake costs more than many requests on an open connection. */
const MAX_SOCKETS = 50;
/** Each origin has agents of its own, so an agent needs only one pool. */
const POOL = 'pool';

const channels = new Map<string, Channel>();
/** By the wall clock, because a frozen function's timers and sockets learn nothing until it thaws. */
const idleSince = new WeakMap<object, number>();

/** For Lambda's init. The first request would otherwise load it, and wait while Node reads its root certificates. */
export function preloadHttps(): void {
  process.getBuiltinModule('node:https');
}

/** Node's own agent drops a connection after five idle seconds, which would cost most calls a TLS handshake. */
function newChannel({ origin, protocol, hostname, port }: URL): Channel {
  // Importing these as ES modules would also load Node's WebSocket client, at every cold start.
  const http =
    protocol === 'http:' ? process.getBuiltinModule('node:http') : process.getBuiltinModule('node:https');
  const host = hostname.replace(/^\[|\]$/g, '');
  function newAgent(): Agent {
    // Node would otherwise work out the server's name for each request, and the pool's name three times.
    const agent = new http.Agent({
      keepAlive: true,
      maxSockets: MAX_SOCKETS,
      servername: isIP(host) ? '' : host,
    });
    agent.getName = () => POOL;
    return agent.on('free', (socket: object) => idleSince.set(socket, Date.now()));
  }
  const channel = {
    http,
    agent: newAgent(),
    reserve: newAgent(),
    unanswered: new Map(),
    host,
    port,
  };
  channels.set(origin, channel);
  return channel;
}

function dropIdleSockets({ freeSockets }: Agent, maxIdleMs: number): void {
  const now = Date.now();
  for (const socket of freeSockets[POOL] ?? [])
    if (now - (idleSince.get(socket) ?? now) >= maxIdleMs) socket.destroy();
}

function dropAllIdleSockets(): void {
  for (const { agent, reserve } of channels.values()) {
    dropIdleSockets(agent, 0);
    dropIdleSockets(reserve, 0);
  }
}

/**
 * For a try that is still waiting for a socket when the next one comes. Sending both would double the load of a long
 * queue, and the loser's abort would cost a connection. It fails only when its call ends, so that no third follows.
 */
function withdraw(waiting: ClientRequest): void {
  waiting
    .removeAllListeners('error')
    .on('error', () => {})
    .destroy();
}

/** One HTTP request and its whole reply. `signal` ends it at any point, in the reply's body too. */
export function exchange(
  url: URL,
  { method, path, headers, body }: WireRequest,
  signal: AbortSignal,
): Promise<AwsReply> {
  const channel = channels.get(url.origin) ?? newChannel(url);
  const { http, unanswered, host, port } = channel;
  const firstTry = unanswered.get(signal);
  if (firstTry && channel.agent.requests[POOL]?.includes(firstTry)) withdraw(firstTry);
  const agent = firstTry ? channel.reserve : channel.agent;
  dropIdleSockets(agent, MAX_IDLE_MS);
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const sent = http.request({ agent, host, port, method, path, headers }, (response) => {
      const chunks: Buffer[] = [];
      response
        .on('data', (chunk: Buffer) => chunks.push(chunk))
        .on('error', fail)
        .on('end', () => {
          end();
          resolve({
            statusCode: response.statusCode ?? 0,
            headers: response.headers,
            body: joined(chunks),
          });
        });
    });
    function abort(): void {
      sent.destroy(signal.reason);
      // A request that is waiting for a socket would report nothing until it got one.
      if (!sent.socket) fail(signal.reason);
    }
    function end(): void {
      cancellersOf(signal).delete(abort);
      if (!firstTry) unanswered.delete(signal);
    }
    function fail(error: Error): void {
      end();
      // The other pooled connections are likely dead too, and each would use up a try.
      if (sent.reusedSocket) dropAllIdleSockets();
      reject(error);
    }
    if (!firstTry) unanswered.set(signal, sent);
    // Cheaper than the request's own `signal` option.
    cancellersOf(signal).add(abort);
    sent.on('error', fail).end(body);
  });
}
