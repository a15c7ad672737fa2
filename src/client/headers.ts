/** By name, a digest of each header that is part of the request. The values are not kept, as one may be a secret. */
export type HeaderDigests = Readonly<Record<string, number>>;

const CREDENTIAL =
  /(auth(entication|ori[sz]ation)?|token|session|jwt(-assertion)?|appcheck|(api|access|subscription)-?key|secret|password|credentials?|cookie|dpop)(-?(id|key))?$/;
/** These are so short that a digest would give them away. */
const SHORT_SECRET = /\b(pin|passcode|cv[cv]|(t?otp|[2m]fa)(-code)?)$/;
const PER_TRY =
  /^(accept(-encoding)?$|cache-control|content-(type|length)|idempotency-key|(x-)?b3|x-datadog-|x-amz-(date|content-sha)|amz-sdk-)|[cx]srf|captcha|turnstile|(^|-)trace(parent|state)?$|(baggage|newrelic|user-agent|nonce|signature(-input)?|timestamp|retry-count|attempt|locale|language|time-?zone|^(x-)?date|(request|correlation|trace|span)-?id|(app|client|sdk)-?version|client-info)$/;
/** Says who the request is for, or what it does. */
const MEANING =
  /tenant|organi[sz]ation|account|workspace|merchant|company|behalf|impersonat|\b(org|team|project|shop|store|role)(id)?\b|(user|customer)(-?id)?$|^if-|^prefer$|method|dry-?run/;

const rightlyChanges = (name: string): boolean =>
  [CREDENTIAL, SHORT_SECRET, PER_TRY].some((kind) => kind.test(name));

export function digestsOf(headers: Headers): HeaderDigests {
  const digests: Record<string, number> = {};
  headers.forEach((value, name) => {
    if (MEANING.test(plain(name)) || !rightlyChanges(plain(name))) digests[name] = digestOf(value);
  });
  return digests;
}

/** The names of the headers that were added, dropped or changed. An entry of 0.4.0 has no digests to compare. */
export function changedHeaders(saved: HeaderDigests | undefined, headers: Headers): string[] {
  if (!saved) return [];
  const digests = digestsOf(headers);
  return Object.keys({ ...saved, ...digests }).filter((name) => saved[name] !== digests[name]);
}

/** Whether `retry` takes the caller's word that a new value of this header leaves the request the same. */
export function mayBeReplaced(name: string): boolean {
  return !MEANING.test(plain(name)) || rightlyChanges(plain(name));
}

const plain = (name: string): string => name.replace(/_/g, '-');

/** FNV-1a, because `crypto.subtle` is missing from pages that are served over plain HTTP. */
function digestOf(value: string): number {
  let digest = 0x811c9dc5;
  for (const character of value) digest = Math.imul(digest ^ character.charCodeAt(0), 0x01000193);
  return digest;
}
