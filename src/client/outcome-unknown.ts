export type OutcomeUnknownReason =
  /** No final response arrived within `deadlineMs`. */
  | 'deadline'
  /** `init.signal` ended the tries. */
  | 'aborted'
  /** A 4xx that is not a replay, such as a 401, came after a try that may have run. */
  | 'refused'
  /** A redirect came, from the API or from a login page. If it was followed, nothing shows that the API answered. */
  | 'redirect'
  /** The first try was sent with different permissions or credentials. */
  | 'conflict'
  /** The key belongs to another request. */
  | 'key_reused'
  /** The first response was not kept. */
  | 'response_unavailable'
  /** A different request is saved under this name, or it had other headers, so nothing was sent. */
  | 'other_request'
  /** The API may have forgotten the key, so it is not sent again. */
  | 'expired'
  /** The saved entry is damaged. */
  | 'unreadable';

/** Why the tries ended without a final answer. `cause` is the last error that cut one short. */
export interface Unsettled {
  readonly reason: OutcomeUnknownReason;
  readonly response?: Response | undefined;
  readonly cause?: unknown;
}

const NAME = 'OutcomeUnknown';
const RETRY_MAY_HELP: readonly OutcomeUnknownReason[] = ['deadline', 'aborted', 'refused', 'other_request'];

const LOOK_UP = 'Look the result up, then call forget()';

function adviceOn(reason: OutcomeUnknownReason, changedHeaders?: string[]): string {
  if (changedHeaders) return `Call retry({ headers }) with the first try's ${changedHeaders.join(', ')}`;
  if (reason === 'redirect')
    return `If this was a login page, log in and call retry(). Otherwise: ${LOOK_UP}`;
  return RETRY_MAY_HELP.includes(reason) ? 'Call retry()' : LOOK_UP;
}

/** The operation may have run, wholly or in part. Sending it under a new key could run it again. */
export class OutcomeUnknown extends Error {
  override readonly name = NAME;
  /** The operation's key. Empty if the reason is `unreadable`. */
  declare readonly key: string;
  declare readonly reason: OutcomeUnknownReason;
  /** The last response that arrived in full. Its body is unread. */
  declare readonly response: Response | undefined;
  /**
   * Sends the same request with the same key, under a new deadline. `init.headers` override the earlier
   * ones. A header that names a tenant or changes what the request does must keep its first value.
   */
  declare readonly retry: (init?: Omit<RequestInit, 'method' | 'body'>) => Promise<Response>;
  /** Removes the saved entry, if it still holds this key, so that the next call is a new operation. */
  declare readonly forget: () => void;

  constructor(
    members: Unsettled & Pick<OutcomeUnknown, 'key' | 'retry' | 'forget'>,
    changedHeaders?: string[],
  ) {
    const { reason, response } = members;
    const status = response ? `, last status ${response.status}` : '';
    // A replay whose header is hidden from the page looks like a refusal that was not stored.
    const mayBeHidden = reason === 'refused' && response?.type === 'cors';
    super(
      `The outcome is unknown (${reason}${status}). ${adviceOn(reason, changedHeaders)}.${mayBeHidden ? ' CORS must expose Idempotent-Replayed.' : ''}`,
    );
    Object.assign(this, members);
  }

  /** By shape, because a program may load both the ES module and the CommonJS build. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return Object(value).name === NAME && 'retry' in Object(value);
  }
}
