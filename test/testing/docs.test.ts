import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { blocksOf } from '../docs/tutorials/follow.ts';

const page = readFileSync('docs/testing.md', 'utf8');
const [unitTest, code] = Array.from(page.matchAll(/```js\n\/\/ \S+\n(.*?)```/gs), ([, text]) => text);
const name = 'example.test.mjs';
// Inside the project, so that the built package is found by its name.
mkdirSync('.local', { recursive: true });
const cwd = mkdtempSync(join(process.cwd(), '.local', 'testing-'));
afterAll(() => rmSync(cwd, { recursive: true }));

function run(text) {
  writeFileSync(join(cwd, name), text);
  const options = { cwd, encoding: 'utf8', env: process.env };
  return spawnSync(process.execPath, ['--no-warnings', '--test-reporter=tap', name], options);
}

test("the unit test passes on the first tutorial's route", () => {
  const route = blocksOf('protect-a-route').find(({ lead }) => lead.includes('`sales.mjs`'));
  writeFileSync(join(cwd, 'sales.mjs'), route.code);
  expect(run(unitTest)).toMatchObject({ status: 0, stdout: expect.stringContaining('# pass 1'), stderr: '' });
});

test.each([
  ['as pasted', code],
  ["under Node's fake timers", code.replace('async () => {', 'async (t) => { t.mock.timers.enable();')],
])('the test passes %s, and logs nothing', (_, text) => {
  expect(run(text)).toMatchObject({ status: 0, stdout: expect.stringContaining('# pass 1'), stderr: '' });
});

test('without the key, it says what the page says', () => {
  const [, message] = /```text\n(.*)\n/.exec(page);
  expect(run(code.replace('provider.charge(amount, key)', 'provider.charge(amount)'))).toMatchObject({
    status: 1,
    stdout: expect.stringContaining(message),
  });
});
