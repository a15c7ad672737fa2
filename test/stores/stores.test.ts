import { randomUUID } from 'node:crypto';
import { storeOf } from '../../src/stores/store-of.ts';
import { memoryStore } from '../../src/testing.ts';
import { useAws } from '../support/aws.ts';
import { awsStoreSuites, storeSuite } from './suite.ts';

useAws();
awsStoreSuites();

const wasWritten = (id, store) => store.writes.some(({ Put }) => Put.Item.id === id);

describe('memory', () => {
  storeSuite(memoryStore, wasWritten);
});

describe('memory, encrypted', () => {
  storeSuite(() => {
    const store = memoryStore();
    return { ...storeOf({ store, encryptionSecrets: async () => [randomUUID()] }), writes: store.writes };
  }, wasWritten);
});
