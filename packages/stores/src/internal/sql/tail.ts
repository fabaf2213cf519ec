/**
 * The latest rows that the database has confirmed, which a writer keeps in case a failover loses them.
 */
import { Pages } from "#common/pages"
import { Row } from "./rows.ts"

/** Rows are kept for this much of their session's time, and up to so many bytes of text. */
const [tailMs, tailBytes] = [15_000, 2 * 1024 * 1024]

/** All the logs of a process share this for their samples. That is the whole tail of 45 phone calls. */
const sharedSampleBytes = 8 * 1024 * 1024

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()]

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
    this.#text.dropBefore(text)
    this.#text.add(encoder.encode(rows.map((row) => this.#lineOf(row)).join()))
    const share = Math.min(tailBytes, sharedSampleBytes / logs)
    for (const { pcm } of rows) {
      if (pcm.length === 0) continue
      this.#samples.dropBefore(Math.max(samples, this.#samples.end + pcm.length - share))
      this.#samples.add(pcm)
    }
  }

  /** The rows that follow `sequence`, or none if the first of them is no longer kept. Samples that are not are a gap. */
  after(sequence: number): ReadonlyArray<Row> {
    const rows = this.#rows().filter((row) => row.sequence > sequence)
    return rows[0]?.sequence === sequence + 1 ? rows : []
  }

  /** Keeps a failover from bringing back what was amended. */
  amend(changed: ReadonlyArray<Row>, logs: number): void {
    const rows = this.#rows().map((row) => changed.findLast(({ sequence }) => sequence === row.sequence) ?? row)
    this.#batches.length = 0
    if (rows.length > 0) this.add(rows, logs)
  }

  #rows(): ReadonlyArray<Row> {
    return this.#batches.flatMap(({ samples: at, text }, index) => {
      const json = decoder.decode(this.#text.slice(text, this.#batches[index + 1]?.text ?? this.#text.end))
      return (JSON.parse(`[${json}]`) as Array<[number, number, object]>).map(([sequence, length, rest]) => {
        const event = { ...this.#headOf(sequence), ...rest } as never
        const from = (at += length) - length
        if (length === 0 || from >= this.#samples.base) return new Row(event, this.#samples.slice(from, at))
        Object.assign((event as { chunk: object }).chunk, { lost: "not_stored" })
        return new Row(event)
      })
    })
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
