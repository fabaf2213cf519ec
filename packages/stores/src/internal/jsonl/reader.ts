import { Bytes, Effect, type FileSystem, Option, Result, Stream } from "effect"
import { LogFormat, type SessionEvent, StoreError } from "effect-duplex/protocol"
import { NodeBuffer } from "#common/bytes"
import { storeError } from "../contract.ts"
import { filePieces } from "./filePieces.ts"
import { skimAudio } from "./audio.ts"
import { fileError } from "./folder.ts"

/** Above the largest record that a session writes with its default limits. */
const maxLineBytes = 128 * 1024 * 1024
export const newline = 10
const carriageReturn = 13
const brace = 0x7b
const decoder = new TextDecoder("utf-8", { fatal: true })

const isBlank = (line: Uint8Array) => line[0] !== brace && new TextDecoder().decode(line).trim() === ""

/** Nothing if the line is not JSON in UTF-8. */
const parse = (line: Uint8Array, pcm: boolean): Result.Result<SessionEvent, StoreError> | undefined => {
  let json: unknown
  try {
    const text = decoder.decode(line)
    const skimmed = pcm ? undefined : skimAudio(text)
    if (skimmed !== undefined) return Result.succeed(skimmed)
    json = JSON.parse(text)
  } catch {
    return undefined
  }
  return LogFormat.decode(json)
}

/** The record on a line: nothing if the line is blank, or is an unterminated last one that was cut short. */
export const recordOn = (
  line: Uint8Array,
  terminated: boolean,
  pcm = false
): Result.Result<SessionEvent | undefined, StoreError> => {
  if (isBlank(line)) return Result.succeed(undefined)
  const parsed = parse(line, pcm)
  if (parsed !== undefined) return parsed
  // A file with CR line endings looks like one torn line. It would read as empty, and the next writer would erase it.
  if (line.subarray(0, -1).includes(carriageReturn)) {
    return Result.fail(storeError("Damaged", "it is not JSON in UTF-8, with lines that end in LF or CRLF"))
  }
  // Whatever is left of a record that was being written starts as a record does, or is a hole after a power cut.
  const isTorn = !terminated && (line[0] === brace || line[0] === 0)
  return isTorn ? Result.succeed(undefined) : Result.fail(storeError("Damaged", "it is not JSON in UTF-8"))
}

const locate = (error: StoreError, place: string) =>
  new StoreError({ reason: error.reason, message: `${place}: ${error.message}` })

/** How far a log has been read: the bytes, the lines and the records that lie behind. */
export interface Position {
  offset: number
  lines: number
  sequence: number
  sessionId?: string | undefined
}

export const startOfLog = (): Position => ({ offset: 0, lines: 0, sequence: 0 })

export interface ReadOptions {
  /** The records up to this one are counted, not parsed. */
  readonly afterSequence?: number | undefined
  readonly pcm?: boolean | undefined
  /** Where to start. It is moved along, so a later read can go on from there. */
  readonly position?: Position | undefined
  /** The offset at which to stop, if not at the file's end. */
  readonly size?: number | undefined
}

