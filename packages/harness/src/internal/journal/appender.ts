import { Cause, Context, Deferred, Effect, Exit, Fiber } from "effect"
import type { JournalError, StoreError } from "effect-duplex/protocol"
import type { LogWriter } from "../../EventStore.ts"
import { Alarm } from "../base/alarm.ts"
import { runningFor, timeoutParts } from "../base/deadlines.ts"
import { type Bounds, mayGoUnrecorded, patienceOf, PersistenceTimeout } from "../base/limits.ts"
import type { Backlog } from "./backlog.ts"
import { type Batch, mayWait } from "./batch.ts"
import type { BatchTimer } from "./batchTimer.ts"
import { type Pending, recordsOf } from "./pending.ts"
import { failureOf, notKeepingUp, persist } from "./persist.ts"
import type { Readers } from "./readers.ts"
import type { Entry } from "./stretch.ts"

interface Options {
  readonly sessionId: string
  readonly writer: LogWriter
  readonly bounds: Bounds
  readonly now: () => number
  readonly keepsAudio: boolean
  readonly batchTimer: BatchTimer
  readonly backlog: Backlog
  readonly pending: Pending
  readonly followers: Readers["followers"]
  readonly onStored: (batch: ReadonlyArray<Entry>) => void
  readonly onFailure: (error: JournalError) => void
}

/** A batch with this much audio is written at once. */
const eagerAudioBytes = 256 * 1024

/** The write side of the journal: it takes what is pending to the store, and fails the log if that cannot be done. */
export class Appender {
  failure: JournalError | undefined = undefined
  #givenUpOn: Batch | undefined = undefined
  #unsynced = false
  #hasGap = false
  #isDue = false
  /** A fiber writes for as long as something is due, and then ends. */
  #isWriting = false
  #isStopped = false
  #fiber: Fiber.Fiber<void, StoreError> | undefined = undefined
  #watchdog: Alarm | undefined = undefined
  readonly #pending: Pending
  readonly #bounds: Bounds
  readonly #options: Options
  readonly #context: Context.Context<never>

