import http from 'node:http';
import { listen } from '../../sample/local/http.ts';
import { exchange } from '../../src/stores/transports/exchange.ts';

let server;
let connections;
let paths;
/** The responses to `/hang`, which the server keeps back. */
let held;
let isFull;

beforeEach(async () => {
  [connections, paths, held, isFull] = [new Set(), [], [], Promise.withResolvers()];
  server = await listen(
    http.createServer(({ socket, url }, response) => {
      connections.add(socket);
      paths.push(url);
      if (url !== '/hang') response.end();
      else if (held.push(response) === 50) isFull.resolve();
    }),
  );
});
afterEach(() => server.close());

const send = (path, { signal } = new AbortController()) =>
  exchange(new URL(server.url), { method: 'GET', path, headers: {} }, signal);

/** Gives the calls that have taken every connection. */
async function hangAll() {
  const calls = Array.from({ length: 50 }, () => new AbortController());
  for (const call of calls) send('/hang', call).catch(() => {});
  await isFull.promise;
  return calls;
}

test('500 calls at once share 50 connections', async () => {
  const replies = await Promise.all(Array.from({ length: 500 }, () => send('/')));
  expect([replies.filter(({ statusCode }) => statusCode === 200).length, connections.size]).toEqual([
    500, 50,
  ]);
});

test('a second try passes the hung connections, whether its first has one or is waiting for one', async () => {
  const calls = [...(await hangAll()), ...Array.from({ length: 450 }, () => new AbortController())];
  for (const call of calls.slice(50)) send('/waiting', call).catch(() => {});
  await Promise.all(calls.map((call) => send('/again', call)));
  expect([new Set(paths), connections.size]).toEqual([new Set(['/hang', '/again']), 100]);
  for (const call of calls.reverse()) call.abort();
});

test('a first try that is still waiting when the second comes is never sent', async () => {
  await hangAll();
  const call = new AbortController();
  const first = send('/first', call);
  await send('/second', call);
  for (const response of held) response.end();
  await send('/');
  call.abort(new Error('The call has ended'));
  await expect(first).rejects.toThrow('The call has ended');
  expect(paths).not.toContain('/first');
});

test('a request that is aborted while it waits fails at once, and is never sent', async () => {
  await hangAll();
  const call = new AbortController();
  const waiting = send('/late', call);
  call.abort(new Error('Too slow'));
  await expect(waiting).rejects.toThrow('Too slow');
  for (const response of held) response.end();
  await send('/');
  expect(paths).not.toContain('/late');
});

test('connections that hung and were given up make room again', async () => {
  const calls = await hangAll();
  const waiting = Promise.all(Array.from({ length: 100 }, () => send('/')));
  for (const call of calls) call.abort();
  expect(await waiting).toHaveLength(100);
});
