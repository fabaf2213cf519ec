import { Bytes, Effect, FileSystem, Stream } from "effect"
import type { Session } from "effect-duplex"
import { Wav } from "effect-duplex/audio"
import type { AudioChunk } from "effect-duplex/protocol"
import { failedTo, writePrivate } from "./files.ts"

/**
 * Checks that `path` can be written, and gives what saves a session's speech there once its output ends: one utterance
 * after another, each cut where it was interrupted. With no path, the output is only drained.
 */
export const openSpeaker = Effect.fnUntraced(function* (path: string | undefined) {
  const fs = yield* FileSystem.FileSystem
  if (path !== undefined) {
    const failed = failedTo("write", path)
    const existed = yield* failed(fs.exists(path))
    yield* failed(fs.writeFileString(path, "", { flag: "a" }))
    if (!existed) yield* failed(fs.remove(path))
  }

  return Effect.fnUntraced(function* (session: Session.Session) {
    const chunks: Array<AudioChunk> = []
    const cuts = new Map<string, number>()
    const keep = (item: Session.Output) =>
      item.type === "audio" ? chunks.push(item.chunk) : cuts.set(item.streamId, item.heardThroughSample)
    // The output fails as the session does, which the command reports. What came before is still worth saving.
    yield* Effect.ignore(session.forEachOutput((item) => path !== undefined && keep(item)))
    if (path === undefined) return
    const heard = chunks.map(({ channels, data, startSample, streamId }) =>
      data.subarray(0, Math.max(0, (cuts.get(streamId) ?? Infinity) - startSample) * channels * 2)
    )
    const { channels = 1, sampleRate = 24_000 } = chunks[0] ?? {}
    yield* writePrivate(path, Stream.succeed(Wav.encode({ sampleRate, channels, data: Bytes.concat(heard) })))
  })
})
