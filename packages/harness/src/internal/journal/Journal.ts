import { Clock, Context, Effect, Exit, Layer, Stream } from "effect"
import { Pcm } from "#audio/core"
import { Playout } from "#history/playout"
import {
  type AudioChunk,
  type EventBody,
  JournalError,
  type SessionEvent,
  type StoreError
} from "effect-duplex/protocol"
import { stopwatch } from "#audio/time"
import { Activity } from "#history/activity"
import { LatencyMeter } from "#history/latencyMeter"
import { Appender } from "./appender.ts"
import { awaitOrAbandon } from "../base/deadlines.ts"
import { AudioEntry } from "./audioEntry.ts"
import { makeMemory } from "../link/historyForNewConnection.ts"
import { makePast, type Past, timeAfter } from "../past.ts"
import { makeReaders } from "./readers.ts"
import { Setup } from "../setup.ts"
import { makeTelemetry } from "../telemetry/Telemetry.ts"

/** How a record relates to earlier ones. */
export interface Links {
  readonly correlationId?: string
  readonly causationId?: string
}

/** An event that is not audio. */
export type Note = Exclude<EventBody, { type: "audio.input" | "audio.output" }>

export class Recorder {
  /** Follows records as they are made, ahead of the store, since a barge-in cannot wait for that. */
  readonly playout: Playout
  readonly activity: Activity
  readonly memory: ReturnType<typeof makeMemory>
  /** What the log held already, if the session is resumed. */
  readonly past: Past | undefined
  readonly epoch: number
  readonly telemetry: Effect.Success<typeof makeTelemetry>
  /** The session's clock. */
  readonly now: () => number
  readonly flush: Appender["flush"]
  readonly readers: ReturnType<typeof makeReaders>
  readonly #sessionId: string
  readonly #clock: Clock.Clock
  readonly #appender: Appender
  readonly #latency: LatencyMeter
  #sequence: number
  #lastStream: string | undefined
  /** A handler that was abandoned at the close may still try to speak. */
  #sealed = false

  constructor(
    sessionId: string,
    clock: Clock.Clock,
    now: () => number,
    appender: Appender,
    readers: Recorder["readers"],
    folds: Pick<Recorder, "playout" | "activity" | "memory" | "past" | "epoch" | "telemetry">
  ) {
    this.playout = folds.playout
    this.activity = folds.activity
    this.#latency = new LatencyMeter(folds.playout)
    this.memory = folds.memory
    this.past = folds.past
    this.epoch = folds.epoch
    this.telemetry = folds.telemetry
    this.now = now
    this.flush = appender.flush
    this.readers = readers
    this.#sessionId = sessionId
    this.#clock = clock
    this.#appender = appender
    this.#sequence = readers.stored()
  }

  /** Gives the event its place. It never fails: a failure of the store ends the session, and shows in `flush`. */
  record(body: Note, links?: Links): SessionEvent {
    const event = {
      id: `${this.#sessionId}:${this.#sequence + 1}`,
      sessionId: this.#sessionId,
      sequence: this.#sequence + 1,
      recordedAtMs: this.#clock.currentTimeMillisUnsafe(),
      sessionTimeMs: this.now(),
      ...links,
      ...body
    }
    if (this.#sealed) return event
    this.#sequence++
    this.#sealed = event.type === "session.ended" || event.type === "session.suspended"
    this.playout.add(event)
    this.activity.add(event)
    this.memory.add(event)
    this.#latency.add(event)
    this.telemetry.add(event)
    this.#appender.append(event)
    return event
  }

