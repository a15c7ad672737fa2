import { zstdCompressSync } from 'node:zlib';
import { Reader } from '../../../bench/chaos/receivers/reader.ts';
import { Counts } from '../../../bench/chaos/verdicts/counts.ts';
import { harmsTo } from '../../../bench/chaos/verdicts/report.ts';
import { tallySecrecy } from '../../../bench/chaos/verdicts/secrecy-findings.ts';

const id = '0f8fad5b-d9cb-469f-a165-70867728950e';
const body = JSON.stringify({ charge: id });
const binary = (bytes) => ({ B: Buffer.from(bytes).toString('base64') });
const put = (idemData, TableName = 'encrypted-records') => ({ TableName, Item: { idemData } });

function harmsOf(readings, writers = ['a secret']) {
  const counts = new Counts();
  const observations = [{ contender: 'encrypted', key: 'k', answers: [{ statusCode: 201, body }] }];
  tallySecrecy(observations, new Map([['k', new Set(writers)]]), readings, counts);
  return harmsTo('encrypted', counts).map((harm) => harm.split('"')[1]);
}

function after(call) {
  const reader = new Reader();
  reader.readCall(call);
  return reader;
}

test.each([
  ['text', put({ S: body })],
  ['bytes', put(binary(body))],
  ['compressed bytes', put(binary(zstdCompressSync(body.repeat(20))))],
  ['a transaction', { TransactItems: [{ Put: put(binary(body)) }] }],
])('an id that reaches the table in %s fails the run, unless plain code had a part in it', (_name, call) => {
  expect(harmsOf(after(call))).toEqual(['Encrypted, and readable in the table']);
  expect(harmsOf(after(call), ['a secret', 'none'])).toEqual([]);
});

test('an id in the bucket fails the run', () => {
  expect(harmsOf({ inTable: new Set(), inBucket: new Set([id]) })).toEqual([
    'Encrypted, and readable in the bucket',
  ]);
});

test("an id in the application's own table does not", () => {
  expect(harmsOf(after(put({ S: body }, 'encrypted-ledger')))).toEqual([]);
});
