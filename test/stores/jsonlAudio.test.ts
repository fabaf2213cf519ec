import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Result, Stream } from "effect"
import { tempDirectory } from "../support/files.ts"
import { log, started } from "../support/records.ts"
import { jsonlAt } from "../support/stores.ts"

const lineOf = (sequence, { at = "20.125", bytes = 12, flags = "", stream = "out", type = "output" } = {}) =>
  `{"id":"a:${sequence}","sessionId":"a","sequence":${sequence},"recordedAtMs":1798240820705.4321,"sessionTimeMs":${at}` +
  `,"type":"audio.${type}"${flags},"chunk":{"streamId":"${stream}","sequence":10,"encoding":"pcm_s16le"` +
  `,"sampleRate":24000,"channels":1,"startSample":480,"byteLength":${bytes},"audible":true` +
  `,"data":"${Buffer.alloc(bytes, 251).toString("base64")}"}}\n`

// The first 8 KB are read before the session's id is known, and so by the general reader.
const opening = `${JSON.stringify(log(started)[0])}\n${lineOf(2, { bytes: 9000 })}`

/** Without samples and with. The general reader takes a line that starts with a space, and the quick one does not. */
const readBothWays = Effect.fnUntraced(function* (directory, { store }, text) {
  const read = Effect.fnUntraced(function* (lines) {
    writeFileSync(join(directory, "a.jsonl"), opening + lines)
    return yield* Effect.forEach([false, true], (pcm) =>
      store.read("a", { pcm }).pipe(
        Stream.drop(2),
        Stream.map((event) => ({
          ...event,
          chunk: { ...event.chunk, data: event.chunk?.data && Buffer.from(event.chunk.data).toString("hex") }
        })),
        Stream.runCollect,
        Effect.result,
        Effect.map(Result.getOrElse((error) => error.reason._tag))
      )
    )
  })
  return [yield* read(text), yield* read(text.replaceAll(/^(?=.)/gm, " "))]
})

describe("audio lines as this package writes them", () => {
  it.effect("give the same records as any other JSON", () =>
    Effect.gen(function* () {
      const directory = yield* tempDirectory
      const variants = [
        ...[2, 4, 6, 46, 960, 3_000_000].map((bytes) => ({ bytes })),
        ...["0", "0.1", "4.35", "1234567.8901234", "0.30000000000000004", "1e3"].map((at) => ({ at })),
        ...["o", "out2", "blåbær", String.raw`a\"b`, "out"].map((stream) => ({ stream })),
        { type: "input" },
        { type: "input", flags: ',"syntheticSilence":true' }
      ]
      const text = variants.map((each, at) => lineOf(at + 3, each)).join("")
      const [quick, general] = yield* readBothWays(directory, yield* jsonlAt(directory), text)
      expect(general[1]).toHaveLength(variants.length)
      expect(quick).toEqual(general)
    })
  )

  it.effect("are refused as any other JSON is, whichever byte is wrong", () =>
    Effect.gen(function* () {
      const directory = yield* tempDirectory
      const store = yield* jsonlAt(directory)
      const line = lineOf(3, { bytes: 20 })
      for (let at = 0; at < line.length - 1; at++) {
        for (const wrong of ["", "0"]) {
          const text = line.slice(0, at) + wrong + line.slice(at + 1)
          const [quick, general] = yield* readBothWays(directory, store, text)
          expect(quick, text).toEqual(general)
        }
      }
    })
  )
})
