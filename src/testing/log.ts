/** In the message of each error that `crashTest` makes. */
export const MADE_BY = 'crashTest made';
/** In the line that a new step logs after it has waited a second for one of an earlier attempt. */
export const WAITING = 'is waiting for the code to reach';
const OWN_LINE = '{"source":"idempotency-layer"';

/** Keeps what this package logs during a trial, since that often says why it failed. */
export class Log {
  readonly lines: { readonly message: string; readonly cause?: string }[] = [];
  readonly #found = console.error;
  readonly #listener: typeof console.error;

  /** With `hidesFaults`, those lines and the made errors are not printed: hundreds would bury a real one. */
  constructor(hidesFaults: boolean) {
    this.#listener = (...given: unknown[]) => {
      const texts = given.map((part): unknown => Object(part).message ?? part);
      const isOwn = typeof given[0] === 'string' && given[0].startsWith(OWN_LINE);
      if (isOwn) this.lines.push(JSON.parse(given[0] as string));
      const isMade = texts.some((text) => typeof text === 'string' && text.includes(MADE_BY));
      if (!(isOwn || isMade) || !hidesFaults) this.#found.apply(console, given);
      // This ends the step's wait, which would outlast the test's own time limit. The trial then fails on the line.
      if (isOwn && this.lines.at(-1)?.message.includes(WAITING)) throw new Error(`${MADE_BY} this wait end.`);
    };
    // The members are those of a spy, which `verify` may ask about.
    console.error = Object.setPrototypeOf(this.#listener, this.#found);
  }

  close(): void {
    if (console.error === this.#listener) console.error = this.#found;
  }
}
