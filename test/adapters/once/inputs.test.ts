import { randomUUID } from 'node:crypto';
import { jest } from '@jest/globals';
import { once } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { CRASH, codeOf, failingOnce, operation, put } from '../../core/operations.ts';
import { gate, skipSeconds, useLog } from '../../support/harness.ts';

useLog();

/** Each makes a new delivery of the payload, which is JSON text. */
const sqs = (body) => ({
  messageId: randomUUID(),
  receiptHandle: randomUUID(),
  eventSource: 'aws:sqs',
  body,
});
const notification = (Message) => ({ MessageId: randomUUID(), TopicArn: 'topic', Message });
const bridge = (text) => ({ id: randomUUID(), 'detail-type': 'Order', detail: JSON.parse(text) });
const kinesis = (text) => ({
  eventID: randomUUID(),
  kinesis: { data: Buffer.from(text).toString('base64') },
});
const DELIVERIES = {
  'a plain value': JSON.parse,
  'an SQS record': sqs,
  'an SQS event': (text) => ({ Records: [sqs(text)] }),
  "the SDK's SQS message": (Body) => ({ ReceiptHandle: randomUUID(), Body }),
  'an SNS record': (text) => ({ Sns: notification(text) }),
  'SNS through SQS': (text) => sqs(JSON.stringify(notification(text))),
  'an EventBridge event': bridge,
  'EventBridge through SQS': (text) => sqs(JSON.stringify(bridge(text))),
  'a Kinesis record': kinesis,
};

async function codesFor(inputs, options) {
  const bill = once('bill', () => 1, { store: memoryStore(), key: () => 'o1', ...options });
  const codes = [];
  for (const input of inputs) codes.push(await codeOf(bill(input)));
  return codes.slice(1);
}

test.each(Object.entries(DELIVERIES))(
  'of %s, the content counts and its spelling does not',
  async (_what, deliver) => {
    const texts = ['{"id":"o1","total":10}', '{ "total": 10.0,\r\n"id": "o1" }', '{"id":"o1","total":99}'];
    expect(await codesFor(texts.map((text) => deliver(text)))).toEqual(['no error', 'key_reused']);
  },
);

test.each([
  ['a bigint in a parsed body', sqs({ total: 5n }), sqs({ total: 900n })],
  ['a body that is not JSON', sqs('pay 10'), sqs('pay 99')],
  ['digits that a number would round away', sqs('9007199254740992'), sqs('9007199254740993')],
  ['the other members of a value that only has a body', { body: 'hi', to: 'a' }, { body: 'hi', to: 'b' }],
])('%s counts', async (_what, first, other) => {
  expect(await codesFor([first, first, other])).toEqual(['no error', 'key_reused']);
});

function circle(total) {
  const order = { total, items: [] };
  order.items.push({ order });
  return order;
}
/** Every node points at every other. */
function mesh(total) {
  const nodes = Array.from({ length: 40 }, (_, at) => ({ total: at === 39 ? total : 0 }));
  return nodes.map((node) => Object.assign(node, { nodes }));
}

test.each([
  ['a bigint', (total) => BigInt(total)],
  ['a number beside a bigint', (total) => ({ total, id: 1n })],
  ['a Map', (total) => new Map([['total', total]])],
  ["a Map's key", (total) => new Map([[{ total }, 1]])],
  ['a Set', (total) => new Set([total])],
  ['a Buffer', (total) => Buffer.from(String(total))],
  ['a typed array', (total) => Float64Array.of(total)],
  ['an ArrayBuffer', (total) => Uint16Array.of(total).buffer],
  ['a date', (total) => new Date(total)],
  ['a symbol', (total) => Symbol(total)],
  ['a pattern', (total) => new RegExp(total)],
  ['an error', (total) => new Error(total)],
  ['a query', (total) => new URLSearchParams({ total })],
  ['a circle', circle],
  ['a dense graph', mesh],
])('%s is compared, alone or in an object', async (_what, make) => {
  for (const wrap of [(value) => value, (value) => ({ list: [value] })])
    expect(await codesFor([5, 5, 900].map((total) => wrap(make(total))))).toEqual(['no error', 'key_reused']);
});

