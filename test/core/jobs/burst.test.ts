// Many calls of start at once, over real connections.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { jest } from '@jest/globals';
import { job, once } from 'idempotency-layer';
import { listen } from '../../../sample/local/http.ts';
import { useOwnEnvironment } from '../../stores/wire.ts';
import { useLog } from '../../support/harness.ts';

const log = useLog();
useOwnEnvironment();
const rows = job('rows', String);
const servers = [];
afterEach(() => jest.useRealTimers());
afterEach(() => Promise.all(servers.splice(0).map((server) => server.close())));

/** Accepts whatever is sent, but leaves a request unanswered if `hangs` says so. */
async function service(variable, status, hangs = () => false) {
  const seen = { connections: new Set(), bodies: [] };
  const server = await listen(
    createServer(async (request, response) => {
      seen.connections.add(request.socket);
      const body = await json(request).catch(() => undefined);
      if (!body || hangs(body)) return;
      seen.bodies.push(body);
      response.writeHead(status).end('{}');
    }),
  );
  servers.push(server);
  process.env[variable] = server.url;
  return seen;
}

function startMany(count) {
  process.env.IDEMPOTENCY_FINISHER = `finisher-${count}`;
  const names = Array.from({ length: count }, (_, at) => `row ${at}`);
  const work = (_input, { start }) => Promise.all(names.map((name) => start(rows, name, { name })));
  return once('import', work, { tableName: 'idempotency', key: String })(1);
}

test.each([
  ['a healthy table', 0],
  ['a table on which 50 connections hang', 50],
])('500 on %s are all stored and woken, over a bounded pool', async (_what, hung) => {
  // Time passes only once the connections have hung, so a slow machine causes no second tries of its own.
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] });
  let toHang = hung;
  const table = await service('AWS_ENDPOINT_URL_DYNAMODB', 200, ({ Item }) => {
    if (!Item.idemJob || toHang === 0) return false;
    if (--toHang === 0) jest.advanceTimersByTime(1000);
    return true;
  });
  const lambda = await service('AWS_ENDPOINT_URL_LAMBDA', 202);
  const ids = (await startMany(500)).map((id) => `default/${id}`).sort();
  const stored = table.bodies.flatMap(({ Item }) => (Item.idemJob ? Item.id.S : []));
  expect([...new Set(stored)].sort()).toEqual(ids);
  expect([lambda.bodies.map(({ job }) => job).sort(), log]).toEqual([ids, []]);
  expect(lambda.connections.size).toBeLessThanOrEqual(50);
  // A hung connection is closed when its second try succeeds, and another takes its place.
  expect(table.connections.size).toBeLessThanOrEqual(50 + 2 * hung);
});

test("when Lambda's API cannot be reached, one request finds that out, and the log names the endpoint", async () => {
  let tries = 0;
  await service('AWS_ENDPOINT_URL_DYNAMODB', 200);
  await service('AWS_ENDPOINT_URL_LAMBDA', 202, () => ++tries);
  for (let request = 0; request < 3; request++) await startMany(2);
  expect([tries, log]).toEqual([1, [expect.stringContaining('com.amazonaws.REGION.lambda')]]);
});
