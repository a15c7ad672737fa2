import { refusalError } from '../base/error.ts';
import type { Call } from '../call/call.ts';
import type { Journal } from '../lock/journal.ts';

/** The jobs that an operation has started and has no result of. The finisher may yet finish them. */
export class OpenJobs {
  readonly #call: Call;
  readonly #journal: Journal;
  readonly #running: ReadonlyMap<string, Promise<unknown>>;
  /** By label. One that failed here stays `open`, because the code knows only of that failure. */
  readonly #known = new Map<string, 'open' | 'closed'>();

  constructor(call: Call, journal: Journal, running: ReadonlyMap<string, Promise<unknown>>) {
    this.#call = call;
    this.#journal = journal;
    this.#running = running;
  }

  /** As far as is known. */
  labels(): string[] {
    return this.#journal
      .awaitedJobs()
      .flatMap(({ label }) => (this.#known.get(label) === 'closed' ? [] : label));
  }

  mark(label: string, state: 'open' | 'closed'): void {
    this.#known.set(label, state);
  }

  /** Reads the records of the jobs that this attempt has not run, as when a deployment has dropped the call. */
  async lookUp(): Promise<void> {
    for (const { label, id } of this.#journal.awaitedJobs()) {
      if (this.#known.has(label) || this.#running.has(label)) continue;
      const record = await this.#call.read(id);
      if (!this.#known.has(label))
        this.mark(label, record && record.state !== 'completed' ? 'open' : 'closed');
    }
  }

  /** Before other work: waits for the jobs that are running, and throws if one is left unfinished. */
  async checkNoneOpen(ofStep?: string, outer?: string): Promise<void> {
    const labels = this.labels();
    // Allow the job's own step: calling it is how a retry finishes the job.
    const leadsToJob = labels.some((label) =>
      [label, ...this.#journal.outerSteps(label)].includes(ofStep as string),
    );
    if (labels.length === 0 || leadsToJob) return;
    await Promise.allSettled(labels.map((label) => label !== outer && this.#running.get(label)));
    await this.lookUp();
    const open = this.labels().find((label) => labels.includes(label));
    if (open)
      throw refusalError(
        'in_progress',
        `Job ${open} has not finished, so nothing else may start. Try again later.`,
      );
  }
}
