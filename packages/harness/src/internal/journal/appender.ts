import { Deferred, Effect, Exit } from "effect"
import type { JournalError, LogFormat, StoreError } from "effect-duplex/protocol"
import { textBytesOf } from "#common/text"
import type { LogWriter } from "../../EventStore.ts"
import { Alarm } from "../base/alarm.ts"
import { runningFor, timeoutParts } from "../base/deadlines.ts"
import { type Bounds, mayGoUnrecorded, patienceOf, PersistenceTimeout } from "../base/limits.ts"
import type { Backlog } from "./backlog.ts"
import { Batch, mayWait } from "./batch.ts"
import type { BatchTimer } from "./batchTimer.ts"
import { failureOf, notKeepingUp, persist } from "./persist.ts"
import type { Readers } from "./readers.ts"
import { type Entry, Stretch } from "./stretch.ts"
import { Track } from "./track.ts"

interface Options {
  readonly sessionId: string
  readonly writer: LogWriter
  readonly bounds: Bounds
  readonly now: () => number
  readonly keepsAudio: boolean
  readonly batchTimer: BatchTimer
  readonly backlog: Backlog
  readonly followers: Readers["followers"]
  readonly onStored: (batch: ReadonlyArray<Entry>) => void
  /** Called once, when audio first has to give way. */
  readonly onGap: (why: string) => void
  readonly onFailure: (error: JournalError) => void
}

/** A batch with this much audio is written at once. */
const eagerAudioBytes = 256 * 1024

/** What has piled up goes in batches of about this size. */
const [maxBatchBytes, maxBatchRecords] = [4 * 1024 * 1024, 2000]

/** The write side of the journal: one fiber that takes entries to the store in batches, within limits. */
export class Appender {
  readonly input = new Track()
  readonly output = new Track()
  pendingAppends = 0
  pendingAudioBytes = 0
  pendingTextBytes = 0
  failure: JournalError | undefined = undefined
  /** All that the store has not confirmed, the oldest first. The last takes new entries, unless it is being written. */
  #batches: Array<Batch> = []
  #writing: Batch | undefined = undefined
  #givenUpOn: Batch | undefined = undefined
  #unsynced = false
  #hasGap = false
  readonly #bounds: Bounds
  readonly #options: Options
  /** Resumes the writer, while it is idle. */
  #resume: ((next: Effect.Effect<void>) => void) | undefined = undefined
  #isDue = false
  #watchdog: Alarm | undefined = undefined

