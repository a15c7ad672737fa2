import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { Idempotency } from '../../../src/cdk.ts';
import { restEvent } from '../../support/events.ts';
import { startFunction } from './lambda.ts';

/** Answers with as many random bytes as the request asks for, and says whether the S3 client is loaded. */
const CREATE = `async ({ body }) => ({
  statusCode: 201,
  headers: { s3: Object.keys(process.getBuiltinModule('module')._cache).some((file) => file.includes('client-s3')) },
  body: process.getBuiltinModule('crypto').randomBytes(Number(body)).toString('hex'),
})`;

const SHELLS = {
  Middy: (entry) => `import middy from '@middy/core'; import { idempotency } from '${entry}';
    export const handler = middy().use(idempotency()).handler(${CREATE});`,
  withIdempotency: (entry) => `import { withIdempotency } from '${entry}';
    export const handler = withIdempotency(${CREATE});`,
};

const CASES = [
  { entry: 'idempotency-layer', usesSdk: true },
  { entry: 'idempotency-layer', usesSdk: false },
  { entry: 'idempotency-layer/lite', usesSdk: false },
].flatMap((loading) =>
  ['esm', 'cjs'].flatMap((format) => Object.keys(SHELLS).map((shell) => ({ ...loading, format, shell }))),
);

/** Handlers that bring nothing but their own code, so that even Middy comes from the layer. */
export function layerSuite(aws, runtime) {
  let code;
  let fn;

  beforeEach(async () => {
    code = await mkdtemp(join(tmpdir(), 'idempotency-handler-'));
  });
  afterEach(() => Promise.all([fn?.stop(), rm(code, { recursive: true })]));

  test.each(CASES)(
    '$shell from $entry runs as $format (SDK: $usesSdk)',
    async ({ entry, usesSdk, format, shell }) => {
      const outfile = join(code, format === 'esm' ? 'index.mjs' : 'index.js');
      const stdin = { contents: SHELLS[shell](entry) };
      await build({
        stdin,
        outfile,
        format,
        bundle: true,
        platform: 'node',
        external: [...Idempotency.externalModules, '@middy/core'],
      });
      const { IDEMPOTENCY_TABLE, IDEMPOTENCY_BUCKET } = aws.direct;
      // Lambda's plain environment needs no SDK, so one of the SDK's own settings is what makes it load.
      const sdkSetting = usesSdk && { AWS_USE_FIPS_ENDPOINT: 'false' };
      fn = await startFunction(aws, {
        code,
        layer: resolve('dist/layer'),
        handler: 'index.handler',
        environment: { IDEMPOTENCY_TABLE, IDEMPOTENCY_BUCKET, ...sdkSetting },
        runtime: runtime(),
        sdk: usesSdk,
      });

      for (const body of ['8', '200000']) {
        const event = restEvent({ body });
        const first = await fn.invoke(event);
        expect(first).toMatchObject({ statusCode: 201, headers: { s3: false } });
        expect(await fn.invoke(event)).toMatchObject({
          body: first.body,
          headers: { 'Idempotent-Replayed': 'true' },
        });
      }
      expect(aws.s3.calls.map(({ method }) => method)).toEqual(['PUT', 'GET']);
      expect((await fn.invoke(restEvent({ body: '8' }))).headers.s3).toBe(usesSdk);
    },
  );
}
