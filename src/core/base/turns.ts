let turn: Promise<void> | undefined;

/**
 * Lets all pending promises run. Callers that wait together go on together. It is a message, because a user's
 * test may have fake timers, which replace `setImmediate`.
 */
export function nextTurn(): Promise<void> {
  turn ??= new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.once('message', () => {
      turn = undefined;
      port1.close();
      resolve();
    });
    port2.postMessage(undefined);
  });
  return turn;
}

/** Waits for `promise` to settle, or for `ms`. */
export async function waitAtMost(ms: number, promise: Promise<unknown>): Promise<void> {
  const { promise: timeUp, resolve } = Promise.withResolvers();
  const timer = ms === Infinity ? undefined : setTimeout(resolve, Math.max(0, ms));
  await Promise.race([promise.catch(() => {}), timeUp]);
  clearTimeout(timer);
}