  /** `record` for audio. `base64` is `chunk.data`, which is not kept. */
  recordAudio(type: AudioEntry["type"], chunk: AudioChunk, base64: string, syntheticSilence = false): void {
    if (this.#sealed) return
    const atMs = this.now()
    const audible = Pcm.isAudible(chunk.data)
    const sound = { byteLength: chunk.data.length, audible, syntheticSilence, pcm: base64 }
    const entry = new AudioEntry(type, ++this.#sequence, this.#clock.currentTimeMillisUnsafe(), atMs, chunk, sound)
    if (type === "audio.output") this.#foldOutput(entry)
    else if (audible) this.#latency.callerSounded(atMs)
    this.#appender.append(entry)
  }

  #foldOutput(entry: AudioEntry): void {
    const { audible, sessionTimeMs, streamId } = entry
    this.playout.addAudio(entry, sessionTimeMs)
    if (streamId !== this.#lastStream) this.memory.addStream((this.#lastStream = streamId), sessionTimeMs)
    if (!audible) return
    this.activity.addSpeech(sessionTimeMs)
    const latencyMs = this.#latency.agentSounded(sessionTimeMs)
    if (latencyMs !== undefined) this.telemetry.answered(latencyMs)
  }

  stats() {
    const { pendingAppends, pendingAudioBytes } = this.#appender
    return { recorded: this.#sequence, stored: this.readers.stored(), pendingAppends, pendingAudioBytes }
  }
}

/** A store that hangs while opening the log is given up on. If it gets there later, the closed scope releases it. */
const inTime = Effect.fnUntraced(function* <A, R>(open: Effect.Effect<A, StoreError, R>, timeoutMs: number) {
  const exit = yield* awaitOrAbandon(open, timeoutMs)
  const message = `The store did not open the log within ${timeoutMs} ms (persistenceTimeout)`
  return yield* exit ?? new JournalError({ code: "persistence_timeout", message })
})

/** Continuing a log means reading all of it, which takes a few seconds for each hour. */
const resumePatience = 30

const make = Effect.gen(function* () {
  const setup = yield* Setup
  const { bounds, sessionId, store } = setup
  const playout = new Playout(256)
  const activity = new Activity()
  const memory = makeMemory(playout, activity)
  const past = setup.resumes ? makePast() : undefined
  const recall = () =>
    Stream.runForEach(store.read(sessionId, { pcm: false }), (event) =>
      Effect.sync(() => [playout, activity, memory, past].forEach((fold) => fold?.add(event)))
    )
  const writer = yield* past === undefined
    ? inTime(store.create(sessionId), bounds.persistenceTimeout)
    : inTime(Effect.tap(store.takeOver(sessionId), recall), resumePatience * bounds.persistenceTimeout)
  const audioRetention = past?.started?.audioRetention ?? setup.audioRetention
  const keepsPcm = audioRetention === "full"
  const elapsed = yield* stopwatch
  const sinceMs = past?.last === undefined ? 0 : timeAfter(past.last, yield* Clock.currentTimeMillis)
  const now = sinceMs === 0 ? elapsed : () => sinceMs + elapsed()
  const readers = makeReaders({ ...setup, audioRetention }, writer.lastSequence)
  const telemetry = yield* makeTelemetry
  const appender = yield* Appender.make({
    writer,
    bounds,
    now,
    linger: setup.linger,
    toStored: (entry) =>
      entry instanceof AudioEntry ? entry.toEvent(sessionId, keepsPcm ? entry.pcm : undefined) : entry,
    onStored(batch) {
      telemetry.stored(now() - (batch[0]?.sessionTimeMs ?? 0))
      readers.publish(batch)
    },
    onFailure(error) {
      setup.end(error.code === "taken_over" ? "taken_over" : "storage_error", error)
      readers.finish(Exit.fail(error))
    }
  })
  return new Recorder(sessionId, yield* Clock.Clock, now, appender, readers, {
    playout,
    activity,
    memory,
    past,
    telemetry,
    epoch: writer.epoch
  })
})

/** The ordered log of one session. */
export class Journal extends Context.Service<Journal, Recorder>()("effect-duplex/internal/Journal") {
  static readonly layer = Layer.effect(Journal, make)
}
