import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { newTarball } from './support/project.ts';

/** Inline links and images, and the definitions of reference links, without their anchors. */
function linkedPaths(page) {
  const prose = readFileSync(page, 'utf8').replace(/^```.*?^```$|`[^`\n]*`/gms, '');
  return Array.from(prose.matchAll(/(?:\]\(|^\[.+\]: )(?![a-z]+:)([^\s)#]+)/gm), ([, path]) =>
    join(dirname(page), path).replace(/\/$/, ''),
  );
}

test('every relative link in the packed pages leads to a packed file or folder', async () => {
  const { files } = await newTarball();
  const isPacked = (path) => files.some((file) => file === path || file.startsWith(`${path}/`));
  const links = files
    .filter((file) => file.endsWith('.md'))
    .flatMap((page) => linkedPaths(page).map((path) => ({ page, path })));
  expect(links).toContainEqual({ page: 'README.md', path: 'docs/reference/options.md' });
  expect(links.filter(({ path }) => !isPacked(path))).toEqual([]);
});
