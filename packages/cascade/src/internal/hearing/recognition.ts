/**
 * Takes pieces of speech to the recogniser, one at a time and in order.
 */
import { type Cause, Effect, Latch, Queue, Stream } from "effect"
import type { ProviderListener, Recognition, SpeechToTextEngine } from "effect-duplex"
import { isLasting, runStage } from "../stages.ts"
import { frameMs } from "./segmenter.ts"
import { wordsOf } from "./words.ts"

/** Up to 15 seconds of speech, which can be recognised while it is still being spoken. */
export const makePiece = Effect.map(Queue.unbounded<Uint8Array, Cause.Done>(), (queue) => {
  const frames: Array<Uint8Array> = []
  const ended = Latch.makeUnsafe()
  return {
    frames,
    /** The frames as they come. It can be read once. */
    live: Stream.fromQueue(queue),
    ended: ended.await,
    add(frame: Uint8Array) {
      frames.push(frame)
      Queue.offerUnsafe(queue, frame)
    },
    end() {
      Queue.endUnsafe(queue)
      ended.openUnsafe()
    }
  }
})

export type Piece = Effect.Success<typeof makePiece>

/** Gives what finds the words of a piece. `onPartial` learns of them as they come. */
export const openRecognizer = Effect.fnUntraced(function* (
  engine: SpeechToTextEngine,
  timeoutMs: number,
  emit: ProviderListener["emit"]
) {
  const recognizer = yield* runStage("speech_to_text", () => engine.open, timeoutMs)

  const bill = ({ frames }: Piece, usage: Recognition["usage"]) => {
    const line = { source: "transcription", model: engine.model } as const
    if (usage !== undefined) emit({ type: "usage", ...line, usage })
    else emit({ type: "usage.duration", ...line, seconds: (frames.length * frameMs) / 1000 })
  }

  return Effect.fnUntraced(function* (piece: Piece, onPartial: (words: string) => void) {
    let last: Recognition = { text: "" }
    const attempt = (audio: Stream.Stream<Uint8Array>) =>
      runStage(
        "speech_to_text",
        () =>
          Stream.runForEach(recognizer.recognize(audio), (recognition) =>
            Effect.sync(() => onPartial(wordsOf((last = recognition).text)))
          ),
        timeoutMs,
        piece.ended
      )
    // The caller has waited long enough after a timeout, but a quick failure is worth a second try.
    yield* Effect.catchIf(
      attempt(piece.live),
      (error) => !isLasting(error) && error.reason._tag !== "Timeout",
      () => Effect.flatMap(piece.ended, () => attempt(Stream.fromArray(piece.frames)))
    )
    yield* piece.ended
    if (engine.billed === true) bill(piece, last.usage)
    return wordsOf(last.text)
  })
})
