import { join } from "node:path"
import { Effect, FileSystem } from "effect"
import type { Provider } from "effect-duplex"
import { asJson } from "#common/text"
import { failedTo, writePrivate } from "./files.ts"

/** A check lasts two minutes at most, which is a third of this. */
const maxFrames = 40_000

/** Keeps the frames of a provider's connections, which hold neither keys nor audio. */
export const makeTrace = () => {
  const lines: Array<string> = []
  let id = ""

  return {
    of: (provider: Provider): Provider => ({
      ...provider,
      connect(options, listener) {
        id = provider.id
        const onFrame: typeof listener.onFrame = (dir, frame) =>
          void (lines.length < maxFrames && lines.push(`${asJson({ dir, frame })}\n`))
        return provider.connect(options, { ...listener, onFrame })
      }
    }),

    /** Writes it as `<wire>--<check>.jsonl`, and gives the path. There is none if no frame was seen. */
    save: Effect.fnUntraced(function* (folder: string, check: string, wire: string | undefined) {
      if (lines.length === 0) return undefined
      const fs = yield* FileSystem.FileSystem
      const path = join(folder, `${wire ?? id}--${check.toLowerCase().replace(/'/g, "").replace(/\W+/g, "-")}.jsonl`)
      yield* fs.makeDirectory(folder, { recursive: true, mode: 0o700 }).pipe(failedTo("write", path))
      yield* writePrivate(path, lines.join(""))
      return path
    })
  }
}
