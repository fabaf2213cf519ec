import { Cause, Deferred, Effect, Exit } from "effect"
import { JournalError, type LogFormat, StoreError } from "effect-duplex/protocol"
import { messageOf, textBytesOf } from "#common/text"
import type { LogWriter } from "../../EventStore.ts"
import { Alarm } from "../base/alarm.ts"
import { timeoutParts } from "../base/deadlines.ts"
import { AudioEntry, type Entry } from "./audioEntry.ts"
import type { BatchTimer } from "./batchTimer.ts"
import type { Readers } from "./readers.ts"
import { type Bounds, PersistenceTimeout } from "../base/limits.ts"

interface Options {
  readonly writer: LogWriter
  readonly bounds: Bounds
  readonly now: () => number
  readonly batchTimer: BatchTimer
  readonly followers: Readers["followers"]
  readonly toStored: (entry: Entry) => LogFormat.StoredEvent
  readonly onStored: (batch: ReadonlyArray<Entry>) => void
  readonly onFailure: (error: JournalError) => void
}

/** A batch with this much audio is written at once, so that it fits the stores' buffers. */
const batchAudioBytes = 64 * 1024

/** Work for the store. */
class Batch {
  readonly entries: Array<Entry> = Array.of()
  audioBytes = 0
  textBytes = 0
  flushed: Deferred.Deferred<void, JournalError> | undefined
  #waitedMs = 0
  #countedToMs: number

  /** `sinceMs` is when the oldest of it was asked for. */
  constructor(sinceMs: number) {
    this.#countedToMs = sinceMs
  }

  /**
   * How long the batch has waited. This is called at least every `stepMs`, so a longer gap means that this process was
   * paused, and the excess is not counted.
   */
  waitedMs(nowMs: number, stepMs: number): number {
    this.#waitedMs += Math.min(nowMs - this.#countedToMs, stepMs)
    this.#countedToMs = nowMs
    return this.#waitedMs
  }
}

const failureOf = (cause: Cause.Cause<unknown>) => {
  const error = Cause.squash(cause)
  const code = error instanceof StoreError && error.reason._tag === "TakenOver" ? "taken_over" : "persistence_failed"
  return new JournalError({ code, message: `The log could not be written: ${messageOf(error)}`, cause: error })
}

/** The write side of the journal: one fiber that takes entries to the store in batches, within limits. */
export class Appender {
  pendingAppends = 0
  pendingAudioBytes = 0
  pendingTextBytes = 0
  #waiting: Batch | undefined
  #writing: Batch | undefined
  #failure: JournalError | undefined
  #unsynced = false
  /** How many have gone to the store. */
  #batches = 0
  readonly #bounds: Bounds
  readonly #options: Options
  /** Resumes the writer, while it is idle. */
  #resume: ((next: Effect.Effect<void>) => void) | undefined
  #isDue = false
  readonly #watchdog: Alarm

