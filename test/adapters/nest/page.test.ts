import { readFileSync } from 'node:fs';
import { NestFactory } from '@nestjs/core';
import { useAws } from '../../support/aws.ts';
import { restEvent } from '../../support/events.ts';
import { gist } from '../../support/harness.ts';
import { onServer } from '../../support/hosts.ts';
import { compile } from './support/compile.ts';

useAws();

const OWN_CODE = `import type { CanActivate, ExecutionContext } from '@nestjs/common';
export const calls: string[] = [];
export class SaleDto { amount = 0; }
export class JwtGuard implements CanActivate {
  canActivate = (context: ExecutionContext) => Boolean((context.switchToHttp().getRequest().user = { sub: 'ann' }));
}
export const saveSale = async ({ amount }: SaleDto) => (calls.push('save'), { amount });
`;

test('the example sells once', async () => {
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync('docs/nest.md', 'utf8'));
  const { AppModule, calls } = await compile({
    'main.ts': `${example}\nexport { calls } from './app.js';`,
    'app.ts': OWN_CODE,
  });
  const app = await (await NestFactory.create(AppModule, { logger: false, abortOnError: false })).init();
  const send = await onServer('Express', app.getHttpAdapter().getInstance());
  const event = restEvent();
  expect([await send(event), await send(event)].map(gist)).toEqual(['201', '201 replayed']);
  expect(calls).toEqual(['save']);
});
