import { digestOf, uniqueText } from '../base/digest.ts';
import { IdempotencyError } from '../base/error.ts';
import type { FoundRecord } from '../record/record.ts';
import { writeMetrics } from './metrics.ts';
import type { Outcome } from './outcome.ts';
import { retry } from './retry.ts';
import type { Settings } from './settings.ts';

const DEFAULT_BUDGET_MS = 3000;
/** Giving up on finished work means doing it again. DynamoDB asks 5 s for a transaction in progress. */
const FINISHED_WORK_BUDGET_MS = 10_000;
/** Kept back from the deadline to hand the answer over. */
const RETURN_MARGIN_MS = 20;
/** Code can run on past its deadline, and a fenced write is safe however late it is. */
const LAST_TRY_MS = 500;
/** Covers clock skew between hosts, and code that runs a little past its timeout. */
const LEASE_SLACK_MS = 2000;
/** For code that has outlived its deadline. Short, because Lambda may yet end it at any moment. */
const OVERTIME_LEASE_MS = 10_000;
/** Left after waiting for another attempt, to replay or to run the work in. */
const AFTER_WAIT_MS = 1000;

/** As much of Lambda's context as the core uses. */
export interface Deadline {
  readonly awsRequestId?: string | undefined;
  getRemainingTimeInMillis?(): number;
}

/** Where a context keeps its call. Registered, because a route and an inner `once` may come from two bundles. */
export const OWN_CALL = Symbol.for('idempotency-layer.call');

type StoreWork<T> = (signal: AbortSignal) => Promise<T>;
/** Retries something in the store, for as long as it is worth. */
export type Retry = <T>(work: StoreWork<T>) => Promise<T>;

type Summary = Omit<Outcome, 'type'>;
/** What the outcome and the metrics will say. A call that was not asked for a key neither has nor lacks one. */
type Facts = Omit<Summary, 'durationMs' | 'storeMs'> & {
  readonly hasKey: boolean;
  readonly lacksKey: boolean;
};

/** One request or function call: the time that it has for the store, and what its outcome will say. */
export class Call {
  readonly settings: Settings;
  readonly deadline: Deadline | undefined;
  readonly #began = performance.now();
  readonly #facts: Facts = {
    hasKey: false,
    lacksKey: false,
    id: undefined,
    job: undefined,
    rolledBack: false,
    recovered: false,
    resumed: false,
    completionFailed: false,
    storeError: undefined,
  };
  #storeMs = 0;
  #waitEndsAt: number | undefined;
  #sideWork: Promise<unknown> | undefined;
  readonly #caller: Call | undefined;
  #isAnswered = false;

  /** `caller` is the call in whose code this one is made. A protected handler's context leads to it too. */
  constructor(settings: Settings, deadline?: Deadline, caller?: Call) {
    this.#caller = caller ?? Object(deadline).idempotency?.[OWN_CALL];
    this.settings = settings;
    this.deadline = deadline;
  }

  /** The record's id, once that is known. */
  get id(): string | undefined {
    return this.#facts.id;
  }

  get storeError(): unknown {
    return this.#facts.storeError;
  }

  /** Whether the response has gone out, after which Lambda may freeze what is still running. */
  get isAnswered(): boolean {
    return this.#isAnswered || this.#caller?.isAnswered === true;
  }

  noteAnswered(): void {
    this.#isAnswered = true;
  }

  note(facts: Partial<Facts>): void {
    Object.assign(this.#facts, facts);
  }

  /** What the call must wait for before it answers, since Lambda would freeze it. */
  get sideWork(): Promise<unknown> | undefined {
    return this.#sideWork;
  }

  endAfter(work: Promise<unknown>): void {
    this.#sideWork = Promise.all([this.#sideWork, work]);
  }

  /** When a duplicate stops waiting, on the `performance` clock. Its waits share one `waitMs`. */
  waitEndsAt(): number {
    this.#waitEndsAt ??=
      performance.now() + Math.min(this.settings.waitMs, this.timeLeftMs() - AFTER_WAIT_MS);
    return this.#waitEndsAt;
  }

  /** `Infinity` where no deadline is known. */
  timeLeftMs(): number {
    return this.deadline?.getRemainingTimeInMillis?.() ?? Infinity;
  }

  newToken(): string {
    return digestOf(uniqueText(this.deadline?.awsRequestId)).slice(0, 32);
  }

  /** Counts a job that this call ran as part of its outcome. The job's call may be of another bundle's class. */
  include({ job = this.#facts.job, rolledBack, storeError = this.storeError, storeMs }: Summary): void {
    this.#storeMs += storeMs;
    this.note({ job, rolledBack: rolledBack || this.#facts.rolledBack, storeError });
  }

  summary(): Summary {
    const { hasKey: _has, lacksKey: _lacks, ...facts } = this.#facts;
    return { ...facts, durationMs: performance.now() - this.#began, storeMs: this.#storeMs };
  }

  leaseMs(): number {
    const { leaseSeconds, defaultLeaseSeconds } = this.settings;
    const timeLeftMs = this.timeLeftMs();
    if (timeLeftMs === Infinity) return (leaseSeconds ?? defaultLeaseSeconds) * 1000;
    return Math.max(
      timeLeftMs > 0 ? timeLeftMs + LEASE_SLACK_MS : OVERTIME_LEASE_MS,
      (leaseSeconds ?? 0) * 1000,
    );
  }

  /** The time for one thing in the store. One that more must follow takes only a `share` of the time left. */
  budgetMs(share = 1, usualMs = DEFAULT_BUDGET_MS): number {
    return Math.min(this.settings.storeTimeoutMs ?? usualMs, (this.timeLeftMs() - RETURN_MARGIN_MS) * share);
  }

  readonly retry = async <T>(
    work: StoreWork<T>,
    budgetMs = this.budgetMs(),
    maxTries?: number,
  ): Promise<T> => {
    const began = performance.now();
    try {
      return await retry(work, budgetMs, maxTries);
    } catch (error) {
      this.note({ storeError: error });
      throw error;
    } finally {
      this.#storeMs += performance.now() - began;
    }
  };

  /** For a write that records finished work. */
  readonly retryLonger: Retry = (work) => {
    if (this.timeLeftMs() > 2 * RETURN_MARGIN_MS)
      return this.retry(work, this.budgetMs(1, FINISHED_WORK_BUDGET_MS));
    return this.retry(work, Math.min(this.settings.storeTimeoutMs ?? Infinity, LAST_TRY_MS), 1);
  };

  read(id: string, budgetMs?: number): Promise<FoundRecord | undefined> {
    return this.retry((signal) => this.settings.store.read(id, signal), budgetMs);
  }

  /** Passes the call's answer or error on, after reporting it as the outcome. */
  async reporting<Verdict extends { readonly type: string }>(answering: Promise<Verdict>): Promise<Verdict> {
    try {
      const verdict = await answering;
      this.report(verdict.type);
      return verdict;
    } catch (error) {
      this.report(error instanceof IdempotencyError ? error.code : 'error');
      throw error;
    }
  }

  report(type: string): void {
    const { metricsNamespace, namespace, onOutcome } = this.settings;
    const { hasKey, lacksKey, observed } = this.#facts;
    const writesMetrics = (hasKey || lacksKey || observed) && metricsNamespace;
    if (!writesMetrics && !onOutcome) return;
    const outcome = { type, ...this.summary() };
    if (writesMetrics) writeMetrics(metricsNamespace, namespace, outcome, lacksKey);
    // An observer must not change what the caller gets.
    if (onOutcome) (async () => onOutcome(outcome))().catch(() => {});
  }
}
