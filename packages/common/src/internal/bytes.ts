/** Node has it, and Workers may. */
export const NodeBuffer = (globalThis as { readonly Buffer?: typeof Buffer }).Buffer

/** Room for a frame, all of which must be overwritten. Taking it from a pool costs a fraction of a buffer of its own. */
export const allocate = (length: number): Uint8Array => NodeBuffer?.allocUnsafe(length) ?? new Uint8Array(length)

// Typed arrays use the machine's byte order, which is little-endian wherever this runs.

/** The whole samples in `data`, copied only if they are not aligned. */
export const samplesOf = (data: Uint8Array): Int16Array => {
  const aligned = data.byteOffset % 2 === 0 ? data : new Uint8Array(data)
  return new Int16Array(aligned.buffer, aligned.byteOffset, aligned.length >> 1)
}

export const bytesOf = (samples: Int16Array): Uint8Array =>
  new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength)
