/**
 * The agent's voice: speaks clauses as audio, no faster than is needed to stay ahead of the listener.
 */
import { Effect, Stream } from "effect"
import type { ProviderListener, TextToSpeechEngine } from "effect-duplex"
import { Converter } from "#audio/converter"
import { Chunker, Pcm, type Resampler } from "#audio/core"
import { runStage, stageFailure, streamStage } from "../stages.ts"
import type { Reply } from "./reply.ts"

/** What every provider's audio has, whichever voice it comes from. */
export const outputFormat = { sampleRate: 24_000, channels: 1 } as const
/** A clause is not made until the audio before it is this near its end, so that a barge-in wastes little. */
const leadMs = 3000
const chunkMs = 100
/** Several times what the longest clause takes. */
const maxClauseMs = 120_000

export const openVoice = Effect.fnUntraced(function* (
  engines: { readonly textToSpeech: TextToSpeechEngine; readonly resampler: Resampler["Service"] },
  options: { readonly voice: string | undefined; readonly timeoutMs: number; readonly now: () => number },
  { emit, emitAudio }: ProviderListener
) {
  const { now, timeoutMs, voice } = options
  const engine = engines.textToSpeech
  const speaker = yield* runStage("text_to_speech", () => engine.open({ voice }), timeoutMs)
  let playsUntilMs = 0

  /** Gives what speaks the clauses of one reply. `onSound` runs before a clause's first audio, and may hold it up. */
  const begin = Effect.fnUntraced(function* (reply: Reply) {
    const stream = new Chunker(reply.streamId, outputFormat)
    const converter = yield* Converter.make(engines.resampler, outputFormat.sampleRate)
    let madeMs = 0
    if (engine.billed === true) {
      const usage = { type: "usage.duration", source: "speech", model: engine.model } as const
      yield* Effect.addFinalizer(() => Effect.sync(() => madeMs > 0 && emit({ ...usage, seconds: madeMs / 1000 })))
    }

    const play = Effect.fnUntraced(function* (clip: Pcm.Clip) {
      reply.addSound(Pcm.durationMs(clip.data.length, clip))
      const size = Pcm.byteLength(chunkMs, clip)
      for (let at = 0; at < clip.data.length; at += size) {
        const chunk = stream.push(converter.push({ ...clip, data: clip.data.subarray(at, at + size) }))
        if (chunk === undefined) continue
        playsUntilMs = Math.max(playsUntilMs, now()) + Pcm.durationMs(chunk.data.length, chunk)
        emitAudio(chunk)
        // Converting and logging a long clip in one go would hold up other calls.
        yield* Effect.yieldNow
      }
    })

    return Effect.fnUntraced(function* (clause: string, onSound: Effect.Effect<void>) {
      if (playsUntilMs - now() > leadMs) yield* Effect.sleep(playsUntilMs - now() - leadMs)
      const startedAtMs = madeMs
      const clips = streamStage("text_to_speech", () => speaker.speak(clause), timeoutMs)
      yield* Stream.runForEach(
        Stream.filter(clips, (clip) => clip.data.length > 0),
        (clip) => {
          const isFirst = madeMs === startedAtMs
          madeMs += Pcm.durationMs(clip.data.length, clip)
          if (!(clip.sampleRate >= 8000 && clip.sampleRate <= 96_000 && madeMs - startedAtMs <= maxClauseMs)) {
            const why = "a clause's audio must be at 8000 to 96000 Hz, and at most two minutes long"
            return Effect.fail(stageFailure("text_to_speech", "Closed", why))
          }
          return isFirst ? Effect.andThen(onSound, play(clip)) : play(clip)
        }
      )
    })
  })

  return {
    model: engine.model,
    begin,
    /** Whether, by the clock, the caller is still hearing the agent. */
    isPlaying: () => playsUntilMs > now(),
    /** The listener has dropped what it had not played. */
    stopped: () => void (playsUntilMs = 0)
  }
})

export type Voice = Effect.Success<ReturnType<typeof openVoice>>
