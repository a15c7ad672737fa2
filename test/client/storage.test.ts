import { jest } from '@jest/globals';
import { idempotentFetch, resumeFetch } from '../../src/client.ts';
import {
  answer,
  HOUR_MS,
  hang,
  lost,
  newStorage,
  POST,
  scripted,
  settled,
  URL,
  useFakeTime,
} from './scripted.ts';

useFakeTime();

const name = 'pay:ada';
let storage;
let saving;
beforeEach(() => {
  storage = newStorage();
  saving = { storage, name };
});

/** Leaves an entry behind, and gives the error and the try. */
async function interrupted(...request) {
  const { call, tries } = scripted(lost);
  return { error: await call({ ...saving, deadlineMs: 100 }, ...request), sent: tries[0] };
}

const fail = () => {
  throw new DOMException('The quota has been exceeded.', 'QuotaExceededError');
};

test('the request is saved before the first try, without its other headers, and goes at the final answer', async () => {
  let saved;
  const { call, tries } = scripted(() => {
    saved = JSON.parse(storage.getItem(name));
    return answer(401)();
  });
  const response = await call(saving, { ...POST, headers: { ...POST.headers, Authorization: 'secret' } });

  const request = { method: 'POST', url: URL, type: 'application/json', body: POST.body };
  expect(saved).toEqual({ key: tries[0].key, time: Date.now(), ...request, headers: {}, alone: true });
  expect([response.status, tries.length, storage.items.size]).toEqual([401, 1, 0]);
  await call(saving);
  expect(tries[1].key).not.toBe(tries[0].key);
});

const formOf = (amount) => {
  const body = new FormData();
  body.set('amount', amount);
  return [{ method: 'POST', body }];
};

test.each([
  ['text', () => [POST]],
  ['a Request', () => [{}, new Request(URL, POST)]],
  ['no body', () => [{ method: 'POST' }]],
  ['FormData', () => formOf('5')],
  ['bytes of text with a byte order mark', () => [{ method: 'POST', body: Buffer.from('\ufeffZoë') }]],
])('after a reload, %s is sent as before, and a 401 is not final', async (_, request) => {
  const { sent } = await interrupted(...request());
  const { call, tries } = scripted(answer(401));
  expect(await call(saving, ...request())).toMatchObject({ reason: 'refused', key: sent.key });
  expect([tries[0].body, tries[0].headers, storage.items.size]).toEqual([sent.body, sent.headers, 1]);
});

test('saving changes neither the bytes nor their type', async () => {
  const body = Buffer.from('\ufeffZoë');
  const { sent } = await interrupted({ method: 'POST', body });
  expect([sent.body, Object.keys(sent.headers)]).toEqual([body, ['idempotency-key']]);
});

test.each([
  ['body', [POST], [{}, { ...POST, body: '{"amount":50}' }]],
  ['method', [POST], [{}, { ...POST, method: 'PUT' }]],
  ['query', [POST], [{}, POST, `${URL}?gift=1`]],
  ['Content-Type', [POST], [{}, { ...POST, headers: {} }]],
  ['key', [POST], [{ key: 'another' }, POST]],
  ['form field', formOf('5'), [{}, ...formOf('50')]],
])(
  'a request with another %s is not sent, and retry() settles the saved one',
  async (_, first, [options, ...second]) => {
    const { sent } = await interrupted(...first);
    const { call, tries } = scripted(answer(201));
    const error = await call({ ...saving, ...options }, ...second);
    expect([error.reason, error.key, tries]).toEqual(['other_request', sent.key, []]);

    expect((await settled(error.retry())).status).toBe(201);
    expect(tries).toMatchObject([
      { url: URL, init: { method: 'POST' }, headers: sent.headers, body: sent.body },
    ]);
    expect(storage.items.size).toBe(0);
  },
);

test.each([
  [URL, 'token'],
  ['http://127.0.0.1:81/sales', undefined],
])("settling a request saved for %s sends this call's token only to its own API", async (url, sent) => {
  await interrupted(POST, url);
  const { call, tries } = scripted(answer(201));
  const error = await call(saving, {
    method: 'POST',
    headers: { Authorization: 'token', 'Content-Length': '1' },
    body: '1',
  });
  await settled(error.retry());
  const [{ headers }] = tries;
  expect([tries[0].url, headers.authorization, headers['content-length']]).toEqual([url, sent, undefined]);
});

test.each([
  ['is still trying', hang, 1],
  ['has already succeeded', answer(201), 0],
])("a first try's 401 is not final if a second tab %s", async (_, second, entries) => {
  const other = scripted(second);
  const { call, tries } = scripted(async () => {
    if (tries.length === 1) idempotentFetch(URL, POST, { ...saving, fetch: other.fetch });
    await new Promise((resolve) => setTimeout(resolve, 10));
    return answer(401)();
  });
  expect(await call(saving)).toMatchObject({ reason: 'refused', key: other.tries[0].key });
  expect(storage.items.size).toBe(entries);
});

test("neither a final answer nor forget() removes a later operation's entry", async () => {
  const { call } = scripted(lost, answer(201));
  const earlier = await call({ ...saving, deadlineMs: 100 });
  earlier.forget();
  const { error: later } = await interrupted();
  earlier.forget();
  expect((await settled(earlier.retry())).status).toBe(201);

  expect(later.key).not.toBe(earlier.key);
  expect(JSON.parse(storage.getItem(name)).key).toBe(later.key);
});

