import type { LogFormat } from "effect-duplex/protocol"
import { textBytesOf } from "#common/text"
import type { Backlog } from "./backlog.ts"
import { Batch } from "./batch.ts"
import { type Entry, Stretch } from "./stretch.ts"
import { Track } from "./track.ts"

/** What has piled up goes in batches of about this size. */
const [maxBatchBytes, maxBatchRecords] = [4 * 1024 * 1024, 2000]

/** All that the store has not confirmed of one log, in batches, and how much that is. */
export class Pending {
  readonly input = new Track()
  readonly output = new Track()
  records = 0
  audioBytes = 0
  textBytes = 0
  /** The oldest first. The last takes new entries, unless it is being written. */
  readonly batches: Array<Batch> = []
  writing: Batch | undefined = undefined
  readonly #backlog: Backlog

  constructor(backlog: Backlog) {
    this.#backlog = backlog
  }

  /** The batch that takes what is added now. */
  open(sinceMs: number): Batch {
    const last = this.batches.at(-1)
    const hasRoom = last !== undefined && last.audioBytes + last.textBytes < maxBatchBytes
    if (hasRoom && last !== this.writing && last.entries.length < maxBatchRecords) return last
    this.closeStretches()
    const batch = new Batch(sinceMs)
    this.batches.push(batch)
    return batch
  }

  add(entry: Entry): Batch {
    const batch = this.open(entry.sessionTimeMs)
    batch.entries.push(entry)
    this.count(batch, 1, 0, entry instanceof Stretch ? 0 : textBytesOf(entry))
    return batch
  }

  count(batch: Batch, records: number, audioBytes: number, textBytes: number): void {
    batch.audioBytes += audioBytes
    batch.textBytes += textBytes
    this.records += records
    this.audioBytes += audioBytes
    this.textBytes += textBytes
    this.#backlog.records += records
    this.#backlog.audioBytes += audioBytes
  }

  closeStretches(): void {
    this.input.close()
    this.output.close()
  }

  /** The entries after a sequence. */
  after(sequence: number): ReadonlyArray<Entry> {
    const from = this.batches.findLastIndex(({ entries }) => (entries[0]?.sequence ?? Infinity) <= sequence)
    return this.batches
      .slice(Math.max(0, from))
      .flatMap(({ entries }) => entries.slice(Math.max(0, sequence + 1 - (entries[0]?.sequence ?? 0))))
  }

  /** The oldest batch, with its samples. It takes nothing more. */
  beginWrite(): Batch | undefined {
    this.input.empty()
    this.output.empty()
    return (this.writing = this.batches[0])
  }

  /** Empties a batch that the store has taken. */
  take(batch: Batch): ReadonlyArray<Entry> {
    const stored = batch.entries.splice(0)
    this.count(batch, -stored.length, -batch.audioBytes, -batch.textBytes)
    return stored
  }

  endWrite(): void {
    this.batches.shift()
    this.writing = undefined
  }

  /** Leaves a gap where a batch has audio. */
  dropAudio(batch: Batch): void {
    for (const entry of batch.entries) if (entry instanceof Stretch) [entry.isLost, entry.samples] = [true, undefined]
    this.count(batch, 0, -batch.audioBytes, 0)
  }

  /** Gives all up. The process no longer counts it, and the log's own counts stay as they are. */
  abandon(): ReadonlyArray<Batch> {
    this.#backlog.records -= this.records
    this.#backlog.audioBytes -= this.audioBytes
    return this.batches.splice(0)
  }
}

export const recordsOf = ({ entries }: Batch, sessionId: string, withSamples: boolean) => {
  // Not `map`: the kind of array that it makes changes once it is optimised, and V8 then compiles the store again.
  const records: Array<LogFormat.StoredEvent> = Array.of()
  for (const entry of entries) records.push(entry instanceof Stretch ? entry.toStored(sessionId, withSamples) : entry)
  return records
}
