/** Node has it, and Workers may. */
export const NodeBuffer = (globalThis as { readonly Buffer?: typeof Buffer }).Buffer

/** Room for a frame, all of which must be overwritten. Taking it from a pool costs a fraction of a buffer of its own. */
export const allocate = (length: number): Uint8Array => NodeBuffer?.allocUnsafe(length) ?? new Uint8Array(length)
