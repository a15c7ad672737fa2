// FROZEN: every record of `once` stores a digest of this text.
import { isAnyArrayBuffer, isBoxedPrimitive, isRegExp } from 'node:util/types';
import { bytesOf } from '../../core/base/bytes.ts';
import { isPlain } from '../../core/base/instances.ts';
import { asSerialised, isOpaque } from '../../core/base/json.ts';
import { isError } from '../../core/base/kept-error.ts';

/** A call is left out, because a private method holds nothing. */
const READS_PRIVATE_FIELD = /this\.#[\w$]+(?![\w$(])/;

/**
 * Writes a value as JSON with sorted properties. What JSON would lose, such as a bigint or a `Map`, is written as
 * `Type(content)`. Throws a `TypeError` if the content cannot be read, as that of a promise or a stream cannot.
 */
export function exactText(input: unknown): string {
  if (typeof input === 'function') throw new TypeError('it is a function');
  const numbers = new Map<unknown, number>();
  const ancestors = new Set<unknown>();
  let isCircular = false;

  function write(value: unknown): string {
    if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value))
      return JSON.stringify(value);
    if (typeof value === 'function') return 'function';
    if (typeof value !== 'object') return `${typeof value}(${write(String(value))})`;
    // Once a circle has been found, no object is written twice, or a dense graph would take exponential time.
    isCircular ||= ancestors.has(value);
    if (isCircular && numbers.has(value)) return `Seen(${numbers.get(value)})`;
    if (!numbers.has(value)) numbers.set(value, numbers.size);
    ancestors.add(value);
    const written = ArrayBuffer.isView(value) ? value : asSerialised(value);
    const text = typeof written === 'object' && written !== null ? writeObject(written) : write(written);
    ancestors.delete(value);
    return text;
  }

  function writeObject(value: object): string {
    if (Array.isArray(value)) return `[${Array.from(value, write)}]`;
    if (isOpaque(value)) return `${value[Symbol.toStringTag]}(${contentOf(value)})`;
    const properties = Object.entries(value)
      // As in JSON, a method or an undefined property is the same as none.
      .filter(([, property]) => property !== undefined && typeof property !== 'function')
      .sort(([one], [other]) => (one < other ? -1 : 1))
      .map(([name, property]) => `${write(name)}:${write(property)}`);
    if (isError(value) || isRegExp(value) || isBoxedPrimitive(value))
      return `Object(${write(String(value))}){${properties}}`;
    if (hasOnlyPrivateContent(value))
      throw new TypeError(`it holds a ${value.constructor.name} without public properties`);
    if (hasPrivateField(value))
      throw new TypeError(`it holds a ${value.constructor.name} with a private field`);
    return `{${properties}}`;
  }

  function contentOf(value: { [Symbol.toStringTag]: string }): string {
    const type = value[Symbol.toStringTag];
    if (isAnyArrayBuffer(value)) return Buffer.from(value).toString('base64');
    if (ArrayBuffer.isView(value)) return bytesOf(value).toString('base64');
    if (!['Map', 'Set', 'Headers', 'URLSearchParams', 'FormData'].includes(type))
      throw new TypeError(`it holds a ${type}`);
    const entries = Array.from(value as unknown as Iterable<unknown>, write);
    return String(type === 'Map' || type === 'Set' ? entries.sort() : entries);
  }

  return write(input);
}

/** Only the source of a class shows one. Two such instances may differ although all their properties are equal. */
function hasPrivateField(value: object): boolean {
  if (isPlain(value)) return false;
  const prototype = Object.getPrototypeOf(value);
  return READS_PRIVATE_FIELD.test(String(prototype.constructor)) || hasPrivateField(prototype);
}

/** An instance with methods or getters but no properties, such as an amount that is kept in a private field. */
function hasOnlyPrivateContent(value: object): boolean {
  if (isPlain(value) || Object.keys(value).length > 0) return false;
  return Object.getOwnPropertyNames(Object.getPrototypeOf(value)).some((name) => name !== 'constructor');
}
