import { Effect, FileSystem, type Stream } from "effect"
import { Export } from "effect-duplex/replay"
import { asJson } from "#common/text"
import { linesOf } from "#replay/lines"
import { surveyAsWav } from "#replay/wav"
import { cannot, writePrivate } from "../files.ts"
import type { Given } from "../usage.ts"
import { openRecording } from "../store.ts"
import { note, print } from "../terminal.ts"

const save = <E>(path: string, content: string | Stream.Stream<Uint8Array, E>) =>
  Effect.andThen(writePrivate(path, content), note(`Wrote ${path}`))

export const exportCommand = Effect.fnUntraced(function* (given: Given<"export">) {
  const { events, place, skimmed } = yield* openRecording(given.store, given.recording)
  const fs = yield* FileSystem.FileSystem
  const real = (path: string) => Effect.orElseSucceed(fs.realPath(path), () => path)
  for (const path of [given.wav, given.text, given.json, given.vtt]) {
    if (path !== undefined && (yield* real(path)) === (yield* real(place))) {
      return yield* cannot("write", path, "it is the recording")
    }
  }
  const sound = given.wav === undefined ? undefined : { path: given.wav, ...(yield* surveyAsWav(events)) }
  const lines = sound === undefined ? yield* Export.transcript(skimmed) : linesOf(sound.found)
  if (sound !== undefined) yield* save(sound.path, sound.bytes)
  const texts = [
    [given.text, Export.text(lines)],
    [given.json, `${asJson(lines, 2)}\n`],
    [given.vtt, Export.webVtt(lines)]
  ] as const
  for (const [path, text] of texts) if (path !== undefined) yield* save(path, text)
  yield* print(Export.text(lines).split("\n").slice(0, -1))
}, Effect.scoped)
