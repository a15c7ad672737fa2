// A team's unit tests of a handler that is built at module level, from the tarball and under each test runner.
import { createServer } from 'node:http';
import { listen } from '../../sample/local/http.ts';
import { install, MINUTES, newProject, newTarball, run } from './support/project.ts';

import.meta.jest.setTimeout(10 * MINUTES);

const HANDLER = {
  imports: { 'idempotency-layer': '{ withIdempotency, job }' },
  code: `let sales = 0;
    const mail = job('mail', () => 'sent');
    const handler = withIdempotency(async (event, { idempotency }) => {
      await idempotency.start(mail, {});
      return { statusCode: 201, body: String(++sales) };
    });`,
};

const TESTS = {
  imports: {
    'node:assert': 'assert',
    '@aws-sdk/client-dynamodb': '{ DynamoDBClient, PutItemCommand }',
    'aws-sdk-client-mock': '{ mockClient }',
    'idempotency-layer/testing': '{ testContext, testEvent, useMemoryStore }',
  },
  code: `const post = () => handler(testEvent({ key: 'k' }), testContext());
    test('a repeat is replayed, until there is a new store', async () => {
      useMemoryStore();
      const [first, repeat] = [await post(), await post()];
      const store = useMemoryStore();
      assert.deepEqual([first.body, repeat.body, (await post()).body], ['1', '1', '2']);
      store.restore();
    });
    test('the mock of the SDK gets the calls', async () => {
      const dynamodb = mockClient(DynamoDBClient);
      assert.equal((await post()).statusCode, 201);
      assert.ok(dynamodb.commandCalls(PutItemCommand).length >= 2);
      dynamodb.restore();
    });
    test('without either, the table is called', async () => {
      const table = process.env.AWS_ENDPOINT_URL_DYNAMODB;
      const requests = async () => Number(await (await fetch(table + '/count')).text());
      assert.equal(await requests(), 0);
      assert.equal((await post()).statusCode, 201);
      assert.ok((await requests()) >= 2);
    });`,
};

function source({ imports, code }, isModule, moreImports) {
  const lines = Object.entries({ ...imports, ...moreImports }).map(([from, names]) =>
    isModule ? `import ${names} from '${from}';` : `const ${names} = require('${from}');`,
  );
  return [...lines, code].join('\n');
}

const testFile = (extension, runner) =>
  source(TESTS, extension === 'mjs', { [`./handler.${extension}`]: '{ handler }', [runner]: '{ test }' });

let project;
let aws;
let requests;

beforeAll(async () => {
  project = await newProject({
    'package.json': { private: true, jest: { transform: {}, testMatch: ['**/jest.test.?js'] } },
    'handler.mjs': `${source(HANDLER, true)}\nexport { handler };`,
    'handler.cjs': `${source(HANDLER, false)}\nmodule.exports = { handler };`,
    'jest.test.cjs': testFile('cjs', '@jest/globals'),
    'jest.test.mjs': testFile('mjs', '@jest/globals'),
    'vitest.test.mjs': testFile('mjs', 'vitest'),
    'node.test.mjs': testFile('mjs', 'node:test'),
    'node.test.cjs': testFile('cjs', 'node:test'),
  });
  await install(project, (await newTarball()).path, 'jest', 'vitest', 'aws-sdk-client-mock');
  aws = await listen(
    createServer(({ url }, response) => {
      if (url === '/count') return response.end(String(requests));
      requests += 1;
      response.writeHead(url.endsWith('/invocations') ? 202 : 200).end('{}');
    }),
  );
  Object.assign(process.env, {
    AWS_ENDPOINT_URL_DYNAMODB: aws.url,
    AWS_ENDPOINT_URL_LAMBDA: aws.url,
    IDEMPOTENCY_TABLE: 'idempotency',
    IDEMPOTENCY_FINISHER: 'finisher',
  });
  // Each runner is to say for itself that this is a test.
  delete process.env.NODE_ENV;
});
afterAll(() => aws.close());

const JEST = 'node_modules/jest/bin/jest.js';

test.each([
  ['jest, CommonJS', [JEST, 'jest.test.cjs']],
  ['jest, ES modules', ['--experimental-vm-modules', JEST, 'jest.test.mjs']],
  ['vitest', ['node_modules/vitest/vitest.mjs', 'run', 'vitest.test.mjs']],
  ['node --test', ['--test', 'node.test.mjs']],
  ['node --test, CommonJS', ['--test', 'node.test.cjs']],
  ['node --test, in one process', ['--test', '--test-isolation=none', 'node.test.mjs']],
])('%s passes, and only its last test reaches the network', async (_runner, args) => {
  requests = 0;
  await run(project, process.execPath, ...args);
  expect(requests).toBeGreaterThan(0);
});
