export { type MemoryStore, type MemoryStoreOptions, memoryStore } from './stores/memory.ts';
export { crashTest } from './testing/crash-test.ts';
export { type TestRequest, testContext, testEvent } from './testing/lambda.ts';
export type { CrashScenario } from './testing/trial.ts';
export { type MemoryStoreInUse, useMemoryStore } from './testing/use-memory-store.ts';
