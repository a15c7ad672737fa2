import type { IdempotencyErrorCode } from '../base/error.ts';

/** What became of one call. It holds no key, caller or body, so it is safe to log. */
export type Outcome<RefusalCode extends string = never> = {
  /**
   * - `executed`: the work ran and the key stays taken.
   * - `released`: the work failed and the key was given up.
   * - `replayed`: the first result was given again.
   * - `skipped`: no key, a method or event that is not protected, or the mode `off`.
   * - `error`: one of your own callbacks threw.
   * - Otherwise the code of a refusal, or of the set-up error that was thrown.
   */
  readonly type:
    | 'executed'
    | 'replayed'
    | 'released'
    | 'skipped'
    | 'error'
    | RefusalCode
    | IdempotencyErrorCode;
  /** The route's mode let the handler answer by itself, so `type` is only what `enforce` would have done. */
  readonly observed?: true;
  /** The record's id, which the command line takes as `--id`. */
  readonly id: string | undefined;
  /** The name of the job that the call ran, in a finisher or through `run`. */
  readonly job: string | undefined;
  /** The call, or a job that it ran, finished a rollback. */
  readonly rolledBack: boolean;
  /** The attempt took over from one that never finished. */
  readonly recovered: boolean;
  /** The attempt found steps that an earlier one had saved. */
  readonly resumed: boolean;
  /** The response was not stored: a late retry may run again, be refused, or get an earlier committed form. */
  readonly completionFailed: boolean;
  /** From the start of the check to the last write, the work included. */
  readonly durationMs: number;
  readonly storeMs: number;
  readonly storeError: unknown;
};
