import { Effect, type Fiber } from "effect"
import { Converter } from "#audio/converter"
import { Chunker, Pcm, type Resampler } from "#audio/core"
import { makePacer, type Pacer } from "#audio/pacer"
import type { AudioChunk, AudioFormat } from "effect-duplex/protocol"
import { Journal } from "../journal/Journal.ts"
import type { Connection } from "../link/connection.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { unheardAudio } from "./unheardAudio.ts"
import { WithheldAudio } from "./withheldAudio.ts"

export const silenceStream = "synthetic-silence"

/** When audio stops in mid-speech for this long, the model is sent the silence that it needs to end the turn. */
const stoppedMs = 1500

/** The most that a vendor waits through before it ends a turn. */
const maxMadeUpMs = 9000

type Fork = (effect: Effect.Effect<void>) => Fiber.Fiber<void>

/** The caller's audio on its way to the provider: converted, held while there is no connection, and paced if need be. */
export class ProviderFeed {
  /** Is told of the audio that is not withheld, unless the connection's own vendor tells of speech at once. */
  onAudio: ((clip: Pcm.Clip) => void) | undefined
  #connection: Connection | undefined
  #vendorTellsOfSpeech = false
  #pacer: Pacer | undefined
  /** Stops making up the silence that this connection needs. */
  #stopFilling: (() => void) | undefined
  #target: AudioFormat
  #held: Array<Uint8Array> = []
  #heldBytes = 0
  #heldSinceMs = 0
  /**
   * The sequence of the last record before the connection was lost. `#unheard` is the audio sent up to then that the
   * model neither transcribed nor answered.
   */
  #gapAt: number
  #unheard: ReadonlyArray<AudioChunk> = []
  #withheld: WithheldAudio | undefined
  readonly #converter: Converter
  readonly #journal: Journal["Service"]
  readonly #fork: Fork

  static readonly make = Effect.fnUntraced(function* (resampler: Resampler["Service"], sampleRate: number) {
    const converter = yield* Converter.make(resampler, sampleRate)
    return new ProviderFeed(yield* Journal, converter, sampleRate, (yield* ProviderLink).fork)
  })

  private constructor(journal: Journal["Service"], converter: Converter, sampleRate: number, fork: Fork) {
    this.#journal = journal
    this.#converter = converter
    this.#target = { sampleRate, channels: 1 }
    this.#fork = fork
    this.#gapAt = journal.stats().recorded
  }

  waiting(): number {
    return this.#heldBytes + (this.#pacer?.backlog() ?? 0)
  }

