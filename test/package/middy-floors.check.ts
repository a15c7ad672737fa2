import { passedWith } from './support/other-versions.ts';
import { floorsOf, MINUTES } from './support/project.ts';

import.meta.jest.setTimeout(10 * MINUTES);

const SUITES = ['test/adapters/lambda/', 'test/http/mode.test.ts', 'test/adapters/every-adapter.test.ts'];
/** The names under which the suites import each major version. */
const ALIASES = { 4: 'middy4', 5: 'middy5', 6: 'middy6', 7: '@middy/core' };

test.each(floorsOf('@middy/core'))('Middy %s passes its tests', async (floor) => {
  const major = Number.parseInt(floor, 10);
  // The first releases of Middy 4 never cancel their timer, which would keep Jest alive for minutes.
  const chosen = [...SUITES, '--forceExit', '--testNamePattern', `^Middy ${major}`];
  expect(await passedWith([`${ALIASES[major]}@npm:@middy/core@${floor}`], chosen)).toBeGreaterThan(80);
});
