import type { CoreOptions } from '../core/call/settings.ts';
import type { ProblemCode } from '../http/problem.ts';
import type { StoreOptions } from '../stores/store-of.ts';

/**
 * The options that every route, `once`, `finisher` and `jobStatus` accept. A route and its finisher must use the
 * same store and namespace, so declare them once.
 *
 * @example
 * const shared: SharedOptions = { tableName: 'idempotency', namespace: 'sales' };
 * export const handler = withIdempotency(createSale, { ...shared, required: true });
 * export const finish = finisher([book], shared);
 */
export interface SharedOptions extends CoreOptions<ProblemCode>, StoreOptions {}
