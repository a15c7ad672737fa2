import { isBuiltin } from 'node:module';
import { type BuildOptions, build, type Plugin } from 'esbuild';

export type Format = keyof typeof EXTENSIONS;

export const EXTENSIONS = { esm: '.js', cjs: '.cjs' } as const;
export const FORMATS = ['esm', 'cjs'] as const;

/** The entry points that a function imports, by the name of their bundle. */
export const RUNTIME_ENTRIES = Object.fromEntries(
  ['index', 'lite', 'powertools', 'testing', 'hono', 'express', 'fastify', 'nest', 'fetch', 'client'].map(
    (name) => [name, `src/${name}.ts`],
  ),
);

/** Dependencies and peers. Whatever else is imported goes into the bundle. */
const EXTERNAL = [
  '@aws-sdk/client-*',
  '@aws-lambda-powertools/*',
  '@aws/durable-execution-sdk-js',
  '@nestjs/*',
  'rxjs',
  'aws-cdk-lib',
  'constructs',
];

const FORMAT_OPTIONS: Record<Format, BuildOptions> = {
  esm: {},
  // `import()` becomes a late `require`, which also works under Jest and searches NODE_PATH.
  cjs: { supported: { 'dynamic-import': false }, define: { 'import.meta.dirname': '__dirname' } },
};

/**
 * Node's modules are fetched when the code that uses them first runs. An `import` would load them at every cold
 * start, with all that they load on demand, and bundled CommonJS has no `require` in an ES module.
 */
const builtins: Plugin = {
  name: 'builtins',
  setup(bundler) {
    // Without side effects, so that an unused import goes.
    bundler.onResolve({ filter: /^[^.]/ }, ({ path, kind }) => {
      const namespace = kind === 'import-statement' ? 'builtin-members' : 'builtin';
      return isBuiltin(path) ? { path, namespace, sideEffects: false } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule('${path}');`,
    }));
    bundler.onLoad({ filter: /./, namespace: 'builtin-members' }, ({ path }) => ({
      contents: membersOf(path),
    }));
  },
};

/** Each member apart, so that only those in use are read. Reading all of `node:util` loads worker threads too. */
function membersOf(path: string): string {
  const builtin = `process.getBuiltinModule('${path}')`;
  const members = Object.keys(process.getBuiltinModule(path) ?? {}).map(
    (name) =>
      `const ${name}_ = /* @__PURE__ */ (() => ${builtin}.${name})(); export { ${name}_ as ${name} };`,
  );
  return [`export default /* @__PURE__ */ ${builtin};`, ...members].join('\n');
}

/** Writes each entry point as one file, and returns the source files whose code went in. */
export async function bundle(format: Format, options: BuildOptions): Promise<string[]> {
  const { metafile } = await build({
    format,
    bundle: true,
    platform: 'node',
    target: 'node22',
    mainFields: ['module', 'main'],
    external: EXTERNAL,
    outExtension: { '.js': EXTENSIONS[format] },
    ...FORMAT_OPTIONS[format],
    ...options,
    plugins: [builtins, ...(options.plugins ?? [])],
    metafile: true,
  });
  return Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
}
