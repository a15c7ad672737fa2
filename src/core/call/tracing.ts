import { nameOf } from '../base/error.ts';

/** As much of an OpenTelemetry tracer as this package uses, so that it needs no dependency. */
export interface Tracer {
  startActiveSpan<Work extends (span: Span) => unknown>(
    name: string,
    options: SpanOptions,
    work: Work,
  ): ReturnType<Work>;
}

interface SpanOptions {
  attributes?: Attributes;
  links?: { context: SpanContext }[];
}

type Attributes = Record<string, string | number | boolean | undefined>;

interface SpanContext {
  traceId: string;
  spanId: string;
  traceFlags: number;
}

export interface Span {
  spanContext(): SpanContext;
  setAttributes(attributes: Attributes): unknown;
  setStatus(status: { code: number }): unknown;
  end(): void;
}

const STATUS_ERROR = 2;
const NO_CONTEXT: SpanContext = { traceId: '', spanId: '', traceFlags: 0 };

/**
 * Runs `work` in a span, if there is a tracer. Whatever the tracer does, the work runs once and its outcome stands.
 * `linkTo` is what `traceOf` gave for another span.
 */
export function traced<T>(
  {
    settings: { tracer },
    id,
  }: { readonly settings: { readonly tracer: Tracer | undefined }; readonly id: string | undefined },
  name: string,
  work: (span?: Span) => Promise<T>,
  linkTo?: string,
): Promise<T> {
  if (!tracer) return work();
  const [, traceId = '', spanId = '', flags = ''] = linkTo?.split('-') ?? [];
  const links = linkTo ? [{ context: { traceId, spanId, traceFlags: Number.parseInt(flags, 16) } }] : [];
  let running: Promise<T> | undefined;
  quietly(() =>
    tracer.startActiveSpan(name, { attributes: { 'idempotency.id': id }, links }, (span) => {
      running ??= inSpan(harmless(span), work);
      return running;
    }),
  );
  // The work's own promise is given, whatever the tracer makes of it. If no span began, the work runs without one.
  running ??= work();
  return running;
}

async function inSpan<T>(span: Span, work: (span: Span) => Promise<T>): Promise<T> {
  try {
    return await work(span);
  } catch (error) {
    markFailed(span, error);
    throw error;
  } finally {
    span.end();
  }
}

/** A span whose methods never throw. They run the user's processors, and an error would pass for the work's own. */
function harmless(span: Span): Span {
  return {
    spanContext: () => quietly(() => span.spanContext()) ?? NO_CONTEXT,
    setAttributes: (attributes) => quietly(() => span.setAttributes(attributes)),
    setStatus: (status) => quietly(() => span.setStatus(status)),
    end: () => quietly(() => span.end()),
  };
}

/** Nothing is logged, since a broken processor would add a line for every step. */
function quietly<T>(callTracer: () => T): T | undefined {
  try {
    const result = callTracer();
    // A rejection that nobody handles would end the process.
    Promise.resolve(result).catch(() => {});
    return result;
  } catch {
    return undefined;
  }
}

/** The error's message is left out, since it may quote a key, an input or a result. */
export function markFailed(span: Span, error: unknown): void {
  const { code } = Object(error);
  span.setAttributes({ 'error.type': typeof code === 'string' ? code : String(nameOf(error) ?? '_OTHER') });
  span.setStatus({ code: STATUS_ERROR });
}

/** The span as a W3C `traceparent`. A tracer that has no provider gives only zeros. */
export function traceOf(span: Span | undefined): string | undefined {
  const { traceId = '', spanId, traceFlags = 0 } = span?.spanContext() ?? {};
  return /[^0]/.test(traceId)
    ? `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`
    : undefined;
}
