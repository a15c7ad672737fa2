import { AsyncLocalStorage } from 'node:async_hooks';
import {
  IdempotencyItemAlreadyExistsError,
  IdempotencyRecordStatus,
} from '@aws-lambda-powertools/idempotency';
import { BasePersistenceLayer, IdempotencyRecord } from '@aws-lambda-powertools/idempotency/persistence';
import type { IdempotencyContext } from '../../core/attempt/context.ts';
import type { Ending } from '../../core/attempt/ending.ts';
import { encodeCommitted, errorFor, resultOf } from '../../core/attempt/function.ts';
import { runOnce, type Work } from '../../core/attempt/protocol.ts';
import { hasRun, type Verdict } from '../../core/attempt/verdict.ts';
import { digestOf } from '../../core/base/digest.ts';
import { IdempotencyError } from '../../core/base/error.ts';
import { fromJson, toJson } from '../../core/base/json.ts';
import type { Call } from '../../core/call/call.ts';
import type { Result } from '../../core/call/result.ts';
import { recordId } from '../../core/record/record.ts';
import { handOver } from '../hand-over.ts';
import { isAnotherFunction } from './identity.ts';

interface Current {
  readonly call: Call;
  idempotency?: IdempotencyContext;
  end?(ending: Ending): Promise<Verdict>;
}

/** No HTTP caller can have an empty scope, so the two kinds of record never share an id. */
const SCOPE = '';

/** Powertools' persistence interface, on the core. `identity` stands for the function that it serves. */
export class FencedPersistence extends BasePersistenceLayer {
  /**
   * Powertools passes nothing from claim to completion. A map by key would hand a stale call its
   * successor's token, so the attempt travels with the call itself.
   */
  readonly #calls = new AsyncLocalStorage<Current>();
  readonly #identity: string;

  constructor(identity: string) {
    super();
    this.#identity = identity;
  }

  runInCall<T>(call: Call, run: () => T): T {
    return this.#calls.run({ call }, run);
  }

  get idempotency(): IdempotencyContext | undefined {
    return this.#calls.getStore()?.idempotency;
  }

  protected async _putRecord(wanted: IdempotencyRecord): Promise<void> {
    const current = this.#calls.getStore() as Current;
    const { call } = current;
    call.note({ hasKey: true });
    const operation = {
      id: recordId(call.settings.namespace, SCOPE, wanted.idempotencyKey),
      fingerprint: digestOf(wanted.payloadHash ?? ''),
      access: this.#identity,
      admits: ({ access }: { access: string }) => !isAnotherFunction(access),
    };
    const flow = await handOver<Parameters<Work['run']>, Ending, Verdict>((run) =>
      call.reporting(runOnce(call, async () => operation, { run, encode: encodeCommitted })),
    );
    if (flow.given) return void Object.assign(current, { idempotency: flow.given[0], end: flow.end });
    throw new IdempotencyItemAlreadyExistsError(
      `Record ${call.id} already exists.`,
      existing(call, flow.verdict, wanted),
    );
  }

  protected _updateRecord(record: IdempotencyRecord): Promise<void> {
    return this.#end({ type: 'done', result: resultOrMarker(record.responseData), answer: 'success' });
  }

  protected _deleteRecord(): Promise<void> {
    return this.#end({ type: 'failed', answer: 'fault' });
  }

  /** Powertools reads only when a refused claim comes without its record, which `_putRecord` rules out. */
  protected async _getRecord(): Promise<never> {
    throw new Error('Records are only read by claiming them.');
  }

  async #end(ending: Ending): Promise<void> {
    const { call, end } = this.#calls.getStore() as Current;
    const verdict = await end?.(ending);
    if (verdict && verdict.type !== 'replayed' && !hasRun(verdict)) throw errorFor(call, verdict);
  }
}

function resultOrMarker(value: unknown): Result {
  try {
    return resultOf(toJson(value));
  } catch {
    return { sizeBytes: 0 };
  }
}

/** The record that leads Powertools to its own replay or error. */
function existing(
  call: Call,
  verdict: Verdict,
  { idempotencyKey, payloadHash }: IdempotencyRecord,
): IdempotencyRecord {
  const running = { idempotencyKey, payloadHash, status: IdempotencyRecordStatus.INPROGRESS };
  if (verdict.type === 'replayed') {
    return new IdempotencyRecord({
      ...running,
      status: IdempotencyRecordStatus.COMPLETED,
      expiryTimestamp: verdict.record.expiresAtSeconds,
      responseData: fromJson(verdict.bytes.toString()) as IdempotencyRecord['responseData'],
    });
  }
  if (hasRun(verdict) || verdict.type === 'in_progress') return new IdempotencyRecord(running);
  if (verdict.type === 'key_reused' && payloadHash)
    return new IdempotencyRecord({ ...running, payloadHash: 'another' });
  if (verdict.type !== 'access_changed') throw errorFor(call, verdict);
  throw new IdempotencyError(
    'options_invalid',
    `Record ${call.id} belongs to another function that got the same payload. Give each makeIdempotent function a keyPrefix of its own.`,
  );
}
