/**
 * The latest rows that the database has confirmed, which a writer keeps in case a failover loses them.
 */
import type { LogFormat } from "effect-duplex/protocol"
import { utf8Length } from "#common/text"
import { unpack } from "./dense/packs.ts"
import { bytesOf, copySamples, Row, sampleBytesOf } from "./rows.ts"

/** 15 to 20 seconds of a call in which both sides send audio at 24 kHz. */
const tailBytes = 2 * 1024 * 1024

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()]

/**
 * One batch in the tail. A position is a count of all the bytes ever added, and `from` to `to` are offsets in the ring.
 */
interface Kept {
  /** It is dropped once the tail begins after this position. */
  readonly keptUntil: number
  readonly content: ReadonlyArray<Row> | { first: number; from: number; split: number; to: number }
}

export class Tail {
  readonly #batches: Array<Kept> = []
  #ring: Uint8Array | undefined
  #end = 0

  add(rows: ReadonlyArray<Row>): void {
    this.#end += rows.reduce((sum, row) => sum + bytesOf(row), 0)
    this.#push({ keptUntil: this.#end, content: rows })
  }

  /**
   * Adds a small batch whose `records` are already packed, by copying it into a ring buffer. In a busy process, keeping
   * the rows' own buffers would cause a full garbage collection every second or two, which callers hear.
   */
  addPacked(rows: ReadonlyArray<Row>, records: string): void {
    const ring = (this.#ring ??= new Uint8Array(tailBytes))
    const textBytes = utf8Length(records)
    const bytes = textBytes + sampleBytesOf(rows)
    const room = tailBytes - (this.#end % tailBytes)
    const start = bytes > room ? this.#end + room : this.#end
    const from = start % tailBytes
    encoder.encodeInto(records, ring.subarray(from))
    copySamples(rows, ring, from + textBytes)
    const first = rows[0]?.sequence ?? 0
    this.#end = start + bytes
    this.#push({ keptUntil: start, content: { first, from, split: from + textBytes, to: from + bytes } })
  }

  /** The rows that follow `sequence`, or none if the first of them is no longer kept. */
  after(sequence: number): ReadonlyArray<Row> {
    const rows = this.#batches.flatMap((batch) => this.#rowsOf(batch)).filter((row) => row.sequence > sequence)
    return rows[0]?.sequence === sequence + 1 ? rows : []
  }

  #push(batch: Kept): void {
    this.#batches.push(batch)
    while ((this.#batches[0]?.keptUntil ?? Infinity) < this.#end - tailBytes) this.#batches.shift()
  }

  #rowsOf({ content }: Kept): ReadonlyArray<Row> {
    if (!("first" in content)) return content
    const { first, from, split, to } = content
    const records = decoder.decode(this.#ring?.subarray(from, split))
    return unpack(first, records, this.#ring?.slice(split, to) ?? null).map(
      ({ pcm, record }) => new Row(record as LogFormat.StoredEvent, pcm ?? undefined)
    )
  }
}
