import type { ObjectStore } from '../../core/record/store.ts';
import { type Keyring, NONE } from './keyring.ts';

/** Objects are stored under the first key, as records are. */
export function encryptedObjects(objects: ObjectStore, keyring: Keyring): ObjectStore {
  return {
    async put(name, bytes, signal) {
      const [key] = await keyring.keys(signal);
      if (key === NONE) return objects.put(name, bytes, signal);
      return objects.put(key.objectName(name), key.encrypt(['object', name], bytes), signal);
    },

    // The list may have changed between an upload and its record's write, so that record's key is no guide.
    async get(name, signal) {
      const keys = await keyring.keys(signal);
      for (const key of keys) {
        if (key === NONE) continue;
        const message = await objects.get(key.objectName(name), signal);
        if (message) return key.decrypt(['object', name], message);
      }
      // Last, so that the plain name of an encrypted object reaches no access log.
      return keys.includes(NONE) ? objects.get(name, signal) : undefined;
    },
  };
}