  static readonly make = Effect.fnUntraced(function* (options: Options) {
    const appender: Appender = new Appender(options, yield* Alarm.make(options.now, (now) => appender.#onWatchdog(now)))
    yield* appender.#whenDue.pipe(
      Effect.flatMap(() => appender.#write()),
      Effect.forever({ disableYield: true }),
      Effect.provideService(PersistenceTimeout, options.bounds.persistenceTimeout),
      // Being interrupted with nothing to write is how it ends.
      Effect.onError((cause) => Effect.sync(() => appender.#writing && appender.#fail(failureOf(cause)))),
      Effect.forkScoped({ startImmediately: true })
    )
    return appender
  })

  private constructor(options: Options, watchdog: Alarm) {
    this.#options = options
    this.#bounds = options.bounds
    this.#watchdog = watchdog
  }

  append(entry: Entry): void {
    if (this.#failure !== undefined) return
    const isAudio = entry instanceof AudioEntry
    const bytes = isAudio ? entry.byteLength : 0
    const { maxPendingAppends, maxPendingAudioBytes } = this.#bounds
    if (this.pendingAppends >= maxPendingAppends) {
      return this.#exceed("pending_appends_exceeded", `${maxPendingAppends} records are waiting (maxPendingAppends)`)
    }
    if (this.pendingAudioBytes + bytes > maxPendingAudioBytes) {
      return this.#exceed(
        "pending_audio_bytes_exceeded",
        `over ${maxPendingAudioBytes} bytes of audio are waiting (maxPendingAudioBytes)`
      )
    }
    const batch = this.#open(entry.sessionTimeMs)
    batch.entries.push(entry)
    batch.audioBytes += bytes
    this.pendingAppends++
    this.pendingAudioBytes += bytes
    if (!isAudio) {
      const textBytes = textBytesOf(entry)
      batch.textBytes += textBytes
      this.pendingTextBytes += textBytes
    }
    const { followers } = this.#options
    const mayWait =
      isAudio ||
      (entry.type === "playout.progress" && followers.ofAudio === 0) ||
      (entry.type === "transcript.delta" && followers.all === 0)
    if (!mayWait || batch.audioBytes >= batchAudioBytes) this.#wake()
    else if (batch.entries.length === 1) this.#linger(this.#batches)
  }

  /** Writes what is waiting, for a reader that has just come. */
  hurry(): void {
    if (this.#waiting !== undefined) this.#wake()
  }

  readonly flush: Effect.Effect<void, JournalError> = Effect.suspend(() => {
    if (this.#failure !== undefined) return Effect.fail(this.#failure)
    if (this.pendingAppends === 0 && !this.#unsynced) return Effect.void
    // The sync that is under way covers everything, unless more was recorded since it was asked for.
    if (this.#waiting === undefined && this.#writing?.flushed !== undefined) {
      return Deferred.await(this.#writing.flushed)
    }
    this.#wake()
    return Deferred.await((this.#open(this.#options.now()).flushed ??= Deferred.makeUnsafe()))
  })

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

  #open(since: number): Batch {
    return (this.#waiting ??= new Batch(since))
  }

  #write(): Effect.Effect<void, StoreError> {
    const batch = (this.#writing = this.#waiting)
    this.#waiting = undefined
    this.#isDue = false
    if (batch === undefined) return Effect.void
    this.#batches++
    this.#watch(batch, this.#options.now())
    if (batch.entries.length === 0) return this.#sync(batch)
    this.#unsynced = true
    const { onStored, toStored, writer } = this.#options
    // Not `map`: the kind of array that it makes changes once it is optimised, and V8 then compiles the store again.
    const records: Array<LogFormat.StoredEvent> = Array.of()
    for (const entry of batch.entries) records.push(toStored(entry))
    return Effect.flatMap(writer.append(records), () => {
      if (this.#failure !== undefined) return Effect.void
      this.pendingAppends -= batch.entries.length
      this.pendingAudioBytes -= batch.audioBytes
      this.pendingTextBytes -= batch.textBytes
      onStored(batch.entries)
      return this.#sync(batch)
    })
  }

  #sync({ flushed }: Batch): Effect.Effect<void, StoreError> {
    if (flushed === undefined || this.#failure !== undefined) {
      this.#writing = undefined
      return Effect.void
    }
    return Effect.map(this.#options.writer.flush, () => {
      this.#unsynced = false
      this.#writing = undefined
      Deferred.doneUnsafe(flushed, Exit.void)
    })
  }

  #linger(batches: number): void {
    const { batchTimer, followers } = this.#options
    batchTimer[followers.ofAudio > 0 ? "followed" : "usual"](() => {
      if (batches !== this.#batches) return
      this.#wake(Effect.void)
    })
  }

  /** Sets the watchdog for a write, and gives the time that it has left. */
  #watch(writing: Batch, now: number): number {
    const { persistenceTimeout } = this.#bounds
    const stepMs = persistenceTimeout / timeoutParts
    this.#waiting?.waitedMs(now, stepMs)
    const leftMs = persistenceTimeout - writing.waitedMs(now, stepMs)
    this.#watchdog.ringBy(now + Math.min(leftMs, stepMs))
    return leftMs
  }

  #onWatchdog(now: number): void {
    if (this.#writing === undefined || this.#watch(this.#writing, now) > 0) return
    const { persistenceTimeout } = this.#bounds
    this.#exceed("persistence_timeout", `a write is unconfirmed after ${persistenceTimeout} ms (persistenceTimeout)`)
  }

  #exceed(code: JournalError["code"], what: string): void {
    this.#fail(new JournalError({ code, message: `The store is not keeping up: ${what}` }))
  }

  #fail(error: JournalError): void {
    if (this.#failure !== undefined) return
    this.#failure = error
    const flushes = [this.#writing?.flushed, this.#waiting?.flushed]
    this.#waiting = undefined
    this.#options.onFailure(error)
    for (const flushed of flushes) if (flushed !== undefined) Deferred.doneUnsafe(flushed, Exit.fail(error))
  }
}
