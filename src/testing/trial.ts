import { IdempotencyError } from '../core/base/error.ts';
import { nextTurn } from '../core/base/turns.ts';
import type { Awaitable } from '../core/call/settings.ts';
import { NEVER_MS } from '../core/record/job-state.ts';
import type { MemoryStore, MemoryStoreOptions } from '../stores/memory.ts';
import { setStandIn, standIn } from '../stores/stand-in.ts';
import {
  adviceOnDoubt,
  adviceOnEffects,
  adviceOnRepeat,
  adviceOnRetry,
  adviceOnStart,
  adviceOnStop,
  adviceOnStuck,
} from './advice.ts';
import { answerOf, holdsFlaw, isDecline, type Sent } from './answer.ts';
import { jobOf, journalOf } from './changes.ts';
import { Clock } from './clock.ts';
import { CrashingStore } from './crashing-store.ts';
import { Log } from './log.ts';
import { Course, nameOfPlan, type Plan, type Point } from './points.ts';
import { isFrozen, settlesWithin } from './real-time.ts';

export interface CrashScenario extends MemoryStoreOptions {
  /** Sends the same request, with the same key, each time, and returns the promise of its response. */
  send(): unknown;
  /**
   * Runs one pass of a `finisher` that has the store. It is called after the sends, until no job is left.
   * With it, each point is also tried with the client gone. A route that calls `start` needs it.
   */
  finish?: (() => unknown) | undefined;
  /** Throws, or returns `false`, unless each effect happened as often as it should. `point` names the fault, if any. */
  verify(trial: { readonly point: string | undefined }): unknown;
}

export type SetUp = (given: { readonly store: MemoryStore }) => Awaitable<CrashScenario>;

/** What a trial has found out, for those that follow. */
export interface Findings {
  readonly points: readonly Point[];
  readonly labels: readonly string[];
  readonly hasFinish: boolean;
  /** It met every point of its plan. */
  readonly isAsPlanned: boolean;
  readonly first: Sent | undefined;
  /** The answer that the operation stays unfinished with, such as a 409. */
  readonly decline: Sent | undefined;
  /** What `verify` said, if the client left before any work. */
  readonly complaint: string | undefined;
}

/** What the earlier trials have shown to be normal. */
export type Usual = Partial<Pick<Findings, 'first' | 'decline' | 'complaint'>>;

const MAX_SENDS = 10;
const MAX_PASSES = 30;
/** How often a job is tried by its client before `finish` is, and in vain by `finish` before its last try is due. */
const JOB_TRIES = 3;
/** The minute and the second both change, and a signature that lasts five minutes outlasts all the pauses. */
const PAUSES_MS = [61_000, 61_000, 61_000];
const LATER_PAUSE_MS = 1000;
const UNWINDING_MS = 1000;
const RANDOM_ID = /[\da-f]{8}-[\da-f-]{27}|(?=[\w-]*\d)[\w-]{8,}/gi;

/** One run of the user's scenario, from its set-up to `verify`. */
export class Trial {
  readonly #plan: Plan;
  readonly #usual: Usual;
  readonly #course: Course;
  readonly #crashing: CrashingStore;
  readonly #clock = new Clock();
  readonly #calls: Promise<Sent>[] = [];
  /** Those of `send`. */
  readonly #answers: Sent[] = [];
  #scenario!: CrashScenario;
  #log!: Log;
  #idleRollbacks = 0;
  /** How many lines had been logged before the last call. */
  #earlierLines = 0;

  constructor(plan: Plan, usual: Usual) {
    this.#plan = plan;
    this.#usual = usual;
    this.#course = new Course(plan);
    this.#crashing = new CrashingStore(this.#course);
  }

