import { type Clock, type Effect, Exit } from "effect"
import { Pcm } from "#audio/core"
import { LatencyMeter } from "#history/latencyMeter"
import type { AudioChunk, SessionEvent } from "effect-duplex/protocol"
import { isHostStream } from "#protocol/hostStreams"
import type { SessionState } from "../state/SessionState.ts"
import type { Telemetry } from "../telemetry/Telemetry.ts"
import type { Appender } from "./appender.ts"
import { AudioEntry } from "./audioEntry.ts"
import type { Journal, Links, Note } from "./Journal.ts"
import type { Readers } from "./readers.ts"
import type { Watchers } from "./watchers.ts"

type Service = Journal["Service"]

interface Parts extends Pick<Service, "state" | "telemetry" | "epoch" | "now"> {
  readonly sessionId: string
  readonly clock: Clock.Clock
  readonly appender: Appender
  readonly readers: Readers
  readonly watchers: Watchers
}

/** Numbers each record, and hands it to the state, the telemetry, the store and whoever waits, in that order. */
export class Recorder implements Service {
  readonly state: SessionState
  readonly telemetry: Telemetry
  readonly epoch: number
  readonly now: () => number
  readonly flush: Service["flush"]
  readonly events: Service["events"]
  readonly #parts: Parts
  readonly #clock: Clock.Clock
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
    this.flush = parts.appender.flush
    this.events = parts.readers.events
    this.#parts = parts
    this.#clock = parts.clock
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
    this.#appender.append(event)
    if (bringsForward) watchers.check(event.sessionTimeMs)
    return event
  }

  recordAudio(type: AudioEntry["type"], chunk: AudioChunk, base64: string, syntheticSilence = false): void {
    if (this.#sealed) return
    const atMs = this.now()
    const audible = Pcm.isAudible(chunk.data)
    const sound = { byteLength: chunk.data.length, audible, syntheticSilence, pcm: base64 }
    const entry = new AudioEntry(type, ++this.#sequence, this.#clock.currentTimeMillisUnsafe(), atMs, chunk, sound)
    const bringsForward = type === "audio.output" ? this.state.addOutput(entry, atMs) : this.state.addInput(entry)
    if (audible && !isHostStream(chunk.streamId)) this.#measure(type, atMs)
    this.#appender.append(entry)
    if (bringsForward) this.#parts.watchers.check(atMs)
  }

  waitUntil(dueAtMs: () => number): Effect.Effect<void> {
    return this.#parts.watchers.waitUntil(dueAtMs)
  }

  recheck(): void {
    this.#parts.watchers.check(this.now())
  }

  stats() {
    const { pendingAppends, pendingAudioBytes } = this.#appender
    const stored = this.#parts.readers.stored()
    return { recorded: this.#sequence, stored, pendingAppends, pendingAudioBytes }
  }

  pendingTextBytes(): number {
    return this.#appender.pendingTextBytes
  }

  finish(): void {
    this.#parts.readers.finish(Exit.void)
  }

  #measure(type: AudioEntry["type"], atMs: number): void {
    if (type === "audio.input") return this.#latency.callerSounded(atMs)
    const latencyMs = this.#latency.agentSounded(atMs)
    if (latencyMs !== undefined) this.telemetry.answered(latencyMs)
  }
}
