import { PassThrough, type Readable } from 'node:stream';
import type { Recording } from './recording.ts';

/**
 * Passes a streamed body on as it comes, and ends it once the record is written. While it may still be stored it
 * is read at its own pace, whether the client is slow or gone.
 */
export function relay(source: AsyncIterable<Uint8Array | string>, recording: Recording): Readable {
  // The reader may not be listening yet, and will find the error on the stream.
  const client = new PassThrough().on('error', () => {}).once('close', () => recording.noteHangUp());

  async function pump(): Promise<void> {
    const last: Uint8Array[] = [];
    for await (const given of source) {
      const chunk = typeof given === 'string' ? Buffer.from(given) : given;
      if (recording.add(chunk)) last.push(chunk);
      else if (!client.destroyed && !client.write(chunk) && recording.hasEnded) await roomIn(client);
      if (client.destroyed && recording.hasEnded) return;
    }
    if (await recording.finish()) throw cutOff();
    client.end(Buffer.concat(last));
  }

  pump().catch(async (error: Error) => {
    await recording.breakOff().catch(() => {});
    client.destroy(error);
  });
  return client;
}

/** The status has been sent, so it is too late for a refusal. A broken response also makes the client retry. */
export function cutOff(): Error {
  return new Error('The response was cut off, because it could not be stored for its idempotency key.');
}

function roomIn(stream: PassThrough): Promise<void> {
  return new Promise((resolve) => {
    function done(): void {
      stream.off('drain', done).off('close', done);
      resolve();
    }
    stream.on('drain', done).on('close', done);
  });
}
