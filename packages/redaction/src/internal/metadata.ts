/**
 * Redacting a call's metadata, so that the call can still be erased, and a copy or an eval's call is still known as one.
 */
import { Effect, Predicate, Schema, Struct } from "effect"
import { type SessionEvent, SessionId } from "effect-duplex/protocol"
import { valuesAt } from "#history/search/fields"
import { isEvalMark, originKeys, type RedactedFields, redactedFieldsOf, redactedKey } from "#history/search/marks"
import { digestOf, partyPath } from "#history/search/party"

type Started = SessionEvent<"session.started">

const isSessionId = Schema.is(SessionId)

/** Past this many characters of paths, the whole metadata counts as changed. */
const maxPathsLength = 4096

/** Only keys that the redaction left are named, since a key can be a secret too. */
const differences = (given: Schema.JsonObject, stored: Schema.JsonObject, earlier: RedactedFields = {}) => {
  const [changed, lostUnder] = [new Set(earlier.changed), new Set(earlier.lostUnder)]
  let length = 0
  const add = (paths: Set<string>, path: string) => {
    if (length > maxPathsLength || paths.has(path)) return
    length += path.length + 1
    paths.add(path)
  }
  const compare = (before: unknown, after: unknown, path: string): void => {
    if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
      return before.forEach((item, index) => compare(item, after[index], path))
    }
    if (!Predicate.isObject(before) || !Predicate.isObject(after)) {
      return before === after ? undefined : add(changed, path)
    }
    for (const [key, item] of Object.entries(before)) {
      if (Object.hasOwn(after, key)) compare(item, after[key], path === "" ? key : `${path}.${key}`)
      else add(lostUnder, path)
    }
  }
  compare(given, stored, "")
  if (length > maxPathsLength) return { changed: [""] }
  return {
    ...(changed.size > 0 && { changed: [...changed] }),
    ...(lostUnder.size > 0 && { lostUnder: [...lostUnder] })
  }
}

/** What `redact` makes of a log's first record. Our own fields are kept from it, and what it changed is noted. */
export const redactStart = (event: Started, redact: (event: Started) => Started): Started => {
  const { metadata } = event
  if (metadata === undefined) return redact(event)
  const origins = originKeys.filter((key) => isSessionId(metadata[key]))
  const given: Schema.JsonObject = Struct.omit(metadata, [...origins, redactedKey])
  const redacted = redact({ ...event, metadata: given })
  if (redacted.redacted !== true) return event
  const stored = redacted.metadata ?? {}
  const earlier = redactedFieldsOf(event)
  return {
    ...redacted,
    metadata: {
      ...stored,
      ...Struct.pick(metadata, origins),
      ...(isEvalMark(given.eval) && !isEvalMark(stored.eval) && { eval: { name: "", run: given.eval.run } }),
      [redactedKey]: { ...differences(given, stored, earlier), ...(earlier?.party && { party: earlier.party }) }
    }
  }
}

/** Adds the digest of the other party's number, if the redaction hid that number. */
export const withPartyDigest = (given: Started, stored: Started): Effect.Effect<Started> => {
  // Beside a `phone` of the user's own, ours has the whole path as its key.
  const flat = given.metadata?.[partyPath]
  const party = Predicate.isString(flat) ? flat : valuesAt(given.metadata, partyPath)[0]
  const fields = redactedFieldsOf(stored)
  if (!party || fields?.party !== undefined || valuesAt(stored.metadata, partyPath).includes(party)) {
    return Effect.succeed(stored)
  }
  return Effect.map(digestOf(party), (digest) => ({
    ...stored,
    metadata: { ...stored.metadata, [redactedKey]: { ...fields, party: digest } }
  }))
}
