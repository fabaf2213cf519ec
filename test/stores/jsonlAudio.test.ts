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

const opening = `${JSON.stringify(log(started)[0])}\n`

/** What a read without the samples gives, and what one with them gives apart from them. */
const readBothWays = (directory, { store }, text) => {
  writeFileSync(join(directory, "a.jsonl"), opening + text)
  return Effect.forEach([false, true], (pcm) =>
    store.read("a", { pcm }).pipe(
      Stream.drop(1),
      Stream.map((event) => ({ ...event, chunk: { ...event.chunk, data: undefined } })),
      Stream.runCollect,
      Effect.result,
      Effect.map(Result.getOrElse((error) => error.reason._tag))
    )
  )
}

describe("audio lines that hold their samples", () => {
  it.effect("give the same records whether or not those are asked for", () =>
    Effect.gen(function* () {
      const directory = yield* tempDirectory
      const variants = [
        ...[2, 4, 6, 46, 960, 3_000_000].map((bytes) => ({ bytes })),
        ...["0", "0.1", "1e3"].map((at) => ({ at })),
        ...["blåbær", String.raw`a\"b`].map((stream) => ({ stream })),
        { type: "input", flags: ',"syntheticSilence":true' }
      ]
      const text = variants.map((each, at) => lineOf(at + 2, each)).join("")
      const [skimmed, whole] = yield* readBothWays(directory, yield* jsonlAt(directory), text)
      expect(whole).toHaveLength(variants.length)
      expect(skimmed).toEqual(whole)
    })
  )

  it.effect("are refused alike, whichever byte is wrong", () =>
    Effect.gen(function* () {
      const directory = yield* tempDirectory
      const store = yield* jsonlAt(directory)
      const line = lineOf(2, { bytes: 20 })
      for (let at = 0; at < line.length - 1; at++) {
        for (const wrong of ["", "0"]) {
          const text = line.slice(0, at) + wrong + line.slice(at + 1)
          const [skimmed, whole] = yield* readBothWays(directory, store, text)
          expect(skimmed, text).toEqual(whole)
        }
      }
    })
  )
})
