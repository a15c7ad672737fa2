import { IdempotencyError } from '../core/base/error.ts';
import { withAgesRestarted } from '../core/lock/claim.ts';
import { Journal } from '../core/lock/journal.ts';
import type { IdempotencyRecord, Lock } from '../core/record/record.ts';
import { AROUND_WORK, type AroundWork, type ObjectStore } from '../core/record/store.ts';
import { type MemoryStore, type MemoryStoreOptions, memoryStore } from '../stores/memory.ts';
import { eventsOf, isLastChance, jobOf, journalOf, type Stored, UPLOADED, workOf } from './changes.ts';
import { MADE_BY } from './log.ts';
import type { Course, Fault, Side } from './points.ts';
import { RunningWork } from './running-work.ts';

interface Write {
  readonly id: string;
  readonly owner: string | undefined;
  /** Absent for a deletion or an upload. */
  readonly record?: IdempotencyRecord;
  readonly kind?: 'create' | 'transaction' | 'upload';
}

/** One run of a step's work or of its undo. */
export interface Work extends Pick<Lock, 'id' | 'owner'> {
  readonly label: string;
}

/** A refusal, whose code proves that this try failed and says nothing of an earlier one; and a lost reply. */
const THROWN = { before: { code: 'idempotency_crash_test' }, after: {} };
const NEVER_ABORTED = new AbortController().signal;
/** In the past even for a fake clock that starts at 0. And 0 would say that the attempt released the key. */
const LEASE_OVER_MS = -1;

/**
 * A store that brings about the faults of a course. After a crash, no write of an attempt that the process had
 * begun is applied or answered, and none of its work starts, so the code that awaits those stands still.
 */
export class CrashingStore {
  readonly store: MemoryStore & { readonly [AROUND_WORK]: AroundWork };
  /** Every record that an attempt has asked for, once for each time. `start` makes a record without one. */
  readonly claimedIds: string[] = [];
  /** The steps and undos whose work was started. */
  readonly started: Work[] = [];
  /** Those of them whose work returned. */
  readonly returned: Work[] = [];
  /** Resolves once the process is dead and has come to rest. */
  readonly crashed: Promise<void>;
  readonly running = new RunningWork();
  hasCrashed = false;
  hasHadJob = false;
  /** Whether `start` was called, whose job only a finisher runs. */
  hasStartedJob = false;
  /** How often a finisher has looked for jobs. */
  searches = 0;
  /** The scenario's, which is made after the store. */
  apply: MemoryStoreOptions['apply'];

  readonly #memory = memoryStore({ apply: (writes) => this.apply?.(writes) });
  readonly #course: Course;
  readonly #crash = Promise.withResolvers<void>();
  readonly #unwinding = Promise.withResolvers<void>();
  readonly #records = new Map<string, Stored>();
  /** The attempts of the first process. */
  readonly #doomed = new Set<string | undefined>();
  #isReplaced = false;

  constructor(course: Course) {
    this.#course = course;
    this.crashed = this.#crash.promise;
    const memory = this.#memory;
    const objects = memory.objects as ObjectStore;
    const of = (record: IdempotencyRecord): Write => ({ id: record.id, owner: record.owner, record });
    this.store = {
      ...memory,
      create: (record, ...rest) => {
        if (jobOf(record)?.tries === 0) this.hasStartedJob = true;
        else this.claimedIds.push(record.id);
        return this.#write({ ...of(record), kind: 'create' }, () => memory.create(record, ...rest));
      },
      replace: (record, ...rest) => this.#write(of(record), () => memory.replace(record, ...rest)),
      remove: (id, expected, signal) =>
        this.#write({ id, owner: expected.owner }, () => memory.remove(id, expected, signal)),
      transact: (transaction, signal) => {
        const apply = () => memory.transact(transaction, signal);
        const { fence } = transaction;
        return fence ? this.#write({ ...of(fence.record), kind: 'transaction' }, apply) : apply();
      },
      findJobs: (...given) => {
        this.searches += 1;
        return memory.findJobs(...given);
      },
      objects: {
        ...objects,
        put: (name, ...rest) => {
          const id = name.slice(0, name.lastIndexOf('/'));
          const owner = this.#records.get(id)?.owner;
          return this.#write({ id, owner, kind: 'upload' }, () => objects.put(name, ...rest));
        },
      },
      [AROUND_WORK]: (...given) => this.#work(...given),
    };
  }

