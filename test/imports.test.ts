import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const RELATIVE_IMPORT = /\b(?:from |import |import\()'(\.[^']+)'/g;

/** Imports of types count too. */
const imports = new Map(
  globSync('{src,sample,lib,bin,bench,scripts}/**/*.ts').map((file) => [
    file,
    Array.from(readFileSync(file, 'utf8').matchAll(RELATIVE_IMPORT), ([, path]) => join(dirname(file), path)),
  ]),
);
const importsOf = (folder) =>
  [...imports].flatMap(([file, imported]) => (file.startsWith(`${folder}/`) ? imported : []));
const layerOf = (file) => file.split('/')[1];

test.each([
  ['core', ['core']],
  ['http', ['core', 'http']],
  ['stores', ['core', 'stores']],
  ['adapters', ['adapters', 'core', 'http', 'stores']],
])('%s imports only from %j', (layer, allowed) => {
  const used = new Set(importsOf(`src/${layer}`).map(layerOf));
  expect([...used].sort()).toEqual(allowed);
});

const ROOMS = ['base', 'record', 'call', 'lock', 'steps', 'attempt', 'jobs'];
const roomOf = (file) => file.split('/')[2];

test('every file of the core is in a room', () => {
  const files = [...imports.keys()].filter((file) => layerOf(file) === 'core');
  expect([...new Set(files.map(roomOf))].sort()).toEqual(ROOMS.toSorted());
});

test.each(ROOMS)('the room %s imports from no room that comes after it', (room) => {
  const later = ROOMS.slice(ROOMS.indexOf(room) + 1);
  expect(importsOf(`src/core/${room}`).filter((file) => later.includes(roomOf(file)))).toEqual([]);
});

test('src imports nothing of the sample, the benchmarks, the build or the tests', () => {
  expect(importsOf('src').filter((file) => /^(sample|lib\/sample|bench|scripts|test)\//.test(file))).toEqual(
    [],
  );
});

function circlesIn(graph) {
  const circles = [];
  const visited = new Set();
  function visit(file, path) {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(' → '));
    if (visited.has(file)) return;
    visited.add(file);
    for (const next of new Set(graph.get(file))) visit(next, [...path, file]);
  }
  for (const file of graph.keys()) visit(file, []);
  return circles;
}

test('a circle is found, and two ways to one file are none', () => {
  const graph = { a: ['b', 'c'], b: ['d'], c: ['d', 'e'], e: ['c'] };
  expect(circlesIn(new Map(Object.entries(graph)))).toEqual(['c → e → c']);
});

test('no imports form a circle', () => {
  expect(circlesIn(imports)).toEqual([]);
});
