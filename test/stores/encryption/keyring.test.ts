import { inspect } from 'node:util';
import { jest } from '@jest/globals';
import { once, withIdempotency } from '../../../src/index.ts';
import { memoryStore } from '../../../src/testing.ts';
import { codeOf } from '../../core/operations.ts';
import { lambdaContext, restEvent } from '../../support/events.ts';
import { created, gist, STORE_DOWN, skipSeconds, useLog } from '../../support/harness.ts';
import { NEW, OLD } from './secrets.ts';

const log = useLog();
let store;
let work;
beforeEach(() => {
  store = memoryStore();
  work = jest.fn(() => created(1));
});
afterEach(() => delete process.env.IDEMPOTENCY_ENCRYPTION_SECRETS);

const bill = (encryptionSecrets) => once('bill', work, { store, key: String, encryptionSecrets });
function route(encryptionSecrets, options) {
  const handler = withIdempotency(work, { store, encryptionSecrets, ...options });
  return async () => gist(await handler(restEvent(), lambdaContext()));
}
function errorOf(make) {
  try {
    make();
  } catch (error) {
    return error;
  }
}

test.each([
  ['an empty list', []],
  ['a secret outside a list', OLD],
  ['a short secret', [OLD.slice(0, 31)]],
  ['two secrets in one entry', [`${OLD},${NEW}`]],
  ['a line end', [`${OLD}\n`]],
  ['a variable that is not set', [OLD, undefined]],
  ['bytes', [Buffer.from(OLD)]],
  ["a secret's ARN", ['arn:aws:secretsmanager:us-east-1:111122223333:secret:idempotency']],
  ['None', ['None']],
])('%s is refused, from the option or a function, and is not quoted', async (_what, list) => {
  const errors = [errorOf(() => bill(list)), await bill(() => list)(1).catch((error) => error)];
  for (const error of errors) {
    expect(error).toMatchObject({
      code: 'options_invalid',
      message: expect.stringContaining('encryptionSecrets'),
    });
    expect(inspect(error)).not.toContain('0123456789');
  }
  expect(work).not.toHaveBeenCalled();
});

test('a secret is measured in bytes', async () => {
  expect(await codeOf(bill(['é'.repeat(16)])(1))).toBe('no error');
});

test('the variable is the default, and the option comes before it', async () => {
  await bill([OLD])(1);
  process.env.IDEMPOTENCY_ENCRYPTION_SECRETS = `${NEW}, ${OLD}`;
  await bill()(1);
  await bill()(2);
  await bill([NEW])(2);
  expect([work.mock.calls.length, await codeOf(bill([OLD])(2))]).toEqual([2, 'store_misconfigured']);
});

test.each(['', `${OLD},`, 'short', JSON.stringify([OLD]), JSON.stringify([NEW, OLD])])(
  'the variable %j stops the start, and never means plain records',
  (text) => {
    process.env.IDEMPOTENCY_ENCRYPTION_SECRETS = text;
    expect(errorOf(bill).message).toMatch(/^IDEMPOTENCY_ENCRYPTION_SECRETS must be/);
  },
);

test('a function is called at first use, once for all the calls that wait for it', async () => {
  const secrets = jest.fn(async () => [OLD]);
  const send = bill(secrets);
  expect(secrets).not.toHaveBeenCalled();
  await Promise.all([1, 2, 3].map((key) => send(key)));
  skipSeconds(3600);
  await send(1);
  expect([secrets.mock.calls.length, work.mock.calls.length]).toEqual([1, 3]);
});

test('it is called again for a missing secret, at most once a minute, and its new list then encrypts', async () => {
  const secrets = jest.fn(() => [OLD]);
  const send = bill(secrets);
  await bill([NEW])(1);
  expect(await Promise.all([1, 1, 1].map((key) => codeOf(send(key))))).toEqual(
    Array(3).fill('store_misconfigured'),
  );
  secrets.mockReturnValue([NEW, OLD]);
  skipSeconds(50);
  expect([await codeOf(send(1)), secrets.mock.calls.length]).toEqual(['store_misconfigured', 2]);
  skipSeconds(10);
  expect(await send(1)).toEqual(created(1));
  await send(2);
  await bill([NEW])(2);
  expect([secrets.mock.calls.length, work.mock.calls.length]).toEqual([3, 2]);
});

test('while it throws, nothing runs, the answer is 503, and what it threw is not logged', async () => {
  const secrets = jest.fn(() => JSON.parse(OLD));
  const send = route(secrets);
  expect([await send(), work.mock.calls.length]).toEqual([STORE_DOWN, 0]);
  expect(log.join()).toContain('encryptionSecrets function threw SyntaxError');
  expect(log.join() + inspect(await bill(secrets)(1).catch((error) => error))).not.toContain('old-0');
  secrets.mockReturnValue([OLD]);
  expect(await send()).toBe('201');
});

test('if it throws when it is called again, only the records that need a missing secret are refused', async () => {
  const send = bill(jest.fn(() => Promise.reject(new Error('down'))).mockReturnValueOnce([OLD]));
  await bill([NEW])(1);
  expect([await codeOf(send(1)), await codeOf(send(2))]).toEqual(['store_unavailable', 'no error']);
});

test('an answer that never comes holds up only its own request, and a late one writes no lock', async () => {
  const late = Promise.withResolvers();
  const secrets = jest.fn(() => late.promise);
  const create = jest.spyOn(store, 'create');
  const send = route(secrets, { storeTimeoutMs: 200 });
  expect(await send()).toBe(STORE_DOWN);
  expect(log.splice(0).join()).toContain('encryptionSecrets function has not answered');
  secrets.mockReturnValue([OLD]);
  expect([await send(), log]).toEqual(['201', []]);
  late.resolve([OLD]);
  await new Promise(setImmediate);
  expect(create).toHaveBeenCalledTimes(1);
});
