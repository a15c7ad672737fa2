// What a reader of the table and the bucket learned of the checkouts that were encrypted.
import type { Observation } from '../fleet/clients.ts';
import { isLarge } from '../plan.ts';
import { idsIn } from '../receivers/reader.ts';
import type { Counts } from './counts.ts';

export interface Readings {
  readonly inTable: ReadonlySet<string>;
  readonly inBucket: ReadonlySet<string>;
}

interface Checkout {
  readonly key: string;
  /** What its invocations wrote with. */
  readonly writers: ReadonlySet<string>;
  readonly isReadIn: (place: keyof Readings) => boolean;
}

const isEncrypted = ({ writers }: Checkout): boolean => !writers.has('none');

const HARMS = {
  'Encrypted, and readable in the table': (one) => isEncrypted(one) && one.isReadIn('inTable'),
  'Encrypted, and readable in the bucket': (one) => isEncrypted(one) && one.isReadIn('inBucket'),
} satisfies Record<string, (one: Checkout) => boolean>;

/** The plain ones show that the reader finds what is there to find. */
const TRIALS = {
  Encrypted: isEncrypted,
  'Encrypted, with a response for the bucket': (one) => isEncrypted(one) && isLarge(one.key),
  'Plain, and readable in the table': (one) => !isEncrypted(one) && one.isReadIn('inTable'),
  'Plain, and readable in the bucket': (one) => !isEncrypted(one) && one.isReadIn('inBucket'),
  'Sent to plain and to encrypting code': (one) => !isEncrypted(one) && one.writers.size > 1,
  'Sent to code with each of two secrets first': (one) => isEncrypted(one) && one.writers.size > 1,
} satisfies Record<string, (one: Checkout) => boolean>;

export type SecrecyFinding = keyof (typeof HARMS & typeof TRIALS);
export const SECRECY_HARMS = Object.keys(HARMS) as SecrecyFinding[];
export const SECRECY_TRIALS = Object.keys(TRIALS) as SecrecyFinding[];

export function tallySecrecy(
  observations: readonly Observation[],
  writers: ReadonlyMap<string, ReadonlySet<string>>,
  readings: Readings,
  counts: Counts<SecrecyFinding>,
): void {
  for (const { contender, key, answers } of observations) {
    if (contender !== 'encrypted') continue;
    const ids = answers.flatMap((answer) => idsIn(answer?.body ?? ''));
    const one: Checkout = {
      key,
      writers: writers.get(key) ?? new Set(),
      isReadIn: (place) => ids.some((id) => readings[place].has(id)),
    };
    for (const [name, isTrueOf] of Object.entries({ ...HARMS, ...TRIALS }))
      if (isTrueOf(one)) counts.add('encrypted', name as SecrecyFinding);
  }
}
