/**
 * A recording as a sound file, or as a transcript.
 */
import { Effect, type Stream } from "effect"
import type { RecordingError } from "effect-duplex/protocol"
import { asText, oneLine } from "#common/text"
import { clock, type Line, linesOf } from "./internal/lines.ts"
import { type Recording, survey } from "./internal/survey.ts"
import { surveyAsWav } from "./internal/wav.ts"

export type { Line }

/**
 * Checks the recording, and gives the bytes of a 24 kHz WAV file: the caller on the left and the agent on the right,
 * each when it sounded, with interrupted speech cut where it stopped.
 */
export const wav = <E, R>(
  recording: Recording<E, R>
): Effect.Effect<Stream.Stream<Uint8Array, E, R>, E | RecordingError, R> =>
  Effect.map(surveyAsWav(recording), ({ bytes }) => bytes)

/** What was said and done, on the same timeline as `wav`. It needs no audio. */
export const transcript = <E, R>(
  recording: Recording<E, R>
): Effect.Effect<ReadonlyArray<Line>, E | RecordingError, R> => Effect.map(survey(recording), linesOf)

const heard = ({ heardText, text }: Line) => asText(oneLine(heardText === undefined ? text : `${heardText} [cut off]`))

/** One line of text for each line of the transcript. Control characters are written as `\u001b`, as in `webVtt`. */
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