test('values that JSON writes alike are told apart, whichever comes first', async () => {
  const values = [null, undefined, Number.NaN, Infinity, -Infinity, {}, new Map(), new Set(), 5n, 5, '5'];
  for (const first of values) {
    const codes = await codesFor([[first], ...values.map((value) => [value])]);
    expect(codes).toEqual(values.map((value) => (Object.is(value, first) ? 'no error' : 'key_reused')));
  }
});

const shared = { id: 1n };
test.each([
  ['the order of properties', { a: 1n, b: 2 }, { b: 2, a: 1n }],
  ['the order of a Set', new Set([1, 2]), new Set([2, 1])],
  ['an undefined property or a method', { a: 1 }, { a: 1, b: undefined, log() {} }],
  ['a date or its string', [new Date(0)], ['1970-01-01T00:00:00.000Z']],
  ['an object that is shared or copied', [shared, shared], [shared, { ...shared }]],
  ['a class without methods', [new (class Options {})()], [{}]],
  ['a bare value or an SQS body', { a: 1 }, sqs('{"a":1}')],
])('%s makes no difference', async (_what, first, same) => {
  expect(await codesFor([first, same])).toEqual(['no error']);
});

class Money {
  #cents = 5;
  get cents() {
    return this.#cents;
  }
}
test.each([
  ['Promise', Promise.resolve(5)],
  ['Blob', new Blob(['5'])],
  ['WeakMap', new WeakMap()],
  ['Money', new Money()],
])('a %s cannot be compared, so it is refused unless there is a fingerprint', async (type, value) => {
  const work = jest.fn();
  await expect(
    once('bill', work, { store: memoryStore(), key: () => 'o1' })({ value }),
  ).rejects.toMatchObject({
    code: 'options_invalid',
    message: expect.stringMatching(new RegExp(`${type}.*fingerprint`)),
  });
  expect(work).not.toHaveBeenCalled();
  expect(await codesFor([{ value }, 2], { fingerprint: () => '' })).toEqual(['no error']);
});

const mapped = (attributes, form) =>
  Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, form(value)]));
const published = (attributes) => ({
  ...notification('{}'),
  MessageAttributes: mapped(attributes, (Value) => ({ Type: 'String', Value })),
});
const queued = (attributes, body = '{}', form = 'stringValue') => ({
  ...sqs(body),
  attributes: { SentTimestamp: randomUUID(), ApproximateReceiveCount: randomUUID() },
  eventSourceARN: randomUUID(),
  messageAttributes: mapped(attributes, (value) => ({ [form]: value })),
});
const received = (form) => (attributes) => ({
  ReceiptHandle: randomUUID(),
  Body: '{}',
  MessageAttributes: mapped(attributes, form),
});
const TRACING =
  `traceparent tracestate baggage AWSTraceHeader X-Amzn-Trace-Id _datadog sentry-trace newrelic b3
  X-B3-TraceId X_INSTANA_T dtdTraceTagInfo uber-trace-id correlationId x-request-id`.split(/\s+/);

describe.each([
  ['an SQS record', queued],
  ['an SQS record with binary attributes', (attributes) => queued(attributes, '{}', 'binaryValue')],
  ['an SQS event', (attributes) => ({ Records: [queued({}), queued(attributes)] })],
  ["the SDK's SQS message", received((StringValue) => ({ StringValue }))],
  ["the SDK's binary attributes", received((value) => ({ BinaryValue: Buffer.from(value) }))],
  ['an SNS record', (attributes) => ({ Sns: published(attributes) })],
  ['SNS through SQS', (attributes) => sqs(JSON.stringify(published(attributes)))],
  ['SQS around EventBridge', (attributes) => queued(attributes, JSON.stringify(bridge('{}')))],
])('the attributes of %s', (_what, deliver) => {
  test.each(['tenantId', 'baggageTag', 'traceability'])('%s is compared, present or not', async (name) => {
    const [a, b] = [{ [name]: 'a' }, { [name]: 'b' }];
    const codes = async (...all) => (await codesFor(all.map((attributes) => deliver(attributes)))).join();
    expect(await codes(a, a, b, {})).toBe('no error,key_reused,key_reused');
    expect(await codes({}, a)).toBe('key_reused');
  });

  test('their order and those of tracing may differ', async () => {
    const traced = TRACING.map((name) => deliver({ [name]: randomUUID(), b: '2', a: '1' }));
    expect(await codesFor([deliver({ a: '1', b: '2' }), ...traced])).toEqual(TRACING.map(() => 'no error'));
  });
});