  /** How much would be waiting with so many bytes more. */
  waitingAfter(bytes: number, format: AudioFormat): number {
    if (this.#pacer === undefined && this.#isLive()) return 0
    return this.waiting() + Pcm.byteLength(Pcm.durationMs(bytes, format), this.#target)
  }

  /** From now on the model hears silence in place of the caller, as the log's protection says. */
  withhold(): void {
    const { drops = false, sequence = 0 } = this.#journal.state.host.protection ?? {}
    this.#withheld = new WithheldAudio(drops ? sequence : this.#journal.stats().recorded, drops)
  }

  letThrough(): void {
    const clips = this.#withheld?.take() ?? []
    this.#withheld = undefined
    for (const clip of clips) this.#forward(clip)
  }

  /** `codes` are the G.711 that the chunk was decoded from. */
  push(chunk: AudioChunk, codes: Uint8Array | undefined): void {
    if (this.#withheld !== undefined) return this.#keepBack(chunk, this.#withheld)
    if (!this.#vendorTellsOfSpeech) this.onAudio?.(chunk)
    this.#forward(chunk, chunk.law === this.#connection?.live?.g711 ? codes : undefined)
  }

  #forward(chunk: Pcm.Clip, codes?: Uint8Array): void {
    const pcm = this.#converter.push(chunk)
    if (pcm.length === 0) return
    if (!this.#isLive()) this.#hold(pcm)
    else if (this.#pacer !== undefined) this.#pacer.push(pcm)
    else this.#connection?.sendAudio(pcm, pcm === chunk.data ? codes : undefined)
  }

  /** The connection takes nothing more. */
  pause(): void {
    if (this.#connection === undefined) return
    const backlog = this.#pacer?.drain()
    this.#stopFilling?.()
    this.#connection = this.#pacer = undefined
    this.#vendorTellsOfSpeech = false
    this.#gapAt = this.#withheld?.afterSequence ?? this.#journal.stats().recorded
    // Otherwise the backlog is part of what goes unheard.
    if (backlog?.length && this.#journal.state.floor.caller.unheardFrom() === undefined) this.#hold(backlog)
  }

  /** Gets the caller's last words back from the log, for the next connection. */
  readonly recover: Effect.Effect<void> = Effect.suspend(() =>
    Effect.map(
      unheardAudio(this.#journal, Math.min(this.#gapAt, this.#withheld?.afterSequence ?? Infinity)),
      (chunks) => void (this.#unheard = chunks)
    )
  )

  /** A connection is ready, and gets what was held. The result says whether it got the caller's last words again. */
  release(connection: Connection): boolean {
    const [{ capabilities }, { inputSampleRate }] = [connection.provider, connection]
    const [from, pieces, unheard] = [this.#target, this.#held, this.#unheard]
    if (inputSampleRate !== from.sampleRate) this.#converter.retarget(inputSampleRate)
    this.#connection = connection
    this.#vendorTellsOfSpeech = capabilities.reportsSpeechLate !== true
    this.#target = { sampleRate: inputSampleRate, channels: 1 }
    this.#held = []
    this.#unheard = []
    this.#heldBytes = 0
    if (capabilities.inputCadence === "continuous") this.#startPacer()
    else if (capabilities.scripted !== true) this.#endStoppedTurns()
    if (this.#withheld !== undefined) {
      this.#withheld.addEarlier([...unheard, ...pieces.map((data) => ({ ...from, data }))])
      return false
    }
    for (const chunk of unheard) this.#send(this.#converter.push(chunk))
    // What is overdue goes at once even so, or the model would hear the caller that much late for the rest of the call.
    let overdue =
      this.#pacer === undefined ? Infinity : Pcm.byteLength(this.#journal.now() - this.#heldSinceMs, this.#target)
    for (const data of pieces) {
      const pcm = this.#converter.push({ ...from, data })
      if (!this.#isLive()) this.#hold(pcm)
      else {
        this.#send(pcm.subarray(0, overdue))
        if (pcm.length > overdue) this.#pacer?.push(pcm.subarray(overdue))
        overdue = Math.max(0, overdue - pcm.length)
      }
    }
    return unheard.length > 0
  }

  /**
   * Withholds a clip. If the caller was speaking, sends silence so that the vendor ends the turn, unless a pacer does
   * that.
   */
  #keepBack(clip: Pcm.Clip, withheld: WithheldAudio): void {
    withheld.add(clip)
    if (this.#pacer !== undefined || !this.#journal.state.floor.caller.isSpeaking) return
    this.#send(new Uint8Array(Pcm.byteLength(Pcm.durationMs(clip.data.length, clip), this.#target)))
  }

  #isLive(): boolean {
    return this.#connection?.live !== undefined
  }

  #hold(pcm: Uint8Array): void {
    if (this.#heldBytes === 0) this.#heldSinceMs = this.#journal.now()
    this.#held.push(new Uint8Array(pcm))
    this.#heldBytes += pcm.length
  }

  #send(pcm: Uint8Array): void {
    if (pcm.length > 0) this.#connection?.sendAudio(pcm)
  }

  #logMadeUp(silence: Uint8Array): void {
    const { sampleRate } = this.#target
    const id = sampleRate === 24_000 ? silenceStream : `${silenceStream}-${sampleRate}`
    const chunk = new Chunker(id, this.#target, this.#journal.state.floor.caller.streams().get(id)).push(silence)
    if (chunk !== undefined) this.#journal.recordAudio("audio.input", chunk, undefined, true)
  }

  #fill(filling: Effect.Effect<void>): void {
    const fiber = this.#fork(filling)
    this.#stopFilling = () => fiber.interruptUnsafe()
  }

  #startPacer(): void {
    this.#pacer = makePacer(this.#target.sampleRate)
    this.#fill(
      this.#pacer.run((frame, silentBytes) => {
        if (!this.#isLive()) return
        if (silentBytes > 0) this.#logMadeUp(frame.subarray(frame.length - silentBytes))
        this.#send(frame)
      })
    )
  }

  /** A vendor finds the end of speech in the silence after it, and a muted or stalled caller sends none. */
  #endStoppedTurns(): void {
    const { agent, floor } = this.#journal.state
    const { caller } = floor
    const dueAtMs = () =>
      caller.isSpeaking &&
      caller.sentAtMs >= 0 &&
      this.#isLive() &&
      agent.ready?.answersSpeech !== false &&
      caller.fedAtMs - caller.sentAtMs < maxMadeUpMs
        ? caller.fedAtMs + stoppedMs
        : Infinity
    const sendSilence = () => {
      const silence = new Uint8Array(Pcm.byteLength(stoppedMs, this.#target))
      this.#logMadeUp(silence)
      this.#send(silence)
    }
    this.#stopFilling = this.#journal.onceDue(dueAtMs, () => {
      const filling = Effect.forever(Effect.map(this.#journal.waitUntil(dueAtMs), sendSilence))
      this.#fill(Effect.andThen(Effect.yieldNow, filling))
    })
  }
}
