import type { Setup } from './contenders/contender.ts';
import { PAYLOADS, type Payload, type Shape } from './payloads.ts';
import { KB, MB, sizeName } from './report.ts';

/** What a contender is asked to do. Every contender gets the same payloads, and uses them in turn. */
export interface Scenario {
  readonly path: 'first call' | 'replay' | 'refusal' | 'no key' | 'commit';
  readonly shell: Setup['shell'] | 'function' | 'function that compares';
  readonly caller: Setup['caller'];
  readonly flow: Setup['flow'];
  readonly recovers: boolean;
  readonly option: Setup['option'];
  readonly requests: readonly Payload[];
  readonly responses: readonly Payload[];
  /** One result for each step. They differ, or ours would compress them to nothing. */
  readonly steps: readonly Payload[];
}

export type Body = readonly [shape: Shape, bytes: number];

/** A scenario before its payloads are made. */
export interface Case extends Pick<Scenario, 'path' | 'shell' | 'caller' | 'flow' | 'recovers' | 'option'> {
  readonly request: Body;
  readonly response: Body;
  readonly steps: readonly Body[];
}

export const invoice = (bytes: number): Body => ['invoice', bytes];
export const RECEIPT: Body = ['receipt', 66];
export const receipts = (count: number): Body[] => Array(count).fill(RECEIPT);

/** By default, a first call under Middy with a 1 KB invoice each way. */
export function caseOf(differences: Partial<Case> = {}): Case {
  const body = invoice(KB);
  return {
    path: 'first call',
    shell: 'Middy',
    caller: 'API key',
    flow: 'in turn',
    recovers: false,
    option: undefined,
    request: body,
    response: body,
    steps: [],
    ...differences,
  };
}

export const bothWays = (bytes: number): Partial<Case> => ({
  request: invoice(bytes),
  response: invoice(bytes),
});

export function scenarioOf({ request, response, steps, ...rest }: Case): Scenario {
  const make = ([shape, bytes]: Body): Payload => PAYLOADS[shape](bytes);
  const pool = (body: Body): Payload[] => Array.from({ length: body[1] >= MB ? 2 : 8 }, () => make(body));
  return { ...rest, requests: pool(request), responses: pool(response), steps: steps.map(make) };
}

export function bodyName([shape, bytes]: Body): string {
  return shape === 'invoice' || shape === 'receipt' ? sizeName(bytes) : `${sizeName(bytes)} ${shape}`;
}
