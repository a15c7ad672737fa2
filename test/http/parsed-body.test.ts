// Stored fingerprints of parsed bodies were made by way of JSON text, so the direct way must give the same bytes.
import { jest } from '@jest/globals';
import * as fc from 'fast-check';
import { canonicalJson } from '../../src/http/fingerprint/json.ts';
import { canonicalPlainValue } from '../../src/http/fingerprint/plain-value.ts';
import { canonicalValue } from '../../src/http/fingerprint/value.ts';
import { SEEDED } from '../support/same.ts';

const throughText = (value) => canonicalJson(Buffer.from(JSON.stringify(value)))?.toString('latin1');
const direct = (value) => canonicalPlainValue(value)?.toString('latin1');
const nested = (depth) => (depth === 0 ? 1 : [nested(depth - 1)]);

test('any parsed JSON is spelt as its text would be', () => {
  const unit = fc.oneof(fc.nat(0x7f), fc.nat(0xffff), fc.integer({ min: 0xd800, max: 0xdfff }));
  const texts = fc.string({ unit: unit.map((code) => String.fromCharCode(code)) });
  const values = fc.dictionary(texts, fc.oneof(fc.jsonValue(), texts), { maxKeys: 40, size: 'max' });
  fc.assert(
    fc.property(values, (made) => {
      const value = JSON.parse(JSON.stringify(made));
      if (!JSON.stringify(value).includes('"toJSON"')) expect(direct(value)).toBe(throughText(value));
    }),
    SEEDED,
  );
});

test('so is any decimal, and the doubles beside it', () => {
  const decimals = fc.tuple(fc.integer({ min: -1000, max: 2 ** 33 }), fc.nat(8));
  fc.assert(
    fc.property(fc.array(decimals, { minLength: 50 }), (made) => {
      const numbers = made.map(([whole, places]) => Number(`${whole}e-${places}`));
      const value = [numbers, numbers.map((number) => number * (1 + Number.EPSILON))];
      expect(direct(value)).toBe(throughText(value));
    }),
    SEEDED,
  );
});

test('so is every character, and the longest numbers', () => {
  const chars = Array.from({ length: 0x10000 }, (_, unit) => String.fromCharCode(unit));
  const numbers = [0, 1e21, -1.2345678901234567e-6, -Number.MAX_VALUE, Number.MIN_VALUE, 300, 2 ** 53];
  const value = [chars, chars.join(''), numbers, nested(127)];
  expect(direct(value) === throughText(value)).toBe(true);
});

test.each([
  ['a string', (size) => '語'.repeat(size)],
  ['a name', (size) => ({ z: 1, ['\0é'.repeat(size)]: 2, a: 3 })],
  ['members', (size) => Object.fromEntries(Array.from({ length: size }, (_, at) => [`n${size - at}`, at]))],
])('%s may outgrow the room at any size', async (_what, make) => {
  for (const size of [1, 19, 20, 21, 22, 85, 255, 256, 3000]) {
    await jest.isolateModulesAsync(async () => {
      const fresh = await import('../../src/http/fingerprint/plain-value.ts');
      expect(fresh.canonicalPlainValue(make(size)).toString('latin1')).toBe(throughText(make(size)));
    });
  }
});

test.each([
  [{ b: -0, a: Infinity }, '{"a":1e999,"b":-0}'],
  [[10n, undefined, new Date(0)], '[1e1,null,"1970-01-01T00:00:00.000Z"]'],
  [{ b: undefined, a: Buffer.from('a') }, '{"a":{"$bytes":"YQ=="}}'],
  [[Object('a'), { toJSON: () => 10 }], '["a",1e1]'],
  [[10, nested(128)], JSON.stringify([10, nested(128)])],
])('what is not plain keeps its own spelling (%#)', (value, spelling) => {
  expect(canonicalValue(value).toString()).toBe(spelling);
});
