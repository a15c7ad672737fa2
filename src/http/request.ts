import type { IdempotencyError } from '../core/base/error.ts';
import type { Deadline } from '../core/call/call.ts';
import type { Awaitable } from '../core/call/settings.ts';
import type { Body } from './body.ts';
import type { Identity } from './caller.ts';
import type { Reply } from './response.ts';

/** A request from any gateway or framework. What only a keyed request needs is worked out when asked for. */
export interface HttpRequest {
  /** In upper case. `undefined` for an event that is no HTTP request, such as a warmer's. */
  readonly method: string | undefined;
  /** Why an event that is no HTTP request must not be skipped. */
  readonly unsupported?: IdempotencyError | undefined;
  /** What the user's callbacks get: the event and the context, or the framework's request. */
  readonly native: readonly [request: unknown, context?: unknown];
  /** Lambda's context, if it is known. */
  readonly lambda: (Deadline & { readonly tenantId?: string | undefined }) | undefined;
  /** Whoever gets the answer reads only `multiValueHeaders`. */
  readonly listsHeaders?: boolean;
  /** Every distinct value of a header. `name` is in lower case. */
  header(name: string): readonly string[];
  isBodyOver(maxBytes: number): Awaitable<boolean>;
  /** Resolves once all of the body is here, where it comes over a connection that may break. */
  received?(): Promise<unknown>;
  body(): Awaitable<Body>;
  details(): RequestDetails;
  /** Converts what is passed to `commit`, or throws `commit_invalid`. */
  committed(response: unknown): Awaitable<Reply>;
}

export interface RequestDetails {
  /** Tells the APIs that may share a table apart. */
  readonly api: readonly unknown[];
  readonly path: string;
  /** Encoded, without the `?`. */
  readonly query: string;
  /** As sent, perhaps with a port. */
  readonly host: string | undefined;
  /** By lower-case name. */
  readonly headers: ReadonlyMap<string, readonly string[]>;
  /** Who the gateway says it is. Empty in an app, which has its own login. */
  readonly caller: Identity;
  /** In an app, what its adapter shows of the gateway's caller. A header may have filled it, so it grants nothing. */
  readonly gatewayCaller?: Identity | undefined;
}
