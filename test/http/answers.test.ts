import { presets } from '../../src/index.ts';
import { useAws } from '../support/aws.ts';
import { albEvent, albMultiEvent, functionUrlEvent, httpApiEvent, restEvent } from '../support/events.ts';
import {
  created,
  EVERYWHERE,
  gist,
  header,
  ON_AWS_WITH_APPS,
  ON_EVENTS,
  REUSED,
  skipSeconds,
  useLog,
} from '../support/harness.ts';

const aws = useAws();
useLog();

describe.each(ON_EVENTS)('%s', (_name, protect) => {
  test.each([restEvent, httpApiEvent, functionUrlEvent, albEvent, albMultiEvent])(
    '%p runs once, replays and refuses in its own shape',
    async (makeEvent) => {
      const send = protect({ scope: () => 'public' });
      const event = makeEvent({ key: `${Math.random()}` });
      const first = await send(event);
      const refusal = await send({ ...event, body: '{"amount":2}' });
      const replay = await send(event);

      const multi = makeEvent === albMultiEvent;
      expect(first).toEqual(created(1));
      expect(replay).toEqual(
        multi
          ? { ...first, multiValueHeaders: { 'Idempotent-Replayed': ['true'] } }
          : { ...first, headers: { ...first.headers, 'Idempotent-Replayed': 'true' } },
      );
      expect(gist(refusal)).toBe(REUSED);
      expect([multi, !multi]).toEqual(['multiValueHeaders' in refusal, 'headers' in refusal]);
      expect(refusal.statusDescription).toBe(event.requestContext.elb && '422 Unprocessable Content');
      expect(send.runs).toBe(1);
      expect(send.outcomes.map(({ type }) => type)).toEqual([
        'executed',
        'idempotency_key_reused',
        'replayed',
      ]);
    },
  );

  test('no key, another method and other events run every time without a store call', async () => {
    const send = protect();
    const webSocket = restEvent({ key: null, context: { connectionId: 'c', eventType: 'MESSAGE' } });
    const authorizerCall = { ...restEvent(), type: 'REQUEST', methodArn: 'arn' };
    const events = [
      restEvent({ key: null }),
      restEvent({ method: 'PUT' }),
      webSocket,
      authorizerCall,
      { Records: [] },
      'warm',
    ];
    for (const event of [...events, ...events]) expect(gist(await send(event))).toBe('201');
    expect(send.runs).toBe(12);
    expect(aws.operations()).toEqual([]);
    expect(new Set(send.outcomes.map(({ type }) => type))).toEqual(new Set(['skipped']));
  });

  test('VPC Lattice throws rather than run unprotected', async () => {
    const send = protect();
    const v2 = { version: '2.0', method: 'POST', path: '/', requestContext: { serviceArn: 'arn' } };
    for (const event of [v2, { method: 'POST', raw_path: '/' }]) {
      await expect(send(event)).rejects.toMatchObject({ code: 'event_unsupported' });
    }
    expect(send.runs).toBe(0);
  });
});

