/** The same memory as a `Buffer`, without a copy. */
export function bytesOf(view: ArrayBufferView): Buffer {
  return Buffer.from(view.buffer, view.byteOffset, view.byteLength);
}

/** Most bodies come in one chunk, which needs no copy. */
export function joined(chunks: readonly Uint8Array[]): Buffer {
  return chunks.length === 1 ? bytesOf(chunks[0] as Uint8Array) : Buffer.concat(chunks);
}
