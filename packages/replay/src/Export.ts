/**
 * A recording as a sound file, or as a transcript.
 */
import { Effect, Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import type { RecordingError } from "effect-duplex/protocol"

import { maxWavBytes, wavHeader } from "#audio/wavHeader"
import { oneLine } from "#common/text"
import { clock, type Line, linesOf } from "./internal/lines.ts"
import { eventsOf, type Recording, recordingError, survey } from "./internal/survey.ts"
import { mix, stereo } from "./internal/stereo.ts"
import { makeAgentAudio, makeCallerAudio } from "./internal/track.ts"

export type { Line }

/**
 * Checks the recording, and gives the bytes of a 24 kHz WAV file: the caller on the left and the agent on the right,
 * each when it sounded, with interrupted speech cut where it stopped.
 */
export const wav = Effect.fnUntraced(function* <E, R>(
  recording: Recording<E, R>
): Effect.fn.Return<Stream.Stream<Uint8Array, E, R>, E | RecordingError, R> {
  const { lengthMs, unheard } = yield* survey(recording, { needs: ["audio.input", "audio.output"] })

  const size = Pcm.byteLength(lengthMs, stereo)
  if (size > maxWavBytes) {
    return yield* recordingError("TooLong", "A WAV file holds up to 12 hours, and the recording is longer")
  }
  // Each side has its own reader. Either may run far ahead of the other in the log, and one reader would have to hold that.
  const side = (makePlacer: typeof makeCallerAudio) =>
    Stream.suspend(() => Stream.flattenIterable(Stream.map(eventsOf(recording), makePlacer())))
  const samples = mix({ caller: side(makeCallerAudio), agent: side(() => makeAgentAudio(unheard)) }, 0, lengthMs)
  return Stream.prepend(samples, [wavHeader(stereo, size)])
})

/** What was said and done, on the same timeline as `wav`. It needs no audio. */
export const transcript = <E, R>(
  recording: Recording<E, R>
): Effect.Effect<ReadonlyArray<Line>, E | RecordingError, R> => Effect.map(survey(recording), linesOf)

const heard = (line: Line) => oneLine(line.heardText === undefined ? line.text : `${line.heardText} [cut off]`)

/** One line of text for each line of the transcript. */
export const text = (lines: ReadonlyArray<Line>): string =>
  lines.map((line) => `[${clock(line.startMs)}] ${line.by ?? line.speaker}: ${heard(line)}\n`).join("")

const escapeCue = (words: string) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")

/** WebVTT subtitles of what was heard. */
export const webVtt = (lines: ReadonlyArray<Line>): string =>
  [
    "WEBVTT\n",
    ...lines
      .filter((line) => line.speaker !== "tool" && line.endMs > line.startMs)
      .toSorted((a, b) => a.startMs - b.startMs)
      .map(
        (line) =>
          `${clock(line.startMs)} --> ${clock(line.endMs)}\n<v ${line.by ?? line.speaker}>${escapeCue(heard(line))}\n`
      )
  ].join("\n")
