/**
 * Opening a log to continue it. That takes one pass, whose records are kept for the read that follows a takeover.
 */
import { Effect, Stream } from "effect"
import type { SessionEvent, StoreError } from "effect-duplex/protocol"
import { textBytesOf } from "#common/text"
import { storedLength } from "#protocol/samples"
import { storeError } from "../contract.ts"
import { fileError, type Folder, isMissing, isOutOfRoom, suffixes } from "./folder.ts"
import { readFirst, readLog } from "./reader.ts"
import { placeOf, sides } from "./tracks.ts"
import type { Opener } from "./writer.ts"

/** The memory for all such records together: about seven hours of calls. What does not fit is read again. */
const maxKeptBytes = 64 * 1024 * 1024
const recordBytes = 280
/** Records that nobody has come for by then are dropped. */
const keptMs = 10_000

const contentBytesOf = (event: SessionEvent) => {
  if (event.type === "audio.input" || event.type === "audio.output") return event.chunk.data?.length ?? 0
  return event.type === "transcript.delta" ? event.delta.length : textBytesOf(event)
}

export const makeTakeovers = (folder: Folder) => {
  const { fs, pathOf } = folder
  const kept = new Map<string, { readonly events: Array<SessionEvent>; bytes: number }>()
  let keptBytes = 0

  /** The first records of a log that was just taken over, without their PCM. They are given out once. */
  const takeRecords = (sessionId: string) => {
    const { bytes = 0, events = [] } = kept.get(sessionId) ?? {}
    kept.delete(sessionId)
    keptBytes -= bytes
    return events
  }

  /** A writer that died may have left samples with no line, which no redaction could ever reach. */
  const cutTrack = (path: string, end: number) =>
    Effect.flatMap(fs.stat(path), ({ size }) => (Number(size) > end ? fs.truncate(path, end) : Effect.void)).pipe(
      Effect.catchIf(isMissing, () => Effect.void),
      Effect.mapError(fileError("write", path))
    )

  /** Reads the whole log to find its next epoch, which is stored nowhere else. That also refuses a damaged log. */
  const nextEpoch = Effect.fnUntraced(function* (sessionId: string) {
    const records = { events: [] as Array<SessionEvent>, bytes: 0 }
    let epoch = 2
    const ends = new Map<string, number>()
    const add = (event: SessionEvent) => {
      const place = placeOf(event)
      if (place) ends.set(event.type, Math.max(ends.get(event.type) ?? 0, place.offset + storedLength(place)))
      if (event.type === "session.resumed") epoch = event.epoch + 1
      if (records.events.length + 1 < event.sequence) return
      const bytes = recordBytes + contentBytesOf(event)
      if (keptBytes + bytes > maxKeptBytes) return
      records.events.push(event)
      records.bytes += bytes
      keptBytes += bytes
    }
    const drop = Effect.sync(() => takeRecords(sessionId))
    yield* Effect.addFinalizer(() => drop)
    yield* readLog(fs, pathOf(sessionId, "log"), { pcm: false }).pipe(
      Stream.runForEachArray((events) => Effect.sync(() => events.forEach(add))),
      Effect.ensuring(Effect.sync(() => kept.set(sessionId, records)))
    )
    yield* Effect.forkScoped(Effect.delay(drop, keptMs))
    for (const side of sides) yield* cutTrack(pathOf(sessionId, side), ends.get(side) ?? 0)
    return epoch
  })

  /**
   * Replaces a file with a copy, so that a paused writer that wakes in mid-write reaches only the old one. On a full
   * disk, the only protection is that writer's check of its lock before each write.
   */
  const cutOffWriter = (sessionId: string, path: string) => {
    const draft = pathOf(sessionId, "logDraft")
    const copy = Effect.uninterruptible(Effect.mapError(fs.copyFile(path, draft), fileError("read", path)))
    return Effect.catchIf(
      folder.replace(path, draft, () => copy),
      (error) => isOutOfRoom(error) || isMissing(error),
      () => Effect.void
    )
  }

  /** Fails if there is no such log, or it belongs under another name. Otherwise it gives what opens it. */
  const prepare = Effect.fnUntraced(function* (sessionId: string): Effect.fn.Return<Opener, StoreError> {
    const path = pathOf(sessionId, "log")
    const named = (yield* readFirst(fs, path))?.sessionId ?? sessionId
    if (named !== sessionId) {
      const message = `${path} holds the session ${named}: to continue it, name it ${named}${suffixes.log}`
      return yield* storeError("Damaged", message)
    }
    return Effect.fnUntraced(function* (lock) {
      // The log comes last, so that its tracks are not newer than it.
      for (const kind of lock.followsRevoked ? ([...sides, "log"] as const) : []) {
        yield* cutOffWriter(sessionId, pathOf(sessionId, kind))
      }
      const epoch = yield* nextEpoch(sessionId)
      return { epoch, file: yield* Effect.mapError(fs.open(path, { flag: "a+" }), fileError("write", path)) }
    })
  })

  return { prepare, takeRecords }
}
