import { Effect, FileSystem, Predicate, Result, type Schema, Stream } from "effect"
import { Wav } from "effect-duplex/audio"
import { parseJson } from "#common/json"
import { systemMessage } from "#common/text"
import { CommandError } from "./terminal.ts"

const MiB = 1024 * 1024

export const cannot = (doing: string, path: string, why: string) =>
  new CommandError({ message: `Cannot ${doing} ${path}: ${why}` })

/** The limit holds for a pipe too, whose size is not known beforehand. */
const readBytes = (path: string, maxMiB: number) =>
  FileSystem.FileSystem.use((fs) =>
    fs.stream(path, { chunkSize: MiB, bytesToRead: maxMiB * MiB + 1 }).pipe(
      Stream.mkUint8Array,
      Effect.mapError((error) => cannot("read", path, systemMessage(error))),
      Effect.filterOrFail(
        (bytes) => bytes.length <= maxMiB * MiB,
        () => cannot("read", path, `it is larger than ${maxMiB} MiB`)
      )
    )
  )

export const readWav = (path: string) =>
  Effect.flatMap(readBytes(path, 1024), (bytes) =>
    Effect.mapError(Wav.decode(bytes), (error) => cannot("use", path, error.message))
  )

export const readJson = (path: string) =>
  Effect.flatMap(readBytes(path, 16), (bytes) =>
    Effect.fromResult(
      Result.mapError(parseJson(new TextDecoder().decode(bytes)), (why) => cannot("use", path, `${why} in UTF-8`))
    )
  )

export const parseObject = (flag: string, text: string) =>
  Effect.filterOrFail(
    Effect.fromResult(Result.mapError(parseJson(text), (why) => cannot("use", flag, why))),
    (json): json is Schema.JsonObject => Predicate.isObject(json),
    () => cannot("use", flag, 'it must be an object, such as {"customer":42}')
  )
