import { readEntry, writeEntry } from './entry.ts';
import { digestsOf } from './headers.ts';
import { comparable, KEY_LIFE_MS, newKey, TYPE_HEADER, whyUnsendable } from './operation.ts';
import { checkedOptions, demand, type IdempotentFetchOptions, type ResumeFetchOptions } from './options.ts';
import { readBody, readRequest } from './request.ts';
import { settlerOf } from './settle.ts';
import { awaitTurn } from './tabs.ts';
import { countdown, withTimeout } from './time.ts';

/**
 * `fetch` with an `Idempotency-Key`, repeated until it has a final response. Without one it throws
 * `OutcomeUnknown`. Any other error means that this call sent nothing.
 *
 * @example
 * await idempotentFetch(url, { method: 'POST', headers, body }, { storage: localStorage, name: `pay:${user.id}` });
 */
export async function idempotentFetch(
  input: string | URL | Request,
  init: RequestInit = {},
  options: IdempotentFetchOptions = {},
): Promise<Response> {
  const checked = checkedOptions(init, options);
  const { storage, name } = checked;
  const deadline = countdown(checked.deadlineMs);

  const { request, settings, key } = readRequest(input, init, options.key);
  const { method, url, headers } = request;
  const body = await withTimeout(Math.min(deadline(), KEY_LIFE_MS), settings.signal, async (signal) => {
    const content = typeof init.body === 'string' ? init.body : await readBody(request, Boolean(storage));
    if (storage) await awaitTurn(storage, name, signal);
    return content;
  });
  const type = headers.get(TYPE_HEADER) ?? '';
  const asked = {
    key: key ?? newKey(),
    time: Date.now(),
    method,
    url,
    type,
    headers: digestsOf(headers),
    body,
  };
  const saved = storage && readEntry(storage, name);
  const [settle, unknown] = settlerOf(saved ?? asked, checked);
  if (!saved) {
    if (storage) writeEntry(storage, name, { ...asked, alone: !key });
  } else if (comparable(saved) !== comparable(asked) || (key ?? saved.key) !== saved.key) {
    // This call's credentials are not for a request that was saved for another API.
    const isSameApi = saved.url.startsWith(`${new URL(url).origin}/`);
    throw unknown({ reason: whyUnsendable(saved) ?? 'other_request' }, isSameApi ? settings : {});
  }
  return settle(settings, deadline, !saved && !key);
}

/**
 * Sends the request that `idempotentFetch` left in `storage`, with the same key, until it has a final response.
 * Resolves to `undefined` if no request is saved. Headers are never saved, so pass them again in `init`.
 *
 * @example
 * const response = await resumeFetch({ headers }, { storage: localStorage, name: `pay:${user.id}` });
 */
export async function resumeFetch(
  init: Omit<RequestInit, 'method' | 'body'> | undefined = {},
  options: ResumeFetchOptions,
): Promise<Response | undefined> {
  demand(options?.storage, 'storage and name to resume a request');
  const checked = checkedOptions(init, options);
  const saved = readEntry(options.storage, options.name);
  if (!saved) return undefined;
  const [settle] = settlerOf(saved, checked);
  return settle(init);
}
