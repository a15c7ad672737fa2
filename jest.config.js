import { availableParallelism } from 'node:os';

// `*.check.ts` needs more than `npm ci` gives, or minutes; `npm run check -- NAME` runs one.
const suffix = process.env.JEST_SUFFIX ?? 'test';

export default {
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2024' } }] },
  moduleNameMapper: {
    '^idempotency-layer$': '<rootDir>/src/index.ts',
    '^idempotency-layer/(lite|testing|powertools|hono|express|fastify|nest|fetch|client)$':
      '<rootDir>/src/$1.ts',
  },
  setupFiles: ['<rootDir>/test/support/offline.ts'],
  modulePathIgnorePatterns: ['<rootDir>/dist/', '<rootDir>/cdk.out/'],
  testMatch: [`<rootDir>/test/**/*.${suffix}.ts`],
  // Tests mostly wait for timers and local servers, so Jest's default of a worker less than the cores idles.
  maxWorkers: availableParallelism() + 2,
  testTimeout: 60_000,
  reporters: ['default', '<rootDir>/test/support/total-reporter.js'],
};
