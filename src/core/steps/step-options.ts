import { badStep, IdempotencyError } from '../base/error.ts';
import type { Json, Unless } from '../base/json.ts';
import { inRange, isBoolean, isFunction, problemWithOptions, type Rules } from '../base/rules.ts';
import type { Awaitable } from '../call/settings.ts';
import { stepLabel } from '../lock/labels.ts';
import type { TransactWrite } from '../record/store.ts';

export type NotFound = undefined | null | false;
type Writes = Awaitable<readonly TransactWrite[]>;

/** `key` is the step's, and names what to undo. `undoKey` is an idempotency key for the undo's own call. */
export interface UndoKeys {
  readonly key: string;
  readonly undoKey: string;
}

/** What a step gives, from its work's result and what its `recover` may find. */
// biome-ignore lint/suspicious/noConfusingVoidType: a look-up that returns nothing has found nothing.
export type StepResult<Done, Found> = Json<Done | Exclude<Found, NotFound | void>>;

/** `Result` is what the step gives, and `Undone` what its `undo` may get. */
export interface OptionsFor<Result, Undone, Found> {
  /** DynamoDB writes that go in one transaction with the saved result.
   * @example writes: (order) => [{ Put: { TableName: 'orders', Item: order } }] */
  readonly writes?: ((result: NoInfer<Result>) => Writes) | undefined;
  /** Asked if the work may have run already. `undefined`, `null`, `false` and `[]` mean that it has not.
   * @example recover: (key) => mailer.findByTag(key) */
  readonly recover?: (((key: string) => Awaitable<Found>) & NoInfer<MustLookUp<Found>>) | undefined;
  /** If the work may have run already, it is skipped and the step gives `null`.
   * @example atMostOnce: true */
  readonly atMostOnce?: boolean | undefined;
  /** Says that nothing depends on this step. The code may go on if it fails or is still running, and a later attempt runs it again.
   * @example retry: true */
  readonly retry?: boolean | undefined;
  /** Says that a deployment added this step, or that only some attempts call it. Without it, an operation that
   * began earlier stops here if it has not yet reached a step with an undo, or a job, that it ran before.
   * In a rollback that began before the step was added, it does not run, and gives `undefined`.
   * @example added: true */
  readonly added?: boolean | undefined;
  /** How long the provider remembers the step's key. An older key is not sent again. By default 23 hours.
   * @example keySeconds: Infinity */
  readonly keySeconds?: number | undefined;
  /** What `rollback` does about the work's outside effect. Without `recover`, it gets `undefined` if the work threw.
   * @example undo: (_charge, { key, undoKey }) => payments.refundByKey(key, { idempotencyKey: undoKey }) */
  readonly undo?: ((result: NoInfer<Undone>, keys: UndoKeys) => unknown) | undefined;
  /** What `rollback` does about `writes`, only if they were applied.
   * @example undoWrites: (order) => [{ Delete: { TableName: 'orders', Key: { id: order.id } } }] */
  readonly undoWrites?: ((result: NoInfer<Result>) => Writes) | undefined;
}

export type StepOptions<Done = unknown, Found = Done> = OptionsFor<
  StepResult<Done, Found>,
  StepResult<Done, Found> | undefined,
  Found | NotFound
>;

/** A look-up that can only say `null` would run the work again every time. */
type MustLookUp<Found> = Unless<
  0 extends 1 & Found ? false : [Found] extends [never] ? false : [Found] extends [null] ? true : false,
  'null means "not found". To skip a step that may have run, use { atMostOnce: true }'
>;

const MAX_NAME_BYTES = 512;
const RULES: Rules<StepOptions> = {
  writes: isFunction,
  recover: isFunction,
  undo: isFunction,
  undoWrites: isFunction,
  atMostOnce: isBoolean,
  retry: isBoolean,
  added: isBoolean,
  keySeconds: /* @__PURE__ */ inRange(1, Infinity),
};

/** Gives the step's label. */
export function checkStep(name: unknown, work: unknown, options: StepOptions): string {
  const label = typeof name === 'string' && name !== '' ? stepLabel(name) : undefined;
  if (!label || Buffer.byteLength(label) > MAX_NAME_BYTES)
    throw new IdempotencyError('step_invalid', `step() takes a name of up to ${MAX_NAME_BYTES} bytes first.`);
  if (typeof work !== 'function')
    throw badStep(label, 'takes its work as a function: step(name, (key) => …)');
  const problem = problemWithOptions(options, RULES);
  if (problem) throw badStep(label, `cannot use its options. ${problem}`);
  return label;
}

/** What the step's `recover` finds, or `undefined`. */
export async function lookUp(key: string, { recover }: StepOptions): Promise<unknown> {
  const found = await recover?.(key);
  return found === null || found === false || (Array.isArray(found) && found.length === 0)
    ? undefined
    : found;
}
