import { Effect, Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import { maxWavBytes, wavHeader } from "#audio/wavHeader"
import { mix, stereo } from "./stereo.ts"
import { eventsOf, type Recording, recordingError, survey } from "./survey.ts"
import { makeAgentAudio, makeCallerAudio } from "./track.ts"

/** Checks the recording, and gives what that found with the bytes of its WAV file. */
export const surveyAsWav = Effect.fnUntraced(function* <E, R>(recording: Recording<E, R>) {
  const found = yield* survey(recording, { needs: ["audio.input", "audio.output"] })
  const { lengthMs, unheard } = found
  const size = Pcm.byteLength(lengthMs, stereo)
  if (size > maxWavBytes) {
    return yield* recordingError("TooLong", "A WAV file holds up to 12 hours, and the recording is longer")
  }
  // Each side has its own reader. Either may run far ahead of the other in the log, and one reader would have to hold that.
  const side = (makePlacer: typeof makeCallerAudio) =>
    Stream.suspend(() => {
      const place = makePlacer()
      return Stream.flatMap(Stream.chunks(eventsOf(recording)), (events) => Stream.fromArray(events.flatMap(place)))
    })
  const samples = mix({ caller: side(makeCallerAudio), agent: side(() => makeAgentAudio(unheard)) }, 0, lengthMs)
  return { found, bytes: Stream.prepend(samples, [wavHeader(stereo, size)]) }
})
