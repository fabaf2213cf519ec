/**
 * Room for bytes that wait a second or more. Memory of their own would live long enough to need full garbage
 * collections, so they are copied to pages that the whole process uses again.
 */
import { allocate } from "./bytes.ts"

const pageBytes = 4096

/** The pages that nobody is using. */
const spare: Array<Uint8Array> = []
const maxSpare = 2048

/** The end of a run of bytes. A position counts all that were ever added. */
export class Pages {
  /** The positions of the first page, and of the next byte. */
  base = 0
  end = 0
  readonly #pages: Array<Uint8Array> = []

  add(bytes: Uint8Array): void {
    const pages = this.#pages
    for (let from = 0; from < bytes.length;) {
      const offset = (this.end - this.base) % pageBytes
      if (offset === 0) pages.push(spare.pop() ?? new Uint8Array(pageBytes))
      const length = Math.min(bytes.length - from, pageBytes - offset)
      pages[pages.length - 1]?.set(length === bytes.length ? bytes : bytes.subarray(from, from + length), offset)
      from += length
      this.end += length
    }
  }

  /** A copy of what lies between two positions, from `base` on. */
  slice(from: number, to: number): Uint8Array {
    const copy = allocate(to - from)
    for (let at = from; at < to;) {
      const offset = (at - this.base) % pageBytes
      const length = Math.min(to - at, pageBytes - offset)
      const page = this.#pages[Math.floor((at - this.base) / pageBytes)] as Uint8Array
      copy.set(length === pageBytes ? page : page.subarray(offset, offset + length), at - from)
      at += length
    }
    return copy
  }

  /** Gives up the pages that have nothing from `position` on. */
  dropBefore(position: number): void {
    const isAll = position >= this.end
    const count = isAll ? this.#pages.length : Math.max(0, Math.floor((position - this.base) / pageBytes))
    for (const page of this.#pages.splice(0, count)) if (spare.length < maxSpare) spare.push(page)
    this.base = isAll ? this.end : this.base + count * pageBytes
  }
}
