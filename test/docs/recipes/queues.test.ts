import { randomUUID } from 'node:crypto';
import { IdempotencyConfig } from '@aws-lambda-powertools/idempotency';
import { jest } from '@jest/globals';
import { makeIdempotent } from 'idempotency-layer/powertools';
import { crashTest, memoryStore, testContext } from 'idempotency-layer/testing';
import { gate, skipSeconds } from '../../support/harness.ts';
import {
  blockOf,
  itemsIn,
  keyedProvider,
  loadRecipe,
  loseNextReply,
  runFragment,
  searchableProvider,
} from './recipe.ts';

afterEach(() => jest.restoreAllMocks());

const DAY = 86_400;
const TIMEOUT_SECONDS = testContext().getRemainingTimeInMillis() / 1000;

/** `a1` is a message of the group `a`. */
const message = (id, messageId = id) => ({
  messageId,
  eventSource: 'aws:sqs',
  body: JSON.stringify({ id }),
  attributes: { MessageGroupId: id[0] },
});
const batch = (...ids) => ({ Records: ids.map((id) => message(id)) });
const failed = (...ids) => ({ batchItemFailures: ids.map((itemIdentifier) => ({ itemIdentifier })) });
const idsOf = ({ made }) => made.map(({ input }) => input.id);

const STANDARD = blockOf('queues', 'A standard queue');
/** The FIFO recipe is the standard one with another processor. */
const CODE = {
  'A standard queue': STANDARD,
  'A FIFO queue':
    STANDARD.split('const processor')[0].replace('BatchProcessor', 'SqsFifoPartialProcessorAsync') +
    blockOf('queues', 'A FIFO queue'),
};

async function queue(heading, store = memoryStore()) {
  const provider = keyedProvider();
  const app = { payments: { charge: provider.call, findByKey: provider.find } };
  return { provider, ...(await loadRecipe(CODE[heading], { app, store })) };
}

/** Sends `event`, whose first call to the provider never returns. */
async function dieIn(send, provider, event) {
  const hold = gate();
  provider.call.mockImplementationOnce(hold.wait);
  send(event);
  await hold.reached;
}

describe.each(['A standard queue', 'A FIFO queue'])('%s', (heading) => {
  test('a message that failed is the only one to come back, and takes effect once', async () => {
    const { send, provider } = await queue(heading);
    loseNextReply(provider);
    expect(await send(batch('a1', 'b1'))).toEqual(failed('a1'));
    expect(await send(batch('a1'))).toEqual(failed());
    expect(idsOf(provider)).toEqual(['a1', 'b1']);
  });

  test('a message is known under a new messageId, for the longest retention', async () => {
    const { send, provider } = await queue(heading);
    await send(batch('a1'));
    skipSeconds(14 * DAY - 60);
    expect(await send({ Records: [message('a1', 'redriven')] })).toEqual(failed());
    expect(provider.call).toHaveBeenCalledTimes(1);
  });

  test('a message whose reply was lost takes effect once, though it is redriven after three days', async () => {
    const { send, provider } = await queue(heading);
    loseNextReply(provider);
    expect(await send(batch('a1', 'b1'))).toEqual(failed('a1'));
    skipSeconds(3 * DAY);
    provider.forgetKeys();
    expect(await send({ Records: [message('a1', 'redriven')] })).toEqual(failed());
    expect(idsOf(provider)).toEqual(['a1', 'b1']);
  });

  test("a dead attempt's message stays in the queue until 2 s after the function's timeout", async () => {
    const { send, provider } = await queue(heading);
    const now = Date.now();
    jest.spyOn(Date, 'now').mockImplementation(() => now);
    await dieIn(send, provider, batch('a1'));
    skipSeconds(TIMEOUT_SECONDS + 1.9);
    expect(await send(batch('a1', 'b1'))).toEqual(failed('a1'));
    skipSeconds(0.2);
    expect(await send(batch('a1'))).toEqual(failed());
    expect(idsOf(provider)).toEqual(['b1', 'a1']);
  });

  test('a message that is not JSON, or has no id, fails alone', async () => {
    const { send, provider } = await queue(heading);
    const Records = [{ ...message('a1'), body: 'text' }, { ...message('b1'), body: '{}' }, message('c1')];
    expect(await send({ Records })).toEqual(failed('a1', 'b1'));
    expect(idsOf(provider)).toEqual(['c1']);
  });
});

