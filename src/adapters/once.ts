import type { IdempotencyContext } from '../core/attempt/context.ts';
import { runFunction } from '../core/attempt/function.ts';
import { runOnce } from '../core/attempt/protocol.ts';
import { digestOfParts } from '../core/base/digest.ts';
import { describeError, IdempotencyError } from '../core/base/error.ts';
import { fromJson, type Json } from '../core/base/json.ts';
import { checkedText, checkOptions, isFunction, isName } from '../core/base/rules.ts';
import { Call, type Deadline } from '../core/call/call.ts';
import {
  type Awaitable,
  CORE_RULES,
  type CoreOptions,
  coreSettings,
  UNFINISHED_SECONDS,
} from '../core/call/settings.ts';
import { type Operation, recordId } from '../core/record/record.ts';
import { checkedScope } from '../http/caller.ts';
import { STORE_RULES, type StoreOptions, storeOf } from '../stores/store-of.ts';
import type { TransportFactory } from '../stores/transport.ts';
import { refuseDurableFunction } from './lambda/durable.ts';
import { inputDigests } from './once/input.ts';

export interface OnceOptions<Input> extends CoreOptions, StoreOptions {
  /** Returns the operation's id, which must be the same on every delivery and differ between operations.
   * @example key: (record) => record.messageId */
  readonly key: (input: Input) => Awaitable<string | number | null | undefined>;
  /** Names the caller, whenever callers choose their own keys. Each caller then has keys of its own, and never gets
   * another's result. Take it from what you have verified. An empty one throws `scope_required`.
   * @example scope: ({ user }) => user.id */
  readonly scope?: ((input: Input) => Awaitable<string | number | null | undefined>) | undefined;
  /** Returns a string to compare. A call with a known key and another string throws `key_reused`.
   * By default the whole input is compared, or an AWS message's payload and attributes. `() => ''` compares nothing.
   * @example fingerprint: (order) => String(order.total) */
  readonly fingerprint?: ((input: Input) => Awaitable<string>) | undefined;
}

export type Once =
  /**
   * Makes a function run once for each key, for queues, events and anything else. The name is stored with each
   * key, so never change it.
   *
   * @example
   * const bill = once('bill', (record: SQSRecord, { step }) => …, { key: (record) => record.messageId });
   * await bill(record, context);
   */
  <Input, Result>(
    name: string,
    work: (input: Input, idempotency: IdempotencyContext) => Awaitable<Result>,
    options: OnceOptions<Input>,
  ) => (input: Input, context?: Deadline) => Promise<Json<Result>>;

const RULES = { ...CORE_RULES, ...STORE_RULES, key: isFunction, scope: isFunction, fingerprint: isFunction };

/** Three or four parts, where HTTP and Powertools have two, so the kinds of record never share an id. */
export function onceId(namespace: string, name: string, key: string, scope?: string): string {
  return recordId(namespace, 'once', name, key, ...(scope === undefined ? [] : [scope]));
}

export function onceOver(transport: TransportFactory): Once {
  return <Input, Result>(
    name: string,
    work: (input: Input, idempotency: IdempotencyContext) => Awaitable<Result>,
    options: OnceOptions<Input>,
  ) => {
    if (typeof name !== 'string' || !isName(name) || typeof work !== 'function' || !options?.key) {
      throw invalid('once takes a name, the function, and options with key: once(name, work, { key })');
    }
    checkOptions(options, RULES);
    const ttlSeconds = options.ttlSeconds ?? UNFINISHED_SECONDS;
    const settings = {
      ...coreSettings({ ...options, ttlSeconds }, storeOf(options, transport)),
      longestRunMs: Infinity,
    };

    async function operationOf(input: Input): Promise<Operation> {
      const scope = options.scope && checkedScope(await options.scope(input));
      const key = await options.key(input);
      if (!isName(key))
        throw invalid(
          `The key option of "${name}" must return a non-empty string or an integer, so nothing was run`,
        );
      const { compared, strict } = options.fingerprint
        ? { compared: checkedText('fingerprint', await options.fingerprint(input)), strict: undefined }
        : defaultDigests(name, input);
      // A fingerprint that reads the input may give '' for one of them, and that is compared like any other string.
      const isUncompared = compared === '' && options.fingerprint?.length === 0;
      return {
        id: onceId(settings.namespace, name, String(key), scope),
        fingerprint: digestOfParts(String(key), compared),
        strictFingerprint: strict && digestOfParts(String(key), strict),
        access: 'any',
        // A record's fingerprint is empty if its input was not JSON, and by default in format 2.
        matches: (record) =>
          isUncompared || (!options.fingerprint && record.fingerprint === digestOfParts(String(key), '')),
      };
    }

    return async (input: Input, context?: Deadline): Promise<Json<Result>> => {
      refuseDurableFunction('once', [input, context]);
      const call = new Call(settings, context);
      call.note({ hasKey: true });
      const { json, threw } = await runFunction(
        call,
        name,
        (idempotency) => work(input, idempotency),
        (doing) => call.reporting(runOnce(call, () => operationOf(input), doing)),
      );
      if (threw) throw threw.error;
      return fromJson(json) as Json<Result>;
    };
  };
}

function defaultDigests(name: string, input: unknown): ReturnType<typeof inputDigests> {
  try {
    return inputDigests(input);
  } catch (error) {
    throw invalid(
      `The input of "${name}" cannot be compared (${describeError(error)}), so nothing was run. Pass plain data, or use the fingerprint option to say what is compared`,
    );
  }
}

function invalid(problem: string): IdempotencyError {
  return new IdempotencyError('options_invalid', `${problem}.`);
}
