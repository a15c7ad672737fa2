import { resumeFetch } from '../../src/client.ts';
import { answer, lost, newStorage, POST, scripted, settled, URL, useFakeTime } from './scripted.ts';

useFakeTime();

let saving;
let api;
beforeEach(() => {
  saving = { storage: newStorage(), name: 'pay:ada' };
  api = scripted(answer(201));
});

const postWith = (headers) => ({ ...POST, headers: { ...POST.headers, ...headers } });
const interrupted = (headers) => scripted(lost).call({ ...saving, deadlineMs: 100 }, postWith(headers));
const AFTER_A_RELOAD = {
  idempotentFetch: (headers) => api.call(saving, postWith(headers)),
  resumeFetch: (headers) => settled(resumeFetch({ headers }, { ...saving, fetch: api.fetch })),
};

const WITH_A_MEANING =
  `X-Tenant-Id x_tenant_id TenantId X-Auth-Tenant X-Org X-Workspace Stripe-Account X-User-Id
  X-On-Behalf-Of X-Dry-Run If-Match Prefer X-HTTP-Method-Override`.split(/\s+/);
const CUSTOM =
  `X-Clinic X-Auth-Clinic X-Account-Token X-Booking-Date X-Expected-Version X-Author Accept-Currency
  Accept-Version X-Pin-Code X-Spin`.split(/\s+/);
const CHANGING =
  `Authorization Cookie X-Api-Key X-Auth-Token X-User-Token X-Session-Id DPoP X-Amz-Security-Token
  X-Amz-Date X-CSRF-Token X-XSRF-TOKEN X-Recaptcha-Response X-Request-Id x_request_id X-Correlation-Id traceparent
  tracestate baggage sentry-trace X-Amzn-Trace-Id X-B3-Sampled x-datadog-parent-id X-Timestamp X-Nonce X-Signature
  Accept Accept-Language X-Timezone X-App-Version User-Agent X-Client-Info X-Firebase-AppCheck
  CF-Access-Jwt-Assertion X-OTP`.split(/\s+/);

describe.each(Object.entries(AFTER_A_RELOAD))('after a reload, %s', (_name, send) => {
  test.each([...WITH_A_MEANING, ...CUSTOM])('sends nothing until %s is as it was', async (header) => {
    const { key } = await interrupted({ [header]: 'first' });
    const [dropped, changed] = [await send({}), await send({ [header]: 'second' })];
    for (const error of [dropped, changed, await settled(changed.retry()), await settled(dropped.retry())])
      expect(error).toMatchObject({
        reason: 'other_request',
        key,
        message: expect.stringContaining(header.toLowerCase()),
      });
    expect([api.tries, saving.storage.items.size]).toEqual([[], 1]);

    expect((await settled(changed.retry({ headers: { [header]: 'first' } }))).status).toBe(201);
    expect(api.tries).toMatchObject([{ key, headers: { [header.toLowerCase()]: 'first' } }]);
  });

  test.each(CHANGING)('sends the saved request with a new %s', async (header) => {
    const { key } = await interrupted({ 'X-Tenant-Id': 'acme', [header]: 'first' });
    expect((await send({ 'x-tenant-id': 'acme', [header]: 'second' })).status).toBe(201);
    expect(api.tries).toMatchObject([{ key, headers: { [header.toLowerCase()]: 'second' } }]);
  });

  test('does not make a real request a dry run, and retry() finishes the real one', async () => {
    await interrupted({});
    const error = await send({ 'X-Dry-Run': 'true', Authorization: 'new' });
    expect([error.reason, api.tries]).toEqual(['other_request', []]);
    expect((await settled(error.retry())).status).toBe(201);
    expect(Object.keys(api.tries[0].headers)).toEqual(['authorization', 'content-type', 'idempotency-key']);
  });

  test("takes retry's word for a custom header, on later retries too", async () => {
    await interrupted({ 'X-Sequence': '1' });
    api = scripted(answer(401), answer(401), answer(201));
    const error = await send({ 'X-Sequence': '2' });
    const refused = await settled(error.retry({ headers: { 'X-Sequence': '3' } }));
    expect([refused.reason, (await settled(refused.retry())).status]).toEqual(['refused', 201]);
    expect(api.tries.map(({ headers }) => headers['x-sequence'])).toEqual(['3', '3', '3']);
  });

  test('opens an entry that 0.4.0 saved', async () => {
    const entry = `{"key":"old","time":${Date.now()},"method":"POST","url":"${URL}","type":"application/json","body":"{\\"amount\\":5}","alone":true}`;
    saving.storage.setItem(saving.name, entry);
    expect((await send({ 'X-Tenant-Id': 'acme' })).status).toBe(201);
    expect(api.tries).toMatchObject([{ key: 'old', headers: { 'x-tenant-id': 'acme' } }]);
    expect(saving.storage.items.size).toBe(0);
  });
});

test.each(WITH_A_MEANING)('retry cannot change %s, even with no storage', async (header) => {
  const { call, tries } = scripted(lost);
  const error = await call({ deadlineMs: 100 }, postWith({ [header]: 'first' }));
  const again = await settled(error.retry({ headers: { [header]: 'second' } }));
  expect([again.reason, tries.length]).toEqual(['other_request', 1]);
});

test("no header's value is saved", async () => {
  await interrupted({ Authorization: 'hidden', 'X-Tenant-Id': 'hidden', 'X-Clinic': 'hidden' });
  expect(saving.storage.getItem(saving.name)).not.toMatch(/hidden|authorization/);
});

test.each('X-Pin X-OTP X-OTP-Code X-TOTP X-MFA-Code X-2FA X-Passcode X-Card-CVC X-CVV'.split(' '))(
  'no digest of %s is saved, since trying every value would reveal it',
  async (header) => {
    await interrupted({ 'X-Tenant-Id': 'acme', [header]: '1234' });
    expect(Object.keys(JSON.parse(saving.storage.getItem(saving.name)).headers)).toEqual(['x-tenant-id']);
  },
);
