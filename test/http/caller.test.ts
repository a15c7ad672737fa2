import { albEvent, httpApiEvent, restEvent } from '../support/events.ts';
import { gist, inMemory } from '../support/harness.ts';
import { scopeOf } from '../support/internals.ts';
import { secondAnswer } from '../support/same.ts';

const REPLAY = '201 replayed';
const OWN_RUN = '201';
const CONFLICT = '409 conflict';

const rest = (context, headers) => restEvent({ key: 'k', headers, context: { identity: {}, ...context } });
const v2 = (context, headers) =>
  httpApiEvent({ key: 'k', headers, context: { authorizer: undefined, ...context } });
const jwt = (claims, scopes, headers) =>
  v2({ authorizer: { jwt: { claims: { iss: 'i', sub: 's', ...claims }, scopes } } }, headers);
const cognito = (claims) => rest({ authorizer: { claims: { iss: 'i', sub: 's', ...claims } } });
const role = (name, headers) =>
  rest({ identity: { userArn: `arn:aws:sts::1:assumed-role/${name}` } }, headers);
const user = (name) =>
  v2({ authorizer: { iam: { userArn: `arn:aws:iam::1:user/${name}`, cognitoIdentity: null } } });
const pool = (identityId) =>
  v2({
    authorizer: {
      iam: { userArn: 'arn:aws:sts::1:assumed-role/app/Cognito', cognitoIdentity: { identityId } },
    },
  });
const apiKey = (apiKeyId, headers) => rest({ identity: { apiKeyId } }, headers);
const certificate = (issuerDN, subjectDN) => v2({ authentication: { clientCert: { issuerDN, subjectDN } } });
const bearer = (token) => ({ Authorization: `Bearer ${token}` });

test.each([
  ['a refreshed token', jwt({ jti: '1' }, null, bearer(1)), jwt({ jti: '2' }, null, bearer(2)), REPLAY],
  ['another subject', jwt(), jwt({ sub: 't' }), OWN_RUN],
  ['another issuer', cognito(), cognito({ iss: 'j' }), OWN_RUN],
  ['another client', jwt({ client_id: 'a' }), jwt({ client_id: 'b' }), OWN_RUN],
  ['another authorised party', jwt({ azp: 'a' }), jwt({ azp: 'b' }), OWN_RUN],
  ['a subject that imitates a client', jwt({ sub: 's&client=a' }), jwt({ client_id: 'a' }), OWN_RUN],
  ['scopes in another order', jwt({ scope: 'a b' }, ['a', 'b']), jwt({ scope: 'b a' }, ['b', 'a']), REPLAY],
  ['fewer scopes', jwt({}, ['a', 'b']), jwt({}, ['a']), CONFLICT],
  ['fewer scopes in the claim', cognito({ scope: 'a b' }), cognito({ scope: 'a' }), CONFLICT],
  [
    'REST groups in another order',
    cognito({ 'cognito:groups': 'a,b' }),
    cognito({ 'cognito:groups': 'b,a' }),
    REPLAY,
  ],
  ['HTTP API groups in another order', jwt({ groups: '[a b]' }), jwt({ groups: '[b a]' }), REPLAY],
  ['fewer groups', jwt({ 'cognito:groups': ['a', 'b'] }), jwt({ 'cognito:groups': ['a'] }), CONFLICT],
  ['fewer roles', jwt({ roles: '[admin]' }), jwt(), CONFLICT],
  ['another signature of one session', role('r/ann', bearer(1)), role('r/ann', bearer(2)), REPLAY],
  ['another session of one role', role('r/ann'), role('r/bob'), CONFLICT],
  ['another role', role('r/ann'), role('s/ann'), OWN_RUN],
  ['another user under one path', user('team/ann'), user('team/bob'), OWN_RUN],
  ['another identity of one pool', pool('a'), pool('b'), OWN_RUN],
  ['another API key', apiKey('a'), apiKey('b'), OWN_RUN],
  ['another person behind one API key', apiKey('a', bearer(1)), apiKey('a', bearer(2)), CONFLICT],
  ['another certificate subject', certificate('ca', 'a'), certificate('ca', 'b'), OWN_RUN],
  ['another certificate issuer', certificate('ca', 'a'), certificate('cb', 'a'), OWN_RUN],
  [
    'one of two identities changed',
    cognito(),
    rest({ ...cognito().requestContext, identity: { apiKeyId: 'a' } }),
    OWN_RUN,
  ],
])('%s', async (_what, first, second, answer) => {
  expect(await secondAnswer(first, second)).toBe(answer);
});

