import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { cp, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

export const MINUTES = 60_000;
const CHECKOUT = process.cwd();
const directories = [];

afterAll(() => Promise.all(directories.map((directory) => rm(directory, { recursive: true }))), 2 * MINUTES);

/** A user's shell: without what `npm run` added for this checkout, its Node included, and with no way to AWS. */
export function userEnvironment() {
  const inherited = Object.entries(process.env).filter(
    ([name]) =>
      !/^(npm_(package|lifecycle|config_local_prefix|node_execpath)|NODE$|NODE_ENV$|JEST_)/.test(name),
  );
  return {
    ...Object.fromEntries(inherited),
    PATH: process.env.PATH.split(delimiter)
      .filter((entry) => !entry.startsWith(CHECKOUT))
      .join(delimiter),
    AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    CDK_DISABLE_VERSION_CHECK: 'true',
    NEXT_TELEMETRY_DISABLED: '1',
    NEXT_IGNORE_INCORRECT_LOCKFILE: '1',
    SCARF_ANALYTICS: 'false',
  };
}

/** Resolves to the standard output, or rejects with all the output. */
export function run(cwd, command, ...args) {
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd, env: userEnvironment(), maxBuffer: 2 ** 26 }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

/** A directory outside the checkout, which lasts until the test file ends. `files` holds text or JSON. */
export async function newProject(files = {}) {
  const directory = await mkdtemp(join(tmpdir(), 'idempotency-project-'));
  directories.push(directory);
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(directory, name)), { recursive: true });
    await writeFile(join(directory, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return directory;
}

export const install = (project, ...packages) =>
  run(project, 'npm', 'install', '--no-audit', '--no-fund', ...packages);

export const { peerDependencies: PEERS } = JSON.parse(readFileSync('package.json', 'utf8'));

/** The oldest version that a peer's range allows, for each major version in it. */
export const floorsOf = (peer) => PEERS[peer].match(/\d+\.\d+\.\d+/g);

/** What a fresh clone would hold if the working tree were committed. */
export async function newClone() {
  const clone = await newProject();
  const listed = await run(CHECKOUT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of listed.split('\0')) if (existsSync(file)) await cp(file, join(clone, file));
  return clone;
}

/** Packs the build that the test run began with. */
export async function newTarball() {
  const directory = await newProject();
  const packed = await run(
    CHECKOUT,
    'npm',
    'pack',
    '--json',
    '--ignore-scripts',
    '--pack-destination',
    directory,
  );
  const [{ filename, files }] = Object.values(JSON.parse(packed));
  return { path: join(directory, filename), files: files.map(({ path }) => path) };
}
