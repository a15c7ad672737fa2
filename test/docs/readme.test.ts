import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { useAws } from '../support/aws.ts';
import { TARBALL } from './tutorials/follow.ts';

useAws();
// Inside the project, so that the built package is found by its name.
mkdirSync('.local', { recursive: true });
const cwd = mkdtempSync(join(process.cwd(), '.local', 'readme-'));
afterAll(() => rmSync(cwd, { recursive: true }));

const readme = readFileSync('README.md', 'utf8');
const APP = 'let sales = 0; export const saveSale = async (sale) => ({ ...sale, id: ++sales });';
const SEND_TWICE = `import { testContext, testEvent } from 'idempotency-layer/testing';
  import { handler } from './handler.js';
  const send = () => handler(testEvent({ key: 'k', body: { amount: 500 } }), testContext());
  console.log(JSON.stringify([await send(), await send()]));`;

test("the README's handler runs as pasted, on the built package, and replays", async () => {
  writeFileSync(join(cwd, 'handler.js'), /```js\n(.*?)```/s.exec(readme)[1]);
  writeFileSync(join(cwd, 'app.js'), APP);
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['--input-type=module', '--eval', SEND_TWICE],
    { cwd, env: process.env },
  );
  const first = { statusCode: 201, body: '{"amount":500,"id":1}' };
  expect(JSON.parse(stdout)).toEqual([first, { ...first, headers: { 'Idempotent-Replayed': 'true' } }]);
});

test('the README names the tarball of this version', () => {
  expect(readme).toContain(TARBALL);
});
