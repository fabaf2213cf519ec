/**
 * Reading a log from the middle, without reading what lies before.
 */
import { Effect, type FileSystem, Result, Stream } from "effect"
import { newline, openToRead, readAt, readFirst, readLog, recordOn, sizeOf, startOfLog } from "./reader.ts"

/** Less than this is read through, and not searched. */
const nearBytes = 128 * 1024
/** How much is read to find one whole line. */
const windows = [8 * 1024, 128 * 1024, 2 * 1024 * 1024]

/** The first whole record that starts after `offset`, and where its line ends. */
const recordAfter = Effect.fnUntraced(function* (file: FileSystem.File, path: string, offset: number) {
  for (const length of windows) {
    const bytes = yield* readAt(file, path, offset, length)
    for (let from = bytes.indexOf(newline) + 1, end; (end = bytes.indexOf(newline, from)) >= 0; from = end + 1) {
      const event = Result.getOrUndefined(recordOn(bytes.subarray(from, end), true))
      if (event !== undefined) return { sequence: event.sequence, offset: offset + end + 1 }
    }
  }
  return undefined
})

/** A position shortly before the record that follows `afterSequence`, found by bisection. Its `lines` is not known. */
export const seek = Effect.fnUntraced(function* (fs: FileSystem.FileSystem, path: string, afterSequence: number) {
  const file = yield* openToRead(fs, path)
  let low = startOfLog()
  let high = yield* sizeOf(file, path)
  if (high <= nearBytes) return low
  // Reading the first record also refuses a newer format.
  const sessionId = (yield* readFirst(fs, path))?.sessionId
  while (high - low.offset > nearBytes) {
    const middle = Math.floor((low.offset + high) / 2)
    const found = yield* recordAfter(file, path, middle)
    if (found === undefined || found.sequence > afterSequence) high = middle
    else low = { ...found, lines: 0, sessionId }
  }
  return low
}, Effect.scoped)

export const readAfter = Effect.fnUntraced(function* (
  fs: FileSystem.FileSystem,
  path: string,
  afterSequence: number,
  pcm: boolean
) {
  if (afterSequence <= 0) return readLog(fs, path, { pcm })
  let last = afterSequence
  return readLog(fs, path, { afterSequence, pcm, position: yield* seek(fs, path, afterSequence) }).pipe(
    Stream.map((event) => ((last = event.sequence), event)),
    // Only a read from the start can name the line.
    Stream.catchReason("StoreError", "Damaged", () => readLog(fs, path, { afterSequence: last, pcm }))
  )
}, Stream.unwrap)
