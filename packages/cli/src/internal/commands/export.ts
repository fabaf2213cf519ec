import { Effect, FileSystem, Stream } from "effect"
import { Export } from "effect-duplex/replay"
import { asJson } from "#common/text"
import { makeGaps } from "#history/gaps"
import { transcriptOf } from "#replay/lines"
import { survey } from "#replay/survey"
import { surveySound, wavOf } from "#replay/wav"
import { cannot, writePrivate } from "../files.ts"
import type { Given } from "../usage.ts"
import { openRecording } from "../store.ts"
import { note, print } from "../terminal.ts"
import { gapLine } from "../wording.ts"

const save = <E>(path: string, content: string | Stream.Stream<Uint8Array, E>) =>
  Effect.andThen(writePrivate(path, content), note(`Wrote ${path}`))

/** Refuses to write over the log, or over a track beside it. */
const checkTargets = Effect.fnUntraced(function* (given: Given<"export">, place: string) {
  const fs = yield* FileSystem.FileSystem
  const real = (path: string) => Effect.orElseSucceed(fs.realPath(path), () => path)
  const tracks = ["caller", "agent"].map((side) => place.replace(/\.jsonl$/, `.${side}.audio`))
  const own = yield* Effect.forEach([place, ...tracks], real)
  for (const path of [given.wav, given.jsonl, given.text, given.json, given.vtt]) {
    if (path !== undefined && own.includes(yield* real(path))) {
      return yield* cannot("write", path, "it is the recording")
    }
  }
})

export const exportCommand = Effect.fnUntraced(function* (given: Given<"export">) {
  const { events, place, skimmed } = yield* openRecording(given.store, given.recording)
  yield* checkTargets(given, place)
  const found = yield* given.wav === undefined ? survey(skimmed) : surveySound(events, skimmed)
  // Damage shows only when the audio is read. A live call is cut where the survey left it.
  const read = makeGaps()
  let readThrough = 0
  const watched = Stream.map(Stream.take(events, found.records), (event) => {
    if (event.sequence > readThrough) read.add(event)
    readThrough = Math.max(readThrough, event.sequence)
    return event
  })
  if (given.wav !== undefined) {
    // The next part is mixed while one is being written.
    yield* save(given.wav, Stream.buffer(yield* wavOf(watched, found, given.sampleRate), { capacity: 2 }))
  }
  if (given.jsonl !== undefined) yield* save(given.jsonl, Export.jsonl(watched))
  const lines = transcriptOf(found)
  const texts = [
    [given.text, Export.text(lines)],
    [given.json, `${asJson(lines, 2)}\n`],
    [given.vtt, Export.webVtt(lines)]
  ] as const
  for (const [path, text] of texts) if (path !== undefined) yield* save(path, text)
  yield* print(Export.text(lines).split("\n").slice(0, -1))
  for (const gap of readThrough > 0 ? read.snapshot() : (found.report.gaps ?? [])) yield* note(`Gap ${gapLine(gap)}`)
}, Effect.scoped)
