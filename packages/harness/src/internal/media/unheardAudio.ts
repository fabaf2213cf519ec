import { Effect, Stream } from "effect"
import type { AudioChunk } from "effect-duplex/protocol"
import { awaitOrAbandon } from "../base/deadlines.ts"
import type { Journal } from "../journal/Journal.ts"

/** The new connection waits for this, so a slow store must not hold it up for long. */
const readMs = 2000

/** A minute of 48 kHz mono. A caller who sends audio in real time stays far below this. */
const maxBytes = 60 * 96_000

/**
 * The caller's audio, up to the record `through`, that the last connection neither transcribed nor answered. It comes
 * from the log, so there is none if that does not have it.
 */
export const unheardAudio = Effect.fnUntraced(function* (journal: Journal["Service"], through: number) {
  const from = journal.state.floor.caller.unheardFrom()
  const chunks: Array<AudioChunk> = []
  if (from === undefined || from > through) return chunks
  let bytes = 0
  const read = journal.events({ afterSequence: from - 1, pcm: true }).pipe(
    Stream.takeUntil((event) => event.sequence >= through || bytes > maxBytes),
    Stream.runForEach((event) =>
      Effect.sync(() => {
        if (event.type !== "audio.input" || event.syntheticSilence === true || event.chunk.data === undefined) return
        chunks.push({ ...event.chunk, data: event.chunk.data })
        bytes += event.chunk.data.length
      })
    )
  )
  const exit = yield* awaitOrAbandon(read, readMs)
  return exit?._tag === "Success" && bytes <= maxBytes ? chunks : []
})
