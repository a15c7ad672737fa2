// Public files that others wrote, in CORPUS_DIR: AWS's sample events in `events`, the RFC 8785 pairs in
// `jcs`, and JSONTestSuite in `jsontestsuite`.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { useAws } from '../../support/aws.ts';
import { restEvent } from '../../support/events.ts';
import { gist, ON_AWS, REUSED } from '../../support/harness.ts';
import { digestOfBody, scopeOf } from '../../support/internals.ts';
import { areSame } from '../../support/same.ts';

useAws();

if (!process.env.CORPUS_DIR) throw new Error('Set CORPUS_DIR.');
const read = (...path) => readFileSync(join(process.env.CORPUS_DIR, ...path));
const files = (folder) =>
  readdirSync(join(process.env.CORPUS_DIR, folder))
    .filter((name) => name.endsWith('.json'))
    .map((name) => [name, read(folder, name)]);

function asKeyedPost(event, key) {
  if (event.requestContext?.http) event.requestContext.http.method = 'POST';
  if (event.httpMethod) event.httpMethod = 'POST';
  if ('multiValueHeaders' in event)
    event.multiValueHeaders = { ...event.multiValueHeaders, 'idempotency-key': [key] };
  if ('headers' in event) event.headers = { ...event.headers, 'idempotency-key': key };
  return event;
}

/** Each identity that the event's text shows, found without knowing where each source puts it. */
function identitiesIn(event) {
  const found = {};
  JSON.stringify(event.requestContext ?? {}, (name, value) => {
    if (value && typeof value === 'string') found[name] = value;
    return value;
  });
  const iam =
    found.cognitoIdentityId ?? found.identityId ?? found.userArn?.replace(/(assumed-role\/[^/]+).*/, '$1');
  return [found.sub && found.iss, found.sub, iam, found.apiKeyId, found.issuerDN, found.subjectDN].filter(
    Boolean,
  );
}

describe.each(files('events'))('%s', (name, bytes) => {
  const sample = () => JSON.parse(bytes);
  const isLattice = /lattice/i.test(name);
  const isHttp = !isLattice && !/sqs|websocket/i.test(name);

  test.each(ON_AWS)('%s', async (shell, protect) => {
    const send = protect({ scope: () => 'public' });
    const event = asKeyedPost(sample(), `${name} ${shell}`);
    if (isLattice) return expect(send(event)).rejects.toMatchObject({ code: 'event_unsupported' });
    // A WebSocket event passes only while it has no body.
    if (!isHttp && event.headers) {
      expect(gist(await send(event))).toBe('201');
      return expect(send({ ...event, body: 'other' })).rejects.toMatchObject({ code: 'event_unsupported' });
    }

    const answers = [
      await send(event),
      await send(event),
      await send({ ...event, body: 'other', isBase64Encoded: false }),
    ];
    expect(answers.map(gist)).toEqual(isHttp ? ['201', '201 replayed', REUSED] : ['201', '201', '201']);
    const needsMultiValue = Boolean(event.requestContext?.elb && event.multiValueHeaders);
    expect(answers.slice(1).map((answer) => 'multiValueHeaders' in answer)).toEqual([
      needsMultiValue,
      needsMultiValue,
    ]);
  });

  if (!isHttp) return;
  test('default scope', () => {
    const event = sample();
    const authorizer = event.requestContext.authorizer ?? {};
    const identities = identitiesIn(event);
    if ('principalId' in authorizer || 'lambda' in authorizer || identities.length === 0) {
      expect(() => scopeOf(event)).toThrow(expect.objectContaining({ code: 'scope_required' }));
    } else {
      expect(
        scopeOf(event)
          .split('&')
          .map((part) => part.replace(/^\w+=/, '')),
      ).toEqual(identities);
    }
  });
});

test.each(files('jcs/input'))('RFC 8785 pair %s', async (name, body) => {
  // That file's canonical form rounds a number.
  expect(await areSame({ body }, { body: read('jcs/output', name) })).toBe(name !== 'values.json');
});

const documents = [...files('jsontestsuite/test_parsing'), ...files('jsontestsuite/test_transform')];
const valid = documents.filter(
  ([name, bytes]) => !/^[ni]_/.test(name) && Buffer.from(bytes.toString()).equals(bytes),
);

test.each(valid)('%s equals itself re-spaced', async (_name, body) => {
  const spaced = body.toString().replace(/"(?:[^"\\]|\\.)*"|[[\]{}:,]/gs, (token) => ` \r\n${token}\t`);
  expect(await areSame({ body }, { body: ` ${spaced}\n` })).toBe(true);
});

test('no two documents with different values are equal', () => {
  const exactly = (_name, value, { source }) => {
    if (typeof value !== 'number') return value;
    const [, sign, whole, fraction = '', exponent = 0] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(source);
    const places = 2000 + Number(exponent) - fraction.length;
    return [sign, BigInt(whole + fraction) * 10n ** BigInt(places)];
  };
  const groups = Map.groupBy(documents, ([, body]) => digestOfBody(restEvent({ body }), 'content'));
  expect(groups.size).toBeGreaterThan(documents.length / 2);
  for (const [[name, first], ...others] of groups.values()) {
    const unequal = others.filter(
      ([, body]) =>
        !body.equals(first) && !isDeepStrictEqual(JSON.parse(body, exactly), JSON.parse(first, exactly)),
    );
    expect([name, unequal.map(([other]) => other)]).toEqual([name, []]);
  }
});
