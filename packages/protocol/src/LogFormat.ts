/**
 * Records as stores keep them: plain JSON, with the samples as base64 in `chunk.data`. Those are G.711 if the chunk
 * has a `law`, and otherwise PCM.
 */
import { Predicate, Result, Schema, SchemaAST } from "effect"
import { StoreError } from "./Errors.ts"
import * as Base64 from "effect/encoding/Base64"
import { decodeBase64 } from "#common/base64"
import { oneLine } from "#common/text"
import { guardOf } from "./internal/guard.ts"
import { fromStored, toStored } from "./internal/samples.ts"
import { SessionEvent } from "./SessionEvent.ts"

/** The format that this release writes, and the newest that it reads. */
export const version = 2

/** A record in its JSON form. */
export type StoredEvent = typeof SessionEvent.Encoded

const decodeEvent = Schema.decodeUnknownResult(SessionEvent)

/** For each type, whether a record without samples is valid. Decoding would change nothing in one that is. */
const checks = new Map<string, (record: unknown) => boolean>(
  SessionEvent.members.map((member) => [member.fields.type.literal, guardOf(SchemaAST.toType(member.ast))])
)

const damaged = (problem: string) => new StoreError({ reason: { _tag: "Damaged" }, message: problem })

const explained = (record: unknown) => Result.mapError(decodeEvent(record), ({ message }) => damaged(oneLine(message)))

/** Validates a stored record. Fields that this release does not know are kept, and so are types, as `unknown`. */
export const decode = (stored: unknown): Result.Result<SessionEvent, StoreError> => {
  if (!Predicate.isObject(stored) || !Predicate.isString(stored.type)) {
    return Result.fail(damaged("it is not a record of a session"))
  }
  if (stored.type === "session.started" && Predicate.isNumber(stored.formatVersion) && stored.formatVersion > version) {
    const message = `the log has format version ${stored.formatVersion}, and this release reads up to ${version}: upgrade effect-duplex`
    return Result.fail(new StoreError({ reason: { _tag: "NewerFormat" }, message }))
  }
  const isValid = checks.get(stored.type)
  if (isValid === undefined) return explained({ ...stored, type: "unknown", record: stored })
  if (!Predicate.isObject(stored.chunk) || stored.chunk.data === undefined) {
    return isValid(stored) ? Result.succeed(stored as unknown as SessionEvent) : explained(stored)
  }
  const { data: base64, ...rest } = stored.chunk
  return Result.flatMap(decode({ ...stored, chunk: rest }), (event): Result.Result<SessionEvent, StoreError> => {
    if (!("chunk" in event)) return Result.succeed(event)
    const bytes = Predicate.isString(base64) ? decodeBase64(base64) : undefined
    const data = bytes && fromStored(event.chunk, bytes)
    return data === undefined
      ? Result.fail(damaged("its data must be base64, and byteLength bytes long"))
      : Result.succeed({ ...event, chunk: { ...event.chunk, data } })
  })
}

/** A record in its JSON form, with its samples if it has them. */
export const encode = (event: SessionEvent): StoredEvent => {
  if (event.type === "unknown") return event.record as unknown as StoredEvent
  if (!("chunk" in event)) return event
  const { data, ...chunk } = event.chunk
  return { ...event, chunk: data === undefined ? chunk : { ...chunk, data: Base64.encode(toStored(chunk, data)) } }
}