test.each([
  ["an SQS message's group", (MessageGroupId) => ({ ...sqs('{}'), attributes: { MessageGroupId } })],
  ["an SNS message's subject", (Subject) => ({ Sns: { ...notification('{}'), Subject } })],
  ["an SNS topic's name", (name) => ({ ...notification('{}'), TopicArn: `arn:${randomUUID()}:${name}` })],
  ...['detail-type', 'source', 'account', 'resources'].map((field) => [
    `an EventBridge event's ${field}`,
    (value) => ({ ...bridge('{}'), region: randomUUID(), time: randomUUID(), [field]: value }),
  ]),
])('%s is compared', async (_what, deliver) => {
  expect(await codesFor(['a', 'a', 'b'].map((value) => deliver(value)))).toEqual(['no error', 'key_reused']);
});

test('an unfinished operation is not resumed by a message of another tenant', async () => {
  const finish = failingOnce(CRASH);
  const bill = once('bill', (_record, { step }) => step('a', () => 1).then(finish), {
    store: memoryStore(),
    key: () => 'o1',
  });
  const codes = [];
  for (const tenantId of ['a', 'b', 'a']) codes.push(await codeOf(bill(queued({ tenantId }))));
  expect(codes).toEqual(['crash', 'key_reused', 'no error']);
});

test('a deployment can turn the comparison off, but a fingerprint that is empty for one input does not', async () => {
  const options = { store: memoryStore(), key: () => 'o1' };
  await once('bill', () => 'first', options)('a');
  expect(await once('bill', String, { ...options, fingerprint: () => '' })('b')).toBe('first');
  expect(await codesFor(['a', ''], { fingerprint: (input) => input })).toEqual(['key_reused']);
});

test('a message that is redriven after 28 days resumes, and after 28 more replays', async () => {
  const finish = failingOnce(CRASH);
  const attempt = operation(({ step }) => step('a', () => 1, { writes: put('a') }).then(finish));
  for (let deliveries = 0; deliveries < 3; deliveries++) {
    await codeOf(attempt());
    skipSeconds(28 * 86_400);
  }
  expect([attempt.store.applied(), finish.mock.calls.length]).toEqual([['a'], 2]);
});

test('a step beside a failed one keeps the lease for as long as it runs, and then frees the key', async () => {
  jest.useFakeTimers();
  try {
    const hold = gate();
    const [slow, quick] = [jest.fn(hold.wait), failingOnce(CRASH)];
    const attempt = operation(({ step }) => Promise.all([step('slow', slow), step('quick', quick)]));
    const first = codeOf(attempt());
    await jest.advanceTimersByTimeAsync(20 * 60_000);
    expect([await first, await codeOf(attempt())]).toEqual(['crash', 'in_progress']);
    hold.open('slow');
    await jest.advanceTimersByTimeAsync(1);
    expect([await attempt(), slow.mock.calls.length, jest.getTimerCount()]).toEqual([['slow', 'ok'], 1, 0]);
  } finally {
    jest.useRealTimers();
  }
});

describe('an instance with public properties', () => {
  class Price extends Money {
    currency = 'usd';
  }
  class Colour {
    hex = '#fff';
    #check() {}
    paint() {
      this.#check();
    }
  }
  const run = (input) => once('pay', () => 'ran', { key: () => 'k', store: memoryStore() })({ input });

  test('is refused if it also has a private field, which may be all that differs', async () => {
    await expect(run(new Price())).rejects.toThrow('it holds a Price with a private field');
  });

  test('runs if toJSON shows that field, or if only a method is private', async () => {
    expect(await run(Object.assign(new Price(), { toJSON: () => ({ cents: 5 }) }))).toBe('ran');
    expect(await run(new Colour())).toBe('ran');
  });
});
