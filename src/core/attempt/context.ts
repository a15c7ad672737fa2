import type { Json, MustBeJson } from '../base/json.ts';
import type { Call } from '../call/call.ts';
import type { Awaitable } from '../call/settings.ts';
import type { TransactWrite } from '../record/store.ts';
import type { NotFound, OptionsFor, StepResult } from '../steps/step-options.ts';

type StepWork<Done> = ((key: string) => Awaitable<Done>) & NoInfer<MustBeJson<Done>>;

/** In a rollback that began before a call was added, that call does nothing and gives `undefined`. */
type Added = { readonly added: boolean };

/** `step`, for the options that have `Marks`. It may also give `Missing`. */
interface StepFunction<Marks, Missing> {
  /** Calls `work(derivedKey(name))` and saves its result. If the work may have run, `recover` is asked first. */
  <Done, Found = Done | NotFound>(
    name: string,
    work: StepWork<Done>,
    options: OptionsFor<StepResult<Done, Found>, StepResult<Done, Found>, Found> &
      Marks & { readonly recover: object; readonly atMostOnce?: false | undefined },
  ): Promise<NoInfer<StepResult<Done, Found> | Missing>>;
  /** Calls `work(derivedKey(name))` and saves its result. Without `recover`, an `undo` may get `undefined`. */
  <Done, Found = Done | NotFound>(
    name: string,
    work: StepWork<Done>,
    options: OptionsFor<StepResult<Done, Found>, StepResult<Done, Found> | undefined, Found> &
      Marks & { readonly atMostOnce?: false | undefined },
  ): Promise<NoInfer<StepResult<Done, Found> | Missing>>;
  /** With `atMostOnce`, a step that may have run already is skipped and gives `null`. */
  <Done, Found = Done | NotFound>(
    name: string,
    work: StepWork<Done>,
    options: OptionsFor<StepResult<Done, Found> | null, StepResult<Done, Found> | undefined, Found> & Marks,
  ): Promise<NoInfer<StepResult<Done, Found> | null | Missing>>;
}

type StepWithoutOptions = <Done>(
  name: string,
  work: StepWork<Done>,
  options?: undefined,
) => Promise<NoInfer<StepResult<Done, Done | NotFound>>>;

/** What the work gets, with or without a key. `Committed` is the form of response that `commit` takes. */
export interface IdempotencyContext<Committed = unknown> {
  /**
   * Calls `work(derivedKey(name))` and saves its result, which a retry then gets without running `work`.
   *
   * @example
   * const charge = await step('charge', (key) => provider.charge(order, { idempotencyKey: key }));
   */
  step: StepWithoutOptions & StepFunction<Added, undefined> & StepFunction<unknown, never>;
  /**
   * Stores `response` and applies `writes` in one DynamoDB transaction, only if this attempt still owns
   * the key. If a condition in `writes` fails, nothing is written and the error's `CancellationReasons`
   * line up with `writes`. A crash may replay `response` as given, so commit only what the client may see.
   *
   * @example
   * return commit({ statusCode: 201, body: JSON.stringify(sale) }, [{ Put: { TableName: 'sales', Item: sale } }]);
   */
  commit<Response extends Committed>(
    response: Response,
    writes?: readonly TransactWrite[],
  ): Promise<Response>;
  /**
   * Runs the steps' `undo` and `undoWrites`, the last step first. From then on the operation never goes forward.
   *
   * @example
   * if (error.code !== 'card_declined') throw error;
   * await rollback();
   * return { statusCode: 402 };
   */
  rollback(): Promise<void>;
  /** In a rollback that began before this call was added, the job does not run, and the result is `undefined`. */
  run<Input, Result>(
    job: Job<Input, Result>,
    input: NoInfer<Input & Json<Input>>,
    options: RunOptions & Added,
  ): Promise<Json<Result> | undefined>;
  /**
   * Runs a job as a step. If this attempt does not finish it, the finisher does, even if the client has gone.
   *
   * @example
   * const booking = await run(book, { userId, flight });
   */
  run<Input, Result>(
    job: Job<Input, Result>,
    input: NoInfer<Input & Json<Input>>,
    options?: RunOptions,
  ): Promise<Json<Result>>;
  /**
   * Stores a job for the finisher, and gives its id without waiting for it to run. Every retry gets the same id.
   * Nothing takes a started job back, so call this after whatever may refuse the request.
   *
   * @example
   * const id = await start(importRows, { fileKey }, { owner: userId });
   * return { statusCode: 202, headers: { Location: `/imports/${id}` } };
   */
  start<Input>(job: Job<Input>, input: NoInfer<Input & Json<Input>>, options?: StartOptions): Promise<string>;
  /** A key for a downstream call: 32 hex digits, the same on every retry of this operation and of no other. */
  derivedKey(name: string): string;
  /** True when this attempt took over from one that never finished. */
  readonly recovered: boolean;
}

export interface RunOptions {
  /** Says that a deployment added this call, as for a step.
   * @example added: true */
  readonly added?: boolean | undefined;
}

export interface StartOptions extends RunOptions {
  /** The one caller to whom `jobStatus` shows the job. A job without an owner has no status.
   * @example owner: userId */
  readonly owner?: string | number | undefined;
  /** The name of the step, for an operation that starts one job several times. By default the job's name.
   * @example name: `mail-${user.id}` */
  readonly name?: string | undefined;
}

/** What a job's work gets. */
export interface JobContext extends IdempotencyContext {
  /** True from the finisher's last try on. Code that wants to give up calls `rollback` in its `catch`. */
  readonly lastTry: boolean;
  /** The id of the job's record, which the logs show and the command line takes as `--id`. */
  readonly id: string;
  /** How many tries the job has had, this one included. */
  readonly tries: number;
  /** The time until Lambda's timeout, or `Infinity` where there is none. */
  timeLeftMs(): number;
}

/** What `job` returns, for `run`, `start`, `finisher` and `jobStatus`. */
export interface Job<Input = never, Result = unknown> {
  readonly name: string;
  readonly work: (input: Input, context: JobContext) => Awaitable<Result>;
  readonly retrySeconds: number;
  /** For this package's own use. The job brings the code that runs it, so that other programs bundle none of that. */
  readonly prepare: (given: JobCall) => PreparedJob;
}

export function isJob(value: unknown): value is Job {
  return typeof Object(value).prepare === 'function';
}

/** A call of `run` or `start`. It may come from another bundle than the job, such as `idempotency-layer/express`. */
export interface JobCall {
  readonly how: 'run' | 'start';
  readonly caller: Call;
  readonly input: unknown;
  readonly options: StartOptions | undefined;
  deriveKey(name: string): string;
}

export interface PreparedJob {
  /** Of its step. */
  readonly label: string;
  /** Of the job's record. */
  readonly id: string;
  work(trace: string | undefined): Promise<FunctionVerdict>;
}

/** What a function's caller gets: an error, or else the result. With `isDone`, no later call runs the function. */
export interface FunctionVerdict {
  readonly isDone: boolean;
  readonly json: string;
  readonly threw?: { readonly error: unknown } | undefined;
}
