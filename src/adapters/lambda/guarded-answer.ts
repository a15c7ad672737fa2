import { bytesOf } from '../../core/base/bytes.ts';
import type { HttpResponse } from '../../http/response.ts';

/** A refusal or a replay on its way through `onError` hooks, which may add headers and serialise it, but not replace it. */
export interface GuardedAnswer {
  read(): HttpResponse;
  /** A hook assigned or returned a response of its own. */
  offer(value: unknown): void;
  innerHooksDone(): void;
}

/** These belong to the body that they came with. */
const BODY_HEADER = /^content-(?:type|encoding|length)$/i;

/** What Middy's CORS and security-header hooks add, whatever the response. */
const BROWSER_HEADER =
  /^(?:access-control-|vary$|cross-origin-|content-security-policy|origin-agent-cluster$|(?:permissions|referrer)-policy$|report(?:-to|ing-endpoints)$|strict-transport-security$|x-(?:content-type-options|dns-prefetch-control|download-options|frame-options|permitted-cross-domain-policies|xss-protection)$)/i;

/** For a refusal that comes after the hooks have run, in place of the response that they added headers to. */
export function withBrowserHeadersOf(replaced: unknown, refusal: HttpResponse): HttpResponse {
  const headers = Object.entries((Object(replaced) as HttpResponse).headers ?? {});
  return withNewHeaders(refusal, {
    headers: Object.fromEntries(headers.filter(([name]) => BROWSER_HEADER.test(name))),
  });
}

export function guardAnswer(
  answer: HttpResponse,
  passed: 'no hooks' | 'inner hooks' | 'all hooks',
): GuardedAnswer {
  let sawErrorHandler = false;
  let draft = withNewHeaders(answer, {});
  // Middy's CORS hook, meeting its own stored header, would add a `Vary` that the first response lacked.
  if (passed === 'inner hooks') delete draft.headers?.['Access-Control-Allow-Origin'];

  return {
    read() {
      // A changed status is an error handler's work, and so is any body that follows it.
      const hasOtherStatus = draft.statusCode !== answer.statusCode;
      sawErrorHandler ||= hasOtherStatus;
      // Otherwise a body may change only by being serialised or compressed.
      const isEncoded =
        isUnserialised(answer.body) ||
        draft.headers?.['Content-Encoding'] !== answer.headers?.['Content-Encoding'];
      const isReplaced = hasOtherStatus || (draft.body !== answer.body && (sawErrorHandler || !isEncoded));
      if (isReplaced) draft = withNewHeaders(answer, draft);
      return draft;
    },
    offer(value) {
      const offered = value as Partial<HttpResponse> | null | undefined;
      if (value === draft || offered?.statusCode !== answer.statusCode) return;
      // Only a serialiser has reason to replace a body, and only one that is not text yet.
      draft = isUnserialised(draft.body) ? (offered as HttpResponse) : withNewHeaders(draft, offered);
    },
    // The inner hooks have shaped a stored response once already, so only headers that it lacks are taken.
    innerHooksDone() {
      if (passed !== 'no hooks') draft = withNewHeaders(answer, draft);
    },
  };
}

/** For a replay that has passed every hook once already. Each read gets a copy, so no hook's edit lasts. */
export function fixedAnswer(answer: HttpResponse): GuardedAnswer {
  return { read: () => withNewHeaders(answer, {}), offer() {}, innerHooksDone() {} };
}

/** A copy of `base`, with the headers that only `other` has. */
function withNewHeaders(base: HttpResponse, other: Partial<HttpResponse>): HttpResponse {
  const result = { ...base };
  if (isUnserialised(base.body) && !ArrayBuffer.isView(base.body))
    result.body = JSON.parse(JSON.stringify(base.body));
  const present = Object.keys({ ...base.headers, ...base.multiValueHeaders }).map((name) =>
    name.toLowerCase(),
  );
  for (const map of ['headers', 'multiValueHeaders'] as const) {
    const added = Object.entries(other[map] ?? {}).filter(
      ([name]) => !present.includes(name.toLowerCase()) && !BODY_HEADER.test(name),
    );
    if (base[map] || added.length > 0) result[map] = { ...base[map], ...Object.fromEntries(added) };
  }
  return result;
}

/** For a body that no hook has serialised, since a gateway takes only text. */
export function withTextBody(response: HttpResponse): HttpResponse {
  const { body } = response as { body: unknown };
  if (!isUnserialised(body)) return response;
  if (ArrayBuffer.isView(body))
    return { ...response, body: bytesOf(body).toString('base64'), isBase64Encoded: true };
  return { ...response, body: JSON.stringify(body) };
}

export function isUnserialised(body: unknown): boolean {
  return typeof body === 'object' && body !== null;
}
