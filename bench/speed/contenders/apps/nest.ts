import { job } from '../../../../src/lite.ts';
import { Idempotency, IdempotencyModule, Idempotent } from '../../../../src/nest.ts';
import { stepsOf } from '../flows.ts';
import { optionsFor } from '../options.ts';
import { nestWith } from './nest-app.ts';

export const protect = nestWith((plan) => ({
  module: IdempotencyModule.forRoot({ ...optionsFor(plan), scope: () => 'caller' }),
  onMethod: Idempotent(),
  onParameter: Idempotency(),
  runSteps: stepsOf(plan, job),
}));
