import { type Clock, Effect, Exit } from "effect"
import { Pcm } from "#audio/core"
import { hasSound } from "#audio/level"
import { LatencyMeter } from "#history/latencyMeter"
import type { AudioChunk, JournalError, SessionEvent } from "effect-duplex/protocol"
import { isHostStream } from "#protocol/hostStreams"
import type { SessionState } from "../state/SessionState.ts"
import type { Telemetry } from "../telemetry/Telemetry.ts"
import type { Appender } from "./appender.ts"
import type { Journal, Links, Note } from "./Journal.ts"
import type { Pending } from "./pending.ts"
import type { Readers } from "./readers.ts"
import { type AudioType, type Sound, Stretch } from "./stretch.ts"
import { maxStretchBytes } from "./track.ts"
import type { Watchers } from "./watchers.ts"

type Service = Journal["Service"]

interface Parts extends Pick<Service, "state" | "telemetry" | "epoch" | "now"> {
  readonly sessionId: string
  readonly clock: Clock.Clock
  readonly pending: Pending
  readonly appender: Appender
  readonly readers: Readers
  readonly watchers: Watchers
}

/** A caller's frame that is later than this begins a new stretch, so that the log shows the stall. */
const lateMs = 100

/** Whether a record may fall inside a stretch of the caller's audio, since nothing depends on their order. */
const isAside = (event: SessionEvent) =>
  event.type === "playout.progress" || (event.type === "transcript.delta" && event.role === "assistant")

/** Numbers each record, and hands it to the state, the telemetry, the store and whoever waits, in that order. */
export class Recorder implements Service {
  readonly state: SessionState
  readonly telemetry: Telemetry
  readonly epoch: number
  readonly now: () => number
  readonly events: Service["events"]
  readonly #parts: Parts
  readonly #clock: Clock.Clock
  readonly #pending: Pending
  readonly #appender: Appender
  readonly #latency: LatencyMeter
  #sequence: number
  /** Set after the log's last record. Later ones, as from a handler that was abandoned at the close, are ignored. */
  #sealed = false

  constructor(parts: Parts) {
    this.state = parts.state
    this.telemetry = parts.telemetry
    this.epoch = parts.epoch
    this.now = parts.now
    this.events = parts.readers.events
    this.#parts = parts
    this.#clock = parts.clock
    this.#pending = parts.pending
    this.#appender = parts.appender
    this.#latency = new LatencyMeter(parts.state.floor.playout)
    this.#sequence = parts.readers.stored()
  }

  record(body: Note, links?: Links): SessionEvent {
    const { sessionId, watchers } = this.#parts
    const event = {
      id: `${sessionId}:${this.#sequence + 1}`,
      sessionId,
      sequence: this.#sequence + 1,
      recordedAtMs: this.#clock.currentTimeMillisUnsafe(),
      sessionTimeMs: this.now(),
      ...links,
      ...body
    }
    if (this.#sealed) return event
    this.#sequence++
    this.#sealed = event.type === "session.ended" || event.type === "session.suspended"
    const bringsForward = this.state.add(event)
    this.#latency.add(event)
    this.telemetry.add(event)
    if (event.type === "playout.vendor" && event.playing) this.#measure("audio.output", event.sessionTimeMs)
    if (!isAside(event)) this.#pending.input.close()
    if (bringsForward) this.#pending.output.close()
    this.#appender.append(event)
    if (event.type !== "playout.progress") this.#parts.readers.onMade()
    if (bringsForward) watchers.check(event.sessionTimeMs)
    return event
  }

  recordAudio(type: AudioType, chunk: AudioChunk, codes?: Uint8Array, syntheticSilence = false): void {
    const size = maxStretchBytes(chunk)
    if (chunk.data.length <= size) return this.#addFrame(type, chunk, codes, syntheticSilence)
    for (let at = 0; at < chunk.data.length; at += size) {
      const startSample = chunk.startSample + at / (2 * chunk.channels)
      this.#addFrame(
        type,
        { ...chunk, startSample, data: chunk.data.subarray(at, at + size) },
        undefined,
        syntheticSilence
      )
    }
  }

