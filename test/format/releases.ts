import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';

/** The lite entry point of the release at `commit`, once the tests have begun. */
export function useRelease(commit) {
  const released = {};
  let directory;
  beforeAll(async () => {
    // Inside the checkout, so that its imports find node_modules.
    mkdirSync('.local', { recursive: true });
    directory = mkdtempSync(resolve('.local/release-'));
    execFileSync('tar', ['-x', '-C', directory], {
      input: execFileSync('git', ['archive', commit, 'src'], { maxBuffer: Infinity }),
    });
    Object.assign(released, await import(`${directory}/src/lite.ts`));
  });
  afterAll(() => rmSync(directory, { recursive: true }));
  return released;
}
