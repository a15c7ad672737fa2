// What `once`, jobs and `makeIdempotent` share: a function's return value as a result, and refusals as errors.
import { badCommit, describeError, type IdempotencyError, refusalError } from '../base/error.ts';
import { toResultJson } from '../base/json.ts';
import type { Call } from '../call/call.ts';
import type { Result } from '../call/result.ts';
import type { Attempt } from './attempt.ts';
import type { FunctionVerdict, IdempotencyContext } from './context.ts';
import type { Work } from './protocol.ts';
import { hasRun, type Refused, type Verdict } from './verdict.ts';

const PROBLEMS = {
  in_progress: 'has an attempt that has not finished. Retry later with the same key',
  key_reused:
    'belongs to another input. Repeat the first input unchanged, and use a new key only for a new operation',
  result_unavailable: 'is completed, but its result was not kept or is gone. The function was not run again',
  store_unavailable:
    'could not be checked, because the store is unavailable, so the function was not run. Try again later',
};

/** Rejects only if the call could not be made. */
export async function runFunction(
  call: Call,
  name: string,
  work: (context: IdempotencyContext, attempt: Attempt) => unknown,
  protocol: (work: Work) => Promise<Verdict>,
): Promise<FunctionVerdict> {
  let json = '';
  let threw: FunctionVerdict['threw'];
  let hasReturned = false;
  const verdict = await protocol({
    encode: (value) => encodeCommitted(value, call.settings.checkStepResult),
    async run(context, attempt) {
      try {
        const result = await work(context, attempt);
        hasReturned = true;
        call.settings.checkStepResult?.(result);
        json = toResultJson(result);
        return { type: 'done', result: resultOf(json), answer: 'success' };
      } catch (error) {
        threw = { error: hasReturned ? unsaved(name, error) : error };
        return hasReturned
          ? { type: 'done', result: { sizeBytes: 0 }, answer: 'success' }
          : { type: 'failed', answer: 'fault', threw };
      }
    },
  });
  if (verdict.type === 'replayed') return { isDone: true, json: verdict.bytes.toString() };
  if (hasRun(verdict)) return { isDone: verdict.isStored, json, threw };
  const isDone = verdict.type === 'result_unavailable' && verdict.isStored === true;
  return { isDone, json: '', threw: { error: errorFor(call, verdict) } };
}

export function resultOf(json: string): Result {
  const bytes = Buffer.from(json);
  return { sizeBytes: bytes.length, bytes };
}

export function encodeCommitted(value: unknown, check?: (value: unknown) => void): Result {
  try {
    check?.(value);
    return resultOf(toResultJson(value));
  } catch (error) {
    throw badCommit(`takes a result that is JSON (${describeError(error)})`);
  }
}

export function errorFor(call: Call, { type, damage, cause }: Refused): IdempotencyError {
  if (type === 'key_expired') return cause as IdempotencyError;
  const code = type === 'access_changed' ? 'key_reused' : type;
  const problem = damage ? `cannot be read: ${damage}. The function was not run again` : PROBLEMS[code];
  // A spoiler without a cause is in this package's own words, which name the step and the way out.
  const reason = cause && cause.cause === undefined ? ` ${cause.message}` : '';
  return refusalError(
    code,
    `Record ${call.id} ${problem}.${reason}`,
    code === 'store_unavailable' ? call.storeError : cause,
  );
}

function unsaved(name: string, cause: unknown): IdempotencyError {
  const message = `"${name}" has run and will not run again, but its result was not saved: ${describeError(cause)}. Return JSON.`;
  return refusalError('result_unavailable', message, cause);
}