  get flush(): Effect.Effect<void, JournalError> {
    return this.#appender.flush
  }

  get flushUnlessAway(): Effect.Effect<JournalError | undefined, JournalError> {
    const appender = this.#appender
    return Effect.suspend(() => (appender.isAway() ? Effect.fail(appender.overdue()) : appender.flush)).pipe(
      Effect.as(undefined),
      Effect.catch((error) => (appender.failure === undefined ? Effect.succeed(error) : Effect.fail(appender.failure)))
    )
  }

  waitUntil(dueAtMs: () => number): Effect.Effect<void> {
    return this.#parts.watchers.waitUntil(dueAtMs)
  }

  onceDue(dueAtMs: () => number, wake: () => void): () => void {
    return this.#parts.watchers.onceDue(dueAtMs, wake)
  }

  recheck(): void {
    this.#parts.watchers.check(this.now())
  }

  stats() {
    // `recorded` is used as a cursor, so later audio must come after it.
    this.#pending.closeStretches()
    const { audioBytes: pendingAudioBytes, records: pendingAppends } = this.#pending
    const stored = this.#parts.readers.stored()
    return { recorded: this.#sequence, stored, pendingAppends, pendingAudioBytes }
  }

  pendingTextBytes(): number {
    return this.#pending.textBytes
  }

  finish(unstored?: JournalError): void {
    this.#parts.readers.finish(unstored === undefined ? Exit.void : Exit.fail(unstored))
  }

  #addFrame(type: AudioType, frame: AudioChunk, codes: Uint8Array | undefined, syntheticSilence: boolean): void {
    if (this.#sealed) return
    const appender = this.#appender
    const { data } = frame
    const atMs = this.now()
    const isInput = type === "audio.input"
    const track = isInput ? this.#pending.input : this.#pending.output
    const audible = codes === undefined ? hasSound(data) : hasSound(codes, frame.law)
    const isLost = !appender.hasRoomFor(data.length)
    const open = track.continuedBy(frame, audible, isLost)
    // The agent's pieces are joined only if they play without a break, so the joined one plays at the same time.
    const isOnTime =
      open !== undefined &&
      (isInput
        ? atMs - open.sessionTimeMs - Pcm.durationMs(open.byteLength, open) <= lateMs
        : this.state.floor.playout.hasQueuedAt(atMs))
    const stretch = isOnTime ? open : this.#begin(type, frame, atMs, { audible, isLost, syntheticSilence })
    track.add(stretch, data, codes, atMs)
    if (!isLost) appender.grew(data.length)
    const { channels, sampleRate, startSample, streamId } = frame
    const bringsForward = isInput
      ? this.state.addInput(stretch)
      : this.state.addOutput({ streamId, sampleRate, channels, startSample, byteLength: data.length, audible }, atMs)
    if (audible && !isHostStream(streamId)) this.#measure(type, atMs)
    if (bringsForward) this.#parts.watchers.check(atMs)
  }

  #begin(type: AudioType, first: AudioChunk, sessionTimeMs: number, sound: Sound): Stretch {
    const { input, output } = this.#pending
    const isInput = type === "audio.input"
    // An answer must come after all of the caller's sound that it answers.
    if (!isInput && sound.audible && input.open?.audible === true) input.close()
    const chunkSequence = isInput
      ? (this.state.floor.caller.streams().get(first.streamId)?.sequence ?? 0)
      : output.numberFor(first)
    const recordedAtMs = this.#clock.currentTimeMillisUnsafe()
    const at = { sequence: ++this.#sequence, chunkSequence, recordedAtMs, sessionTimeMs }
    const stretch = new Stretch(type, at, first, sound)
    this.#appender.append(stretch)
    ;(isInput ? input : output).begin(stretch)
    return stretch
  }

  #measure(type: AudioType, atMs: number): void {
    if (type === "audio.input") return this.#latency.callerSounded(atMs)
    const latencyMs = this.#latency.agentSounded(atMs)
    if (latencyMs !== undefined) this.telemetry.answered(latencyMs)
  }
}
