import {
  createCipheriv,
  createDecipheriv,
  createHmac,
  createSecretKey,
  hash,
  type KeyObject,
} from 'node:crypto';
import { uniqueText } from '../../core/base/digest.ts';

const CIPHER = 'aes-256-gcm';
const SEED_BYTES = 16;
const TAG_BYTES = 16;
/** Each key encrypts one message, so there is no limit to how many a secret may encrypt. */
const NONCE = new Uint8Array(12);

/**
 * One of `encryptionSecrets`. A message is a seed, the ciphertext and its tag. Its key is derived from the secret,
 * the seed and its `place`, so it opens nowhere else. FROZEN, since tables hold such messages.
 */
export class Secret {
  /** Tells a record that needs another secret from one that is damaged. */
  readonly id: string;
  readonly #key: KeyObject;

  constructor(text: string) {
    this.#key = createSecretKey(text, 'utf8');
    this.id = this.#derive('id').toString('base64url', 0, 9);
  }

  encrypt(place: readonly string[], plain: Uint8Array): Buffer {
    const seed = hash('sha256', uniqueText()).slice(0, SEED_BYTES * 2);
    const cipher = createCipheriv(CIPHER, this.#derive('key', seed, ...place), NONCE);
    return Buffer.concat([
      Buffer.from(seed, 'hex'),
      cipher.update(plain),
      cipher.final(),
      cipher.getAuthTag(),
    ]);
  }

  /** `undefined` if the message was altered, or was made for another place. */
  decrypt(place: readonly string[], message: Uint8Array): Buffer | undefined {
    if (message.length < SEED_BYTES + TAG_BYTES) return undefined;
    const seed = Buffer.from(message.subarray(0, SEED_BYTES)).toString('hex');
    const decipher = createDecipheriv(CIPHER, this.#derive('key', seed, ...place), NONCE);
    const plain = decipher
      .setAuthTag(message.subarray(-TAG_BYTES))
      .update(message.subarray(SEED_BYTES, -TAG_BYTES));
    try {
      decipher.final();
      return plain;
    } catch {
      return undefined;
    }
  }

  /** An object's plain name ends in a hash of its content, which would confirm a guess at that content. */
  objectName(name: string): string {
    const recordId = name.slice(0, name.lastIndexOf('/'));
    return `${recordId}/${this.#derive('name', name).toString('base64url')}`;
  }

  #derive(...parts: string[]): Buffer {
    return createHmac('sha256', this.#key).update(JSON.stringify(parts)).digest();
  }
}
