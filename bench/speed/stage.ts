import { randomUUID } from 'node:crypto';
import type { Exports, Setup } from './contenders/contender.ts';
import { CONTEXT, gatewayEvent, queueRecord } from './events.ts';
import type { Payload } from './payloads.ts';
import type { Scenario } from './scenario.ts';

/** Makes one prepared call, and gives what identifies its answer. */
type Send = () => Promise<string>;

interface Call {
  readonly send: Send;
  /** Known in advance only for a repeat. */
  readonly expected?: string;
}

export interface Stage {
  /** Makes the events for `count` calls, so that making them is not timed. */
  prepare(count: number): Promise<Call[]>;
  /** Throws unless each call took the scenario's path and got the right answer. */
  play(calls: Call[]): Promise<void>;
  /** Throws if a repeat does the work again, unless the mode says that it must. A first call alone cannot show that anything was stored. */
  checkProtected(): Promise<void>;
}

const REFUSED = 'refused';

export function stage(contender: Exports, scenario: Scenario): Stage {
  const { path, shell, caller, flow, recovers, option, requests, responses } = scenario;
  const enforces = option !== 'observe' && option !== 'off';
  const isRepeat = path === 'replay' || path === 'refusal';
  const stored = new Map<Payload, { key: string; expected: string }>();
  let sent = 0;
  let runs = 0;
  let stepRuns = 0;
  let lastAnswer = '';

  const steps = scenario.steps.map(({ body }, index) => {
    const result: object = JSON.parse(body);
    async function work(): Promise<object> {
      stepRuns += 1;
      return result;
    }
    return { name: `step-${index}`, work };
  });
  const plan = { flow, recovers, option, steps, input: () => JSON.parse(String(requests[0]?.body)) };

  function requestSender(shell: Setup['shell']): (request: Payload, key: string) => Send {
    const handler = contender.protect(
      async () => {
        const { type, body, isBase64Encoded } = responses[runs++ % responses.length] as Payload;
        lastAnswer = body;
        return { statusCode: 201, headers: { 'Content-Type': type }, body, isBase64Encoded };
      },
      {
        ...plan,
        shell,
        caller,
        json: requests[0]?.type === 'application/json',
        writes: path === 'commit',
      },
    );
    return (request, key) => {
      const event = gatewayEvent(request, key, caller);
      return () =>
        handler(event, CONTEXT).then(
          ({ statusCode, body }) =>
            statusCode === 201 ? body : statusCode === 422 ? REFUSED : `${statusCode} ${body}`,
          // Powertools refuses by throwing.
          (error: Error) => (error.name === 'IdempotencyValidationError' ? REFUSED : Promise.reject(error)),
        );
    };
  }

  function messageSender(compares: boolean): (request: Payload, key: string) => Send {
    const results = responses.map(({ body }): { id: string } => JSON.parse(body));
    const consume = contender.protectFunction(
      async () => {
        const result = results[runs++ % results.length] as { id: string };
        lastAnswer = result.id;
        return result;
      },
      compares,
      plan,
    );
    return (request, key) => {
      const record = queueRecord(request, key);
      return () => consume(record, CONTEXT).then(({ id }) => id);
    };
  }

  const sender =
    shell === 'function' || shell === 'function that compares'
      ? messageSender(shell !== 'function')
      : requestSender(shell);
  const nextRequest = (): Payload => requests[sent++ % requests.length] as Payload;

  async function firstCall(request: Payload): Promise<{ key: string; expected: string }> {
    const key = randomUUID();
    await sender(request, key)();
    return { key, expected: lastAnswer };
  }

  async function nextCall(): Promise<Call> {
    const request = nextRequest();
    if (!isRepeat) return { send: sender(request, path === 'no key' ? '' : randomUUID()) };
    // A new key for each, because Powertools' middleware deletes the record when it refuses a request.
    if (path === 'refusal')
      return { send: sender(nextRequest(), (await firstCall(request)).key), expected: REFUSED };
    const first = stored.get(request) ?? (await firstCall(request));
    stored.set(request, first);
    return { send: sender(request, first.key), expected: first.expected };
  }

  function checkCount(what: string, actual: number, expected: number): void {
    if (actual !== expected) throw new Error(`In a ${path}, ${what} ran ${actual} times, not ${expected}.`);
  }

  return {
    async prepare(count) {
      const calls: Call[] = [];
      while (calls.length < count) calls.push(await nextCall());
      return calls;
    },
    async play(calls) {
      const [runsBefore, stepRunsBefore] = [runs, stepRuns];
      for (const { send, expected } of calls) {
        const answer = await send();
        if (answer !== (expected ?? lastAnswer)) throw new Error(`A ${path} got: ${answer.slice(0, 300)}`);
      }
      const firstCalls = isRepeat ? 0 : calls.length;
      checkCount('the handler', runs - runsBefore, firstCalls);
      checkCount(
        'the steps',
        stepRuns - stepRunsBefore,
        firstCalls * steps.length * (flow === 'rollback' ? 2 : 1),
      );
    },
    async checkProtected() {
      const request = nextRequest();
      const { key, expected } = await firstCall(request);
      const runsBefore = runs + stepRuns;
      const answer = await sender(request, key)();
      if (!enforces) checkCount(`a repeat under ${option}`, runs + stepRuns - runsBefore, 1);
      else if (runs + stepRuns > runsBefore || answer !== expected)
        throw new Error(`The repeat of a ${path} was not answered from the store.`);
    },
  };
}
