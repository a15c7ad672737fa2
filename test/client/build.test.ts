import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';

const run = promisify(execFile);

test('the client is under 8.5 KB minified', async () => {
  const { outputFiles } = await build({ entryPoints: ['dist/client.js'], minify: true, write: false });
  expect(outputFiles[0].contents.length).toBeLessThan(8500);
});

test.each(['dist/client.js', 'dist/client.cjs'])(
  '%s loads nothing, and names nothing of Node',
  async (file) => {
    const { outputFiles } = await build({ entryPoints: [file], minify: true, write: false });
    expect(outputFiles[0].text).not.toMatch(/\b(import|require|process|Buffer|global)\b|node:/);
    expect(await readFile(file, 'utf8')).toContain('idempotentFetch');
  },
);

test.each([
  ['the DOM lib', 'esm', { lib: ['es2020', 'dom'], types: [] }, 'localStorage'],
  [
    "Node's types",
    'cjs',
    { lib: ['es2022'], types: ['node'] },
    '{ getItem: () => null, setItem() {}, removeItem() {} }',
  ],
])('its types need only %s', async (_, format, environment, storage) => {
  const folder = await mkdtemp(join(tmpdir(), 'idempotency-types-'));
  const compilerOptions = {
    ...environment,
    ...{ strict: true, exactOptionalPropertyTypes: true, noEmit: true, module: 'nodenext' },
    typeRoots: [resolve('node_modules/@types')],
    paths: { 'idempotency-layer/client': [resolve(`dist/types/${format}/src/client.d.ts`)] },
  };
  await writeFile(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  await writeFile(
    join(folder, 'use.mts'),
    `import { idempotentFetch, OutcomeUnknown, resumeFetch } from 'idempotency-layer/client';
    export const resumed: Promise<Response | undefined> = resumeFetch({}, { storage: ${storage}, name: 'pay' });
    // @ts-expect-error There is nothing to resume without storage.
    resumeFetch({}, { name: 'pay' });
    export const answer: Promise<Response> = idempotentFetch(
      new Request('/sales'), { body: new FormData() }, { storage: ${storage}, name: 'pay', fetch },
    ).catch((error: unknown) => {
      if (!(error instanceof OutcomeUnknown) || error.response?.status !== 401) throw error;
      // @ts-expect-error A retry cannot change the request.
      error.retry({ body: '' });
      // @ts-expect-error There is no such reason.
      error.reason === 'timeout';
      return error.retry({ headers: { Authorization: error.key } });
    });`,
  );
  const result = await run(process.execPath, ['node_modules/typescript/bin/tsc', '--project', folder])
    .catch((error) => error)
    .finally(() => rm(folder, { recursive: true }));
  expect([result.stdout, result.code]).toEqual(['', undefined]);
});
