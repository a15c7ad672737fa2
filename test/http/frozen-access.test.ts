// Stored records hold these digests. If a test here fails, undo the edit or start a new format: a new expected
// value would turn the retries of stored records into 409s, or run them again.
import { readFileSync } from 'node:fs';
import { requestOf } from '../../src/adapters/lambda/request.ts';
import { digestOfParts } from '../../src/core/base/digest.ts';
import { mayAccess } from '../../src/core/record/record.ts';
import {
  HEADER_NAMES,
  IDLE_COOKIE,
  MEMBER_NAMES,
  USUAL_CREDENTIALS,
  USUAL_HEADERS,
} from '../../src/http/access/names.ts';
import { format2Names } from '../../src/http/old-formats/format-2-names.ts';
import { operationOf } from '../../src/http/operation.ts';
import { httpApiEvent } from '../support/events.ts';
import { created, gist, inMemory } from '../support/harness.ts';
import { variedRequest } from './varied-requests.ts';

/** For each varied request, the access of formats 1 and 2, as version 0.2.0 worked them out. */
const OLD_ACCESS = JSON.parse(readFileSync(new URL('old-access.json', import.meta.url))).map((line) =>
  line.split(' '),
);

function operationFor({ key, event, options, context }) {
  const settings = { namespace: 'default', fingerprint: 'content', ...options };
  return operationOf(undefined, settings, requestOf(settings, event, context), { key });
}
const firstOperations = (count) =>
  Promise.all(Array.from({ length: count }, (_, seed) => operationFor(variedRequest(seed))));

test('record ids and fingerprints are those of 0.2.0', async () => {
  const operations = await firstOperations(OLD_ACCESS.length);
  expect(digestOfParts(operations.map(({ id, fingerprint }) => [id, fingerprint]))).toBe(
    '3BN5OmHoXrz0aVtWrQyNQ19T0qtLo3BYh4bS2ibno-w',
  );
});

test("an old record's access is matched by the rules of its own format, and by no other's", async () => {
  for (const [seed, operation] of (await firstOperations(OLD_ACCESS.length)).entries()) {
    const formats = OLD_ACCESS[seed].map((access) =>
      [1, 2, 3].filter((format) => mayAccess(operation, { format, access })),
    );
    expect([seed, formats]).toEqual([seed, [[1], [2]]]);
  }
});

test("format 3's access digests", async () => {
  const operations = await firstOperations(500);
  expect(digestOfParts(operations.map(({ access }) => access))).toMatchInlineSnapshot(
    `"v8zD0psbWjZnKc2hMllLS0xqPqIkb18XP9Um84BOxDM"`,
  );
});

/** A short digest of each list, so that a failure says which was edited. */
function digestsOf(lists) {
  const textOf = (list) =>
    list instanceof Map ? [...list].map(([name, reader]) => `${name} ${reader.name}`) : String(list);
  return Object.entries(lists).map(([name, list]) => `${name} ${digestOfParts(textOf(list)).slice(0, 8)}`);
}

test("format 3's name lists", () => {
  expect(digestsOf({ ...HEADER_NAMES, IDLE_COOKIE, ...MEMBER_NAMES })).toMatchInlineSnapshot(`
[
  "alwaysCounts YaIoT8HA",
  "neverCounts 1T4xA1fQ",
  "credential oJQHNvF6",
  "personsToken HH18CAGb",
  "iamSignature oR6NX82A",
  "standard vsX-GHNH",
  "ofProxies uoODyqd9",
  "ofTracing erWMVX7O",
  "perTry nm1eNQdF",
  "bareCredential yiB-JQtn",
  "readers pJTvntZ8",
  "IDLE_COOKIE w-y3OtOy",
  "changesAnywhere eV7VekDX",
  "changesInToken gt5-_hfz",
  "describesSubject 3iGxj-70",
  "rawToken timJSCJU",
  "sessionId BVNUW9Re",
  "subject ds5Zu4P1",
  "rights 3QIQ8EIU",
]
`);
});

test("the usual headers, which skip format 3's lists, would not count by those lists either", () => {
  const { readers, neverCounts, alwaysCounts, credential, standard, ofProxies, ofTracing } = HEADER_NAMES;
  const isIgnored = (name) =>
    neverCounts.test(name) ||
    (!alwaysCounts.test(name) &&
      !credential.test(name) &&
      [standard, ofProxies, ofTracing].some((list) => list.test(name)));
  expect([...USUAL_HEADERS].filter((name) => readers.has(name) || !isIgnored(name))).toEqual([]);
});

test("format 2's name lists", () => {
  const { headers, idleCookie, members, claims } = format2Names();
  expect(digestsOf({ ...headers, idleCookie, ...members, rights: claims.rights })).toMatchInlineSnapshot(`
[
  "alwaysCounts YaIoT8HA",
  "neverCounts OgARJwDN",
  "credential oJQHNvF6",
  "iamSignature oR6NX82A",
  "readers Wxzbaaof",
  "idleCookie w-y3OtOy",
  "changesAnywhere UtzEHL2p",
  "changesInToken D4wjoFuk",
  "rawToken timJSCJU",
  "sessionId H7qxVRAy",
  "person 7M_uX-xn",
  "subject gwHcGNRg",
  "rights QoDlwTKB",
]
`);
});

describe('a format 2 record', () => {
  const key = 'close-2027-01-04';
  /** Of `from({})`, by 0.2.0. */
  const access = 'zerKoDgYnJ_RHfR30QWzdO-cLA3aDt15iXc0ZPzhxt0';
  const from = (claims, headers) =>
    httpApiEvent({ key, headers, context: { authorizer: { jwt: { claims: { sub: 's', ...claims } } } } });
  const clinic = (id) => from({}, { 'X-Clinic-Id': id });

  async function afterOldCall(handler) {
    const send = inMemory({}, handler);
    await send(from({}));
    const stored = () => send.store.read(send.outcomes[0].id);
    const record = await stored();
    await send.store.replace({ ...record, format: 2, access, owner: 'old' }, record);
    return { stored, answer: async (event) => gist(await send(event)) };
  }

  test("is not replayed to a caller whom only today's rules let in", async () => {
    const { answer } = await afterOldCall(created);
    expect(await answer(from({ amr: 'mfa' }))).toBe('409 conflict');
    expect(await answer(clinic('a'))).toBe('201 replayed');
  });

  test("has today's access once it is taken over", async () => {
    const { stored, answer } = await afterOldCall(async (run, _event, { idempotency }) => {
      await idempotency.step('charge', () => run);
      return run === 1 ? { statusCode: 503 } : created(run);
    });
    expect(await answer(from({ amr: 'mfa' }))).toBe('409 conflict');
    expect(await answer(clinic('a'))).toBe('201');
    expect((await stored()).access).toBe((await operationFor({ key, event: clinic('a') })).access);
    expect(await answer(clinic('b'))).toBe('409 conflict');
    expect(await answer(from({ amr: 'mfa' }, { 'X-Clinic-Id': 'a' }))).toBe('201 replayed');
  });
});

test.each(USUAL_CREDENTIALS)('the lists take %s for a credential, as the short cut does', (name) => {
  const { readers, neverCounts, credential } = HEADER_NAMES;
  expect([readers.has(name), neverCounts.test(name), credential.test(name)]).toEqual([false, false, true]);
});
