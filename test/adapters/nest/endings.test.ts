import { once } from 'node:events';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { BadRequestException, RequestTimeoutException, StreamableFile } from '@nestjs/common';
import { concatMap, from, map, mergeMap, of, race, retry, throwError } from 'rxjs';
import { restEvent } from '../../support/events.ts';
import { gate, gist, IN_PROGRESS, UNAVAILABLE, useLog } from '../../support/harness.ts';
import { storeWith } from '../app/support/frameworks.ts';
import { PLATFORMS, shop } from './support/shop.ts';

const log = useLog();

const fail = (error = new Error('down')) => {
  throw error;
};
/** As `timeout()` does, but when `moment` comes, and only for the first request. */
function givingUpAt(moment, answer) {
  let requests = 0;
  return (next) =>
    requests++ > 0 ? next.handle() : race(next.handle(), from(moment).pipe(mergeMap(answer)));
}
const TIMERS = [
  [408, () => throwError(() => new RequestTimeoutException())],
  [500, () => throwError(() => new Error('Timeout has occurred'))],
  [201, () => of({ pending: true })],
];

describe.each(Object.keys(PLATFORMS))('on %s', (platform) => {
  const open = (setup) => shop(platform, setup);

  test.each([
    ['throws', '/sales', () => fail()],
    ['returns an Observable that fails', '/sales', () => throwError(() => new Error('down'))],
    ['answers 503 through @Res', '/sales/own', (res) => sleep(5, void res.status(503).send())],
  ])('a method that %s frees the key', async (_what, path, does) => {
    const send = await open({ act: (_run, _order, _idempotency, res) => does(res) });
    const event = restEvent({ path });
    await send(event);
    expect([gist(await send(event)), send.runs]).toEqual([expect.stringMatching(/^50\d$/), 2]);
  });

  test.each([
    ['an outer interceptor', { outer: (next) => next.handle().pipe(map((sale) => sale && fail())) }, '500'],
    [
      'an outer interceptor, with a 400,',
      { outer: (next) => next.handle().pipe(map((sale) => sale && fail(new BadRequestException()))) },
      '400',
    ],
    ['an inner interceptor', { inner: (next) => next.handle().pipe(map(() => fail())) }, '500'],
    ['the serialiser', { act: () => ({ id: 1n }) }, '500'],
  ])('%s that fails after the return leaves the marker', async (_what, setup, answer) => {
    const send = await open(setup);
    const event = restEvent();
    expect([gist(await send(event)), gist(await send(event)), send.runs]).toEqual([answer, UNAVAILABLE, 1]);
  });

  describe.each(['outer', 'inner'])('an %s timer', (side) => {
    describe.each(TIMERS)('that answers %i', (status, answer) => {
      test.each([
        ['returns', () => ({}), UNAVAILABLE],
        ['throws', () => fail(), '201'],
      ])('keeps the lock until the method %s', async (_how, ends, retried) => {
        const hold = gate();
        const act = (run) => (run > 1 ? {} : hold.wait().then(ends));
        const send = await open({ act, [side]: givingUpAt(hold.reached, answer) });
        const event = restEvent();
        expect([gist(await send(event)), gist(await send(event))]).toEqual([String(status), IN_PROGRESS]);
        hold.open();
        await send.settled;
        expect(gist(await send(event))).toBe(retried);
      });

      test('during the pipes keeps the method from starting, and frees the key', async () => {
        const hold = gate();
        const send = await open({ pipe: hold.wait, [side]: givingUpAt(hold.reached, answer) });
        const event = restEvent();
        expect(gist(await send(event))).toBe(String(status));
        hold.open();
        expect([(await send(event)).body, send.runs]).toEqual(['{"run":1}', 1]);
      });
    });
  });

  describe.each(['outer', 'inner'])('an %s interceptor that calls the method after its answer', (side) => {
    test.each([
      ['enforce', 0],
      ['observe', 1],
      ['off', 1],
    ])('under %s has it run %i times', async (mode, runs) => {
      const [hold, done] = [gate(), Promise.withResolvers()];
      function postponing(next) {
        hold.wait().then(() => next.handle().subscribe({ complete: done.resolve, error: done.resolve }));
        return of({ accepted: true });
      }
      const send = await open({ options: { mode }, [side]: postponing });
      expect(gist(await send(restEvent()))).toBe('201');
      hold.open();
      await done.promise;
      expect([send.runs, log.join().includes('The handler was not run')]).toEqual([runs, runs === 0]);
    });
  });

  test('a timer that answers during the claim frees the key', async () => {
    const hold = gate();
    const store = storeWith('create', hold.wait);
    const send = await open({ options: { store }, outer: givingUpAt(hold.reached, TIMERS[0][1]) });
    const event = restEvent();
    expect(gist(await send(event))).toBe('408');
    hold.open();
    expect([await send.settled, (await send(event)).body]).toEqual(['released', '{"run":1}']);
  });

  test('a method with @Res that answers after the timer leaves the marker', async () => {
    const hold = gate();
    const act = (_run, _order, _idempotency, res) => hold.wait().then(() => void res.status(201).send({}));
    const send = await open({ act, outer: givingUpAt(hold.reached, TIMERS[1][1]) });
    const event = restEvent({ path: '/sales/own' });
    expect([gist(await send(event)), gist(await send(event))]).toEqual(['500', IN_PROGRESS]);
    hold.open();
    await send.settled;
    expect(gist(await send(event))).toBe(UNAVAILABLE);
  });

  test('a timer outside Nest keeps the lock too', async () => {
    const hold = gate();
    function outer(next, context) {
      const response = context.switchToHttp().getResponse();
      if (send.runs === 0) hold.reached.then(() => void response.status(503).send());
      return next.handle();
    }
    const send = await open({ act: hold.wait, outer });
    const event = restEvent();
    expect([gist(await send(event)), gist(await send(event))]).toEqual(['503', IN_PROGRESS]);
    hold.open();
    await send.settled;
    expect(gist(await send(event))).toBe(UNAVAILABLE);
  });

  test('an outer retry() runs the method again under the same claim', async () => {
    const send = await open({
      act: (run) => (run > 1 ? { run } : fail()),
      outer: (next) => next.handle().pipe(retry(1)),
    });
    const event = restEvent();
    await send(event);
    expect(await send(event)).toMatchObject({
      body: '{"run":2}',
      headers: { 'Idempotent-Replayed': 'true' },
    });
  });

  async function* chunks(wait) {
    yield Buffer.from('a');
    await wait();
    yield Buffer.from('b');
  }
  const fileOf = (wait) => new StreamableFile(Readable.from(chunks(wait), { objectMode: false }));
  test.each([
    ['a promise', (wait) => wait().then(() => 'ab')],
    [
      'an Observable',
      (wait) =>
        of(1).pipe(
          concatMap(wait),
          concatMap(() => sleep(1, 'ab')),
        ),
    ],
    ['a StreamableFile', fileOf],
    ['a StreamableFile that is still to come', (wait) => wait().then(() => fileOf(() => sleep(1)))],
  ])('%s runs to its end after the client has gone, and the retry gets it', async (_what, does) => {
    const hold = gate();
    const send = await open({ act: () => does(hold.wait) });
    const event = restEvent();
    const outgoing = send.open(event).on('error', () => {});
    outgoing.end(event.body);
    const [[{ socket }]] = await Promise.all([once(send.server, 'request'), hold.reached]);
    outgoing.destroy();
    await new Promise((resolve) => socket.on('close', resolve));
    hold.open();
    await send.settled;
    expect([(await send(event)).body, send.runs]).toEqual(['ab', 1]);
  });
});