/** The records of a file, in constant memory. */
export const readLog = (
  fs: FileSystem.FileSystem,
  path: string,
  { afterSequence = 0, pcm = true, position, size }: ReadOptions = {}
): Stream.Stream<SessionEvent, StoreError> =>
  Stream.suspend(() => {
    const at = position ?? startOfLog()
    let partial: Array<Uint8Array> = []
    let partialBytes = 0

    const take = (line: Uint8Array, terminated: boolean, into: Array<SessionEvent>): StoreError | undefined => {
      // The first record is always parsed, as it holds the format's version.
      if (at.sequence > 0 && at.sequence < afterSequence) return void (isBlank(line) || at.sequence++)
      const record = recordOn(line, terminated, pcm)
      if (Result.isFailure(record)) return record.failure
      const event = record.success
      const error = event && accept(event, into)
      if (event !== undefined && error === undefined && !terminated) at.offset += line.length
      return error
    }

    const accept = (event: SessionEvent, into: Array<SessionEvent>): StoreError | undefined => {
      at.sessionId ??= event.sessionId
      if (event.sessionId !== at.sessionId) return storeError("Damaged", "the record belongs to another session")
      if (event.sequence !== ++at.sequence) {
        return storeError("Damaged", `record ${event.sequence} stands where ${at.sequence} should`)
      }
      return void (at.sequence > afterSequence && into.push(event))
    }

    /** `undefined` is the end of the file. What comes before damage is still given out. */
    const split = (bytes: Uint8Array | undefined) => {
      const events: Array<SessionEvent> = []
      let error = bytes === undefined ? take(Bytes.concat(partial), false, events) : undefined
      // A `Buffer` finds a byte many times faster.
      const searched = bytes && (NodeBuffer?.from(bytes.buffer, bytes.byteOffset, bytes.length) ?? bytes)
      for (let from = 0; bytes !== undefined && from < bytes.length;) {
        const end = searched?.indexOf(newline, from) ?? -1
        const piece = bytes.subarray(from, end < 0 ? undefined : end)
        partial.push(end < 0 ? piece.slice() : piece)
        partialBytes += piece.length
        if (partialBytes > maxLineBytes) error = storeError("Damaged", `the line is longer than ${maxLineBytes} bytes`)
        else if (end >= 0) error = take(partial.length === 1 ? piece : Bytes.concat(partial), true, events)
        if (end < 0 || error !== undefined) break
        at.offset += partialBytes + 1
        at.lines++
        partial = []
        partialBytes = 0
        from = end + 1
      }
      const read = Stream.fromArray(events)
      return error === undefined
        ? read
        : Stream.concat(read, Stream.fail(locate(error, `${path}, line ${at.lines + 1}`)))
    }

    return filePieces(fs, path, at.offset, size).pipe(
      Stream.mapError(fileError("read", path)),
      Stream.concat(Stream.succeed(undefined)),
      Stream.flatMap(split)
    )
  })

export const readFirst = (fs: FileSystem.FileSystem, path: string) =>
  Effect.map(Stream.runHead(readLog(fs, path, { pcm: false })), Option.getOrUndefined)

export const openToRead = (fs: FileSystem.FileSystem, path: string) =>
  Effect.mapError(fs.open(path), fileError("read", path))

/** Up to `length` bytes of an open file. */
export const readAt = (file: FileSystem.File, path: string, offset: number, length: number) =>
  Effect.mapBoth(file.readAlloc(length, { position: BigInt(offset) }), {
    onFailure: fileError("read", path),
    onSuccess: Option.getOrElse((): Uint8Array => new Uint8Array())
  })

export const sizeOf = (file: FileSystem.File, path: string) =>
  Effect.mapBoth(file.stat, { onFailure: fileError("read", path), onSuccess: ({ size }) => Number(size) })

/** The last whole record of an open file, and where it ends, before its line break. All that follows is blank or torn. */
export const readTail = Effect.fnUntraced(function* (file: FileSystem.File, path: string) {
  const size = yield* sizeOf(file, path)
  for (let length = 16_384; length <= 4 * maxLineBytes; length *= 4) {
    const start = Math.max(0, size - length)
    const bytes = yield* readAt(file, path, start, size - start)
    for (let end = bytes.length; ;) {
      const from = end === 0 ? 0 : bytes.lastIndexOf(newline, end - 1) + 1
      if (from === 0 && start > 0) break
      const record = recordOn(bytes.subarray(from, end), end < bytes.length)
      if (Result.isFailure(record)) return yield* locate(record.failure, `${path}, last line`)
      if (record.success !== undefined) return { last: record.success, end: start + end }
      if (from === 0) return { last: undefined, end: 0 }
      end = from - 1
    }
  }
  return yield* storeError("Damaged", `${path}, last line: the line is longer than ${maxLineBytes} bytes`)
})

export const readLast = (fs: FileSystem.FileSystem, path: string) =>
  Effect.scoped(Effect.flatMap(openToRead(fs, path), (file) => Effect.map(readTail(file, path), ({ last }) => last)))
