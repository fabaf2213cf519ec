/**
 * The way from the caller's audio to words. One fiber finds speech, and another recognises it.
 */
import { Effect, Latch, Option, Queue } from "effect"
import type { ProviderListener, SpeechToTextEngine, VoiceActivity } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { ByteQueue } from "#audio/byteQueue"
import type { Settings } from "../settings.ts"
import { runStage, stageFailure } from "../stages.ts"
import { makePiece, openRecognizer, type Piece } from "./recognition.ts"
import { frameBytes, frameMs, type Segment, Segmenter } from "./segmenter.ts"

/** What is learnt about one stretch of the caller's speech. `finished` comes last. */
export interface Utterance {
  /** Whether its words are wanted as soon as possible, even at some cost in accuracy. */
  readonly isUrgent: () => boolean
  /** The current piece holds this much speech. */
  readonly voiced: (ms: number) => void
  /** The words of the current piece so far. They may change. */
  readonly partial: (words: string) => void
  readonly recognized: (words: string) => void
  /** A piece could not be recognised. */
  readonly missed: (error: ProviderError) => void
  readonly stopped: (silenceMs: number) => void
  /** All its pieces have been recognised or missed. */
  readonly finished: () => void
}

/** 17 minutes of audio. */
const maxWaitingBytes = 32 * 1024 * 1024
/** Pieces that wait for the recogniser. When it falls further behind, the audio waits uncut. */
const maxWaitingPieces = 4
const framesPerBatch = 32

export const openHearing = Effect.fnUntraced(function* (
  engines: { readonly voiceActivity: VoiceActivity["Service"]; readonly speechToText: SpeechToTextEngine },
  { endOfTurnMs, stageTimeoutMs }: Settings,
  emit: ProviderListener["emit"],
  onSpeech: () => Utterance
) {
  const detector = yield* runStage("voice_activity", () => engines.voiceActivity.open, stageTimeoutMs)
  const recognize = yield* openRecognizer(engines.speechToText, stageTimeoutMs, emit)
  const segmenter = new Segmenter(endOfTurnMs)
  const waiting = new ByteQueue()
  const arrived = Latch.makeUnsafe()
  const overflowed = Latch.makeUnsafe()
  const jobs = yield* Queue.bounded<Effect.Effect<void>>(maxWaitingPieces)
  let utterance: Utterance | undefined
  let piece: Piece | undefined
  let lastChunkMs = 0

  const startPiece = Effect.fnUntraced(function* ({ missed, partial, recognized }: Utterance) {
    const started = yield* makePiece
    yield* Queue.offer(jobs, Effect.match(recognize(started, partial), { onSuccess: recognized, onFailure: missed }))
    return started
  })

  const follow = Effect.fnUntraced(function* (segments: ReadonlyArray<Segment>) {
    for (const segment of segments) {
      const current = (utterance ??= onSpeech())
      if (segment.type === "audio") {
        piece ??= yield* startPiece(current)
        piece.add(segment.frame)
        current.voiced(segment.voicedMs)
      } else if (segment.type === "piece_end") {
        piece?.end()
        piece = undefined
      } else {
        utterance = undefined
        current.stopped(segment.silenceMs)
        yield* Queue.offer(jobs, Effect.sync(current.finished))
      }
    }
  })

  /** A client that sends nothing while the caller is quiet ends a turn too. Its next chunk is first given time. */
  const awaitAudio = Effect.suspend(() => {
    arrived.closeUnsafe()
    if (!segmenter.isOpen) return arrived.await
    const gapMs = endOfTurnMs + Math.min(lastChunkMs, 1000)
    return Effect.flatMap(Effect.timeoutOption(arrived.await, gapMs), (came) =>
      Option.isSome(came) ? Effect.void : follow(segmenter.end(gapMs))
    )
  })

  const findSpeech = Effect.gen(function* () {
    while (waiting.size < frameBytes) yield* awaitAudio
    const length = Math.min(Math.floor(waiting.size / frameBytes), framesPerBatch)
    const frames = Array.from({ length }, () => waiting.take(frameBytes))
    const probabilities = yield* runStage("voice_activity", () => detector.detect(frames), stageTimeoutMs)
    for (const [index, frame] of frames.entries()) {
      const segments = segmenter.push(frame, probabilities[index] ?? 0, utterance?.isUrgent() === true)
      if (segments.length > 0) yield* follow(segments)
    }
  })

  const tooFarBehind = stageFailure("speech_to_text", "Closed", "it is more than 17 minutes behind the caller")

  return {
    push(pcm: Uint8Array): void {
      if (waiting.size + pcm.length > maxWaitingBytes) return void overflowed.openUnsafe()
      waiting.push(pcm)
      lastChunkMs = (pcm.length / frameBytes) * frameMs
      arrived.openUnsafe()
    },
    /** It fails when nothing more can be heard. */
    run: Effect.raceAllFirst([
      Effect.forever(findSpeech),
      Effect.forever(Effect.flatten(Queue.take(jobs))),
      Effect.andThen(overflowed.await, Effect.fail(tooFarBehind))
    ])
  }
})
