import { execFileSync } from 'node:child_process';
import { restEvent } from '../../../support/events.ts';
import { FULL_MATRIX } from '../../../support/matrix.ts';

const FORM = 'application/x-www-form-urlencoded';

const list = (length, item) => Array.from({ length }, (_, n) => item(n)).join();
const named = ([name, body, type]) => ({ name, body, type });
/** Each body costs a process and a third of a second, so `npm test` takes every fourth. */
const sampled = (bodies) => bodies.filter((_body, at) => FULL_MATRIX || at % 4 === 0);

/** Bodies of up to 6 MB. */
const BODIES = [
  ['300,000 members', () => `{${list(300_000, (n) => `"name-${(n * 7919) % 300_000}":1.5`)}}`],
  ['one name, repeated', () => `{${list(500_000, (n) => `"a":${n}`)}}`],
  [
    'names that differ only at their ends',
    () => `{${list(50, (n) => `"${'a'.repeat(120_000)}${50 - n}":1`)}}`,
  ],
  ['names that each extend the next', () => `{${list(3400, (n) => `"${'a'.repeat(3400 - n)}":1`)}}`],
  [
    '128 unsorted levels round a string',
    () => `${'{"b":'.repeat(128)}"${'a'.repeat(6e6)}"${',"a":1}'.repeat(128)}`,
  ],
  ['3,000,000 levels', () => '['.repeat(3e6) + ']'.repeat(3e6)],
  ['big numbers', () => `[${list(200_000, (n) => `1234567890123456789${n}e-9`)}]`],
  ['one number', () => `1${'0'.repeat(3e6)}e${'0'.repeat(3e6)}1`],
  ['escapes', () => `[${list(600_000, () => '"\\u00e9"')}]`],
  ['form fields', () => list(400_000, (n) => `f${400_000 - n}=%41+`).replaceAll(',', '&'), FORM],
  ['the shortest fields', () => 'b&a&'.repeat(1.5e6), FORM],
  ['boundaries', () => `${'--b\r\n'.repeat(1e6)}--b--`, 'multipart/form-data; boundary=b'],
].map(named);

const MOST_MEMBERS = [
  ['the shortest members', () => `{"b":1${',"":1'.repeat(1.25e6)}}`],
  ['short members in no order', () => `{${list(1e6, (n) => `"${(n * 7) % 10}":1`)}}`],
  ['tiny objects', () => `[${list(440_000, () => '{"y":1,"x":1}')}]`],
  [
    'the most fields that are sorted',
    () => list(500_000, (n) => `${1e8 + ((n * 7919) % 500_000)}=1`).replaceAll(',', '&'),
    FORM,
  ],
].map(named);

/** Leaves a fifth of a 128 MB function to Lambda's runtime client and the handler. */
const MAX_PEAK_MB = 102;

/**
 * Sends the body twice and then a different one, with a 64 MB heap. The time cap is far above a linear cost
 * and far below a quadratic one. `after` is code that runs last.
 */
function outputUnderCap(body, { type = 'application/json', options = '', after = '' }) {
  const event = restEvent({ headers: { 'Content-Type': type } });
  const program = `
    import { readFileSync } from 'node:fs';
    import { withIdempotency } from 'idempotency-layer/lite';
    import { memoryStore } from 'idempotency-layer/testing';
    const handler = withIdempotency(async () => ({ statusCode: 201 }), { store: memoryStore(), ${options} });
    const body = readFileSync(0, 'utf8');
    const send = async (body) => (await handler({ ...${JSON.stringify(event)}, body }, {})).statusCode;
    console.log([await send(body), await send(body), await send(body.slice(1))].join());
    ${after}`;
  const flags = ['--max-semi-space-size=6', '--max-old-space-size=64', '--input-type=module'];
  const settings = { input: body, timeout: 30_000, env: process.env };
  return execFileSync(process.execPath, [...flags, '-e', program], settings)
    .toString()
    .trim();
}

test.each(sampled(BODIES))('6 MB of $name fits the caps', ({ body, type }) => {
  expect(outputUnderCap(body(), { type })).toBe('201,201,422');
});

// The heap's cap does not count buffers, and only Linux tells a process its own peak.
(process.platform === 'linux' ? test : test.skip).each(sampled(MOST_MEMBERS))(
  '6 MB of $name fits a 128 MB function',
  ({ body, type }) => {
    const after = "console.log(readFileSync('/proc/self/status', 'utf8'))";
    const output = outputUnderCap(body(), { type, after });
    const megabytes = (name) => output.match(`${name}:\\s*(\\d+)`)[1] / 1024;
    expect(output).toMatch(/^201,201,422\n/);
    // The kernel can drop the pages of files, such as Node's binary.
    expect(megabytes('VmHWM') - megabytes('RssFile')).toBeLessThan(MAX_PEAK_MB);
  },
);

test('a body over the limit is refused before anything reads it', () => {
  const options = 'fingerprint: () => process.exit(1), key: () => process.exit(1)';
  expect(outputUnderCap('['.repeat(6 * 1024 * 1024 + 2), { options })).toBe('413,413,413');
});
