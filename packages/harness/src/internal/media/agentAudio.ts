import type { AudioChunk, EventBody } from "effect-duplex/protocol"
import type { Playout } from "#history/playout"
import { isHostStream } from "#protocol/hostStreams"
import type { ProviderCommand } from "../../VoiceProvider.ts"
import type { BatchTimer } from "../journal/batchTimer.ts"
import type { Journal } from "../journal/Journal.ts"
import type { ProviderLink } from "../link/ProviderLink.ts"
import { OutputBuffer } from "./outputBuffer.ts"

type Report = EventBody<"playout.progress" | "playout.range">

interface Parts {
  readonly journal: Journal["Service"]
  readonly link: ProviderLink["Service"]
  readonly batchTimer: BatchTimer
}

/** Takes the agent's speech to the log and the listener, and cuts it off at a barge-in. */
export class AgentAudio {
  readonly output: OutputBuffer
  /** The position that is waiting to be logged. */
  #notedStream: string | undefined = undefined
  #notedSample = 0
  #isTimed = false
  readonly #playout: Playout
  readonly #isTextOnly: boolean
  readonly #parts: Parts

  constructor(parts: Parts, maxOutputBytes: number, isTextOnly: boolean) {
    this.output = new OutputBuffer(maxOutputBytes)
    this.#playout = parts.journal.state.floor.playout
    this.#isTextOnly = isTextOnly
    this.#parts = parts
  }

  play(chunk: AudioChunk): void {
    if (this.#isTextOnly || this.#playout.isInterrupted(chunk.streamId)) return
    this.#parts.journal.recordAudio("audio.output", chunk)
    this.output.push({ type: "audio", chunk })
  }

  /** Cuts one stream. Without `heardThroughSample`, the playout says how much was heard. */
  cut({ streamId, heardThroughSample: heard }: Omit<EventBody<"audio.interrupted">, "type">): void {
    const [{ journal }, playout] = [this.#parts, this.#playout]
    this.catchUp()
    if (playout.isInterrupted(streamId)) return
    const byPlayout = () =>
      playout.unfinished(journal.now()).find((stream) => stream.streamId === streamId) ?? playout.get(streamId)
    const heardThroughSample = heard ?? byPlayout()?.heardThroughSample ?? 0
    journal.record({ type: "audio.interrupted", streamId, heardThroughSample })
    this.output.interrupt(streamId, heardThroughSample)
    this.#post(streamId, { type: "truncate", streamId, heardThroughSample })
  }

  /** Cuts all of the model's speech that has not been heard to its end. */
  bargeIn(): void {
    this.catchUp()
    for (const stream of this.#playout.unfinished(this.#parts.journal.now())) {
      if (!isHostStream(stream.streamId)) this.cut(stream)
    }
  }

  reportPlayout(report: Report): void {
    this.catchUp()
    this.#log(report)
  }

  /** Takes a position that may wait to be logged, and gives way to a later one. */
  notePlayed(streamId: string, playedThroughSample: number): void {
    if (this.#notedStream !== streamId) this.catchUp()
    this.#notedStream = streamId
    this.#notedSample = playedThroughSample
    // Someone may be waiting for a stream's end.
    if (playedThroughSample === 0 || playedThroughSample >= this.#playout.receivedOf(streamId)) return this.catchUp()
    if (!this.#isTimed) this.#parts.batchTimer.usual(this.#onTime)
    this.#isTimed = true
  }

  /** Logs the position that is waiting, if one is. */
  catchUp(): void {
    const streamId = this.#notedStream
    this.#notedStream = undefined
    if (streamId === undefined) return
    this.#log({ type: "playout.progress", streamId, playedThroughSample: this.#notedSample })
  }

  readonly #onTime = () => {
    this.#isTimed = false
    this.catchUp()
  }

  #log(report: Report): void {
    this.#parts.journal.record(report)
    if (!this.#playout.isInterrupted(report.streamId)) this.#post(report.streamId, { type: "playout", report })
  }

  #post(streamId: string, command: ProviderCommand): void {
    const { link } = this.#parts
    if (link.provider().capabilities.supportsPlayoutAcknowledgements && !isHostStream(streamId)) link.post(command)
  }
}
