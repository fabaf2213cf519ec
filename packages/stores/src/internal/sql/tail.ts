/**
 * The latest rows that the database has confirmed, which a writer keeps in case a failover loses them. They are copied to
 * pages that are used again: the rows' own buffers would live long enough to need full garbage collections.
 */
import { Bytes } from "effect"
import { Row } from "./rows.ts"

/** Rows are kept for this much of their session's time, and up to so many bytes of text. */
const [tailMs, tailBytes] = [15_000, 2 * 1024 * 1024]

/** All the logs of a process share this for their samples. That is the whole tail of 45 phone calls. */
const sharedSampleBytes = 8 * 1024 * 1024

const pageBytes = 4096

/** The pages that no tail is using. */
const spare: Array<Uint8Array> = []
const maxSpare = 256

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()]

/** The end of a run of bytes. A position counts all that were ever added. */
class Pages {
  /** The positions of the first page, and of the next byte. */
  base = 0
  end = 0
  readonly #pages: Array<Uint8Array> = []

  /** What lies before `keptFrom` may be written over. */
  add(bytes: Uint8Array, keptFrom: number): void {
    for (; this.base + pageBytes <= Math.min(keptFrom, this.end); this.base += pageBytes) {
      const page = this.#pages.shift()
      if (page !== undefined && spare.length < maxSpare) spare.push(page)
    }
    for (let from = 0; from < bytes.length;) {
      const offset = this.end % pageBytes
      if (offset === 0) this.#pages.push(spare.pop() ?? new Uint8Array(pageBytes))
      const part = bytes.subarray(from, from + pageBytes - offset)
      this.#pages.at(-1)?.set(part, offset)
      from += part.length
      this.end += part.length
    }
  }

  /** Gives what copies the bytes between two positions. */
  reader(): (from: number, to: number) => Uint8Array {
    const all = Bytes.concat(this.#pages)
    return (from, to) => all.slice(from - this.base, to - this.base)
  }
}

export class Tail {
  readonly #sessionId: string
  /** For each batch, where its rows begin as text, and where its samples do. */
  readonly #batches: Array<{ readonly atMs: number; readonly text: number; readonly samples: number }> = []
  readonly #text = new Pages()
  readonly #samples = new Pages()

  constructor(sessionId: string) {
    this.#sessionId = sessionId
  }

  /** `logs` is how many with audio this process is writing. */
  add(rows: ReadonlyArray<Row>, logs: number): void {
    const batches = this.#batches
    const atMs = rows.at(-1)?.durationMs ?? 0
    while (batches[0] && (batches[0].atMs < atMs - tailMs || batches[0].text < this.#text.end - tailBytes)) {
      batches.shift()
    }
    batches.push({ atMs, text: this.#text.end, samples: this.#samples.end })
    const { samples = 0, text = 0 } = batches[0] ?? {}
    this.#text.add(encoder.encode(rows.map((row) => this.#lineOf(row)).join()), text)
    const share = Math.min(tailBytes, sharedSampleBytes / logs)
    for (const { pcm } of rows) this.#samples.add(pcm, Math.max(samples, this.#samples.end + pcm.length - share))
  }

  /** The rows that follow `sequence`, or none if the first of them is no longer kept. Samples that are not are a gap. */
  after(sequence: number): ReadonlyArray<Row> {
    const textAt = this.#text.reader()
    const samplesAt = this.#samples.reader()
    const all = this.#batches.flatMap(({ samples: at, text }, index) => {
      const json = decoder.decode(textAt(text, this.#batches[index + 1]?.text ?? this.#text.end))
      return (JSON.parse(`[${json}]`) as Array<[number, number, object]>).map(([sequence, length, rest]) => {
        const event = { ...this.#headOf(sequence), ...rest } as never
        const from = (at += length) - length
        if (length === 0 || from >= this.#samples.base) return new Row(event, samplesAt(from, at))
        Object.assign((event as { chunk: object }).chunk, { lost: "not_stored" })
        return new Row(event)
      })
    })
    const rows = all.filter((row) => row.sequence > sequence)
    return rows[0]?.sequence === sequence + 1 ? rows : []
  }

  #headOf(sequence: number) {
    return { id: `${this.#sessionId}:${sequence}`, sessionId: this.#sessionId, sequence }
  }

  /** Nearly half of a record is its head, which its number gives. */
  #lineOf({ pcm, record, sequence }: Row): string {
    const head = `{"id":"${this.#sessionId}:${sequence}","sessionId":"${this.#sessionId}","sequence":${sequence},`
    return `[${sequence},${pcm.length},{${record.slice(record.startsWith(head) ? head.length : 1)}]`
  }
}
