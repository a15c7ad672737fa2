import { setTimeout as sleep } from 'node:timers/promises';
import { presets } from '../../../src/index.ts';
import { useAws } from '../../support/aws.ts';
import { lambdaContext, restEvent } from '../../support/events.ts';
import { failing, internalError } from '../../support/fault-proxy.ts';
import {
  created,
  EVERYWHERE,
  gate,
  gist,
  header,
  IN_PROGRESS,
  ON_AWS_WITH_APPS,
  REUSED,
  skipSeconds,
  useLog,
} from '../../support/harness.ts';

const aws = useAws();
const pending = [];
afterEach(() => Promise.all(pending.splice(0).map((wake) => wake())));
const log = useLog();

/** Past the deadline of `lambdaContext()` and the two seconds after it. */
const PAST_THE_LEASE = 33;
const failure = new Error('failed');
const fail = () => Promise.reject(failure);

/** Starts a first attempt and leaves it in the handler until `wake()`, after which it does `then`. */
async function stalled(protect, { options, context, ending = created, later = created } = {}) {
  const hold = gate();
  const send = protect(options, (run, ...rest) =>
    run === 1 ? hold.wait().then(() => ending(run)) : later(run, ...rest),
  );
  const event = restEvent();
  const first = send(event, context).catch((error) => error);
  await hold.reached;
  function wake() {
    hold.open();
    return first;
  }
  pending.push(wake);
  return { send, event, wake };
}

