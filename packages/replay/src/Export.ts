/**
 * A recording as a sound file, a transcript, or a log in one file.
 */
import { Effect, Stream } from "effect"
import { LogFormat, type RecordingError } from "effect-duplex/protocol"
import { asJson, asText, oneLine } from "#common/text"
import { clock, type Line, transcriptOf } from "./internal/lines.ts"
import { eventsOf, type Recording, survey } from "./internal/survey.ts"
import { surveySound, wavOf } from "./internal/wav.ts"

export type { Line }

/**
 * Checks the recording, and gives the bytes of a WAV file: the caller on the left and the agent on the right, each when
 * it sounded, with interrupted speech cut where it stopped and silence for what was lost.
 */
export const wav = <E, R>(
  recording: Recording<E, R>,
  options?: {
    /** By default 8,000 if all of the call's audio is, and otherwise 24,000. */
    readonly sampleRate?: number | undefined
  }
): Effect.Effect<Stream.Stream<Uint8Array, E, R>, E | RecordingError, R> =>
  Effect.flatMap(surveySound(recording), (found) => wavOf(recording, found, options?.sampleRate))

/** The bytes of a log with its audio inside. It opens by its path, and in any folder of logs as `<sessionId>.jsonl`. */
export const jsonl = <E, R>(recording: Recording<E, R>): Stream.Stream<Uint8Array, E, R> =>
  eventsOf(recording).pipe(
    Stream.map((event) => `${asJson(LogFormat.encode(event))}\n`),
    Stream.mapArray((lines) => [lines.join("")]),
    Stream.encodeText
  )

/** What was said and done, on the same timeline as `wav`. It needs no audio. */
export const transcript = <E, R>(
  recording: Recording<E, R>
): Effect.Effect<ReadonlyArray<Line>, E | RecordingError, R> => Effect.map(survey(recording), transcriptOf)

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
