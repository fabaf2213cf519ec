import { Effect, FileSystem, Predicate, Schema, Stream } from "effect"
import { Wav } from "effect-duplex/audio"
import type { JSONVisitor } from "jsonc-parser"
import { parseJson } from "#common/json"
import { oneLine, systemMessage } from "#common/text"
import { refuse } from "./terminal.ts"

const MiB = 1024 * 1024

export const cannot = (doing: string, path: string, why: string) => refuse(`Cannot ${doing} ${path}: ${why}`)

/** Words a failure of the file system. */
export const failedTo = (doing: string, path: string) =>
  Effect.mapError((error: { readonly cause?: unknown }) => cannot(doing, path, systemMessage(error)))

/** The limit holds for a pipe too, whose size is not known beforehand. */
const readBytes = Effect.fnUntraced(function* (path: string, maxMiB: number) {
  const fs = yield* FileSystem.FileSystem
  const pieces = fs.stream(path, { chunkSize: MiB, bytesToRead: maxMiB * MiB + 1 })
  const bytes = yield* Stream.mkUint8Array(pieces).pipe(failedTo("read", path))
  return bytes.length <= maxMiB * MiB ? bytes : yield* cannot("read", path, `it is larger than ${maxMiB} MiB`)
})

/**
 * Writes a file that holds a call, or part of one, so that only its owner can read it. A file that is there already is
 * made private before anything is written to it, and a device or a pipe is left as it is.
 */
export const writePrivate = Effect.fnUntraced(function* <E = never>(
  path: string,
  content: string | Stream.Stream<Uint8Array, E>,
  flag: "w" | "wx" = "w"
) {
  const fs = yield* FileSystem.FileSystem
  const failed = failedTo("write", path)
  const file = yield* failed(fs.open(path, { flag, mode: 0o600 }))
  if ((yield* failed(file.stat)).type === "File") yield* failed(fs.chmod(path, 0o600))
  const bytes = Predicate.isString(content) ? Stream.encodeText(Stream.succeed(content)) : content
  yield* Stream.runForEach(bytes, (piece) => (piece.length === 0 ? Effect.void : failed(file.writeAll(piece))))
}, Effect.scoped)

export const readWav = (path: string) =>
  Effect.flatMap(readBytes(path, 1024), (bytes) =>
    Effect.mapError(Wav.decode(bytes), (error) => cannot("use", path, error.message))
  )

/** Where JSON goes wrong. `JSON.parse` does not always say, and its message quotes the text. */
const syntaxErrorIn = Effect.fnUntraced(function* (text: string) {
  const { printParseErrorCode, visit } = yield* Effect.promise(() => import("jsonc-parser"))
  let first: string | undefined
  const onError: JSONVisitor["onError"] = (code, _offset, _length, line, column) => {
    const what = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&")
    first ??= ` at line ${line + 1}, column ${column + 1}: ${what.toLowerCase()}`
  }
  // It recurses, so text that is nested too deep throws.
  yield* Effect.ignore(Effect.try(() => visit(text, { onError }, { disallowComments: true })))
  return first ?? ""
})

const parse = (source: string, text: string, format = "JSON") =>
  Effect.catch(Effect.fromResult(parseJson(text)), () =>
    Effect.flatMap(syntaxErrorIn(text), (where) => cannot("use", source, `it is not ${format}${where}`))
  )

export const readJson = (path: string) =>
  Effect.flatMap(readBytes(path, 16), (bytes) => parse(path, new TextDecoder().decode(bytes), "JSON in UTF-8"))

/** A JSON file with the fields of `schema` and no others. `explain` words what is wrong with it. */
export const readAs = <A>(path: string, schema: Schema.Decoder<A>, explain = oneLine) =>
  Effect.flatMap(readJson(path), (json) =>
    Effect.mapError(Schema.decodeUnknownEffect(schema, { onExcessProperty: "error" })(json), ({ message }) =>
      cannot("use", path, explain(message))
    )
  )

export const parseObject = (flag: string, text: string) =>
  Effect.filterOrFail(
    parse(flag, text),
    (json): json is Schema.JsonObject => Predicate.isObject(json),
    () => cannot("use", flag, 'it must be an object, such as {"customer":42}')
  )
