import { readFileSync } from 'node:fs';
import { passedWith } from '../../package/support/other-versions.ts';
import { floorsOf, MINUTES } from '../../package/support/project.ts';

import.meta.jest.setTimeout(10 * MINUTES);

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

const SHARED = [
  'adapters/app/middleware',
  'adapters/app/connections',
  'adapters/app/bodies',
  'adapters/app/steps',
  'adapters/app/http2',
];
const OLDER_MAJORS = {
  'fastify@4': {
    companions: ['@fastify/cors@9', '@fastify/compress@7', '@fastify/formbody@7', '@fastify/multipart@8'],
    // Its `inject`, which the Lambda adapter calls, joins repeated headers and overflows the stack under load.
    except: ', Lambda (the key headers|500 requests)',
  },
  'hono@4': {
    companions: ['@hono/node-server@1'],
  },
};

describe.each(['Hono', 'Express', 'Fastify'])('%s', (framework) => {
  const peer = framework.toLowerCase();
  test.each(floorsOf(peer))('%s passes the tests that all apps share', async (floor) => {
    const { companions = [], except = '$' } = OLDER_MAJORS[`${peer}@${Number.parseInt(floor, 10)}`] ?? {};
    const chosen = [...SHARED, '--testNamePattern', `^${framework}(?!${except})`];
    expect(await passedWith([`${peer}@${floor}`, ...companions], chosen)).toBeGreaterThan(130);
  });
});

const SWAGGER_FOR_NEST = { 10: 7, 11: 11, 12: 12 };
/** The Fastify platform was not published with these versions. */
const NEAREST_FASTIFY_PLATFORM = { '12.0.0': '12.0.1' };

test.each(floorsOf('@nestjs/core'))('Nest %s passes its tests on both platforms', async (floor) => {
  const packages = [
    ...['common', 'core', 'platform-express'].map((name) => `@nestjs/${name}@${floor}`),
    `@nestjs/platform-fastify@${NEAREST_FASTIFY_PLATFORM[floor] ?? floor}`,
    `@nestjs/swagger@~${SWAGGER_FOR_NEST[Number.parseInt(floor, 10)]}.0`,
    `rxjs@${floorsOf('rxjs')[0]}`,
  ];
  expect(await passedWith(packages, ['test/adapters/nest'])).toBeGreaterThan(130);
});

test('the oldest Node passes the tests of HTTP/2 and of /fetch', async () => {
  const node = `node@${manifest.engines.node.replace('>=', '')}.0`;
  expect(
    await passedWith([node], ['adapters/app/http2', 'adapters/app/fetch'], 'node_modules/node/bin/node'),
  ).toBeGreaterThan(100);
});
