import { AsyncLocalStorage } from 'node:async_hooks';
import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { EVERY_APP } from './support/every-app.ts';

beforeAll(() => void context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable()));
afterAll(() => context.disable());

function tracing() {
  const exporter = new InMemorySpanExporter();
  const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  /** Each span's name, with its parent's. */
  function parents() {
    const spans = exporter.getFinishedSpans();
    const nameOf = (parent) => spans.find((span) => span.spanContext().spanId === parent?.spanId)?.name;
    return Object.fromEntries(spans.map((span) => [span.name, nameOf(span.parentSpanContext)]));
  }
  return { tracer: provider.getTracer('shop'), parents };
}

describe.each(EVERY_APP)('%s', (_name, open) => {
  test("a step's span is the attempt's child, and the parent of its work's", async () => {
    const { tracer, parents } = tracing();
    const charge = () => tracer.startSpan('POST /charges').end() ?? {};
    await (
      await open(async (_run, _input, { step }) => ({ json: await step('charge', charge) }), { tracer })
    )();
    expect(parents()).toEqual({
      'idempotency attempt': undefined,
      'step charge': 'idempotency attempt',
      'POST /charges': 'step charge',
    });
  });

  test('a traced step still sees the async context that the handler has entered', async () => {
    const tenant = new AsyncLocalStorage();
    const work = (_run, _input, { step }) =>
      tenant.run('acme', () => step('read', () => ({ json: { tenant: tenant.getStore() } })));
    expect((await (await open(work, { tracer: tracing().tracer }))()).body).toBe('{"tenant":"acme"}');
  });
});