test('the default scope is readable, so that an operator can rebuild it', () => {
  expect([jwt({ azp: 'c' }), role('r/ann'), apiKey('a')].map(scopeOf)).toEqual([
    'iss=i&sub=s&client=c',
    'iam=arn:aws:sts::1:assumed-role/r',
    'apiKeyId=a',
  ]);
});

test.each([
  ['no identity', rest({}), {}],
  ['an ALB', albEvent(), {}],
  ["CloudFront's own role", role('OriginAccessControlRole/OriginAccessSession'), {}],
  ['a token without a subject', jwt({ sub: undefined }), {}],
  ['an API key that the gateway did not verify', rest({ identity: { apiKey: 'sent' } }), {}],
  ['a Lambda authorizer', rest({ authorizer: { principalId: 'user' }, identity: { apiKeyId: 'a' } }), {}],
  [
    'a Lambda authorizer without output',
    v2({ authorizer: { lambda: null }, ...certificate('ca', 'a').requestContext.authentication }),
    {},
  ],
  ...['', ' ', undefined, null, {}, Number.NaN].map((scope) => [
    `the scope ${scope}`,
    jwt(),
    { scope: async () => scope },
  ]),
])('%s throws scope_required', async (_what, event, options) => {
  const send = inMemory(options);
  await expect(send(event)).rejects.toMatchObject({ name: 'IdempotencyError', code: 'scope_required' });
  expect(send.runs).toBe(0);
});

test('a request without a key needs no identity', async () => {
  expect((await inMemory()(albEvent({ key: null }))).statusCode).toBe(201);
});

test.each([
  ['another latency and member order', { integrationLatency: 9, user: 'ann', tenant: 't' }, REPLAY],
  ['a colleague', { tenant: 't', user: 'bob' }, CONFLICT],
  ['another tenant', { tenant: 'u', user: 'ann' }, OWN_RUN],
])('behind a Lambda authorizer with a tenant scope, %s', async (_what, output, answer) => {
  const scope = (event) => event.requestContext.authorizer.tenant;
  const first = rest({ authorizer: { tenant: 't', user: 'ann', integrationLatency: 1 } });
  expect(await secondAnswer(first, rest({ authorizer: output }), { scope })).toBe(answer);
});

test("an access or scope of one's own lets a new session or token replay", async () => {
  expect(await secondAnswer(role('r/1'), role('r/2'), { access: () => 'all' })).toBe(REPLAY);
  expect(await secondAnswer(apiKey('a', bearer(1)), apiKey('a', bearer(2)), { scope: () => 'a' })).toBe(
    REPLAY,
  );
  expect(
    await secondAnswer(apiKey('a'), apiKey('a', { Plan: 'pro' }), { access: (e) => e.headers.Plan ?? '' }),
  ).toBe(CONFLICT);
});

describe("serverless-offline's placeholders", () => {
  const apiId = 'offlineContext_apiId';
  const principalId = 'offlineContext_authorizer_principalId';
  const claims = { iss: 'i', sub: 's' };

  test.each([
    ['a REST API', rest({ apiId, authorizer: { claims, principalId } })],
    ['an HTTP API', v2({ apiId, authorizer: { jwt: { claims }, lambda: {} } })],
  ])('are no Lambda authorizer on %s', (_api, event) => {
    expect(scopeOf(event)).toBe('iss=i&sub=s');
  });

  test('do not make two people one caller', async () => {
    const identity = {
      apiKeyId: 'offlineContext_apiKeyId',
      cognitoIdentityId: 'offlineContext_cognitoIdentityId',
      userArn: 'offlineContext_userArn',
    };
    const send = inMemory();
    const from = (token) => send(rest({ apiId, identity }, bearer(token))).then(gist);
    expect([await from('ann'), await from('ann'), await from('bob')]).toEqual([OWN_RUN, REPLAY, CONFLICT]);
  });

  test.each([
    ['a principal', rest({ apiId, authorizer: { claims, principalId: 'ann' } })],
    ['a context', rest({ apiId, authorizer: { claims, principalId, tenant: 't' } })],
    ['a context on an HTTP API', v2({ apiId, authorizer: { jwt: { claims }, lambda: { user: 'ann' } } })],
    ['the same words from a real API', rest({ authorizer: { claims, principalId } })],
    ['an empty context from a real API', v2({ authorizer: { jwt: { claims }, lambda: {} } })],
  ])('do not hide %s', async (_what, event) => {
    await expect(inMemory()(event)).rejects.toMatchObject({ code: 'scope_required' });
  });
});
