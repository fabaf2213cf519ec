import { Bytes, Effect, type FileSystem, Option, type PlatformError, Result, Stream } from "effect"
import { LogFormat, type SessionEvent, StoreError } from "effect-duplex/protocol"
import { systemMessage } from "#common/text"
import { storeError } from "./contract.ts"

/** Above the largest record that a session writes with its default limits. */
const maxLineBytes = 128 * 1024 * 1024
const newline = 10
const carriageReturn = 13
const brace = 0x7b
const decoder = new TextDecoder("utf-8", { fatal: true })

/** Says what the operating system said, and of which path. */
export const fileError = (doing: string, path: string) => (error: PlatformError.PlatformError) =>
  storeError(
    error.reason._tag === "NotFound" && doing === "read" ? "NotFound" : "Unavailable",
    `Cannot ${doing} ${path}: ${systemMessage(error)}`,
    error
  )

const isBlank = (line: Uint8Array) => line[0] !== brace && new TextDecoder().decode(line).trim() === ""

const parse = (line: Uint8Array): unknown => {
  try {
    return JSON.parse(decoder.decode(line))
  } catch {
    return undefined
  }
}

/** The record on a line: nothing if the line is blank, or is an unterminated last one that was cut short. */
const recordOn = (line: Uint8Array, terminated: boolean): Result.Result<SessionEvent | undefined, StoreError> => {
  if (isBlank(line)) return Result.succeed(undefined)
  const json = parse(line)
  if (json !== undefined) return LogFormat.decode(json)
  // Taken for one torn line, such a file would read as empty, and the next writer would cut all of it off.
  if (line.subarray(0, -1).includes(carriageReturn)) {
    return Result.fail(storeError("Damaged", "it is not JSON in UTF-8, with lines that end in LF or CRLF"))
  }
  // Whatever is left of a record that was being written starts as a record does, or is a hole after a power cut.
  const isTorn = !terminated && (line[0] === brace || line[0] === 0)
  return isTorn ? Result.succeed(undefined) : Result.fail(storeError("Damaged", "it is not JSON in UTF-8"))
}

const locate = (error: StoreError, place: string) =>
  new StoreError({ reason: error.reason, message: `${place}: ${error.message}` })

/** The records of a file, in constant memory. Those up to `afterSequence` are counted, not parsed. */
export const readLog = (
  fs: FileSystem.FileSystem,
  path: string,
  afterSequence = 0
): Stream.Stream<SessionEvent, StoreError> =>
  Stream.suspend(() => {
    let partial: Array<Uint8Array> = []
    let partialBytes = 0
    let lineNumber = 0
    let sequence = 0
    let sessionId: string | undefined

    const take = (line: Uint8Array, terminated: boolean, into: Array<SessionEvent>): StoreError | undefined => {
      lineNumber++
      // The first record is always parsed, as it holds the format's version.
      if (sequence > 0 && sequence < afterSequence) return void (isBlank(line) || sequence++)
      const record = recordOn(line, terminated)
      if (Result.isFailure(record)) return record.failure
      const event = record.success
      if (event === undefined) return undefined
      sessionId ??= event.sessionId
      if (event.sessionId !== sessionId) return storeError("Damaged", "the record belongs to another session")
      if (event.sequence !== ++sequence) {
        return storeError("Damaged", `record ${event.sequence} stands where ${sequence} should`)
      }
      return void (sequence > afterSequence && into.push(event))
    }

    /** `undefined` is the end of the file. What comes before damage is still given out. */
    const split = (bytes: Uint8Array | undefined) => {
      const events: Array<SessionEvent> = []
      let error = bytes === undefined ? take(Bytes.concat(partial), false, events) : undefined
      for (let from = 0; bytes !== undefined && from < bytes.length && error === undefined;) {
        const end = bytes.indexOf(newline, from)
        const piece = bytes.subarray(from, end < 0 ? undefined : end)
        partial.push(piece)
        partialBytes += piece.length
        if (partialBytes > maxLineBytes) {
          lineNumber++
          error = storeError("Damaged", `the line is longer than ${maxLineBytes} bytes`)
        }
        if (end < 0 || error !== undefined) break
        error = take(partial.length === 1 ? piece : Bytes.concat(partial), true, events)
        partial = []
        partialBytes = 0
        from = end + 1
      }
      const read = Stream.fromArray(events)
      return error === undefined ? read : Stream.concat(read, Stream.fail(locate(error, `${path}, line ${lineNumber}`)))
    }

    return fs
      .stream(path, { chunkSize: 256 * 1024 })
      .pipe(Stream.mapError(fileError("read", path)), Stream.concat(Stream.succeed(undefined)), Stream.flatMap(split))
  })

export interface Tail {
  readonly last: SessionEvent | undefined
  /** Where the last whole record ends, before its line break. All that follows is blank or torn. */
  readonly end: number
}

/** Finds the last whole record of an open file, reading from the back. */
export const readTail = Effect.fnUntraced(function* (
  file: FileSystem.File,
  path: string
): Effect.fn.Return<Tail, StoreError> {
  const failed = Effect.mapError(fileError("read", path))
  const size = Number((yield* failed(file.stat)).size)
  for (let length = 16_384; length <= 4 * maxLineBytes; length *= 4) {
    const start = Math.max(0, size - length)
    const read = yield* failed(file.readAlloc(size - start, { position: BigInt(start) }))
    const bytes = Option.getOrElse(read, () => new Uint8Array())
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
