import { readFileSync } from 'node:fs';
import { withIdempotency } from 'idempotency-layer';
import { testContext, testEvent } from 'idempotency-layer/testing';
import { useAws } from '../support/aws.ts';

const aws = useAws();

async function writesFor(steps, options) {
  const handler = withIdempotency(async (_event, { idempotency: { step } }) => {
    for (let place = 0; place < steps; place++) await step(`step ${place}`, (key) => key, options);
    return { statusCode: 201 };
  });
  aws.dynamodb.calls = [];
  await handler(testEvent({ key: crypto.randomUUID() }), testContext());
  return aws.dynamodb.calls.length;
}

test.each([1, 3, 10])('the page on cost has the writes that %i steps make', async (steps) => {
  const [plain, recovered] = [await writesFor(steps, {}), await writesFor(steps, { recover: (key) => key })];
  const row = new RegExp(`^\\| ${steps} \\| \\d+ \\| ${plain} \\| ${recovered} \\|$`, 'm');
  expect(readFileSync('docs/performance.md', 'utf8')).toMatch(row);
});
