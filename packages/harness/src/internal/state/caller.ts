import type { SessionEvent } from "effect-duplex/protocol"

/** A record of the caller's audio, without its samples. A live one is added again each time that it grows. */
export interface InputPiece {
  readonly sequence: number
  readonly sessionTimeMs: number
  readonly spanMs: number
  readonly streamId: string
  readonly chunkSequence: number
  readonly sampleRate: number
  readonly channels: 1 | 2
  readonly startSample: number
  readonly byteLength: number
  readonly audible: boolean
  readonly syntheticSilence: boolean
}

/** Where a stream goes on: the number and the first sample of its next chunk. */
interface Position extends Pick<InputPiece, "streamId" | "sampleRate" | "channels"> {
  sequence: number
  startSample: number
}

/** Speech that brings no words for this long is taken for noise. */
const longestSpeechMs = 180_000

/** How much audio that the model has not accounted for is worth sending again, and how finely that is cut. */
const unheardMs = 30_000
const markEveryMs = 5000

/** The caller's side of the floor: whether they speak, and how much of that the model has made out. */
export class Caller {
  readonly #streams = new Map<string, Position>()
  /** When audio last came, made-up silence included, and when the caller's own did. They are -1 until then. */
  fedAtMs = -1
  sentAtMs = -1
  /** When the provider last said that they had stopped speaking. */
  spokeAtMs = 0
  /** Whether their latest utterance has been told of, and its transcript is still to come. */
  awaitsWords = false
  /** The stream in use. Its position is kept here, since that changes with every frame. */
  #streamId: string | undefined
  #nextSequence = 0
  #nextSample = 0
  #soundedAtMs = 0
  /** While they speak: when that began, or last brought words. */
  #speakingAtMs: number | undefined
  /** Whether the provider has shown that it tells of speech, or answers. Until then nothing is known to be unheard. */
  #isReported = false
  #unheard: Array<{ readonly sequence: number; readonly atMs: number }> = []
  #nextMarkAtMs = 0
  /** Set while the model is not given their audio. */
  #withheld: "for_now" | "for_good" | undefined
  readonly #mutedMs: number

  /** Speech whose end is never told is over once the line has been silent for `mutedMs`. */
  constructor(mutedMs: number) {
    this.#mutedMs = mutedMs
  }

  get isSpeaking(): boolean {
    return this.#speakingAtMs !== undefined
  }

  /** Where each stream goes on. */
  streams(): ReadonlyMap<string, Position> {
    const current = this.#streams.get(this.#streamId ?? "")
    if (current !== undefined) [current.sequence, current.startSample] = [this.#nextSequence, this.#nextSample]
    return this.#streams
  }

  /** The session time until which they count as speaking, if no more is recorded. */
  speaksUntilMs(): number {
    if (this.#speakingAtMs === undefined) return 0
    const mutedAtMs = this.sentAtMs < 0 ? Infinity : Math.max(this.#soundedAtMs, this.#speakingAtMs) + this.#mutedMs
    return Math.min(this.#speakingAtMs + longestSpeechMs, mutedAtMs)
  }

  /** The sequence from which there is sound of theirs that has been neither transcribed nor answered. */
  unheardFrom(): number | undefined {
    return this.#isReported ? this.#unheard[0]?.sequence : undefined
  }

  /** When they last made such sound. */
  unheardAtMs(): number | undefined {
    return this.unheardFrom() === undefined ? undefined : this.#soundedAtMs
  }

  /** The result says whether audio has begun again, in the middle of their speech. */
  addAudio(piece: InputPiece): boolean {
    const atMs = piece.sessionTimeMs
    this.fedAtMs = atMs + piece.spanMs
    const { channels, sampleRate, streamId } = piece
    if (streamId !== this.#streamId && !this.streams().has(streamId)) {
      this.#streams.set(streamId, { streamId, sampleRate, channels, sequence: 0, startSample: 0 })
    }
    this.#streamId = streamId
    this.#nextSequence = piece.chunkSequence + 1
    this.#nextSample = piece.startSample + piece.byteLength / (2 * channels)
    if (piece.syntheticSilence) return false
    const beginsAgain = this.#speakingAtMs !== undefined && atMs - this.sentAtMs > 1000
    this.sentAtMs = this.fedAtMs
    if (piece.audible) this.#sounded(piece.sequence, atMs)
    return beginsAgain
  }

  #sounded(sequence: number, atMs: number): void {
    this.#soundedAtMs = this.sentAtMs
    if (atMs < this.#nextMarkAtMs || this.#withheld === "for_good") return
    this.#nextMarkAtMs = atMs + markEveryMs
    this.#unheard = [...this.#unheard.filter((mark) => atMs - mark.atMs < unheardMs), { sequence, atMs }]
  }

  /** The model has begun to answer, so it has heard what came before. */
  answered(): void {
    this.#isReported = true
    if (!this.isSpeaking && this.#withheld !== "for_now") [this.#unheard, this.#nextMarkAtMs] = [[], 0]
  }

  add(event: SessionEvent): void {
    switch (event.type) {
      case "floor.protected":
        this.#withheld ??= event.drops ? "for_good" : "for_now"
        return void (this.#isReported ||= !event.drops)
      case "floor.opened":
        // The log would give what was dropped along with anything earlier.
        if (this.#withheld === "for_good") this.#unheard = []
        return void (this.#withheld = undefined)
      case "speech.started":
        this.#isReported = this.awaitsWords = true
        return void (this.#speakingAtMs = event.sessionTimeMs)
      case "transcript":
      case "transcript.delta":
      case "transcript.fragment":
        if (event.role !== "user") return
        this.#isReported = true
        if (this.isSpeaking) this.#speakingAtMs = event.sessionTimeMs
        this.awaitsWords = event.type === "transcript.delta"
        return this.awaitsWords ? undefined : this.answered()
      case "speech.ignored":
        this.awaitsWords = false
        return this.answered()
      case "tool.requested":
        return this.answered()
      case "speech.stopped":
        this.awaitsWords ||= !this.isSpeaking
        this.spokeAtMs = event.sessionTimeMs
        return void (this.#speakingAtMs = undefined)
      case "turn.retried":
      case "provider.closed":
      case "session.resumed":
        this.#speakingAtMs = undefined
    }
  }
}
