import { context, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { finisher, job, once } from 'idempotency-layer';
import { useAws } from '../../support/aws.ts';
import { restEvent } from '../../support/events.ts';
import { EVERY_ADAPTER, skipSeconds, useLog } from '../../support/harness.ts';
import { codeOf, failingOnce, operation, sdkError, throwing } from '../operations.ts';

useAws();
useLog();
const exporter = new InMemorySpanExporter();
const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer(
  'test',
);
const named = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
const idOf = (span) => span.spanContext().spanId;

beforeAll(() => context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable()));
afterAll(() => context.disable());
beforeEach(() => exporter.reset());

test("an attempt, its steps and its undos are spans, with the record's id and nothing private", async () => {
  const ids = [];
  const declined = sdkError({ code: 'card_declined', message: 'secret' });
  await operation(
    async ({ step, rollback }) => {
      await step('room', () => tracer.startSpan('hotel').end() ?? 'secret', { undo: String });
      await step('charge', throwing(declined)).catch(rollback);
      return 'secret';
    },
    { tracer, key: () => 'secret', onOutcome: ({ id }) => ids.push(id) },
  )();
  const [hotel, room, charge, undo, attempt] = exporter.getFinishedSpans();
  const ours = [room, charge, undo, attempt];
  expect(ours.map(({ name }) => name)).toEqual([
    'step room',
    'step charge',
    'undo room',
    'idempotency attempt',
  ]);
  expect([hotel, room, charge, undo].map((span) => span.parentSpanContext.spanId)).toEqual(
    [room, attempt, attempt, attempt].map(idOf),
  );
  expect(ours.map(({ attributes }) => attributes['idempotency.id'])).toEqual(Array(4).fill(ids[0]));
  expect(ours.map(({ status }) => status.code === SpanStatusCode.ERROR)).toEqual([false, true, false, false]);
  expect([charge.attributes['error.type'], attempt.attributes['idempotency.outcome']]).toEqual([
    'card_declined',
    'executed',
  ]);
  expect(
    JSON.stringify(ours.map(({ attributes, events, status }) => [attributes, events, status])),
  ).not.toContain('secret');
});

test('a replayed step and a replayed result are no spans', async () => {
  const mail = failingOnce(new Error('down'));
  const attempt = operation(({ step }) => step('a', String).then(() => step('mail', mail)), { tracer });
  for (let count = 0; count < 3; count++) await codeOf(attempt());
  expect(['step a', 'step mail'].map((name) => named(name).length)).toEqual([1, 2]);
  expect(named('idempotency attempt').map(({ status }) => status.code)).toEqual([
    SpanStatusCode.ERROR,
    SpanStatusCode.UNSET,
  ]);
});

test.each(['start', 'run'])("each of the finisher's tries links to the span of %s", async (how) => {
  const book = job(how, failingOnce(new Error('down')).mockRejectedValueOnce(new Error('down')));
  await codeOf(once(how, (input, given) => given[how](book, input), { tracer, key: String })('a'));
  const [origin] = named(`step ${how}`);
  exporter.reset();
  for (let pass = 0; pass < 3; pass++) {
    skipSeconds(300);
    await finisher([book], { tracer })();
  }
  const { traceId, spanId } = origin.spanContext();
  expect(named(`job ${how}`).map(({ links }) => links)).toMatchObject(
    Array(how === 'run' ? 2 : 3).fill([{ context: { traceId, spanId, traceFlags: 1 } }]),
  );
});

test('a tracer without a provider leaves nothing to link to', async () => {
  const book = job('book', String);
  const attempt = operation(({ start }) => start(book, 1), { tracer: trace.getTracer('none') });
  await attempt();
  await finisher([book], { store: attempt.store, tracer })();
  expect(named('job book').map(({ links }) => links)).toEqual([[]]);
});

test.each(EVERY_ADAPTER)('%s ends the spans of an attempt and its step', async (_name, protect) => {
  const send = protect({ tracer }, (_run, _event, { idempotency }) =>
    idempotency.step('a', () => ({ statusCode: 201 })),
  );
  await send(restEvent());
  expect(exporter.getFinishedSpans().map(({ name }) => name)).toEqual(['step a', 'idempotency attempt']);
});

describe('tracing changes no result', () => {
  const fail = () => {
    throw new Error('The tracer is broken.');
  };
  const withProcessor = (hooks) =>
    new BasicTracerProvider({ spanProcessors: [{ onStart() {}, onEnd() {}, ...hooks }] }).getTracer('test');
  const withSpan = (span) => ({ startActiveSpan: (_name, _options, work) => work(span) });
  const everyMethod = (method) => ({
    spanContext: method,
    setAttributes: method,
    setStatus: method,
    end: method,
  });
  const around = (wrap) => ({ startActiveSpan: (...given) => wrap(() => tracer.startActiveSpan(...given)) });

  test.each([
    ['a processor throws at the start', withProcessor({ onStart: fail })],
    ['a processor throws at the end', withProcessor({ onEnd: fail })],
    ['every method of a span throws', withSpan(everyMethod(fail))],
    ['every method of a span rejects', withSpan(everyMethod(async () => fail()))],
    ['there is no span', withSpan(undefined)],
    ['the tracer throws once the work has begun', around((begin) => begin() && fail())],
    ['the tracer rejects once the work has ended', around((begin) => begin().then(fail))],
    ['the tracer never calls the work', around(() => 'nothing')],
    ['the tracer calls the work twice', around((begin) => begin() && begin())],
  ])('when %s', async (_what, broken) => {
    const effects = [];
    const effect = (name) => () => effects.push(name) && name;
    const declined = sdkError({ code: 'card_declined' });
    const book = job('book', async (_input, { step, rollback }) => {
      const room = await step('room', effect('room'), { undo: effect('undo') });
      const error = await step('charge', throwing(declined)).catch((thrown) => thrown);
      await rollback();
      return [room, error.code];
    });
    const attempt = operation(({ run }) => run(book, 1), { tracer: broken });
    const result = ['room', 'card_declined'];
    expect([await attempt(), await attempt(), effects]).toEqual([result, result, ['room', 'undo']]);
    await expect(operation(throwing(declined), { tracer: broken })()).rejects.toBe(declined);
  });
});