  get records(): IdempotencyRecord[] {
    return [...this.#records.values()].filter((record) => record !== undefined);
  }

  unfinishedIds(): string[] {
    return [...new Set(this.claimedIds)].filter((id) => this.#records.get(id)?.state !== 'completed');
  }

  /** Frees each record for the next call. Unless `agesKeys`, the time since the last call does not count against its keys. */
  async endLeases(agesKeys: boolean): Promise<void> {
    for (const record of this.records) {
      const lease = record.state === 'completed' ? 'draftUntilMs' : 'heldUntilMs';
      const freed = Reflect.get(record, lease) ? { ...record, [lease]: LEASE_OVER_MS } : record;
      const ages =
        freed.state === 'in_progress' && !agesKeys && withAgesRestarted(new Journal(journalOf(record)));
      await this.#memory.replace({ ...freed, ...ages } as IdempotencyRecord, record, NEVER_ABORTED);
    }
  }

  /** Answers the dead process's writes, so that its code runs out and clears its timers. */
  unwind(): void {
    this.#unwinding.resolve();
  }

  async #write<Sent>(write: Write, apply: () => Promise<Sent>): Promise<Sent> {
    const { id, owner, kind } = write;
    this.running.noteInnerCall();
    if (this.#isDead(owner)) return this.#standStill();
    // A failed upload is not tried again by a later attempt: the response is then not kept.
    const faults: Fault[] = kind === 'upload' ? ['crash'] : ['crash', 'outage'];
    const point = this.#course.pass(this.#eventsOf(write), faults, ['before', 'after']);
    if (point?.fault === 'crash') this.#kill();
    if (point?.side !== 'before') {
      const answer = await apply();
      const record = (await this.#memory.read(id, NEVER_ABORTED)) as Stored;
      this.#records.set(id, record);
      this.hasHadJob ||= jobOf(record) !== undefined;
      if (!point) return answer;
    }
    if (point.fault === 'crash') return this.#standStill();
    // What the core's own retries end with, so that it does not spend their budget.
    throw new IdempotencyError('store_unavailable', `${MADE_BY} the idempotency store fail.`);
  }

  #eventsOf({ id, owner, record, kind }: Write): string[] {
    const before = this.#records.get(id);
    // A `create` that meets a record only reads it.
    if (kind === 'create' && before) return [];
    if (kind === 'upload') return [UPLOADED];
    return eventsOf({
      before,
      after: record,
      isTransaction: kind === 'transaction',
      named: (label) => this.#course.labelInPlan(label),
      hasStarted: (label) => this.started.some((work) => work.owner === owner && work.label === label),
    });
  }

  async #work({ id, owner }: Lock, label: string, work: () => unknown): Promise<unknown> {
    this.running.noteInnerCall();
    if (this.#isDead(owner)) return this.#standStill();
    const record = this.#records.get(id);
    const entry = journalOf(record).get(label);
    // The work of `run` is the job, and that of `start` is a write. Both have points of their own.
    if (entry?.state === 'job' || entry?.startsJob) return work();

    const effect = `the effect of ${workOf(label, (own) => this.#course.labelInPlan(own))}`;
    const pass = (side: Side): void => {
      if (!isLastChance(record) && this.#course.pass([effect], ['throw'], [side]))
        throw Object.assign(new Error(`${MADE_BY} ${workOf(label)} throw ${side} its effect.`), THROWN[side]);
    };
    pass('before');
    const run = { id, owner, label };
    this.started.push(run);
    const result = await this.running.run(work);
    this.returned.push(run);
    if (!this.#isDead(owner)) pass('after');
    return result;
  }

  #isDead(owner: string | undefined): boolean {
    if (!this.#isReplaced) this.#doomed.add(owner);
    return this.hasCrashed && this.#doomed.has(owner);
  }

  async #kill(): Promise<void> {
    this.hasCrashed = true;
    await this.running.rest();
    this.#isReplaced = true;
    this.#crash.resolve();
  }

  async #standStill(): Promise<never> {
    await this.#unwinding.promise;
    throw new IdempotencyError('lock_lost', `${MADE_BY} this attempt die.`);
  }
}
