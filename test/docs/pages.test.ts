import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { jest } from '@jest/globals';
import { idempotency as express } from '../../src/express.ts';
import { idempotency as hono } from '../../src/hono.ts';
import { problems } from '../../src/http/problem.ts';
import { finisher, idempotency, job, once } from '../../src/index.ts';
import { makeIdempotent } from '../../src/powertools.ts';
import { memoryStore } from '../../src/testing.ts';

const MANUAL = globSync('docs/**/*.md');
const PAGES = [...MANUAL, ...globSync('{.,sample,bench/*}/*.md')];

const proseOf = (page) => readFileSync(page, 'utf8').replace(/^ *```.*?^ *```$/gms, '');

/** As GitHub makes them. */
const anchorsOf = (page) =>
  Array.from(proseOf(page).matchAll(/^#+ (.*)$/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksIn = (page) => Array.from(proseOf(page).matchAll(/\]\((?!https?:)([^)]+)\)/g), ([, link]) => link);

function resolves(page, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(target) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

test.each(PAGES)('every relative link in %s resolves', (page) => {
  expect(linksIn(page).filter((link) => !resolves(page, link))).toEqual([]);
});

test.each(MANUAL)('the README links to %s', (page) => {
  expect(proseOf('README.md')).toContain(`](${page})`);
});

// A page that is not in the tarball is named and not linked, since the link would lead nowhere once installed.
test.each(PAGES.filter((page) => page !== 'README.md'))('another page leads to %s', (page) => {
  const targets = PAGES.filter((other) => other !== page).flatMap((other) => [
    ...linksIn(other).map((link) => join(dirname(other), link.split('#')[0])),
    ...(proseOf(other).match(/(?<=`)[\w/]+\.md(?=`)/g) ?? []),
  ]);
  expect(targets).toContain(page);
});

test.each(['README.md', 'docs/tutorials/protect-a-route.md', 'docs/rolling-out.md'])(
  'a reader with a plain route meets no step in %s',
  (page) => {
    const [text] = readFileSync(page, 'utf8').split('\n## Docs\n');
    expect(text.match(/.*(?<!upgrade )\bsteps?\b.*/gi)).toBeNull();
  },
);

// The changelog gains a section with each version.
test.each(PAGES.filter((page) => page !== 'CHANGELOG.md'))('%s has at most 2,000 words', (page) => {
  expect(readFileSync(page, 'utf8').match(/\S*\w\S*/g).length).toBeLessThanOrEqual(2000);
});

/** The error for an unknown option lists the known ones. */
function optionsOf(construct) {
  try {
    construct({ unknown: true, key: String });
  } catch (error) {
    return /The options are: (.*)\./.exec(error.message)[1].split(', ');
  }
}

/** The names in the first column of the first table under a heading. */
function namesUnder(page, heading) {
  const [, section] = readFileSync(`docs/reference/${page}.md`, 'utf8').split(`\n## ${heading}\n`);
  const [table] = /^\|.*(?:\n\|.*)*/m.exec(section);
  return new Set(
    table
      .split('\n')
      .slice(1)
      .flatMap((row) => row.split('|')[1].match(/(?<=`)\w+(?=`)/g) ?? []),
  );
}

test('the tables of options have each that a route takes, and no other', () => {
  const documented = namesUnder('options', 'HTTP options').union(namesUnder('options', 'Shared options'));
  expect(documented).toEqual(new Set([idempotency, hono, express].flatMap(optionsOf)));
});

test.each([
  ['once', (options) => once('name', String, options)],
  ['makeIdempotent', (options) => makeIdempotent(String, options)],
])('the reference names each option of %s', (_name, construct) => {
  const page = proseOf('docs/reference/options.md');
  // That one is known only so that its error can say what to pass instead.
  const accepted = optionsOf(construct).filter((name) => name !== 'persistenceStore');
  expect(accepted.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});

/** The names that `pattern` finds in a declaration of the source, since a type cannot be listed at run time. */
function namesIn(file, start, pattern) {
  const source = readFileSync(`src/core/${file}.ts`, 'utf8').replace(/\/\*\*.*?\*\/\n/gs, '');
  const [declaration] = source.slice(source.indexOf(start)).split('\n\n');
  return declaration.match(pattern);
}

const QUOTED = /(?<=')\w+(?=')/g;
const PROPERTIES = /(?<=readonly )\w+(?=\??:)/g;

test.each([
  // The command line saves `step_skipped` as a step's error, so the type does not list it.
  ['errors', 'Error codes', [...namesIn('base/error', 'type IdempotencyErrorCode', QUOTED), 'step_skipped']],
  ['errors', 'Outcomes', namesIn('call/outcome', 'type Outcome', PROPERTIES)],
  [
    'context',
    '`step(name, work, options?)`',
    namesIn('steps/step-options', 'interface OptionsFor', PROPERTIES),
  ],
])('the table in %s.md under %s has each name in the source, and no other', (page, heading, names) => {
  expect(namesUnder(page, heading)).toEqual(new Set(names));
});

test('the table of metrics has each that a call or the finisher writes, and no other', async () => {
  const write = jest.spyOn(process.stdout, 'write').mockImplementation(() => true);
  const options = { store: memoryStore(), metrics: true };
  await once('name', String, { ...options, key: String })('input');
  await finisher([job('name', String)], options)();
  const metrics = write.mock.calls.flatMap(([line]) => JSON.parse(line)._aws.CloudWatchMetrics[0].Metrics);
  write.mockRestore();
  expect(namesUnder('errors', 'Metrics')).toEqual(new Set(metrics.map(({ Name }) => Name)));
});

test.each(Object.values(problems).map((make) => make('')))(
  'the reference of HTTP has $status $code',
  ({ status, code }) => {
    expect(proseOf('docs/reference/http.md')).toContain(`| ${status} \`${code}\` |`);
  },
);
