// The calls behind records.json. Nothing in this folder may change: tables hold such records.
export const OPTIONS = {
  encryptionSecrets: ['format-4-0123456789abcdefghijklmnopqrstuvwxyz'],
  overflowBytes: 100,
};

const request = (key) => ({
  httpMethod: 'POST',
  path: '/sales',
  headers: { 'Idempotency-Key': key, Host: 'api.example.com' },
  body: '{"amount":1}',
  requestContext: { apiId: 'api', stage: 'prod', authorizer: { claims: { sub: 'ann', org_id: 'first' } } },
});

/** Each request, and what it was answered with. The response of `LARGE` is `OBJECT`. */
export const ANSWERED = {
  SMALL: [request('small'), { statusCode: 201, body: '{"id":1}' }],
  LARGE: [request('large'), { statusCode: 201, body: 'compressible '.repeat(100) }],
};
/** Given to `once('bill', …, { key: () => 'format-4' })`, which returned `{ paid: true }`. */
export const MESSAGE = { eventSource: 'aws:sqs', messageId: '1', body: '{"total":10}' };
/** The input of `JOB`, the job "book" that "ann" started. Its step "seat" gave "1A", and "charge" threw. */
export const TRIP = { flight: 'F1' };
