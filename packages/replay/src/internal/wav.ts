import { Effect, Schema, Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import { AudioFormat, type SessionEvent } from "effect-duplex/protocol"
import { maxWavBytes, wavHeader } from "#audio/wavHeader"
import { g711Rate } from "#common/g711"
import { mix, type Part, stereo } from "./stereo.ts"
import { eventsOf, type Recording, recordingError, survey, type Survey } from "./survey.ts"
import { makeAgentAudio, makeCallerAudio } from "./track.ts"

const needs = ["audio.input", "audio.output"] as const

/** Checks that a recording has audio, and surveys it. `skimmed` is the same without its PCM, which is quicker to read. */
export const surveySound = <E, R>(recording: Recording<E, R>, skimmed?: Recording<E, R>) => {
  if (skimmed === undefined) return survey(recording, { needs })
  const isKept = (event: SessionEvent) =>
    "chunk" in event && event.chunk.lost === undefined && !("syntheticSilence" in event && event.syntheticSilence)
  return Effect.andThen(survey(Stream.takeUntil(eventsOf(recording), isKept), { needs }), survey(skimmed))
}

/** The bytes of a recording's WAV file. */
export const wavOf = Effect.fnUntraced(function* <E, R>(
  recording: Recording<E, R>,
  { callerLagMs, callerStarts, highestRate, lengthMs, unheard }: Survey,
  sampleRate: number = highestRate === g711Rate ? g711Rate : stereo.sampleRate
) {
  const format = { sampleRate, channels: 2 } as const
  if (!Schema.is(AudioFormat)(format)) {
    return yield* recordingError(
      "InvalidOption",
      `sampleRate must be a whole number from 8000 to 96000, and is ${sampleRate}`
    )
  }
  const size = Pcm.byteLength(lengthMs, format)
  if (size > maxWavBytes) {
    const hours = Math.floor(Pcm.durationMs(maxWavBytes, format) / 3_600_000)
    const message = `A WAV file holds up to ${hours} hours at ${sampleRate} Hz, and the recording is longer`
    return yield* recordingError("TooLong", message)
  }
  const parts = Stream.suspend(() => {
    const caller = makeCallerAudio(callerStarts)
    const agent = makeAgentAudio(unheard)
    const partsOf = (event: SessionEvent): ReadonlyArray<Part> =>
      "chunk" in event ? [{ settledMs: event.sessionTimeMs - callerLagMs }, ...caller(event), ...agent(event)] : []
    return Stream.flatMap(Stream.chunks(eventsOf(recording)), (events) => Stream.fromArray(events.flatMap(partsOf)))
  })
  return Stream.prepend(mix(parts, 0, lengthMs, sampleRate), [wavHeader(format, size)])
})