describe.each(EVERYWHERE)('%s', (_name, protect) => {
  test('refusals leave a running request alone', async () => {
    const { send, event, wake } = await stalled(protect);
    const duplicate = await send(event);
    expect([gist(duplicate), header(duplicate, 'Retry-After')]).toEqual([IN_PROGRESS, '1']);
    expect(gist(await send({ ...event, body: '{}' }))).toBe(REUSED);
    expect(gist(await send(event))).toBe(IN_PROGRESS);
    await wake();
    expect([gist(await send(event)), send.runs]).toEqual(['201 replayed', 1]);
  });

  test.each([0, 5])('100 duplicates, %i ms apart, run once', async (gapMs) => {
    const send = protect({ storeTimeoutMs: 20_000 }, (run) => sleep(20, created(run)));
    const event = restEvent();
    const answers = await Promise.all(
      Array.from({ length: 100 }, (_, n) => sleep(n * gapMs).then(() => send(event))),
    );
    expect(answers.map(gist).filter((answer) => answer !== IN_PROGRESS && answer !== '201 replayed')).toEqual(
      ['201'],
    );
    expect(send.runs).toBe(1);
  });

  test.each([
    ['the deadline plus 2 s', {}, () => lambdaContext(30_000), 32],
    ['the deadline, if leaseSeconds is shorter', { leaseSeconds: 5 }, () => lambdaContext(30_000), 32],
    ['leaseSeconds, if that is longer', { leaseSeconds: 3600 }, () => lambdaContext(30_000), 3600],
    ['120 s with byBytes', presets.byBytes, () => lambdaContext(30_000), 120],
    ['the default lease without a deadline', {}, () => ({}), protect.isApp ? 30 : 120],
    ['its lease, even past ttlSeconds', { ttlSeconds: 1, leaseSeconds: 60 }, () => ({}), 60],
  ])('an abandoned lock lasts for %s', async (_case, options, context, seconds) => {
    const start = Date.now();
    skipSeconds(0);
    Date.now.mockImplementation(() => start);
    const { send, event } = await stalled(protect, { options, context: context() });
    skipSeconds(seconds - 0.001);
    expect(gist(await send(event))).toBe(IN_PROGRESS);
    skipSeconds(0.002);
    expect(gist(await send(event))).toBe('201');
  });

  test('recovered is true from a take-over until an attempt finishes', async () => {
    const seen = [];
    const later = (run, _event, { idempotency }) => {
      seen.push(idempotency.recovered);
      return run === 2 ? { statusCode: 503 } : created(run);
    };
    const { send, event } = await stalled(protect, { later });
    skipSeconds(PAST_THE_LEASE);
    await send(event);
    await send(event);
    await send(restEvent());
    expect(seen).toEqual([true, true, false]);
  });

  test.each([
    ['returns', created],
    ['throws', fail],
  ])("a stalled attempt that %s leaves its successor's response standing", async (_how, ending) => {
    const { send, event, wake } = await stalled(protect, { ending, context: {} });
    skipSeconds(121);
    await send(event);
    await wake();
    expect([(await send(event)).body, send.runs]).toEqual([created(2).body, 2]);
    expect(log.join().includes('the lock was lost')).toBe(ending === created);
  });

  test("a stalled attempt that throws leaves its successor's lock standing", async () => {
    const hold = gate();
    const later = (run) => hold.wait().then(() => created(run));
    const { send, event, wake } = await stalled(protect, { ending: fail, later, context: {} });
    skipSeconds(121);
    const second = send(event);
    await hold.reached;
    expect(await wake()).toBe(failure);
    expect(gist(await send(event))).toBe(IN_PROGRESS);
    hold.open();
    expect(gist(await second)).toBe('201');
  });

  test.each([
    ['throw', fail],
    ['500', () => ({ statusCode: 500 })],
  ])('a %s in the last second does not release the key', async (_how, ending) => {
    let timeLeft = 30_000;
    const { send, event, wake } = await stalled(protect, {
      ending,
      context: { getRemainingTimeInMillis: () => timeLeft },
    });
    timeLeft = 900;
    await wake();
    expect(gist(await send(event))).toBe(IN_PROGRESS);
  });

  test('concurrent calls that share one context see only their own state', async () => {
    const context = Object.freeze(lambdaContext());
    const send = protect({}, async (_run, _event, inner) => {
      const before = inner.idempotency.derivedKey('x');
      await sleep(10);
      return inner.idempotency.commit(
        { statusCode: 201, body: before + inner.idempotency.derivedKey('x') },
        [],
      );
    });
    const events = Array.from({ length: 5 }, () => restEvent());
    const bodies = async () =>
      (await Promise.all(events.map((event) => send(event, context)))).map(({ body }) => body);
    const first = await bodies();
    expect(new Set(first).size).toBe(5);
    expect(first.every((body) => body.slice(0, 32) === body.slice(32))).toBe(true);
    expect([await bodies(), send.runs]).toEqual([first, 5]);
  });

  test.each([
    ['the first response', created, '201 replayed', 1],
    ['a run of its own if the first fails', fail, '201', 2],
  ])('with waitMs a duplicate gets %s', async (_what, ending, answer, runs) => {
    const { send, event, wake } = await stalled(protect, { options: { waitMs: 20_000 }, ending });
    const duplicate = send(event);
    await sleep(60);
    await wake();
    expect([gist(await duplicate), send.runs]).toEqual([answer, runs]);
  });

  test('a duplicate that has waited away most of its time does not start a run', async () => {
    const { send, event, wake } = await stalled(protect, { options: { waitMs: 20_000 }, ending: fail });
    let timeLeft = 30_000;
    const duplicate = send(event, { getRemainingTimeInMillis: () => timeLeft });
    await sleep(500);
    timeLeft = 10_000;
    await wake();
    expect([gist(await duplicate), send.runs]).toEqual([IN_PROGRESS, 1]);
  });

  test('waiting ends with waitMs, or before the deadline', async () => {
    for (const [waitMs, timeoutMs] of [
      [80, 900_000],
      [900_000, 1200],
    ]) {
      const { send, event } = await stalled(protect, { options: { waitMs } });
      expect(gist(await send(event, lambdaContext(timeoutMs)))).toBe(IN_PROGRESS);
    }
  });
});

describe.each(ON_AWS_WITH_APPS)('%s', (_name, protect) => {
  test('the record expires a day after the first call began, however long it took', async () => {
    const { send, wake } = await stalled(protect);
    skipSeconds(10);
    await wake();
    const { expiration, idemStartMs } = await aws.record(send.outcomes[0].id);
    expect(expiration).toBe(Math.ceil(idemStartMs / 1000) + 86_400);
    expect(Date.now() - idemStartMs).toBeGreaterThanOrEqual(10_000);
  });

  test('a duplicate waits by reading, and gets 409 if the reads fail', async () => {
    const { send, event } = await stalled(protect, { options: { waitMs: 20_000 } });
    aws.dynamodb.fault = failing(({ operation }) => operation === 'GetItem', internalError);
    aws.dynamodb.calls.length = 0;
    expect(gist(await send(event))).toBe(IN_PROGRESS);
    expect(aws.operations().join()).toMatch(/^PutItem(,GetItem)+$/);
  });
});
