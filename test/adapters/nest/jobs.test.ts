import { instanceToPlain } from 'class-transformer';
import { finisher, job, jobStatus, once } from 'idempotency-layer';
import { memoryStore } from 'idempotency-layer/testing';
import { useAws } from '../../support/aws.ts';
import { restEvent } from '../../support/events.ts';
import { skipSeconds, useLog } from '../../support/harness.ts';
import { compiled, shop } from './support/shop.ts';

useAws();
useLog();

const { Sale } = compiled;
const inner = job('inner', () => new Sale());

/** The route runs the job, which fails at first if it is for the finisher. Gives the body of the route's retry. */
async function bodyAfter(runner, work, store) {
  let isDown = runner === 'the finisher';
  const sell = job('sell', (_input, context) => (isDown ? Promise.reject(new Error('down')) : work(context)));
  const act = (_run, _order, { run }) => run(sell, {});
  const send = await shop('Express', { act, options: { store } });
  const event = restEvent();
  const first = await send(event);
  isDown = false;
  skipSeconds(120);
  const { finished, failed } = await finisher([sell, inner], { store })();
  if (runner === 'the finisher') expect(finished + failed).toBeGreaterThan(0);
  expect(first.body).not.toContain('secret');
  return (await send(event)).body;
}

describe.each(['the route', 'the finisher'])('when %s runs a job', (runner) => {
  test.each([
    ['its result', () => ({ sales: [new Sale()] })],
    ["a step's result", ({ step }) => step('save', () => new Sale())],
    ['what it commits', ({ commit }) => commit(new Sale())],
    ["another job's result", ({ run }) => run(inner, {})],
  ])('an entity is refused as %s', async (_what, work) => {
    const body = await bodyAfter(runner, work, memoryStore());
    expect(body).not.toContain('secret');
    expect(body).toMatch(/"status(Code)?":(409|500)/);
  });

  test('a plain entity is its result', async () => {
    expect(await bodyAfter(runner, () => instanceToPlain(new Sale()), memoryStore())).toBe('{"id":1}');
  });
});

test("DynamoDB's record tells the finisher to refuse entities", async () => {
  expect(await bodyAfter('the finisher', () => new Sale(), undefined)).toContain('response_unavailable');
});

test.each(['run', 'start'])('%s refuses an entity in the input, and stores no job', async (method) => {
  const echo = job('echo', (input) => input);
  const act = (_run, _order, idempotency) => idempotency[method](echo, { sale: new Sale() });
  const send = await shop('Express', { act });
  expect((await send(restEvent())).statusCode).toBe(500);
  expect(send.errors.join()).toMatch(/instanceToPlain.*Sale/);
  skipSeconds(120);
  expect(await finisher([echo], { store: send.store })()).toMatchObject({ finished: 0, failed: 0 });
});

test('a started job that returns an entity shows no secret in its status', async () => {
  const act = async (_run, _order, { start }) => ({ id: await start(inner, {}, { owner: 'ann' }) });
  const send = await shop('Express', { act });
  const { id } = JSON.parse((await send(restEvent())).body);
  await finisher([inner], { store: send.store })();
  expect(await jobStatus(inner, { store: send.store })(id, 'ann')).toEqual({
    state: 'done',
    steps: [],
    resultUnavailable: true,
  });
});

test('outside Nest, a job may still return an instance of a class', async () => {
  const sell = once('sell', (_id, { run }) => run(inner, {}), { key: String, store: memoryStore() });
  expect(await sell(1)).toMatchObject({ id: 1 });
});
