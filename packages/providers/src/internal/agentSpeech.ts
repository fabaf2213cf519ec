import { Chunker } from "#audio/core"
import type { Law } from "#common/g711"
import { Recent } from "#common/recent"
import { emitAudio, type Outbox } from "./wire.ts"

interface Item {
  audio: Chunker
  /** The transcript so far, or nothing once it has settled. */
  draft: string | undefined
  /** Whether the vendor has audio for it, which it needs for a truncation. */
  hasAudio: boolean
}

/** The agent's items: their audio as streams, their words, and how far they may be truncated. */
export class AgentSpeech {
  readonly #items = new Recent<string, Item>(128)
  #speaking: Item | undefined
  readonly #out: Outbox
  readonly #sampleRate: number
  readonly #g711: Law | undefined

  constructor(out: Outbox, sampleRate: number, g711?: Law) {
    this.#out = out
    this.#g711 = g711
    this.#sampleRate = sampleRate
  }

  /** A response can end without the events that close its items. */
  settleAll() {
    return this.#items.forEach((_, itemId) => this.settle(itemId))
  }

  audio(itemId: string, base64: string, cancelled: boolean, rate = this.#sampleRate): string | undefined {
    const item = this.#speaking?.audio.streamId === itemId ? this.#speaking : (this.#speaking = this.#itemOf(itemId))
    if (!item.hasAudio && rate !== this.#sampleRate) item.audio = new Chunker(itemId, { sampleRate: rate, channels: 1 })
    item.hasAudio = true
    if (cancelled) return void this.markUnheard(itemId)
    return emitAudio(this.#out, item.audio, base64, this.#g711)
  }

  words(itemId: string, delta: string) {
    const item = this.#itemOf(itemId)
    if (item.draft === undefined || delta === "") return
    item.draft += delta
    this.#out.emit({ type: "transcript.delta", role: "assistant", delta, streamId: itemId })
  }

  /** Whole milliseconds, and never past the audio that came, or the vendor refuses. Nothing if there is none to cut. */
  cutPointMs(itemId: string, heardThroughSample: number): number | undefined {
    const item = this.#items.get(itemId)
    if (item?.hasAudio !== true) return undefined
    return Math.floor((Math.min(heardThroughSample, item.audio.nextSample) * 1000) / this.#sampleRate)
  }

  #itemOf(itemId: string): Item {
    const known = this.#items.get(itemId)
    if (known !== undefined) return known
    const item = {
      audio: new Chunker(itemId, { sampleRate: this.#sampleRate, channels: 1 }),
      draft: "",
      hasAudio: false
    }
    this.#items.set(itemId, item)
    return item
  }

  /** An item of a cancelled response whose audio never reached the session. Only the wire knows that it went unheard. */
  markUnheard(itemId: string) {
    if (this.#itemOf(itemId).audio.nextSample === 0) {
      this.#out.emit({ type: "audio.interrupted", streamId: itemId, heardThroughSample: 0 })
    }
  }

  settle(itemId: string, text?: string | null) {
    const item = this.#itemOf(itemId)
    if (item.draft === undefined) return
    const settled = text || item.draft
    item.draft = undefined
    if (settled.trim() !== "") {
      this.#out.emit({ type: "transcript", role: "assistant", text: settled, streamId: itemId })
    }
  }
}
