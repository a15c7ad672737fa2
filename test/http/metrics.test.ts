import { jest } from '@jest/globals';
import { restEvent } from '../support/events.ts';
import { inMemory, useLog } from '../support/harness.ts';

useLog();
afterEach(() => delete process.env.IDEMPOTENCY_METRICS_NAMESPACE);

async function linesOf(send, ...events) {
  const write = jest.spyOn(process.stdout, 'write').mockReturnValue(true);
  for (const event of events) await send(event);
  const lines = write.mock.calls.map(([line]) => JSON.parse(line));
  write.mockRestore();
  return lines;
}

const raised = (line) => Object.keys(line).filter((name) => name !== 'StoreLatency' && line[name] === 1);

test('each request to a protected method writes one EMF line, whose only dimension is the namespace', async () => {
  process.env.IDEMPOTENCY_METRICS_NAMESPACE = 'Payments';
  const event = restEvent({ key: 'secret' });
  const others = [{ ...event, body: '{}' }, restEvent({ key: null }), restEvent({ key: '' })];
  const lines = await linesOf(inMemory({ namespace: 'billing' }), event, event, ...others);

  expect(lines.map(raised)).toEqual([['Executed'], ['Replayed'], ['Refused'], ['KeyMissing'], ['Refused']]);
  expect(lines[2]).toMatchObject({ Namespace: 'billing', outcome: 'idempotency_key_reused' });
  const [directive] = lines[0]._aws.CloudWatchMetrics;
  expect(directive).toMatchObject({ Namespace: 'Payments', Dimensions: [['Namespace']] });
  expect(directive.Metrics.map(({ Name }) => typeof lines[0][Name])).toEqual(Array(13).fill('number'));
  expect(JSON.stringify(lines)).not.toContain('secret');
});

test.each([
  ['create', ['Refused', 'StoreUnavailable', 'StoreFailures']],
  ['replace', ['Executed', 'StoreFailures', 'CompletionFailed']],
])('a store whose %s fails raises %j', async (method, names) => {
  const send = inMemory({ metrics: true, storeTimeoutMs: 20 });
  send.store[method] = () => Promise.reject(new Error('down'));
  expect((await linesOf(send, restEvent())).map(raised)).toEqual([names]);
});

const metricsOf = (line) => line._aws.CloudWatchMetrics[0].Metrics.map(({ Name }) => Name);

test.each([
  [{}, { key: null }, ['KeyMissing']],
  [{ key: () => undefined }, {}, ['KeyMissing']],
  [{ mode: 'off' }, { key: null }, ['KeyMissing']],
  [{ mode: 'off' }, {}, ['Unprotected']],
])(
  'with %j, the skipped request %j raises %j and writes no other metric',
  async (options, request, names) => {
    const lines = await linesOf(inMemory({ metrics: true, ...options }), restEvent(request));
    expect(lines.map(raised)).toEqual([names]);
    expect(lines.map(metricsOf)).toEqual([['KeyMissing', 'Unprotected']]);
  },
);

test.each([
  [{ required: true }, { key: null }, [['KeyMissing', 'Refused']]],
  [{ required: true, mode: 'observe' }, { key: null }, [['KeyMissing', 'Unprotected', 'Refused']]],
  [{ maxBodyBytes: 2, mode: 'observe' }, {}, [['Unprotected', 'Refused']]],
  [{ required: true }, { key: null, method: 'GET' }, []],
])('with %j, the request %j raises %j', async (options, request, names) => {
  const lines = await linesOf(inMemory({ metrics: true, ...options }), restEvent(request));
  expect(lines.map(raised)).toEqual(names);
});

test('an observed repeat counts as the replay that it would have been', async () => {
  const event = restEvent();
  const lines = await linesOf(inMemory({ metrics: true, mode: 'observe' }), event, event);
  expect(lines.map(raised)).toEqual([['Executed'], ['Unprotected', 'Replayed']]);
});

test('a take-over is counted', async () => {
  const send = inMemory({ metrics: true });
  const { create } = send.store;
  send.store.create = async (lock, now) => {
    await create({ ...lock, owner: 'crashed', heldUntilMs: 0 }, now);
    return create(lock, now);
  };
  expect((await linesOf(send, restEvent())).map(raised)).toEqual([['Executed', 'Recovered']]);
});

test('metrics are off without the variable, and the option overrides it', async () => {
  expect(await linesOf(inMemory(), restEvent())).toEqual([]);
  process.env.IDEMPOTENCY_METRICS_NAMESPACE = 'Payments';
  expect(await linesOf(inMemory({ metrics: false }), restEvent())).toEqual([]);
});