  static readonly make = Effect.fnUntraced(function* (options: Options) {
    const appender = new Appender(options)
    if (!mayGoUnrecorded(options.bounds)) appender.#watchdog = yield* Alarm.make(options.now, () => appender.#watch())
    yield* appender.#whenDue.pipe(
      Effect.flatMap(() => appender.#write()),
      Effect.forever({ disableYield: true }),
      Effect.provideService(PersistenceTimeout, options.bounds.persistenceTimeout),
      // Being interrupted with nothing to write is how it ends.
      Effect.onError((cause) => Effect.sync(() => appender.#batches.length > 0 && appender.#fail(failureOf(cause)))),
      Effect.forkScoped({ startImmediately: true })
    )
    return appender
  })

  private constructor(options: Options) {
    this.#options = options
    this.#bounds = options.bounds
  }

  append(entry: Entry): void {
    if (this.failure !== undefined) return
    const { backlog, followers } = this.#options
    const { maxPendingAppends } = this.#bounds
    if (this.pendingAppends >= maxPendingAppends || !backlog.hasRoomForRecords(this)) {
      const limit =
        this.pendingAppends >= maxPendingAppends ? " (maxPendingAppends)" : ", and a million in this process"
      return this.#fail(notKeepingUp("pending_appends_exceeded", `${this.pendingAppends} records are waiting${limit}`))
    }
    const batch = this.#open(entry.sessionTimeMs)
    batch.entries.push(entry)
    this.#count(batch, 1, 0, entry instanceof Stretch ? 0 : textBytesOf(entry))
    if (!mayWait(entry, followers)) this.#wake()
    else if (batch.entries.length === 1) this.#linger(batch)
  }

  /** Whether so much more audio can wait for the store. If not, a call that may not go unrecorded has failed. */
  hasRoomFor(bytes: number): boolean {
    const { maxPendingAudioBytes } = this.#bounds
    const isOwn = this.pendingAudioBytes + bytes > maxPendingAudioBytes
    if (!isOwn && (!mayGoUnrecorded(this.#bounds) || this.#options.backlog.hasRoomForAudio(this))) return true
    const what = isOwn
      ? `over ${maxPendingAudioBytes} bytes of audio are waiting (maxPendingAudioBytes)`
      : "this process has all the audio waiting that it may"
    if (mayGoUnrecorded(this.#bounds)) this.#noteGap(what)
    else this.#fail(notKeepingUp("pending_audio_bytes_exceeded", what))
    return false
  }

  /** Counts audio that was added to an open stretch. */
  grew(bytes: number): void {
    const batch = this.#batches.at(-1)
    if (batch === undefined) return
    this.#count(batch, 0, bytes, 0)
    if (batch.audioBytes >= eagerAudioBytes) this.#wake()
  }

  closeStretches(): void {
    this.input.close()
    this.output.close()
  }

  /** The entries after a sequence that the store has not confirmed. */
  unstored(afterSequence: number): ReadonlyArray<Entry> {
    const from = this.#batches.findLastIndex(({ entries }) => (entries[0]?.sequence ?? Infinity) <= afterSequence)
    return this.#batches
      .slice(Math.max(0, from))
      .flatMap(({ entries }) => entries.slice(Math.max(0, afterSequence + 1 - (entries[0]?.sequence ?? 0))))
  }

  /** How long the oldest of what is unconfirmed has waited. */
  waitingMs(): number {
    const oldest = this.#batches[0]
    return oldest === undefined ? 0 : this.#options.now() - oldest.sinceMs
  }

  /** Writes what is waiting, for a reader that has just come. */
  hurry(): void {
    if (this.#batches.at(-1) !== this.#writing) this.#wake()
  }

  /** Waits until all that was recorded is durable, however long that takes. */
  readonly synced: Effect.Effect<void, JournalError> = Effect.suspend(() => {
    if (this.failure !== undefined) return Effect.fail(this.failure)
    if (this.#batches.length === 0 && !this.#unsynced) return Effect.void
    // The sync that is under way covers everything, unless more was recorded since it was asked for.
    const { flushed } = this.#batches.at(-1) ?? {}
    if (flushed !== undefined) return Deferred.await(flushed)
    const deferred = (this.#open(this.#options.now()).flushed = Deferred.makeUnsafe())
    this.#options.writer.hurry?.()
    this.#wake()
    return Deferred.await(deferred)
  })

  /** `synced`, for someone who has a caller waiting. */
  get flush(): Effect.Effect<void, JournalError> {
    if (!mayGoUnrecorded(this.#bounds)) return this.synced
    return Effect.raceFirst(
      this.synced,
      Effect.flatMap(runningFor(patienceOf(this.#bounds)), () => ((this.#givenUpOn = this.#batches[0]), this.overdue()))
    )
  }

  /** Whether the store has already kept someone waiting for too long. */
  isAway(): boolean {
    return (
      mayGoUnrecorded(this.#bounds) &&
      this.#batches.length > 0 &&
      (this.#batches[0] === this.#givenUpOn || this.waitingMs() > patienceOf(this.#bounds))
    )
  }

  overdue(): JournalError {
    return notKeepingUp(
      "persistence_timeout",
      `a write is unconfirmed after ${this.waitingMs()} ms, and is still tried`
    )
  }

  readonly #whenDue = Effect.callback<void>((resume) => {
    if (this.#isDue) resume(Effect.void)
    else this.#resume = resume
  })

  /** With a yield, the records that are being made in this same moment go in the same batch. */
  #wake(first: Effect.Effect<void> = Effect.yieldNow): void {
    const resume = this.#resume
    this.#isDue = true
    this.#resume = undefined
    resume?.(first)
  }

  #open(sinceMs: number): Batch {
    const last = this.#batches.at(-1)
    const hasRoom = last !== undefined && last.audioBytes + last.textBytes < maxBatchBytes
    if (hasRoom && last !== this.#writing && last.entries.length < maxBatchRecords) return last
    this.closeStretches()
    const batch = new Batch(sinceMs)
    this.#batches.push(batch)
    return batch
  }

  #count(batch: Batch, records: number, audioBytes: number, textBytes: number): void {
    const { backlog } = this.#options
    batch.audioBytes += audioBytes
    batch.textBytes += textBytes
    this.pendingAppends += records
    this.pendingAudioBytes += audioBytes
    this.pendingTextBytes += textBytes
    backlog.records += records
    backlog.audioBytes += audioBytes
  }

  #write(): Effect.Effect<void, StoreError> {
    const batch = (this.#writing = this.#batches[0])
    this.#isDue = this.#batches.length > 1
    if (batch === undefined) return Effect.void
    this.input.empty()
    this.output.empty()
    this.#watch()
    if (batch.entries.length === 0) return this.#sync(batch)
    this.#unsynced = true
    const append = Effect.suspend(() => this.#options.writer.append(this.#recordsOf(batch)))
    return Effect.flatMap(this.#persist(append, batch), () => {
      if (this.failure !== undefined) return Effect.void
      const stored = batch.entries.splice(0)
      this.#count(batch, -stored.length, -batch.audioBytes, -batch.textBytes)
      this.#options.onStored(stored)
      return this.#sync(batch)
    })
  }

  #recordsOf({ entries }: Batch): ReadonlyArray<LogFormat.StoredEvent> {
    const { keepsAudio, sessionId } = this.#options
    // Not `map`: the kind of array that it makes changes once it is optimised, and V8 then compiles the store again.
    const records: Array<LogFormat.StoredEvent> = Array.of()
    for (const entry of entries) records.push(entry instanceof Stretch ? entry.toStored(sessionId, keepsAudio) : entry)
    return records
  }

  #persist(write: Effect.Effect<void, StoreError>, batch: Batch): Effect.Effect<void, StoreError> {
    if (!mayGoUnrecorded(this.#bounds)) return write
    return Effect.catch(write, (error) => persist(this.#options.sessionId, error, write, () => this.#lighten(batch)))
  }

  #lighten(batch: Batch): boolean {
    if (batch.audioBytes === 0 || !this.#options.keepsAudio || this.failure !== undefined) return false
    for (const entry of batch.entries) if (entry instanceof Stretch) [entry.isLost, entry.samples] = [true, undefined]
    this.#count(batch, 0, -batch.audioBytes, 0)
    this.#noteGap("the store has no room")
    return true
  }

  #noteGap(why: string): void {
    if (!this.#hasGap && this.#options.keepsAudio) this.#options.onGap(why)
    this.#hasGap = true
  }

  #sync(batch: Batch): Effect.Effect<void, StoreError> {
    const { flushed } = batch
    const done = () => {
      this.#batches.shift()
      this.#writing = undefined
    }
    if (flushed === undefined || this.failure !== undefined) return (done(), Effect.void)
    return Effect.map(this.#persist(this.#options.writer.flush, batch), () => {
      this.#unsynced = false
      done()
      Deferred.doneUnsafe(flushed, Exit.void)
    })
  }

  #linger(batch: Batch): void {
    const { batchTimer, followers } = this.#options
    batchTimer[followers.ofAudio > 0 ? "followed" : "usual"](() => {
      if (batch === this.#batches.at(-1) && batch !== this.#writing) this.#wake(Effect.void)
    })
  }

  /** Ends a call that may not go unrecorded, once the write that is under way has used up its time. */
  #watch(): void {
    if (this.#watchdog === undefined || this.#writing === undefined) return
    const { persistenceTimeout } = this.#bounds
    const now = this.#options.now()
    const stepMs = persistenceTimeout / timeoutParts
    const leftMs = persistenceTimeout - Math.max(...this.#batches.map((batch) => batch.waitedMs(now, stepMs)))
    if (leftMs > 0) return this.#watchdog.ringBy(now + Math.min(leftMs, stepMs))
    const what = `a write is unconfirmed after ${persistenceTimeout} ms (persistenceTimeout)`
    this.#fail(notKeepingUp("persistence_timeout", what))
  }

  #fail(error: JournalError): void {
    if (this.failure !== undefined) return
    this.failure = error
    const { backlog, onFailure } = this.#options
    backlog.records -= this.pendingAppends
    backlog.audioBytes -= this.pendingAudioBytes
    const batches = this.#batches.splice(0)
    onFailure(error)
    for (const { flushed } of batches) if (flushed !== undefined) Deferred.doneUnsafe(flushed, Exit.fail(error))
  }
}