describe.each(EVERYWHERE)('%s', (_name, protect) => {
  test.each([restEvent, httpApiEvent])('%p runs once, is replayed, and keeps its key', async (makeEvent) => {
    const send = protect();
    const event = makeEvent();
    expect(await send(event)).toEqual(created(1));
    expect(gist(await send({ ...event, body: '{"amount":2}' }))).toBe(REUSED);
    expect(await send(event)).toMatchObject(created(1));
    expect(send.outcomes.map(({ type }) => type)).toEqual(['executed', 'idempotency_key_reused', 'replayed']);
  });

  test.each([{ key: null }, { method: 'PUT' }])('a request with %j runs every time', async (request) => {
    const send = protect();
    const event = restEvent(request);
    expect(await send(event)).toEqual(created(1));
    expect(await send(event)).toEqual(created(2));
    expect(send.outcomes.map(({ type }) => type)).toEqual(['skipped', 'skipped']);
  });

  test('a refusal is a problem document that Stripe-style clients also understand', async () => {
    const response = await protect({ required: true })(restEvent({ key: null }));
    const problem = JSON.parse(response.body);
    expect(problem).toEqual({
      type: 'urn:idempotency-layer:idempotency_key_missing',
      title: expect.any(String),
      status: 400,
      detail: expect.stringContaining('Idempotency-Key'),
      code: 'idempotency_key_missing',
      error: { type: 'idempotency_error', code: 'idempotency_key_missing', message: problem.detail },
    });
  });

  test('size comes before permission, and both before method and key', async () => {
    const send = protect({ maxBodyBytes: 4, authorize: async (event) => event.path !== '/secret' });
    const answer = async (request) => gist(await send(restEvent({ key: null, method: 'PUT', ...request })));
    expect(await answer({ body: 'ééa', path: '/secret' })).toBe('413 request_too_large');
    expect(await answer({ body: Buffer.from('abcde') })).toBe('413 request_too_large');
    expect(await answer({ body: 'éé', path: '/secret' })).toBe('403 forbidden');
    expect(send.runs).toBe(0);
    expect(await answer({ body: Buffer.from('abcd') })).toBe('201');
    expect(await answer({ body: '', path: '/secret', method: 'OPTIONS' })).toBe('201');
  });

  test.each([
    ['a 401', new Response(null, { status: 401 }), '403 forbidden'],
    ['a redirect to a login page', { statusCode: 302 }, '403 forbidden'],
    ['an error', new Error('Not allowed'), '403 forbidden'],
    ['nothing', undefined, '403 forbidden'],
    ['a user', { id: 'ann', status: 'active' }, '201'],
  ])('an authorize that returns %s', async (_what, result, answer) => {
    expect(gist(await protect({ authorize: () => result })(restEvent()))).toBe(answer);
  });

  test('authorize is asked before a replay', async () => {
    let allowed = true;
    const send = protect({ authorize: () => allowed });
    const event = restEvent();
    await send(event);
    allowed = false;
    expect(gist(await send(event))).toBe('403 forbidden');
  });

  test.each([
    ['defaults', {}, [200, 302, 400, 404, 422], [401, 403, 408, 409, 425, 429, 500, 503, 504]],
    ['byContent', presets.byContent, [201, 302], [400, 404, 422, 500]],
    ['byBytes', presets.byBytes, [201, 400, 401, 429], [409, 500]],
  ])('%s store some statuses and release others', async (_preset, options, stored, released) => {
    for (const statusCode of [...stored, ...released]) {
      const send = protect(options, (run) => (run === 1 ? { statusCode } : created(run)));
      const event = restEvent();
      await send(event);
      expect(gist(await send(event))).toBe(stored.includes(statusCode) ? `${statusCode} replayed` : '201');
    }
  });

  test('a handler that throws frees the key, even for another request', async () => {
    const failure = new Error('declined');
    const send = protect({}, (run) => (run === 1 ? Promise.reject(failure) : created(run)));
    const event = restEvent();
    await expect(send(event)).rejects.toBe(failure);
    expect(gist(await send({ ...event, body: '{}' }))).toBe('201');
    expect(send.outcomes.map(({ type }) => type)).toEqual(['released', 'executed']);
  });

  test('a response ends after ttlSeconds, though its record is still there', async () => {
    const send = protect({ ttlSeconds: 60 });
    const event = restEvent();
    await send(event);
    skipSeconds(50);
    expect(gist(await send(event))).toBe('201 replayed');
    skipSeconds(10);
    expect(gist(await send({ ...event, body: '{}' }))).toBe('201');
    expect(send.outcomes.at(-1).recovered).toBe(false);
  });

  test('formatError gives the envelope or the whole response, and onReplay the last edit', async () => {
    const event = restEvent();
    const send = protect({
      formatError: ({ code }) => (code === 'forbidden' ? { statusCode: 404, body: 'no' } : { fault: code }),
      onReplay: (response) => ({ ...response, statusCode: 200 }),
      authorize: ({ path }) => path !== '/secret',
    });
    await send(event);
    expect(gist(await send(event))).toBe('200 replayed');
    const refusal = await send({ ...event, body: '{}' });
    expect([refusal.statusCode, header(refusal, 'content-type'), refusal.body]).toEqual([
      422,
      'application/json',
      '{"fault":"idempotency_key_reused"}',
    ]);
    expect(await send({ ...event, path: '/secret' })).toMatchObject({ statusCode: 404, body: 'no' });
  });

  test('an observer that throws or rejects changes nothing', async () => {
    for (const onOutcome of [() => JSON.parse('{'), async () => JSON.parse('{')]) {
      const send = protect({ onOutcome });
      const event = restEvent();
      expect([gist(await send(event)), gist(await send(event))]).toEqual(['201', '201 replayed']);
    }
  });

  test('the handler may delete the key and edit the body', async () => {
    const send = protect({}, (run, event) => {
      Object.assign(event, { headers: {}, multiValueHeaders: {}, body: 'edited' });
      return created(run);
    });
    const event = restEvent();
    await send(event);
    expect(gist(await send(event))).toBe('201 replayed');
  });
});

describe.each(ON_AWS_WITH_APPS)('%s', (_name, protect) => {
  test('a first call takes two round trips and a replay one', async () => {
    const send = protect();
    const event = restEvent();
    await send(event);
    expect(aws.operations()).toEqual(['PutItem', 'PutItem']);
    await send(event);
    expect(aws.operations()).toHaveLength(3);
    expect(aws.s3.calls).toEqual([]);
  });

  test('neither key, caller, credential, request body nor cookie reaches the store', async () => {
    const send = protect({}, () => ({
      statusCode: 201,
      headers: { 'Set-Cookie': 'secret' },
      cookies: ['secret'],
    }));
    const secrets = {
      key: 'secret',
      body: '"secret"',
      query: 'secret',
      headers: { Authorization: 'secret' },
    };
    await send(restEvent({ ...secrets, context: { identity: { apiKeyId: `secret${Math.random()}` } } }));
    const record = await aws.record(send.outcomes[0].id);
    expect(`${JSON.stringify([record, send.outcomes])}${Buffer.from(record.idemData)}`).not.toContain(
      'secret',
    );
  });

  test('the function may be renamed between tries, but namespaces are apart', async () => {
    const event = restEvent();
    await protect()(event, { functionName: 'old' });
    expect(gist(await protect()(event, { functionName: 'new' }))).toBe('201 replayed');
    const other = protect({ namespace: 'other' });
    expect(gist(await other(event))).toBe('201');
    expect(other.outcomes[0].id).toMatch(/^other\/[\w-]{43}$/);
  });
});
