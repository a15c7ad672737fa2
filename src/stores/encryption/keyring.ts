import { IdempotencyError, nameOf } from '../../core/base/error.ts';
import { logError } from '../../core/base/log.ts';
import { type Rules, rule } from '../../core/base/rules.ts';
import type { Awaitable } from '../../core/call/settings.ts';
import { Secret } from './secret.ts';

export interface EncryptionOptions {
  /**
   * Encrypts what is stored. The first secret encrypts, and any of them decrypts. The entry `'none'` stands for plain
   * records. A function is called at first use, and again if a record needs a secret that its list lacks.
   * By default `IDEMPOTENCY_ENCRYPTION_SECRETS`, separated by commas, else `['none']`.
   * @example encryptionSecrets: async () => (await readSecret('idempotency')).split(',')
   */
  readonly encryptionSecrets?: readonly string[] | (() => Awaitable<readonly string[]>) | undefined;
}

export const NONE = 'none';

/** How a record is stored: under a secret, or plain. */
export type Key = Secret | typeof NONE;
export type Keys = readonly [first: Key, ...Key[]];

const MIN_SECRET_BYTES = 32;
const ASK_AGAIN_MS = 60_000;
const A_LIST = `a list of one or more entries, each '${NONE}' or a secret of at least ${MIN_SECRET_BYTES} bytes with no comma or white space (the secret itself, not its ARN or a JSON list)`;

export const ENCRYPTION_RULES: Rules<EncryptionOptions> = {
  encryptionSecrets: rule(
    `${A_LIST}, or a function that gives such a list`,
    (value) => typeof value === 'function' || isList(value),
  ),
};

/** The keys of one store. */
export class Keyring {
  /** `undefined` until the user's function has given them. */
  #keys: Keys | undefined;
  readonly #source: (() => unknown) | undefined;
  #lastAsked: { readonly answer: Promise<Keys>; readonly atMs: number } | undefined;
  #firstAsk: { readonly answer: Promise<Keys>; readonly signal: AbortSignal } | undefined;

  constructor({ encryptionSecrets: given }: EncryptionOptions) {
    if (typeof given === 'function') this.#source = given;
    else
      this.#keys = keysOf(
        given ?? listInEnvironment(),
        'IDEMPOTENCY_ENCRYPTION_SECRETS must be, with commas between,',
      );
  }

  async keys(signal: AbortSignal): Promise<Keys> {
    if (this.#keys) return this.#keys;
    // Calls share one answer. But if it never comes, it must not hold up every later call too.
    if (!this.#firstAsk || this.#firstAsk.signal.aborted)
      this.#firstAsk = { answer: this.#ask(signal), signal };
    const keys = await this.#firstAsk.answer.finally(() => {
      this.#firstAsk = undefined;
    });
    // A lock that is written after its request was refused would shut the retry out.
    signal.throwIfAborted();
    return keys;
  }

  /** The key with this id, for which the user's function may be asked again. */
  async find(id: string, signal: AbortSignal): Promise<Key | undefined> {
    const isIt = (key: Key): boolean => (key === NONE ? key : key.id) === id;
    const known = (await this.keys(signal)).find(isIt);
    if (known || !this.#source) return known;
    if (!this.#lastAsked || Date.now() >= this.#lastAsked.atMs + ASK_AGAIN_MS)
      this.#lastAsked = { answer: this.#ask(signal), atMs: Date.now() };
    return (await this.#lastAsked.answer).find(isIt);
  }

  async #ask(signal: AbortSignal): Promise<Keys> {
    // The call's own error blames the store, which has not even been asked.
    const logSilence = (): void =>
      logError('The encryptionSecrets function has not answered in time.', undefined);
    signal.addEventListener('abort', logSilence);
    let list: unknown;
    try {
      list = await this.#source?.call(undefined);
    } catch (error) {
      // Only its name is passed on: a parser's message quotes the text that it was given.
      const problem = `The encryptionSecrets function threw ${nameOf(error) ?? 'an error'}. Its message may hold a secret, so it is left out.`;
      throw new IdempotencyError('store_unavailable', problem);
    } finally {
      signal.removeEventListener('abort', logSilence);
    }
    this.#keys = keysOf(list, 'The encryptionSecrets function must give');
    return this.#keys;
  }
}

/** An empty variable is refused: it is more likely a secret that failed to arrive than a wish for plain records. */
export function listInEnvironment(): string[] {
  return (process.env.IDEMPOTENCY_ENCRYPTION_SECRETS ?? NONE).split(',').map((entry) => entry.trim());
}

function keysOf(list: unknown, demand: string): Keys {
  if (!isList(list)) throw new IdempotencyError('options_invalid', `${demand} ${A_LIST}.`);
  return list.map((entry) => (entry === NONE ? NONE : new Secret(entry))) as [Key, ...Key[]];
}

function isList(value: unknown): value is string[] {
  return (
    Array.isArray(value) && value.length > 0 && [...value].every((entry) => entry === NONE || isSecret(entry))
  );
}

/** An ARN is long enough, but anyone can know it. The start of a JSON list would lose its bracket in a rotation. */
function isSecret(entry: unknown): boolean {
  return (
    typeof entry === 'string' &&
    Buffer.byteLength(entry) >= MIN_SECRET_BYTES &&
    !/^arn:|^\["|[\s,]/.test(entry)
  );
}
