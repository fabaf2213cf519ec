// Asked of the runtime, so that a bundle for the browser or a Worker need not resolve it.
const zlib = globalThis.process?.getBuiltinModule?.("node:zlib")

/** The CRC-32 of a piece of audio, signed so that it fits an SQL integer. */
export const checksumOf = (bytes: Uint8Array): number => zlib.crc32(bytes) | 0
