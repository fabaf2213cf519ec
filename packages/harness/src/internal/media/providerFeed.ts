import { Effect, type Fiber } from "effect"
import { Chunker, Pcm } from "#audio/core"
import { makePacer, type Pacer } from "#audio/pacer"
import type { AudioChunk, AudioFormat } from "effect-duplex/protocol"
import * as Base64 from "effect/encoding/Base64"
import { Converter } from "#audio/converter"
import type { Connection } from "../link/connection.ts"
import { Journal, type Recorder } from "../journal/Journal.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { Setup } from "../setup.ts"

export const silenceStream = "synthetic-silence"

type Fork = (effect: Effect.Effect<void>) => Fiber.Fiber<void>

/** The caller's audio on its way to the provider: converted, held while there is no connection, and paced if need be. */
export class Feed {
  #connection: Connection | undefined
  #pacer: Pacer | undefined
  #pacing: Fiber.Fiber<void> | undefined
  #target: AudioFormat
  #held: Array<Uint8Array> = []
  #heldBytes = 0
  #heldSinceMs = 0
  readonly #converter: Converter
  readonly #journal: Recorder
  readonly #fork: Fork
  readonly #silences: Map<string, Chunker>

  static readonly make = Effect.gen(function* () {
    const { provider, resampler } = yield* Setup
    const converter = yield* Converter.make(resampler, provider.inputSampleRate)
    const feed = new Feed(yield* Journal, converter, provider.inputSampleRate, (yield* ProviderLink).fork)
    yield* Effect.addFinalizer(() => Effect.sync(() => feed.pause()))
    return feed
  })

  private constructor(journal: Recorder, converter: Converter, sampleRate: number, fork: Fork) {
    this.#journal = journal
    this.#converter = converter
    this.#target = { sampleRate, channels: 1 }
    this.#fork = fork
    this.#silences = new Map(journal.past?.streams().map((stream) => [stream.streamId, stream]))
  }

  waiting(): number {
    return this.#heldBytes + (this.#pacer?.backlog() ?? 0)
  }

  /** How much would be waiting with so many bytes more. */
  waitingAfter(bytes: number, format: AudioFormat): number {
    if (this.#pacer === undefined && this.#isLive()) return 0
    return this.waiting() + Pcm.byteLength(Pcm.durationMs(bytes, format), this.#target)
  }

  push(chunk: AudioChunk, base64: string): void {
    const pcm = this.#converter.push(chunk)
    if (pcm.length === 0) return
    if (!this.#isLive()) this.#hold(pcm)
    else if (this.#pacer !== undefined) this.#pacer.push(pcm)
    else this.#send(pcm, pcm === chunk.data ? base64 : undefined)
  }

  /** A connection is ready, and gets what was held. */
  release(connection: Connection): void {
    const { capabilities, inputSampleRate } = connection.provider
    const [from, pieces] = [this.#target, this.#held]
    if (inputSampleRate !== from.sampleRate) this.#converter.retarget(inputSampleRate)
    this.#connection = connection
    this.#target = { sampleRate: inputSampleRate, channels: 1 }
    if (capabilities.inputCadence === "continuous") this.#startPacer()
    // What is overdue goes at once even so, or the model would hear the caller that much late for the rest of the call.
    let overdue =
      this.#pacer === undefined ? Infinity : Pcm.byteLength(this.#journal.now() - this.#heldSinceMs, this.#target)
    this.#held = []
    this.#heldBytes = 0
    for (const data of pieces) {
      const pcm = this.#converter.push({ ...from, data })
      if (!this.#isLive()) this.#hold(pcm)
      else {
        this.#send(pcm.subarray(0, overdue))
        if (pcm.length > overdue) this.#pacer?.push(pcm.subarray(overdue))
        overdue = Math.max(0, overdue - pcm.length)
      }
    }
  }

  pause(): void {
    if (this.#pacer === undefined) return
    this.#pacing?.interruptUnsafe()
    if (this.#pacer.backlog() > 0) this.#hold(this.#pacer.drain())
    this.#pacer = undefined
  }

  #isLive(): boolean {
    return this.#connection?.live !== undefined
  }

  #hold(pcm: Uint8Array): void {
    if (this.#heldBytes === 0) this.#heldSinceMs = this.#journal.now()
    this.#held.push(new Uint8Array(pcm))
    this.#heldBytes += pcm.length
  }

  #send(pcm: Uint8Array, base64 = Base64.encode(pcm)): void {
    if (pcm.length > 0) this.#connection?.sendAudio(pcm, base64)
  }

  #startPacer(): void {
    const { sampleRate } = this.#target
    const id = sampleRate === 24_000 ? silenceStream : `${silenceStream}-${sampleRate}`
    const silence = this.#silences.get(id) ?? new Chunker(id, this.#target)
    this.#silences.set(id, silence)
    this.#pacer = makePacer(sampleRate)
    this.#pacing = this.#fork(
      this.#pacer.run((frame, silentBytes) => {
        if (!this.#isLive()) return
        const madeUp = silentBytes === 0 ? undefined : silence.push(frame.subarray(frame.length - silentBytes))
        if (madeUp !== undefined) this.#journal.recordAudio("audio.input", madeUp, Base64.encode(madeUp.data), true)
        this.#send(frame)
      })
    )
  }
}
