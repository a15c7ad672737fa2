import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import * as layer from 'idempotency-layer';
import { testContext } from 'idempotency-layer/testing';
import { gist } from '../../support/harness.ts';

// Inside the project, so that its packages are found.
mkdirSync('.local', { recursive: true });
const directory = mkdtempSync(join(process.cwd(), '.local', 'recipes-'));
afterAll(() => rmSync(directory, { recursive: true }));

/** The first block in `language` under a heading of a page in docs/. Without a heading, the page's first. */
export function blockOf(page, heading, language = 'js') {
  const text = readFileSync(new URL(`../../../docs/${page}.md`, import.meta.url), 'utf8');
  const [section] = heading ? text.split(`## ${heading}\n`)[1].split('\n## ') : [text];
  return section.split(`\`\`\`${language}\n`)[1].split('```')[0];
}

/** Imports `code`. `modules` gives the exports of what it imports, by specifier. */
export function load(code, modules = {}) {
  const folder = mkdtempSync(join(directory, 'recipe-'));
  globalThis.recipeModules = modules;
  let linked = code;
  for (const [place, [specifier, members]] of Object.entries(modules).entries()) {
    const source = `export const { ${Object.keys(members)} } = globalThis.recipeModules['${specifier}'];`;
    writeFileSync(join(folder, `${place}.js`), source);
    linked = linked.replace(`from '${specifier}'`, `from './${place}.js'`);
  }
  writeFileSync(join(folder, 'recipe.js'), linked);
  return import(join(folder, 'recipe.js'));
}

/** Loads a recipe with `app` as its `./app.js`. A `store` takes the place of the environment's table. */
export async function loadRecipe(code, { app, store, modules }) {
  const onStore = {
    idempotency: (options) => layer.idempotency({ ...options, store }),
    withIdempotency: (handler, options) => layer.withIdempotency(handler, { ...options, store }),
    job: layer.job,
    jobStatus: (job) => layer.jobStatus(job, { store }),
    finisher: (jobs) => layer.finisher(jobs, { store }),
    once: (name, work, options) => layer.once(name, work, { ...options, store }),
  };
  const exported = await load(code, {
    './app.js': app,
    ...(store && { 'idempotency-layer': onStore }),
    ...modules,
  });
  return { ...exported, send: (event) => exported.handler(structuredClone(event), testContext()) };
}

export const recipe = (page, heading, given) => loadRecipe(blockOf(page, heading), given);

const AsyncFunction = (async () => {}).constructor;

/** Runs a block that is part of a function's body, with the properties of `given` as its variables. */
export const runFragment = (code, given) =>
  new AsyncFunction(...Object.keys(given), code)(...Object.values(given));

export async function gistsOf(send, ...events) {
  const gists = [];
  for (const event of events) gists.push(gist(await send(event)));
  return gists;
}

/** A provider that honours keys, and refuses one that comes again with other input. `made` is what it did. */
export function keyedProvider(members = {}) {
  const byKey = new Map();
  const made = [];
  async function call(input, { idempotencyKey = randomUUID() } = {}) {
    if (!byKey.has(idempotencyKey)) {
      made.push({ id: randomUUID(), input, idempotencyKey, ...members });
      byKey.set(idempotencyKey, made.at(-1));
    }
    const first = byKey.get(idempotencyKey);
    if (JSON.stringify(first.input) !== JSON.stringify(input)) throw new Error('The key has other input.');
    return first;
  }
  const find = async (key) => made.find(({ idempotencyKey }) => idempotencyKey === key);
  return { made, call: jest.fn(call), find, forgetKeys: () => byKey.clear() };
}

/** A provider that acts on every call, but can be asked about a label. */
export function searchableProvider(labelName) {
  const made = [];
  async function call(input, options) {
    made.push({ id: randomUUID(), input, label: options?.[labelName] });
    return made.at(-1);
  }
  return { made, call: jest.fn(call), find: async (wanted) => made.find(({ label }) => label === wanted) };
}

/** The next call of a provider's takes effect, and then throws. */
export function loseNextReply({ call }) {
  const act = call.getMockImplementation();
  call.mockImplementationOnce(async (...given) => {
    await act(...given);
    throw new Error('reply lost');
  });
}

export const itemsIn = (store, table) =>
  store.writes.filter(({ Put }) => Put.TableName === table).map(({ Put }) => Put.Item);
