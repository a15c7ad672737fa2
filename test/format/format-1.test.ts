import { PutObjectCommand } from '@aws-sdk/client-s3';
import middy7 from '@middy/core';
import cors from '@middy/http-cors';
import middy6 from 'middy6';
import { idempotency } from '../../src/index.ts';
import { makeIdempotent } from '../../src/powertools.ts';
import { useAws } from '../support/aws.ts';
import { lambdaContext } from '../support/events.ts';
import { gist, IN_PROGRESS, ON_AWS, REUSED } from '../support/harness.ts';
import { fixture, restore } from './fixtures.ts';
import { CASES } from './format-1/cases.ts';
import { ABANDONED, BEFORE_HOOKS, DERIVED_KEY, JOINED_KEY, PAYLOAD } from './format-1/more-cases.ts';

const aws = useAws();
const records = {
  ...JSON.parse(fixture('format-1/records.json')),
  ...JSON.parse(fixture('format-1/more-records.json')),
};

function withClaims(event, claims) {
  const changed = structuredClone(event);
  Object.assign(changed.requestContext.authorizer.jwt.claims, claims);
  return changed;
}

describe.each(ON_AWS)('%s', (_name, protect) => {
  test.each(Object.keys(CASES))('format 1 replays: %s', async (name) => {
    const { event, response, options } = CASES[name];
    const { id, idemData, idemDigest } = records[name];
    await restore(aws, records[name]);
    if (!idemData) {
      const object = { Bucket: process.env.IDEMPOTENCY_BUCKET, Key: `${id.S}/${idemDigest.S}` };
      await aws.objects.send(
        new PutObjectCommand({ ...object, Body: fixture(`format-1/${idemDigest.S}.zst`) }),
      );
    }
    const send = protect(options);
    expect(await send(event)).toEqual({
      ...response,
      headers: { ...response.headers, 'Idempotent-Replayed': 'true' },
    });
    expect(send.runs).toBe(0);
  });

  test.each([
    ['a claim that it did not hold', { org_id: 'second' }, '201 replayed'],
    ['a claim that it held', { roles: '[]' }, '409 conflict'],
  ])('its access is judged as when it was written: %s', async (_what, claims, answer) => {
    await restore(aws, records.BEFORE_HOOKS);
    expect(gist(await protect()(withClaims(BEFORE_HOOKS, claims)))).toBe(answer);
  });

  test('a record under a key that was sent twice is still found', async () => {
    await restore(aws, records.JOINED_KEY);
    expect(gist(await protect()(JOINED_KEY))).toBe('201 replayed');
  });

  test('a lock is honoured, and then taken over by the same request with the same derived key', async () => {
    const send = protect({}, (_run, _event, { idempotency: { recovered, derivedKey } }) => ({
      statusCode: 201,
      body: `${recovered} ${derivedKey('charge')}`,
    }));
    await restore(aws, records.ABANDONED);
    expect(gist(await send(ABANDONED))).toBe(IN_PROGRESS);
    await restore(aws, records.ABANDONED, { idemUntilMs: { N: '0' } });
    expect(gist(await send({ ...ABANDONED, body: '{}' }))).toBe(REUSED);
    expect((await send(ABANDONED)).body).toBe(`true ${DERIVED_KEY}`);
  });
});

test.each([
  ['Middy 7', middy7],
  ['Middy 6', middy6],
])('under %s, a replay still gets what earlier hooks add in onError', async (_name, middy) => {
  const serialise = ({ response }) => void Object.assign(response, { body: JSON.stringify(response.body) });
  const handler = middy().use([
    cors({ origin: '*' }),
    { after: serialise, onError: serialise },
    idempotency(),
  ]);
  await restore(aws, records.BEFORE_HOOKS);
  expect(await handler(BEFORE_HOOKS, lambdaContext())).toMatchObject({
    statusCode: 201,
    headers: { 'Access-Control-Allow-Origin': '*', 'Idempotent-Replayed': 'true' },
    body: '{"id":1}',
  });
});

test("makeIdempotent's results open", async () => {
  await restore(aws, records.PAYLOAD);
  expect(await makeIdempotent(() => 'ran again')(PAYLOAD, lambdaContext())).toEqual({ paid: true });
});
