import {
  IdempotencyConfig,
  makeIdempotent as powertoolsMakeIdempotent,
} from '@aws-lambda-powertools/idempotency';
import type { Context } from 'aws-lambda';
import { encodeCommitted } from '../../core/attempt/function.ts';
import { HandlerContext } from '../../core/attempt/handler-context.ts';
import { checkOptions, inRange, matching, rule, withMethods } from '../../core/base/rules.ts';
import { Call } from '../../core/call/call.ts';
import { CORE_RULES, type CoreOptions, coreSettings } from '../../core/call/settings.ts';
import { STORE_RULES, type StoreOptions, storeOf } from '../../stores/store-of.ts';
import { sdkTransport } from '../../stores/transports/sdk.ts';
import { contextWith, type IdempotentContext } from '../lambda/context.ts';
import { refuseDurableFunction } from '../lambda/durable.ts';
import { ANY_FUNCTION, endBatch, identityOf } from './identity.ts';
import { FencedPersistence } from './persistence.ts';

/** `ttlSeconds` defaults to the config's `expiresAfterSeconds`. */
export interface MakeIdempotentOptions extends CoreOptions, StoreOptions {
  readonly config?: IdempotencyConfig | undefined;
  /** As in Powertools. @default the function's name */
  readonly keyPrefix?: string | undefined;
  /** As in Powertools: which argument is the payload. @default 0 */
  readonly dataIndexArgument?: number | undefined;
}

/** Callers pass Lambda's own context. */
type CallerArgs<Args extends unknown[]> = Args extends [infer Payload, IdempotentContext, ...infer Rest]
  ? 0 extends 1 & Args[1]
    ? Args
    : [Payload, Context, ...Rest]
  : Args;

const OF_FUNCTIONS = new WeakSet<object>();

const RULES = {
  ...CORE_RULES,
  ...STORE_RULES,
  config: withMethods('an IdempotencyConfig from Powertools', 'registerLambdaContext'),
  keyPrefix: matching(/\S/, 'text'),
  dataIndexArgument: inRange(0, 255),
  persistenceStore: rule('left out; name the table with tableName or IDEMPOTENCY_TABLE instead', () => false),
};

/**
 * Powertools' `makeIdempotent` on this package's store: owner fencing, recovery from lost replies,
 * compression and S3 overflow. A function that is called with Lambda's context finds `idempotency` on it.
 *
 * @example
 * const config = new IdempotencyConfig({ eventKeyJmesPath: 'messageId' });
 * const processOnce = makeIdempotent(processRecord, { config });
 */
export function makeIdempotent<Args extends unknown[], Result>(
  fn: (...args: Args) => Result,
  options: MakeIdempotentOptions = {},
): (...args: CallerArgs<Args>) => Promise<Awaited<Result>> {
  checkOptions(options, RULES);
  const { config = new IdempotencyConfig({}), keyPrefix, dataIndexArgument = 0 } = options;
  const ttlSeconds = options.ttlSeconds ?? config.expiresAfterSeconds;
  // As in Powertools, a call with no deadline holds its lock for as long as a result would last.
  const settings = coreSettings({ ...options, ttlSeconds }, storeOf(options, sdkTransport), ttlSeconds);
  const persistenceStore = new FencedPersistence(keyPrefix ? ANY_FUNCTION : identityOf(fn));

  function withContext(this: unknown, ...args: unknown[]): Result {
    const context = args[1];
    if (isContext(context)) {
      const idempotency =
        persistenceStore.idempotency ??
        new HandlerContext(new Call(settings, context), undefined, encodeCommitted).context;
      // Keep an HTTP request's `idempotency`, or its derived keys would change. Replace that of another
      // wrapped function, which belongs to another payload.
      const outer = (context as Partial<IdempotentContext>).idempotency;
      args[1] = contextWith(context, outer && !OF_FUNCTIONS.has(outer) ? outer : idempotency);
      OF_FUNCTIONS.add(idempotency);
    }
    return fn.apply(this, args as Args);
  }
  const idempotent = powertoolsMakeIdempotent(withContext, {
    persistenceStore,
    config,
    keyPrefix,
    dataIndexArgument,
  });

  return async function (this: unknown, ...args): Promise<Awaited<Result>> {
    endBatch();
    refuseDurableFunction('makeIdempotent', [...args, config.lambdaContext]);
    // Powertools keeps the last context that it saw, which may belong to an invocation that has ended.
    const registered = config.lambdaContext;
    const current =
      isContext(registered) && registered.getRemainingTimeInMillis() > 0 ? registered : undefined;
    const call = new Call(settings, isContext(args[1]) ? args[1] : current);
    return await persistenceStore.runInCall(call, () => idempotent.apply(this, args));
  };
}

function isContext(value: unknown): value is Context {
  return 'getRemainingTimeInMillis' in Object(value);
}
