import { parseArgs } from 'node:util';
import { check } from './check.ts';
import { type Command, type FlagValues, helpOf, optionsOf } from './command.ts';
import { inspect } from './inspect.ts';
import { manifest } from './manifest.ts';
import { Output, printable, type Streams } from './output.ts';
import { release } from './release.ts';
import { retry } from './retry.ts';
import { unfinished } from './unfinished.ts';

const COMMANDS = new Map<string, Command>([
  ['inspect', inspect],
  ['unfinished', unfinished],
  ['retry', retry],
  ['release', release],
  ['check', check],
]);

const USAGE = `Usage: idempotency-layer COMMAND [options]

${[...COMMANDS].map(([name, { summary }]) => `  ${name.padEnd(12)}${summary}`).join('\n')}

Every command takes --help and --json, and exits with code 1 if it fails. --version prints the
package's version. The commands that read the table find their credentials and Region as the AWS SDK
does, as from AWS_PROFILE and AWS_REGION. If you encrypt with a KMS key of your own, they also need
kms:Decrypt. If the function has encryptionSecrets, put the same list in
IDEMPOTENCY_ENCRYPTION_SECRETS, with commas between.`;

/** Resolves to what is still to be printed. Only a list and its progress go to `streams` meanwhile. */
export async function run(
  [name = '', ...args]: string[],
  streams: Streams = process,
): Promise<{
  code: number;
  stdout?: string;
  stderr?: string;
}> {
  if (['--help', '-h', 'help'].includes(name)) return { code: 0, stdout: USAGE };
  if (['--version', '-v', 'version'].includes(name)) return { code: 0, stdout: manifest.version };
  const asJson = args.includes('--json');
  const output = new Output(streams, asJson);
  try {
    const command = COMMANDS.get(name);
    if (!command) {
      // What is not a word may be a URL with a password.
      const cause = /^[\w-]+$/.test(name) ? `There is no command "${name}".` : 'Name a command.';
      throw new Error(`${cause}\n\n${USAGE}`);
    }
    const { values, positionals } = argumentsOf(command, args);
    if (values.help) return { code: 0, stdout: helpOf(name, command) };
    const report = await command.run(values, positionals, output);
    const stderr = report.failure && printable(report.failure);
    return { code: stderr ? 1 : 0, stdout: output.end(report), stderr };
  } catch (error) {
    const message = printable((error as Error).message);
    return {
      code: 1,
      stdout: output.end({ data: { error: message }, text: '' }) || undefined,
      stderr: message,
    };
  }
}

/** `parseArgs` would quote a stray argument whole, and it may be a secret whose quotes or flag went astray. */
function argumentsOf(command: Command, args: string[]): { values: FlagValues; positionals: string[] } {
  const options = optionsOf(command);
  for (const token of parseArgs({ args, options, strict: false, tokens: true }).tokens) {
    if (token.kind === 'option' && !Object.hasOwn(options, token.name))
      throw new Error(`There is no option ${/^[\w-]*/.exec(token.rawName)}. See --help.`);
    if (token.kind === 'positional' && !command.takesUrl)
      throw new Error(`Argument ${token.index + 1} after the command belongs to no option. See --help.`);
  }
  return parseArgs({ args, options, allowPositionals: true }) as ReturnType<typeof argumentsOf>;
}
