/**
 * Replacing records of a log whose lock is held. Old samples are overwritten first, so a crash leaves none of them.
 */
import { Effect, Stream } from "effect"
import { LogFormat, type SessionEvent } from "effect-duplex/protocol"
import { storedLength } from "#protocol/samples"
import { filePieces } from "./filePieces.ts"
import { fileError, type Folder, isMissing } from "./folder.ts"
import type { Lock } from "./lock.ts"
import { readLog } from "./reader.ts"
import { seek } from "./seek.ts"
import { placeOf, sides } from "./tracks.ts"

const overwriteSamples = Effect.fnUntraced(function* ({ fs }: Folder, path: string, old: ReadonlyArray<SessionEvent>) {
  const places = old.flatMap((event) => placeOf(event) ?? [])
  if (places.length === 0) return
  yield* Effect.gen(function* () {
    const file = yield* fs.open(path, { flag: "r+" })
    for (const place of places) {
      yield* file.seek(BigInt(place.offset), "start")
      yield* file.writeAll(new Uint8Array(storedLength(place)))
    }
    yield* file.sync
  }).pipe(
    Effect.catchIf(isMissing, () => Effect.void),
    Effect.mapError(fileError("write", path))
  )
}, Effect.scoped)

/** `records` are as their lines have them, so any samples of theirs are in the tracks already. */
export const amendLog = Effect.fnUntraced(function* (
  folder: Folder,
  sessionId: string,
  lock: Lock,
  records: ReadonlyArray<{ readonly sequence: number }>
) {
  const { fs, pathOf } = folder
  const path = pathOf(sessionId, "log")
  const changed = new Map(records.map((record) => [record.sequence, record]))
  const start = yield* seek(fs, path, records.reduce((least, { sequence }) => Math.min(least, sequence), Infinity) - 1)
  const rest = Stream.suspend(() => readLog(fs, path, { position: { ...start } }))

  const old = yield* Stream.runCollect(Stream.filter(rest, (event) => "chunk" in event && changed.has(event.sequence)))
  for (const side of sides) {
    const own = old.filter((event) => event.type === side)
    yield* overwriteSamples(folder, pathOf(sessionId, side), own)
  }

  const lineOf = (event: SessionEvent) => `${JSON.stringify(changed.get(event.sequence) ?? LogFormat.encode(event))}\n`
  const head = Stream.mapError(filePieces(fs, path, 0, start.offset), fileError("read", path))
  yield* folder.replace(path, pathOf(sessionId, "logDraft"), (write) =>
    Stream.runForEach(head, write).pipe(
      Effect.andThen(Stream.runForEachArray(rest, (events) => write(events.map(lineOf).join("")))),
      Effect.andThen(lock.confirm)
    )
  )
})
