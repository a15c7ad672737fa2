import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { type BuildOptions, build } from 'esbuild';
import type { Table } from './table.ts';
import type { Order, Sample } from './worker.ts';

/** The name of a file in `contenders`. */
export type Contender =
  | (typeof PAIR)[number]
  | 'floor'
  | `cold/${(typeof PAIR)[number] | 'lite'}`
  | 'finisher'
  | 'jobs'
  | 'our-make-idempotent'
  | 'unwrapped'
  | `apps/${'bare' | 'bare-nest' | 'ours' | 'on-dynamodb' | 'nest' | 'node-idempotency' | 'express-idempotency'}`;

/** Once loaded, lite runs the same code as the default entry point. */
export const PAIR = ['powertools', 'default'] as const;
export const WITH_FLOOR = [...PAIR, 'floor'] as const;

/** Every call of a row with large steps logs this. */
const EXPECTED_WARNING = 'saved steps have passed 16 KB';

export interface Process<Asked, Answered> {
  ask(order: Asked): Promise<Answered>;
  /** The next text that the process logs. */
  logged(): Promise<string>;
  stop(): void;
}

export interface Rig {
  readonly directory: string;
  readonly environment: Record<string, string>;
  readonly table: Table;
  /** Scales every count of calls: below 1 for a trial, above 1 for steadier figures. */
  readonly effort: number;
}

/** As a team would ship each: one minified ES module. */
export async function bundle(
  { directory }: Rig,
  contenders: readonly Contender[],
  options: BuildOptions = {},
): Promise<void> {
  const common: BuildOptions = {
    absWorkingDir: import.meta.dirname,
    outdir: directory,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    mainFields: ['module', 'main'],
    // Nest loads these only for features that the benchmark does not use.
    external: ['@nestjs/microservices', '@nestjs/websockets'],
    // Without the project's path mapping, the package's name resolves to its build.
    tsconfigRaw: {},
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  };
  const entryPoints = [...new Set(contenders)].map((name) => ({ in: `contenders/${name}.ts`, out: name }));
  // Apart, so that the worker loads no file of a split bundle before the clock starts.
  await Promise.all([
    build({ ...common, entryPoints: ['worker.ts'] }),
    build({ ...common, entryPoints, ...options }),
  ]);
}

export function startWorker(rig: Rig, contender: Contender, execArgv?: string[]): Process<Order, Sample> {
  return startProcess(rig, ['worker', contender], execArgv);
}

/** Runs the first of these bundles, and passes it the paths of the others. */
export function startProcess<Asked extends object, Answered>(
  { directory, environment }: Rig,
  bundles: readonly string[],
  execArgv: string[] = [],
): Process<Asked, Answered> {
  const [main = '', ...others] = bundles.map((name) => join(directory, `${name}.mjs`));
  const child = fork(main, others, {
    env: environment,
    execArgv,
    serialization: 'advanced',
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  createInterface(child.stderr as Readable).on('line', (line) => {
    if (!line.includes(EXPECTED_WARNING)) console.error(line);
  });
  const log = (child.stdout as Readable).resume();
  const exited = once(child, 'exit').then(() => undefined);
  return {
    async ask(order) {
      child.send(order);
      const reply = await Promise.race([once(child, 'message'), exited]);
      if (!reply) throw new Error(`The ${bundles.at(-1)} process ended.`);
      return reply[0] as Answered;
    },
    logged: async () => String((await once(log, 'data'))[0]),
    stop: () => child.kill(),
  };
}
