import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { memoryStore } from '../../../src/testing.ts';
import { restEvent } from '../../support/events.ts';
import { created, EVERY_ADAPTER } from '../../support/harness.ts';

beforeAll(() => context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable()));
afterAll(() => context.disable());

describe.each(EVERY_ADAPTER.filter(([, protect]) => !protect.isApp))('%s', (_name, protect) => {
  test.each(['enforce', 'observe'])(
    "under %s, each step's span is the child of its own attempt",
    async (mode) => {
      const exporter = new InMemorySpanExporter();
      const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
      const options = { mode, store: memoryStore(), tracer: provider.getTracer('test') };
      const send = protect(options, (run, _event, { idempotency }) =>
        idempotency.step('charge', () => created(run)),
      );
      await Promise.all([send(restEvent()), send(restEvent())]);

      const idsOf = (name, idOf) =>
        Object.fromEntries(
          exporter
            .getFinishedSpans()
            .filter((span) => span.name === name)
            .map((span) => [span.attributes['idempotency.id'], idOf(span)]),
        );
      const attempts = idsOf('idempotency attempt', (span) => span.spanContext().spanId);
      expect(Object.keys(attempts)).toHaveLength(2);
      expect(idsOf('step charge', (span) => span.parentSpanContext?.spanId)).toEqual(attempts);
    },
  );
});
