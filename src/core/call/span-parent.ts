import type { Span } from './tracing.ts';

/** Calls `work` so that the spans that it starts have the right parent. */
export type InSpan = <T>(work: () => T) => T;

interface Context {
  getValue(key: symbol): unknown;
  setValue(key: symbol, value: unknown): Context;
}

interface ContextManager {
  active(): Context;
  with<T>(context: Context, work: () => T): T;
}

/** Every copy of OpenTelemetry's API shares its state under these registered symbols, so this needs no dependency. */
const API = Symbol.for('opentelemetry.js.api.1');
const ACTIVE_SPAN = Symbol.for('OpenTelemetry Context Key SPAN');

/**
 * Call this before an attempt's span starts. A middleware's hook cannot run the handler inside that span, so the
 * result puts each step there, unless the handler has opened a span of its own. Other async state stays the handler's.
 */
export function adoptingSteps(): (span: Span | undefined) => InSpan | undefined {
  const manager: ContextManager | undefined = Reflect.get(globalThis, API)?.context;
  const outside = manager?.active().getValue(ACTIVE_SPAN);
  return (span) =>
    span &&
    manager &&
    ((work) => {
      const context = manager.active();
      const active = context.getValue(ACTIVE_SPAN);
      return active && active !== outside ? work() : manager.with(context.setValue(ACTIVE_SPAN, span), work);
    });
}
