import { readAnswer } from './answer.ts';
import { readEntry, type SavedRequest, writeEntry } from './entry.ts';
import { changedHeaders, mayBeReplaced } from './headers.ts';
import { initFor, KEY_LIFE_MS, type Operation, whyUnsendable } from './operation.ts';
import type { checkedOptions } from './options.ts';
import { OutcomeUnknown, type Unsettled } from './outcome-unknown.ts';
import { readRequest } from './request.ts';
import { countdown } from './time.ts';
import { tryUntilFinal } from './tries.ts';

/** `settle` sends the operation until it has a final response. `unknown` makes the error for when it has none. */
export function settlerOf(
  operation: Operation,
  { deadlineMs, send, storage, name }: ReturnType<typeof checkedOptions>,
) {
  /** The headers that were given to `retry`, whose new values the caller has vouched for. */
  const replaced = new Set<string>();
  const changedIn = (headers: Headers): string[] =>
    changedHeaders(operation.headers, headers).filter((header) => !replaced.has(header));

  async function settle(
    settings: RequestInit,
    deadline = countdown(deadlineMs),
    isNewKey?: boolean,
  ): Promise<Response> {
    const reason = whyUnsendable(operation);
    if (reason) throw unknown({ reason }, settings);
    const changed = changedIn(new Headers(settings.headers));
    if (changed.length > 0) throw unknown({ reason: 'other_request' }, settings, changed);
    const tryInit = initFor(operation, settings);
    // This throws for bad settings from `retry` or `resumeFetch`, such as a mode that would drop the key.
    readRequest(operation.url, { ...tryInit, body: null });
    if (!isNewKey && storage && ownEntry()?.alone) writeEntry(storage, name, { ...operation, alone: false });

    const ending = await tryUntilFinal(
      async (signal) => readAnswer(await send(operation.url, { ...tryInit, signal }), operation.url),
      new Blob([operation.body]).size,
      () => Math.min(deadline(), operation.time + KEY_LIFE_MS - Date.now()),
      // An entry that has gone was settled by another call. If the storage throws, the try counts as lost.
      () => isNewKey && (!storage || ownEntry()?.alone),
      settings.signal,
    );
    if ('reason' in ending) throw unknown(ending, settings);
    try {
      forget();
    } catch {
      // The caller must still get the response. The entry that stays can only lead to a replay.
    }
    return ending;
  }

  function unknown(unsettled: Unsettled, settings: RequestInit, changed?: string[]): OutcomeUnknown {
    async function retry(changes: RequestInit = {}): Promise<Response> {
      const headers = new Headers(settings.headers);
      // The call that met this operation may have had headers of its own, which are no part of it.
      for (const header of changedIn(headers)) headers.delete(header);
      for (const [header, value] of new Headers(changes.headers)) {
        headers.set(header, value);
        if (mayBeReplaced(header)) replaced.add(header);
      }
      // The earlier signal belongs to the earlier call, and may be what ended it.
      return settle({ ...settings, signal: null, ...changes, headers });
    }
    return new OutcomeUnknown({ ...unsettled, key: operation.key, retry, forget }, changed);
  }

  function ownEntry(): SavedRequest | undefined {
    const entry = storage && readEntry(storage, name);
    return entry?.key === operation.key ? entry : undefined;
  }

  function forget(): void {
    if (ownEntry()) storage?.removeItem(name);
  }

  return [settle, unknown] as const;
}
