/**
 * The latest rows that the database has confirmed, which a writer keeps in case a failover loses them. They are copied to
 * pages that are used again: the rows' own buffers would live long enough to need full garbage collections.
 */
import { Bytes } from "effect"
import { Row } from "./rows.ts"

/** Rows are kept for this much of their session's time, and up to so many bytes. */
const [tailMs, tailBytes] = [15_000, 2 * 1024 * 1024]
const pageBytes = 16 * 1024

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()]

/** A batch: from `start` its rows as lines of text, and from `split` their samples. A position counts all bytes ever added. */
interface Kept {
  readonly atMs: number
  readonly start: number
  readonly split: number
}

export class Tail {
  readonly #batches: Array<Kept> = []
  readonly #pages: Array<Uint8Array> = []
  /** The position of the first page, and of the next byte. */
  #base = 0
  #end = 0

  add(rows: ReadonlyArray<Row>): void {
    const atMs = rows.at(-1)?.durationMs ?? 0
    const isOld = (kept: Kept) => kept.atMs < atMs - tailMs || kept.start < this.#end - tailBytes
    while (this.#batches[0] !== undefined && isOld(this.#batches[0])) this.#batches.shift()
    const text = encoder.encode(rows.map(({ pcm, record }) => `[${pcm.length},${record}]`).join())
    this.#batches.push({ atMs, start: this.#end, split: this.#end + text.length })
    this.#copy(text)
    for (const { pcm } of rows) this.#copy(pcm)
  }

  /** The rows that follow `sequence`, or none if the first of them is no longer kept. */
  after(sequence: number): ReadonlyArray<Row> {
    const bytes = Bytes.concat(this.#pages)
    const all = this.#batches.flatMap(({ split, start }) => {
      let at = split - this.#base
      const items: Array<[number, never]> = JSON.parse(`[${decoder.decode(bytes.slice(start - this.#base, at))}]`)
      return items.map(([length, event]) => new Row(event, bytes.slice(at, (at += length))))
    })
    const rows = all.filter((row) => row.sequence > sequence)
    return rows[0]?.sequence === sequence + 1 ? rows : []
  }

  #copy(bytes: Uint8Array): void {
    for (let from = 0; from < bytes.length;) {
      const offset = this.#end % pageBytes
      if (offset === 0) this.#addPage()
      const part = bytes.subarray(from, from + pageBytes - offset)
      this.#pages.at(-1)?.set(part, offset)
      from += part.length
      this.#end += part.length
    }
  }

  #addPage(): void {
    const isFree = this.#base + pageBytes <= (this.#batches[0]?.start ?? 0)
    if (isFree) this.#base += pageBytes
    this.#pages.push((isFree && this.#pages.shift()) || new Uint8Array(pageBytes))
  }
}
