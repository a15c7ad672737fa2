// A function in a process of its own, on the built package. It answers each message with what it did.
import { setTimeout as sleep } from 'node:timers/promises';
import { lambdaContext } from '../../../support/events.ts';

const [entry] = process.argv.slice(2);
const { withIdempotency } = await import(entry);

process.on('message', async ({ events, gapMs = 0, timeoutMs, die, options }) => {
  const runs = [];
  const handler = withIdempotency(async (_event, { idempotency }) => {
    if (die) process.kill(process.pid, 'SIGKILL');
    runs.push({ recovered: idempotency.recovered });
    return sleep(30, { statusCode: 201, body: String(process.pid) });
  }, options);
  const answers = await Promise.all(
    events.map((event, n) => sleep(n * gapMs).then(() => handler(event, lambdaContext(timeoutMs)))),
  );
  process.send({ runs, answers });
});
process.send('ready');
