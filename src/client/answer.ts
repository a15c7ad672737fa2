import type { OutcomeUnknownReason } from './outcome-unknown.ts';

/** `refused` is a 4xx that speaks only for this try. The other reasons end the tries at once. */
export type Meaning = 'final' | 'passing' | OutcomeUnknownReason;

/** This finds the code under `error` too, where `formatError` often puts it. */
const PROBLEM_CODE =
  /"code"\s*:\s*"(?:idempotency_|(?=conflict))(in_progress|key_reused|response_unavailable|conflict)"/;

/** Waits for the whole body, and gives a copy of the response from which it can still be read. */
export async function readAnswer(arriving: Response, url: string): Promise<[Response, Meaning]> {
  // The copy is the one to keep: some versions of Node cancel the original's body once its copy is collected.
  const response = arriving.clone();
  const body = await arriving.arrayBuffer();
  return [response, meaningOf(response, body, url)];
}

function meaningOf(response: Response, body: ArrayBuffer, url: string): Meaning {
  const { ok, status, headers } = response;
  const isReplay = headers.get('Idempotent-Replayed') === 'true';
  if (ok) return isReplay || !mayBeLoginPage(response, url) ? 'final' : 'redirect';
  // A browser shows a redirect that it has not followed as status 0.
  if (status < 400) return 'redirect';
  if (isReplay) return 'final';
  if (status >= 500 || [408, 425, 429].includes(status) || headers.has('Retry-After')) return 'passing';

  const code = PROBLEM_CODE.exec(new TextDecoder().decode(body))?.[1];
  return code === 'in_progress' ? 'passing' : ((code ?? 'refused') as Meaning);
}

/** A Wi-Fi network, or an expired session, redirects to a page that answers 200 though the API never ran. */
function mayBeLoginPage({ redirected, headers, url: reached }: Response, asked: string): boolean {
  const isJson = /^[^;]*json/i.test(headers.get('Content-Type') ?? '');
  return redirected && !(isJson && new URL(reached).origin === new URL(asked).origin);
}

/** `Retry-After` is seconds or a date. A date is measured by the server's own clock, where that is shown. */
export function retryAfterMs({ headers }: Response): number {
  const value = headers.get('Retry-After') ?? '';
  const now = Date.parse(headers.get('Date') ?? '') || Date.now();
  return (+value >= 0 ? +value * 1000 : Date.parse(value) - now) || 0;
}