test('an entry under 23 hours old is sent, but not once it gets that old', async () => {
  const { sent } = await interrupted();
  jest.advanceTimersByTime(23 * HOUR_MS - 5000);
  const { call, tries } = scripted(lost);
  expect(await call(saving)).toMatchObject({ reason: 'deadline', key: sent.key });
  expect(tries.at(-1).at - sent.at).toBeLessThan(23 * HOUR_MS);
});

const aged = (ms) => () => jest.setSystemTime(Date.now() + ms);
const rewritten = (edit) => () => storage.setItem(name, edit(storage.getItem(name)));

test.each([
  ['is over 23 hours old', 'expired', aged(23 * HOUR_MS + 1)],
  ['is dated tomorrow', 'expired', aged(-24 * HOUR_MS)],
  ['is cut short', 'unreadable', rewritten((text) => text.slice(0, -9))],
  ['is empty', 'unreadable', rewritten(() => '')],
  ['is null', 'unreadable', rewritten(() => 'null')],
  ['has no time', 'unreadable', rewritten((text) => text.replace('"time"', '"when"'))],
])('an entry that %s is never sent, and waits for forget()', async (_, reason, change) => {
  const { sent } = await interrupted();
  change();
  const { call, tries } = scripted(answer(201));
  const error = await call(saving);
  const others = [await settled(error.retry()), await call(saving, { ...POST, body: '{}' })];
  expect([[error, ...others].map((each) => each.reason), tries]).toEqual([Array(3).fill(reason), []]);

  error.forget();
  expect((await call(saving)).status).toBe(201);
  expect(tries[0].key).not.toBe(sent.key);
});

test.each([
  ['is full', { setItem: fail }, 'quota'],
  ['cannot be read', { getItem: fail }, 'quota'],
  ['drops what it is given', { setItem() {} }, 'did not keep'],
])('nothing is sent if the storage %s', async (_, faults, message) => {
  Object.assign(storage, faults);
  const { call, tries } = scripted(answer(201));
  expect([(await call(saving)).message, tries]).toEqual([expect.stringContaining(message), []]);
});

test.each([
  [201, { status: 201 }],
  [401, { reason: 'refused' }],
])(
  'a storage that fails during a try that gets %i hides no answer, and makes none final',
  async (status, ending) => {
    const { call } = scripted(() => {
      storage.getItem = fail;
      return answer(status)();
    });
    expect(await call(saving)).toMatchObject(ending);
  },
);

test('retry refuses a mode that would drop the key', async () => {
  const { error } = await interrupted();
  expect((await settled(error.retry({ mode: 'no-cors' }))).message).toContain('no-cors');
});

describe('resumeFetch', () => {
  async function resume(next, init = {}, options = saving) {
    const { fetch, tries } = scripted(next);
    return { outcome: await settled(resumeFetch(init, { fetch, ...options })), tries };
  }

  test.each([
    ['JSON', POST],
    ['no body', { method: 'DELETE' }],
    ['a form', ...formOf('5')],
    ['bytes without a type', { method: 'POST', body: Buffer.from('Zoë') }],
  ])('sends %s as it was saved, with new credentials, and then finds nothing', async (_, request) => {
    const { sent } = await interrupted(request);
    const headers = { Authorization: 'new', 'Content-Type': 'text/html', 'Idempotency-Key': 'another' };
    const { outcome, tries } = await resume(answer(201), { method: 'PUT', body: 'other', headers });
    expect(tries).toMatchObject([{ url: URL, init: { method: request.method }, body: sent.body }]);
    expect([outcome.status, tries[0].headers]).toEqual([201, { ...sent.headers, authorization: 'new' }]);
    expect(await resume(answer(201))).toEqual({ outcome: undefined, tries: [] });
  });

  test('does not take a 401 for the outcome, and its error can retry', async () => {
    const { sent } = await interrupted();
    const { fetch } = scripted(answer(401), answer(401), answer(201));
    const error = await settled(resumeFetch(undefined, { ...saving, fetch }));
    expect([error.reason, error.key, storage.items.size]).toEqual(['refused', sent.key, 1]);
    expect([(await settled(error.retry())).status, storage.items.size]).toEqual([201, 0]);
  });

  test.each([
    ['expired', () => jest.advanceTimersByTime(24 * HOUR_MS)],
    ['unreadable', () => storage.setItem(name, '{')],
  ])('does not send a request that is %s, and keeps it until it is forgotten', async (reason, spoil) => {
    await interrupted();
    spoil();
    const { outcome, tries } = await resume(answer(201));
    expect([outcome.reason, tries, storage.items.size]).toEqual([reason, [], 1]);
    outcome.forget();
    expect(storage.items.size).toBe(0);
  });

  test('stops at its signal and its deadline', async () => {
    await interrupted();
    expect((await resume(hang, { signal: AbortSignal.abort() })).outcome.reason).toBe('aborted');
    expect((await resume(hang, {}, { ...saving, deadlineMs: 100 })).outcome.reason).toBe('deadline');
  });

  test.each([
    ['no storage', {}, () => ({ name }), 'storage and name'],
    ['no name', {}, () => ({ storage }), 'storage and name'],
    ['a mode that drops the key', { mode: 'no-cors' }, () => saving, 'no-cors'],
  ])('refuses %s', async (_, init, options, message) => {
    await interrupted();
    const { outcome, tries } = await resume(answer(201), init, options());
    expect([outcome.message, tries]).toEqual([expect.stringContaining(message), []]);
  });
});