  static readonly make = Effect.fnUntraced(function* (options: Options) {
    const context = Context.add(yield* Effect.context(), PersistenceTimeout, options.bounds.persistenceTimeout)
    const appender = new Appender(options, context)
    if (!mayGoUnrecorded(options.bounds)) appender.#watchdog = yield* Alarm.make(options.now, () => appender.#watch())
    yield* Effect.addFinalizer(() => appender.#stop())
    return appender
  })

  private constructor(options: Options, context: Context.Context<never>) {
    this.#options = options
    this.#pending = options.pending
    this.#bounds = options.bounds
    this.#context = context
  }

  append(entry: Entry): void {
    if (this.failure !== undefined) return
    const { backlog, followers } = this.#options
    const { records } = this.#pending
    const isOwn = records >= this.#bounds.maxPendingAppends
    if (isOwn || !backlog.hasRoomForRecords(this)) {
      const limit = isOwn ? " (maxPendingAppends)" : ", and a million in this process"
      return this.#fail(notKeepingUp("pending_appends_exceeded", `${records} records are waiting${limit}`))
    }
    const batch = this.#pending.add(entry)
    if (!mayWait(entry, followers)) this.#wake()
    else if (batch.entries.length === 1) this.#linger(batch)
  }

  /** Whether so much more audio can wait for the store. If not, a call that may not go unrecorded has failed. */
  hasRoomFor(bytes: number): boolean {
    const { maxPendingAudioBytes } = this.#bounds
    const isOwn = this.#pending.audioBytes + bytes > maxPendingAudioBytes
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
    const batch = this.#pending.batches.at(-1)
    if (batch === undefined) return
    this.#pending.count(batch, 0, bytes, 0)
    if (batch.audioBytes >= eagerAudioBytes) this.#wake()
  }

  /** How long the oldest of what is unconfirmed has waited. */
  waitingMs(): number {
    const oldest = this.#pending.batches[0]
    return oldest === undefined ? 0 : this.#options.now() - oldest.sinceMs
  }

  /** Writes what is waiting, for a reader that has just come. */
  hurry(): void {
    if (this.#pending.batches.at(-1) !== this.#pending.writing) this.#wake()
  }

  /** Waits until all that was recorded is durable, however long that takes. */
  get synced(): Effect.Effect<void, JournalError> {
    return Effect.suspend(() => {
      const { batches } = this.#pending
      if (this.failure !== undefined) return Effect.fail(this.failure)
      if (batches.length === 0 && !this.#unsynced) return Effect.void
      // The sync that is under way covers everything, unless more was recorded since it was asked for.
      const { flushed } = batches.at(-1) ?? {}
      if (flushed !== undefined) return Deferred.await(flushed)
      const deferred = (this.#pending.open(this.#options.now()).flushed = Deferred.makeUnsafe())
      this.#options.writer.hurry?.()
      this.#wake()
      return Deferred.await(deferred)
    })
  }

  /** `synced`, for someone who has a caller waiting. */
  get flush(): Effect.Effect<void, JournalError> {
    if (!mayGoUnrecorded(this.#bounds)) return this.synced
    const giveUp = () => ((this.#givenUpOn = this.#pending.batches[0]), this.overdue())
    return Effect.raceFirst(this.synced, Effect.flatMap(runningFor(patienceOf(this.#bounds)), giveUp))
  }

  /** Whether the store has already kept someone waiting for too long. */
  isAway(): boolean {
    const [oldest] = this.#pending.batches
    if (!mayGoUnrecorded(this.#bounds) || oldest === undefined) return false
    return oldest === this.#givenUpOn || this.waitingMs() > patienceOf(this.#bounds)
  }

  overdue(): JournalError {
    return notKeepingUp(
      "persistence_timeout",
      `a write is unconfirmed after ${this.waitingMs()} ms, and is still tried`
    )
  }

  /** With a yield, the records that are being made in this same moment go in the same batch. */
  #wake(first: Effect.Effect<void> = Effect.yieldNow): void {
    this.#isDue = true
    if (this.#isWriting || this.#isStopped) return
    this.#isWriting = true
    const writing = Effect.onError(Effect.flatMap(first, this.#writeDue), (cause) =>
      Effect.sync(() => this.#end(cause))
    )
    const fiber = Effect.runForkWith(this.#context)(writing)
    if (this.#isWriting) this.#fiber = fiber
  }

  readonly #writeDue = (): Effect.Effect<void, StoreError> => {
    if (this.#isDue) return Effect.flatMap(this.#write(), this.#writeDue)
    this.#isWriting = false
    this.#fiber = undefined
    return Effect.void
  }

  #stop(): Effect.Effect<void> {
    this.#isStopped = true
    return this.#fiber === undefined ? Effect.sync(() => this.#end(Cause.interrupt())) : Fiber.interrupt(this.#fiber)
  }

  /** Being stopped with nothing to write is no failure. */
  #end(cause: Cause.Cause<StoreError>): void {
    if (this.#pending.batches.length > 0) this.#fail(failureOf(cause))
  }

  #write(): Effect.Effect<void, StoreError> {
    const { keepsAudio, onStored, sessionId, writer } = this.#options
    const batch = this.#pending.beginWrite()
    this.#isDue = this.#pending.batches.length > 1
    if (batch === undefined) return Effect.void
    this.#watch()
    if (batch.entries.length === 0) return this.#sync(batch)
    this.#unsynced = true
    const append = Effect.suspend(() => writer.append(recordsOf(batch, sessionId, keepsAudio)))
    return Effect.flatMap(this.#persist(append, batch), () => {
      if (this.failure !== undefined) return Effect.void
      onStored(this.#pending.take(batch))
      return this.#sync(batch)
    })
  }

  #persist(write: Effect.Effect<void, StoreError>, batch: Batch): Effect.Effect<void, StoreError> {
    if (!mayGoUnrecorded(this.#bounds)) return write
    return Effect.catch(write, (error) => persist(this.#options.sessionId, error, write, () => this.#lighten(batch)))
  }

  #lighten(batch: Batch): boolean {
    if (batch.audioBytes === 0 || !this.#options.keepsAudio || this.failure !== undefined) return false
    this.#pending.dropAudio(batch)
    this.#noteGap("the store has no room")
    return true
  }

  #noteGap(cause: string): void {
    const { keepsAudio, sessionId } = this.#options
    if (this.#hasGap || !keepsAudio) return
    this.#hasGap = true
    const warning = Effect.annotateLogs(Effect.logWarning("A call's recording has a gap"), { sessionId, cause })
    Effect.runForkWith(this.#context)(warning)
  }

  #sync(batch: Batch): Effect.Effect<void, StoreError> {
    const { flushed } = batch
    if (flushed === undefined || this.failure !== undefined) return (this.#pending.endWrite(), Effect.void)
    return Effect.map(this.#persist(this.#options.writer.flush, batch), () => {
      this.#unsynced = false
      this.#pending.endWrite()
      Deferred.doneUnsafe(flushed, Exit.void)
    })
  }

  #linger(batch: Batch): void {
    const { batchTimer, followers } = this.#options
    batchTimer[followers.ofAudio > 0 ? "followed" : "usual"](() => {
      if (batch === this.#pending.batches.at(-1) && batch !== this.#pending.writing) this.#wake(Effect.void)
    })
  }

  /** Ends a call that may not go unrecorded, once the write that is under way has used up its time. */
  #watch(): void {
    if (this.#watchdog === undefined || this.#pending.writing === undefined) return
    const { persistenceTimeout } = this.#bounds
    const now = this.#options.now()
    const stepMs = persistenceTimeout / timeoutParts
    const leftMs = persistenceTimeout - Math.max(...this.#pending.batches.map((batch) => batch.waitedMs(now, stepMs)))
    if (leftMs > 0) return this.#watchdog.ringBy(now + Math.min(leftMs, stepMs))
    const what = `a write is unconfirmed after ${persistenceTimeout} ms (persistenceTimeout)`
    this.#fail(notKeepingUp("persistence_timeout", what))
  }

  #fail(error: JournalError): void {
    if (this.failure !== undefined) return
    this.failure = error
    const batches = this.#pending.abandon()
    this.#options.onFailure(error)
    for (const { flushed } of batches) if (flushed !== undefined) Deferred.doneUnsafe(flushed, Exit.fail(error))
  }
}