  /** Meanwhile its store also serves whatever has no `store` option, such as a handler that a module has built. */
  async run(setUp: SetUp): Promise<Findings> {
    const found = standIn();
    setStandIn(this.#crashing.store);
    try {
      return await this.#run(setUp);
    } finally {
      if (standIn() === this.#crashing.store) setStandIn(found);
    }
  }

  async #run(setUp: SetUp): Promise<Findings> {
    this.#scenario = await setUp({ store: this.#crashing.store });
    const { send, verify, finish, apply } = Object(this.#scenario);
    if ([send, verify, finish ?? send, apply ?? send].some((member) => typeof member !== 'function')) {
      const message =
        "crashTest's function must return { send, verify }, and may add finish and apply. Each must be a function.";
      throw new IdempotencyError('options_invalid', message);
    }
    this.#crashing.apply = apply?.bind(this.#scenario);
    this.#log = new Log(this.#plan.points.length > 0);
    try {
      const decline = this.#plan.isClientGone ? void (await this.#send()) : await this.#sendUntilDone();
      if (finish) await this.#finishJobs();
      else if (this.#crashing.hasStartedJob)
        throw this.#failure(
          'send called start(), and only a finisher is sure to run that job. Return finish: finisher([job], { store }) too.',
        );
      const { passed: points, labels, ahead } = this.#course;
      if (this.#plan.points.length > 0 && !this.#course.isDisturbed)
        throw this.#failure(
          'that point was not reached again. Set up afresh, and take the same path on every run.',
        );
      if (finish && this.#plan.points.length === 0 && !this.#crashing.hasHadJob)
        throw this.#failure(
          'send started no job, so finish has nothing to do. Call run or start, or leave finish out.',
        );
      const complaint = await this.#verify();
      const [first] = this.#answers;
      return {
        points,
        labels,
        hasFinish: Boolean(finish),
        isAsPlanned: ahead.length === 0,
        first,
        decline,
        complaint,
      };
    } finally {
      this.#crashing.unwind();
      await settlesWithin(UNWINDING_MS, Promise.all(this.#calls));
      await nextTurn();
      this.#clock.putBack();
      this.#log.close();
    }
  }

  /** Gives the last answer if the operation stays unfinished with it. */
  async #sendUntilDone(): Promise<Sent | undefined> {
    const { claimedIds } = this.#crashing;
    // Code that goes on after a throw or an outage may rightly never come back to an inner operation.
    const mayLeaveSome = this.#plan.points.some(({ fault }) => fault !== 'crash');
    let asked: string[] = [];
    const unfinished = (): string[] =>
      this.#crashing.unfinishedIds().filter((id) => !mayLeaveSome || asked.includes(id));
    let pointsToDecline = 0;

    for (let sends = 1; ; sends++) {
      const earlier = [...claimedIds];
      const wasDone = sends > 1 && unfinished().length === 0;
      const answer = await this.#send();
      asked = claimedIds.slice(earlier.length);
      if (!answer) continue;
      const { summary, status, cause } = answer;
      if (asked.length === 0)
        throw this.#failure(`the retry never reached the store, and ${summary}.`, cause);
      if (earlier.length > 0 && !asked.some((id) => earlier.includes(id)))
        throw this.#failure('the retry used a new key. Send the same key, as the same caller, each time.');
      // There is always a repeat of the finished operation, since a client may never get the first answer.
      if (unfinished().length === 0) {
        if (wasDone) return undefined;
        continue;
      }
      if (status !== this.#answers.at(-2)?.status) pointsToDecline = this.#course.passed.length;
      if (this.#scenario.finish && sends >= JOB_TRIES && sends < MAX_SENDS) await this.#finishJobs();
      if (sends < MAX_SENDS) continue;
      if (this.#isLastWord(answer)) {
        this.#course.passed.splice(pointsToDecline);
        return answer;
      }
      const why = unfinished().some((id) => asked.includes(id))
        ? `The last one ${summary}`
        : 'A key that was claimed was never used again, so a retry must have made a new key';
      throw this.#stuck(
        `the operation was not done after ${sends} sends. ${why}.`,
        cause,
        adviceOnRepeat(this.#plan, this.#crashing) ??
          adviceOnStart(this.#crashing) ??
          (isDecline(answer) ? adviceOnRetry(this.#crashing) : undefined),
      );
    }
  }

  /** A 4xx that is not stored, such as a 409, may be all that the handler has to say. */
  #isLastWord(answer: Sent): boolean {
    if (!isDecline(answer) || this.#openJobs().length > 0) return false;
    if (!answer.asksRetry) return true;
    const isUsual = this.#plan.points.length === 0 || answer.status === this.#usual.decline?.status;
    // The 409 of a spoiled attempt is not the handler's, and an error that is replayed for ever was not meant.
    return isUsual && !this.#lastLines().some(({ message }) => /is spoiled|the saved error/.test(message));
  }

  #lastLines(): Log['lines'] {
    return this.#log.lines.slice(this.#earlierLines);
  }

  async #send(): Promise<Sent | undefined> {
    if (this.#calls.length > 0) {
      // Past a short `ttlSeconds`, the repeat would rightly be a new operation.
      const lives = this.#crashing.records.map(({ state, heldUntilMs }) =>
        state === 'completed' ? (heldUntilMs - Date.now()) / 2 : Infinity,
      );
      this.#clock.moveOn(Math.min(PAUSES_MS[this.#calls.length - 1] ?? LATER_PAUSE_MS, ...lives));
    }
    const answer = await this.#call('send');
    if (!answer) return undefined;
    if (this.#crashing.claimedIds.length === 0) {
      const fix = 'Give the request a key, pass the store on as the store option, and return the call';
      throw this.#failure(`send made no write to the store, and ${answer.summary}. ${fix}.`, answer.cause);
    }
    this.#answers.push(answer);
    // A `send` that parses the body does so for the first answer too, and the stored response shows that.
    const first = this.#usual.first ?? this.#answers[0];
    if (answer.isReplay && answer.flaw && (!first?.flaw || this.#crashing.records.some(holdsFlaw)))
      throw this.#failure(
        `the replay is not a response that a gateway accepts: ${answer.flaw}.`,
        undefined,
        'What is passed to commit, or returned, is replayed as it is, so it must be the finished response.',
      );
    return answer;
  }

  async #finishJobs(): Promise<void> {
    for (let passes = 0, inVain = 0; ; passes++) {
      const jobs = this.#openJobs();
      const stuck = jobs.find(({ dueMs }) => dueMs === NEVER_MS || passes === MAX_PASSES);
      if (jobs.length === 0) return;
      if (stuck) {
        const advice =
          "The finisher must list the job and have the route's namespace. A job that cannot succeed must call rollback() on lastTry, and return.";
        throw this.#stuck(
          `job ${JSON.stringify(stuck.name)} is stuck after ${passes} calls of finish.`,
          undefined,
          advice,
        );
      }
      const lastTries = jobs.flatMap(({ phase, lastFromMs }) => (phase === 'open' ? lastFromMs : []));
      // A failure that outlasts several tries is taken to last until the last try, so that wait does age the keys.
      const isLastTry = inVain >= JOB_TRIES && lastTries.length > 0;
      const dueMs = Math.max(...jobs.map(({ dueMs }) => dueMs), isLastTry ? Math.min(...lastTries) : 0);
      this.#clock.moveOn(dueMs - Date.now() + LATER_PAUSE_MS);
      const [{ searches }, progress] = [this.#crashing, this.#progress()];
      const answer = await this.#call('finish', isLastTry);
      inVain = this.#progress() === progress ? inVain + 1 : 0;
      if (answer && this.#crashing.searches === searches) {
        const fix = 'Give the finisher the store, and return its call';
        throw this.#failure(
          `finish did not look for jobs in the store, and ${answer.summary}. ${fix}.`,
          answer.cause,
        );
      }
    }
  }

  /** Changes whenever a step is saved, a record is made or completed, or a planned fault comes. */
  #progress(): string {
    const saved = this.#crashing.records.map((record) => record.state + journalOf(record).happenedCount);
    return `${saved} ${this.#course.ahead.length}`;
  }

  #openJobs() {
    return this.#crashing.records.flatMap((record) => jobOf(record) ?? []);
  }

  /** `undefined` if the process died. */
  async #call(member: 'send' | 'finish', agesKeys = false): Promise<Sent | undefined> {
    const crashing = this.#crashing;
    await crashing.endLeases(agesKeys);
    const [hadCrashed, points, owed] = [crashing.hasCrashed, this.#course.ahead.length, this.#owedUndos()];
    const started = crashing.started.length;
    this.#earlierLines = this.#log.lines.length;
    const answering = answerOf(() => this.#scenario[member]?.());
    const ending = hadCrashed ? answering : Promise.race([answering, crashing.crashed]);
    if (await isFrozen(ending))
      throw this.#stuck(
        `${member} does not answer, and the timers are fake. If the handler waits for one, advance them inside ${member}.`,
        undefined,
        this.#calls.length > 0 ? adviceOnRetry(crashing) : undefined,
      );
    this.#calls.push(answering);
    const answer = await ending;
    // For what nothing awaits: a write as an error passes through Middy, or the rest of a batch after one has failed.
    await crashing.running.rest();
    if (crashing.hasCrashed && !hadCrashed) return crashing.crashed.then(() => undefined);

    const stop = adviceOnStop(this.#log.lines);
    if (stop) throw this.#failure(stop.problem, answer?.cause, stop.advice);

    // Each try waits a second for a step that it does not reach, so ten would outlast the test's own time limit.
    const isIdle =
      owed > 0 &&
      owed === this.#owedUndos() &&
      started === crashing.started.length &&
      points === this.#course.ahead.length;
    this.#idleRollbacks = isIdle ? this.#idleRollbacks + 1 : 0;
    if (this.#idleRollbacks === 2)
      throw this.#stuck(
        `the rollback does not finish. The last ${member} ${answer?.summary}.`,
        answer?.cause,
      );
    return answer ?? undefined;
  }

  #owedUndos(): number {
    return this.#crashing.records
      .map(journalOf)
      .flatMap((journal) => (journal.isRollingBack ? journal.stepsToUndo() : [])).length;
  }

  /**
   * A client that leaves before any job is recorded is owed nothing, so `verify` may find nothing done. It must
   * then say no more than it does before any work. That complaint is returned.
   */
  async #verify(): Promise<string | undefined> {
    const plan = this.#plan;
    try {
      const point = plan.points.length > 0 ? nameOfPlan(plan) : undefined;
      if ((await this.#scenario.verify({ point })) === false) throw new Error('verify returned false.');
      return undefined;
    } catch (error) {
      const message = String(Object(error).message ?? error);
      const complaint = message.replace(RANDOM_ID, '');
      const { hasHadJob, records, started } = this.#crashing;
      const isUntouched = records.length === 0 && started.length === 0 && this.#crashing.hasCrashed;
      const isAsBefore = isUntouched || complaint === this.#usual.complaint;
      if (plan.isClientGone && !hasHadJob && isAsBefore) return complaint;
      throw this.#failure(message, error, adviceOnEffects(plan, this.#crashing));
    }
  }

  #stuck(problem: string, cause?: unknown, otherwise?: string): Error {
    const doubt = adviceOnDoubt(this.#lastLines());
    if (doubt) return this.#failure(problem, cause, doubt);
    const logged = this.#log.lines.findLast((line) => line.cause)?.cause;
    const advice = adviceOnStuck(this.#crashing.records) ?? otherwise;
    return this.#failure(logged ? `${problem} Last logged: ${logged}` : problem, cause, advice);
  }

  #failure(problem: string, cause?: unknown, advice?: string): Error {
    const when = `${this.#plan.points.length > 0 ? 'on ' : ''}${nameOfPlan(this.#plan, 'a crash ')}`;
    const message = `crashTest failed ${when}: ${problem}${advice ? `\n\n${advice}` : ''}`;
    return new Error(message, cause === undefined ? undefined : { cause });
  }
}
