/**
 * Cuts the caller's audio into utterances, and those into pieces that are short enough to recognise.
 */
export const sampleRate = 16_000
export const frameBytes = 1024
export const frameMs = 32

/** Speech has to be likelier to start an utterance than to continue one. */
const [startsAt, continuesAt] = [0.5, 0.35]
/** Anything shorter is a click. */
const onsetFrames = 3
/** The silence that is kept on each side of speech. It is also the pause at which a piece may end. */
const marginFrames = 7
/** A piece ends at a pause once it is `atPause` long, at any quiet frame from `atQuiet`, and always at `most`. */
const pieceMs = { atPause: 3000, atQuiet: 10_000, most: 15_000 }
/** A sound that never pauses, such as a television, is taken as a turn this often. */
const maxUtteranceMs = 15 * 60_000

/** An utterance begins with its first audio. */
export type Segment =
  /** `voicedMs` is how much of the piece so far is speech. */
  | { readonly type: "audio"; readonly frame: Uint8Array; readonly voicedMs: number }
  | { readonly type: "piece_end" }
  | { readonly type: "end"; readonly silenceMs: number }

export class Segmenter {
  /** Whether an utterance is under way. */
  isOpen = false
  /** Frames that go to no piece unless speech follows them. */
  #held: Array<Uint8Array> = []
  #onset = 0
  #silentFrames = 0
  #utteranceMs = 0
  #piece: { ms: number; voicedMs: number } | undefined
  readonly #endOfTurnMs: number

  constructor(endOfTurnMs: number) {
    this.#endOfTurnMs = endOfTurnMs
  }

  /** With `hurry`, a piece ends at the first pause, however short it is. */
  push(frame: Uint8Array, probability: number, hurry: boolean): ReadonlyArray<Segment> {
    if (!this.isOpen) return this.#awaitOnset(frame, probability >= startsAt)
    const isSpeech = probability >= continuesAt
    this.#utteranceMs += frameMs
    this.#silentFrames = isSpeech ? 0 : this.#silentFrames + 1
    const segments: Array<Segment> = []
    if (isSpeech) segments.push(...this.#release(), this.#add(frame, true))
    else if (this.#piece !== undefined && this.#silentFrames <= marginFrames) segments.push(this.#add(frame, false))
    else this.#hold(frame, marginFrames)
    if (this.#isPieceOver(hurry)) segments.push(...this.#endPiece())
    const silenceMs = this.#silentFrames * frameMs
    const isOver = silenceMs >= this.#endOfTurnMs || this.#utteranceMs >= maxUtteranceMs
    return isOver ? [...segments, ...this.end(0)] : segments
  }

  /** Ends the utterance, after `gapMs` in which no audio came at all. */
  end(gapMs: number): ReadonlyArray<Segment> {
    const silenceMs = this.#silentFrames * frameMs + gapMs
    this.isOpen = false
    this.#onset = this.#silentFrames = this.#utteranceMs = 0
    return [...this.#endPiece(), { type: "end", silenceMs }]
  }

  #awaitOnset(frame: Uint8Array, isSpeech: boolean): ReadonlyArray<Segment> {
    this.#hold(frame, marginFrames + onsetFrames)
    this.#onset = isSpeech ? this.#onset + 1 : 0
    if (this.#onset < onsetFrames) return []
    this.isOpen = true
    this.#piece = { ms: 0, voicedMs: onsetFrames * frameMs }
    return this.#release()
  }

  #hold(frame: Uint8Array, most: number): void {
    if (this.#held.push(frame) > most) this.#held.shift()
  }

  #release(): ReadonlyArray<Segment> {
    return this.#held.splice(0).map((frame) => this.#add(frame, false))
  }

  #add(frame: Uint8Array, isSpeech: boolean): Segment {
    const piece = (this.#piece ??= { ms: 0, voicedMs: 0 })
    piece.ms += frameMs
    if (isSpeech) piece.voicedMs += frameMs
    return { type: "audio", frame, voicedMs: piece.voicedMs }
  }

  #isPieceOver(hurry: boolean): boolean {
    const ms = this.#piece?.ms ?? 0
    if (this.#silentFrames >= marginFrames) return hurry || ms >= pieceMs.atPause
    return this.#silentFrames > 0 ? ms >= pieceMs.atQuiet : ms + frameMs > pieceMs.most
  }

  #endPiece(): ReadonlyArray<Segment> {
    if (this.#piece === undefined) return []
    this.#piece = undefined
    return [{ type: "piece_end" }]
  }
}
