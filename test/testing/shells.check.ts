import { createServer } from 'node:http';
import { jest } from '@jest/globals';
import { BROKEN, RIGHT } from './handlers.ts';
import { crashTestOf, expectBroken, expectRight, SHELLS } from './verdicts.ts';

const server = createServer((req, res) => server.app(req, res));
beforeAll(() => new Promise((resolve) => server.listen(0, '127.0.0.1', resolve)));
afterAll(() => server.close().closeAllConnections());
// Hono logs each error of a route's own.
beforeEach(() => void jest.spyOn(console, 'error').mockImplementation(() => {}));
afterEach(() => void jest.useRealTimers().restoreAllMocks());

const CASES = [
  ...Object.keys(SHELLS).map((shell) => [shell, 'real']),
  ...['wrapper', 'Middy', 'once', 'Hono'].map((shell) => [shell, 'fake']),
];

describe.each(CASES)('through %s, with %s timers', (shell, timers) => {
  beforeEach(() => void (timers === 'fake' && jest.useFakeTimers()));
  const through = [SHELLS[shell], server];
  test.each(Object.entries(RIGHT))('passes a handler that %s', (_, handler) =>
    expectRight(handler, ...through),
  );
  // To `once`, a 404 is a result like any other.
  const broken = Object.entries(BROKEN).filter(
    ([, { waits, needsStatus }]) => !(waits && timers === 'fake') && !(needsStatus && shell === 'once'),
  );
  test.each(broken)('fails a handler that %s', (_, handler) => expectBroken(handler, ...through));
});

test.each(Object.entries(BROKEN).filter(([, { waits }]) => waits))(
  'with fake timers, a handler that %s still gets its advice, and the clock is put back',
  async (_, handler) => {
    jest.useFakeTimers();
    const found = Date;
    await expectBroken({ ...handler, fails: 'the timers are fake' });
    expect(Date).toBe(found);
  },
);

test('an undo that a rollback on record no longer reaches is named', async () => {
  async function work(world, { step, rollback }) {
    const undo = () => {
      world.isGivenUp = true;
      throw new Error('Busy');
    };
    if (!world.isGivenUp) await step('room', world.hotel.make, { undo });
    await rollback();
    return { statusCode: 402 };
  }
  await expect(crashTestOf({ work, verify() {} })).rejects.toThrow(
    /the rollback does not finish.*never undoes step "room"/s,
  );
});