test('a standard batch bills each invoice once, wherever the function dies', async () => {
  const points = await crashTest(async ({ store }) => {
    const { send, provider } = await queue('A standard queue', store);
    function verify() {
      expect(idsOf(provider).toSorted()).toEqual(['a1', 'b1']);
      const invoices = provider.made.map(({ id, input }) => ({ ...input, chargeId: id }));
      expect(itemsIn(store, 'invoices')).toHaveLength(2);
      expect(itemsIn(store, 'invoices')).toEqual(expect.arrayContaining(invoices));
    }
    return { send: () => send(batch('a1', 'b1')), verify };
  });
  expect(points).toContain('before step "charge" was begun');
});

test('two copies in one standard batch are billed once', async () => {
  const { send, provider } = await queue('A standard queue');
  expect(await send({ Records: [message('a1'), message('a1', 'copy')] })).toEqual(failed('copy'));
  expect(await send({ Records: [message('a1', 'copy')] })).toEqual(failed());
  expect(provider.call).toHaveBeenCalledTimes(1);
});

test('a FIFO group is applied once and in order, wherever the function dies', async () => {
  const points = await crashTest(async ({ store }) => {
    const { send, provider } = await queue('A FIFO queue', store);
    return {
      send: () => send(batch('a1', 'a2')),
      verify: () => expect(idsOf(provider)).toEqual(['a1', 'a2']),
    };
  });
  expect(points).toContain('before step "charge" was begun');
});

test("a FIFO group's second message waits when its first has failed, and other groups go on", async () => {
  const { send, provider } = await queue('A FIFO queue');
  provider.call.mockRejectedValueOnce(new Error('down'));
  expect(await send(batch('a1', 'b1', 'a2', 'b2'))).toEqual(failed('a1', 'a2'));
  expect(idsOf(provider)).toEqual(['b1', 'b2']);
  expect(await send(batch('a1', 'a2'))).toEqual(failed());
  expect(idsOf(provider)).toEqual(['b1', 'b2', 'a1', 'a2']);
});

test("a FIFO group's second message waits while another attempt holds its first", async () => {
  const { send, provider } = await queue('A FIFO queue');
  await dieIn(send, provider, batch('a1', 'a2'));
  expect(await send(batch('a1', 'a2', 'b1'))).toEqual(failed('a1', 'a2'));
  expect(idsOf(provider)).toEqual(['b1']);
});

describe('An EventBridge event', () => {
  const ordered = () => ({ id: randomUUID(), 'detail-type': 'Ordered', detail: { item: 'book' } });

  async function shipping(store = memoryStore()) {
    const carrier = searchableProvider('reference');
    const app = { book: carrier.call, findByReference: carrier.find };
    const ship = ({ detail }, { step }) =>
      runFragment(blockOf('steps', '`recover`: look before repeating'), {
        step,
        order: detail,
        carrier: app,
      });
    const code = `import { once } from 'idempotency-layer'; import { ship } from './app.js';
      ${blockOf('queues', 'An EventBridge event')}`;
    return { carrier, ...(await loadRecipe(code, { app: { ship }, store })) };
  }

  test('one parcel is booked, wherever the function dies', async () => {
    const event = ordered();
    const points = await crashTest(async ({ store }) => {
      const { send, carrier } = await shipping(store);
      return {
        send: () => send(event),
        verify: () => expect(carrier.made).toMatchObject([{ input: event.detail }]),
      };
    });
    expect(points).toContain('before step "parcel" was begun');
  });

  test('a failure reaches Lambda, and a delivery 30 hours later finds the booking', async () => {
    const { send, carrier } = await shipping();
    const event = ordered();
    loseNextReply(carrier);
    await expect(send(event)).rejects.toThrow('reply lost');
    skipSeconds(30 * 3600);
    await send(event);
    expect(carrier.made).toHaveLength(1);
  });

  test('another event with the same detail is another parcel', async () => {
    const { send, carrier } = await shipping();
    await send(ordered());
    await send(ordered());
    expect(carrier.made).toHaveLength(2);
  });
});

test('a loop over makeIdempotent reports failed messages and passes over repeats', async () => {
  const processMessage = jest.fn().mockRejectedValueOnce(new Error('later'));
  const processOnce = makeIdempotent(processMessage, {
    config: new IdempotencyConfig({ eventKeyJmesPath: 'messageId' }),
    store: memoryStore(),
  });
  async function handler({ Records }, context) {
    const batchItemFailures = [];
    for (const record of Records) {
      await processOnce(record, context).catch(() =>
        batchItemFailures.push({ itemIdentifier: record.messageId }),
      );
    }
    return { batchItemFailures };
  }

  expect(await handler(batch('a', 'b', 'b'), testContext())).toEqual(failed('a'));
  expect(await handler(batch('a', 'b', 'b'), testContext())).toEqual(failed());
  expect(processMessage.mock.calls.map(([{ messageId }]) => messageId)).toEqual(['a', 'b', 'a']);
});
