import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { useAws } from '../../../support/aws.ts';
import { restEvent } from '../../../support/events.ts';
import { gist, IN_PROGRESS, STORE_DOWN } from '../../../support/harness.ts';

const aws = useAws();
const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const ENTRIES = ['idempotency-layer', 'idempotency-layer/lite'];
const children = [];
afterEach(() => children.splice(0).map((child) => child.kill('SIGKILL')));

async function startWorker(entry, environment) {
  const child = fork(here('worker.ts'), [entry], {
    execArgv: [],
    env: { ...process.env, ...environment },
    silent: true,
  });
  children.push(child);
  await once(child, 'message');
  return async (message) => {
    child.send(message);
    return (await Promise.race([once(child, 'message'), once(child, 'exit')]))[0];
  };
}

test('100 duplicates from four processes run once, together or 5 ms apart', async () => {
  const workers = await Promise.all([...ENTRIES, ...ENTRIES].map((entry) => startWorker(entry)));
  for (const gapMs of [0, 5]) {
    const message = { events: Array(25).fill(restEvent()), gapMs, options: { storeTimeoutMs: 20_000 } };
    const reports = await Promise.all(workers.map((ask) => ask(message)));
    const answers = reports.flatMap((report) => report.answers.map(gist));
    expect(reports.flatMap(({ runs }) => runs)).toHaveLength(1);
    expect(answers.filter((answer) => answer !== IN_PROGRESS && answer !== '201 replayed')).toEqual(['201']);
  }
});

test('after a process is killed in the handler: 409 until the lease ends, then a recovered run', async () => {
  const [victim, survivor] = await Promise.all(ENTRIES.map((entry) => startWorker(entry)));
  const events = [restEvent()];
  await victim({ events, die: true, timeoutMs: 4000 });
  const leaseEnd = Number(aws.dynamodb.calls[0].input.Item.idemUntilMs.N);
  expect((await survivor({ events })).answers.map(gist)).toEqual([IN_PROGRESS]);
  await sleep(leaseEnd - Date.now() + 10);
  expect((await survivor({ events })).runs).toEqual([{ recovered: true }]);
});

test('lite speaks TLS, checks the certificate, and keeps its connection', async () => {
  const certificate = here('loopback-test-only.pem');
  const pem = readFileSync(certificate);
  const tls = createServer({ key: pem, cert: pem });
  let connections = 0;
  tls.removeAllListeners('secureConnection').on('secureConnection', (socket) => {
    connections += 1;
    const plain = connect(new URL(aws.dynamodb.url).port, '127.0.0.1');
    socket
      .on('error', () => {})
      .on('close', () => plain.destroy())
      .pipe(plain)
      .pipe(socket);
  });
  await once(tls.listen(0, '127.0.0.1'), 'listening');
  const endpoint = { AWS_ENDPOINT_URL_DYNAMODB: `https://127.0.0.1:${tls.address().port}` };
  try {
    const doubting = await startWorker(ENTRIES[1], endpoint);
    const refused = await doubting({ events: [restEvent()], options: { storeTimeoutMs: 500 } });
    expect(refused.answers.map(gist)).toEqual([STORE_DOWN]);
    expect(aws.operations()).toEqual([]);

    connections = 0;
    const trusting = await startWorker(ENTRIES[1], { ...endpoint, NODE_EXTRA_CA_CERTS: certificate });
    const message = { events: [restEvent()], options: { storeTimeoutMs: 20_000 } };
    expect([await trusting(message), await trusting(message)].map(({ answers }) => gist(answers[0]))).toEqual(
      ['201', '201 replayed'],
    );
    expect([aws.operations().length, connections]).toEqual([3, 1]);
  } finally {
    tls.close();
  }
});

test('two copies of the package, ESM and CommonJS, work together', () => {
  const program = `
    import { createRequire } from 'node:module';
    import * as esm from 'idempotency-layer/lite';
    const require = createRequire(process.cwd() + '/');
    const cjs = require('idempotency-layer');
    const options = { store: require('idempotency-layer/testing').memoryStore() };
    const event = ${JSON.stringify(restEvent())};
    const answer = (copy, settings) => copy.withIdempotency(async () => ({ statusCode: 201 }), settings)(event, {});
    await answer(esm, options);
    const error = await answer(cjs, { ...options, scope: () => '' }).catch((thrown) => thrown);
    console.log(JSON.stringify([await answer(cjs, options), error instanceof esm.IdempotencyError, cjs.IdempotencyError === esm.IdempotencyError]));`;
  const output = execFileSync(process.execPath, ['--input-type=module', '-e', program], { env: process.env });
  expect(JSON.parse(output)).toEqual([
    { statusCode: 201, headers: { 'Idempotent-Replayed': 'true' } },
    true,
    false,
  ]);
});
