/**
 * Records as stores keep them: plain JSON, with PCM as base64 in `chunk.data`.
 */
import { Predicate, Result, Schema } from "effect"
import { StoreError } from "./Errors.ts"
import { oneLine } from "#common/text"
import { EventBody, SessionEvent } from "./SessionEvent.ts"

/** The format that this release writes, and the newest that it reads. */
export const version = 1

/** A record in its JSON form. */
export type StoredEvent = typeof SessionEvent.Encoded

const decodeEvent = Schema.decodeUnknownResult(SessionEvent)
const knownTypes = new Set<string>(EventBody.members.map((member) => member.fields.type.literal))

const damaged = (problem: string) => new StoreError({ reason: { _tag: "Damaged" }, message: problem })

/** Validates a stored record. Fields that this release does not know are kept, and so are types, as `unknown`. */
export const decode = (stored: unknown): Result.Result<SessionEvent, StoreError> => {
  if (!Predicate.isObject(stored) || !Predicate.isString(stored.type)) {
    return Result.fail(damaged("it is not a record of a session"))
  }
  if (stored.type === "session.started" && Predicate.isNumber(stored.formatVersion) && stored.formatVersion > version) {
    const message = `the log has format version ${stored.formatVersion}, and this release reads up to ${version}: upgrade effect-duplex`
    return Result.fail(new StoreError({ reason: { _tag: "NewerFormat" }, message }))
  }
  const known = knownTypes.has(stored.type)
  const decoded = decodeEvent(known ? stored : { ...stored, type: "unknown", record: stored })
  if (Result.isFailure(decoded)) return Result.fail(damaged(oneLine(decoded.failure.message)))
  const event = decoded.success
  if (!known) return Result.succeed(event)
  // Decoding drops unknown fields at every depth, and changes nothing but the samples.
  const samples = "chunk" in event && { chunk: Object.assign({}, stored.chunk, event.chunk) }
  return Result.succeed({ ...event, ...stored, ...samples })
}
