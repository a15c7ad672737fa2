import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { blocksOf } from '../docs/tutorials/follow.ts';

const page = readFileSync('docs/testing.md', 'utf8');
const [unitTest] = /\/\/ sales\.test\.mjs\n.*?(?=```)/s.exec(page);
const [crashing] = /^test\(.*crashTest.*/m.exec(page);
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

/** The last version of a file that a tutorial has its reader save. */
const fileOf = (tutorial, file) =>
  blocksOf(tutorial).findLast(({ lead, language }) => language === 'js' && lead.includes(`\`${file}\``)).code;
const save = (tutorial, file) => writeFileSync(join(cwd, file), fileOf(tutorial, file));
const PASSED = { status: 0, stdout: expect.stringContaining('# pass 1'), stderr: '' };

test("the unit test passes on the first tutorial's route", () => {
  save('protect-a-route', 'sales.mjs');
  expect(run(unitTest)).toMatchObject(PASSED);
});

describe("the crash test, on the second tutorial's scenario", () => {
  const [scenario] = fileOf('survive-a-crash', 'crash.mjs').split('await crashTest');
  const code = `import { test } from 'node:test';\n${scenario}${crashing}`;
  beforeEach(() => {
    for (const file of ['provider.mjs', 'checkout.mjs']) save('survive-a-crash', file);
  });

  test.each([
    ['as pasted', code],
    [
      "under Node's fake timers",
      code.replace('() => crashTest', '(t) => t.mock.timers.enable() ?? crashTest'),
    ],
  ])('passes %s, and logs nothing', (_, text) => {
    expect(run(text)).toMatchObject(PASSED);
  });

  test('fails without the step key', () => {
    const keyless = fileOf('survive-a-crash', 'checkout.mjs').replace('idempotencyKey: key', '');
    writeFileSync(join(cwd, 'checkout.mjs'), keyless);
    expect(run(code)).toMatchObject({ status: 1, stdout: expect.stringContaining('charges: 2') });
  });
});
