// Needs curl, python3, and php with its curl extension.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { listen } from '../../sample/local/http.ts';
import { presets } from '../../src/index.ts';
import { memoryStore } from '../../src/testing.ts';
import { anyCall, failing, startFaultProxy } from '../support/fault-proxy.ts';
import { send, useSample } from '../support/sample.ts';
import { PROGRAMS, startProgram } from './programs.ts';
import { startRoute } from './route.ts';

const BODY = '{"name":"Ada"}';

/** Runs a loop through a fault proxy, and checks that every try was the same request. `fault` also gets the seconds slept. */
async function runThrough(language, target, key, fault) {
  const proxy = await startFaultProxy(target);
  const program = await startProgram(language, proxy.url, key);
  proxy.fault = (call) => fault?.(call, program.slept());
  const result = await program.result.finally(proxy.close);
  for (const { headers, body } of proxy.calls)
    expect([headers['idempotency-key'], String(body)]).toEqual([key, BODY]);
  return { ...result, tries: proxy.calls.length };
}

const languages = Object.keys(PROGRAMS);
const sample = useSample();

describe.each(languages)('the %s loop against the sample', (language) => {
  test.each([
    ['a dropped reply', 'drop-reply'],
    ['half a reply', 'cut-body'],
    ['a 504 that is not JSON, after the request ran', { status: 504, code: 'Timeout', applied: true }],
    ['a 429', { status: 429, code: 'Throttled' }],
  ])('makes one client despite %s, also when the job is run again', async (_, fault) => {
    const key = randomUUID();
    const before = (await sample.clientsNamed('Ada')).map(({ id }) => id);
    const first = await runThrough(language, sample.url, key, failing(anyCall, fault, 1));
    const again = await runThrough(language, sample.url, key);

    expect(first).toMatchObject({ outcome: 'success', tries: 2 });
    expect(again).toMatchObject({ outcome: 'success', tries: 1, output: first.output });
    const made = (await sample.clientsNamed('Ada')).filter(({ id }) => !before.includes(id));
    expect(made).toEqual([JSON.parse(first.output)]);
  });
});

describe.each(languages)('the %s loop', (language) => {
  let route;
  const start = async (options) => {
    route = await startRoute('/clients', { store: memoryStore(), ...options });
  };
  const run = (fault) => runThrough(language, route.url, 'job', fault);
  const sendFirst = (request) => send(route.url, 'POST /clients', { body: BODY, key: 'job', ...request });

  afterEach(async () => {
    import.meta.jest.restoreAllMocks();
    await route.close();
  });

  test('waits for a try that is still running', async () => {
    await start();
    const held = route.hold();
    const first = sendFirst();
    await held;
    const result = await run(async (_call, slept) => {
      if (slept === 0) return;
      route.resume();
      await first;
    });
    expect(result).toMatchObject({ outcome: 'success', tries: 2, output: String((await first).bytes) });
    expect(route.effects).toHaveLength(1);
  });

  test.each([31, presets.byBytes.leaseSeconds])(
    "outlasts a dead try's lease of %i s",
    async (leaseSeconds) => {
      await start({ leaseSeconds });
      const began = Date.now();
      const clock = import.meta.jest.spyOn(Date, 'now').mockReturnValue(began);
      const held = route.hold();
      const dead = sendFirst();
      await held;
      const result = await run((_call, slept) => void clock.mockReturnValue(began + Math.ceil(slept * 1000)));
      expect(result).toMatchObject({ outcome: 'success', output: '{"id":2}' });
      expect(result.slept).toBeGreaterThan(leaseSeconds - 1);

      // Left hanging, it would go on renewing its lost lease while later checks run.
      import.meta.jest.spyOn(console, 'error').mockImplementation(() => {});
      route.resume();
      await dead;
    },
  );

  test.each([
    ['idempotency_key_reused', { body: '{"name":"Grace"}' }],
    ['conflict', { headers: { role: 'admin' } }],
  ])('asks once more after %s, and gives up', async (code, request) => {
    await start({ access: ({ headers }) => headers.role ?? '' });
    await sendFirst(request);
    const result = await run();
    expect(result).toMatchObject({ outcome: 'unknown', tries: 2, slept: 0 });
    expect(result.log).toContain(`"code":"${code}"`);
  });

  test('gives up when every reply is lost, and a later run gets the response', async () => {
    await start();
    expect(await run(() => 'drop-reply')).toMatchObject({ outcome: 'unknown' });
    expect(await run()).toMatchObject({ outcome: 'success', output: '{"id":1}' });
    expect(route.effects).toHaveLength(1);
  });

  const REPLAYED = { 'idempotent-replayed': 'true' };
  test.each(
    [
      ['a redirect', 'unknown', [[301, { Location: '/moved' }]]],
      ['a 401, which says nothing of an earlier try', 'unknown', [[401], [401]]],
      ['a refusal that was stored', 'refused', [[402], [402, REPLAYED]]],
      ['the same, after an earlier refusal', 'refused', [[401], [503], [402], [402, REPLAYED]]],
      ['a replayed 500', 'refused', [[500, REPLAYED]]],
      ['a 404 with Retry-After', 'success', [...Array(2).fill([404, { 'Retry-After': '0' }]), [200]]],
      [
        'Retry-After as a date',
        'success',
        [[503, { 'Retry-After': 'Mon, 01 Jan 2024 00:00:00 GMT' }], [200]],
      ],
      ['a long Retry-After', 'success', [[503, { 'Retry-After': '100' }], [200]], 100],
      ['a Retry-After past the deadline', 'unknown', [[503, { 'Retry-After': '200' }]]],
    ].map(([what, outcome, answers, leastSlept = 0]) => ({ what, outcome, answers, leastSlept })),
  )('$what ends as $outcome', async ({ outcome, answers, leastSlept }) => {
    const left = [...answers];
    route = await listen(
      createServer((_request, response) => response.writeHead(...(left.shift() ?? [200])).end('{}')),
    );
    const result = await run();
    expect(result).toMatchObject({ outcome, tries: answers.length });
    expect(result.slept).toBeGreaterThanOrEqual(leastSlept);
  });
});
