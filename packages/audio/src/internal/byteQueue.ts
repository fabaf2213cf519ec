/**
 * A buffer larger than this is released once it is empty. A caller who sends in real time never needs as much.
 */
const keptBytes = 64 * 1024

/** Bytes in order, put in and taken out in pieces of any size. */
export class ByteQueue {
  #buffer = new Uint8Array()
  #start = 0
  #end = 0

  get size(): number {
    return this.#end - this.#start
  }

  /** Keeps a copy, so the caller may reuse `bytes`. */
  push(bytes: Uint8Array): void {
    if (this.#end + bytes.length > this.#buffer.length) this.#makeRoom(this.size + bytes.length)
    this.#buffer.set(bytes, this.#end)
    this.#end += bytes.length
  }

  /** Exactly `length` bytes, with zeros for what the queue lacks. */
  take(length: number): Uint8Array {
    const taken = new Uint8Array(length)
    taken.set(this.#buffer.subarray(this.#start, (this.#start = Math.min(this.#start + length, this.#end))))
    if (this.size > 0) return taken
    this.#start = this.#end = 0
    if (this.#buffer.length > keptBytes) this.#buffer = new Uint8Array()
    return taken
  }

  #makeRoom(needed: number): void {
    const waiting = this.#buffer.subarray(this.#start, this.#end)
    if (2 * needed > this.#buffer.length) this.#buffer = new Uint8Array(3 * needed)
    this.#buffer.set(waiting)
    this.#start = 0
    this.#end = waiting.length
  }
}
