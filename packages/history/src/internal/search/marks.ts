/**
 * The fields of a call's metadata that are ours.
 */
import { Option, Predicate, Schema } from "effect"
import { valuesAt } from "./fields.ts"
import type { SessionSummary } from "./model.ts"
import { isNumber, partyPath } from "./party.ts"

type WithMetadata = Pick<SessionSummary, "metadata">

/** These name the session from which another was made. */
export const originKeys = ["replayOf", "shadowOf"]

/** The sessions that this one is a replay or a shadow run of. */
export const originsOf = ({ metadata }: WithMetadata): ReadonlyArray<string> =>
  originKeys.map((key) => metadata?.[key]).filter(Predicate.isString)

/** An eval marks its calls with exactly `eval: { name, run }`. Any other `eval` is the user's own. */
export const isEvalMark = (mark: unknown): mark is { readonly name: string; readonly run: number } =>
  Predicate.isObject(mark) &&
  Object.keys(mark).length === 2 &&
  Predicate.isString(mark.name) &&
  Number.isInteger(mark.run)

/** Whether it is neither a replay, a shadow run nor an eval's call. */
export const isRealCall = (call: WithMetadata): boolean =>
  originsOf(call).length === 0 && !isEvalMark(call.metadata?.eval)

/** Where a redaction says what it did to the metadata. */
export const redactedKey = "~redacted"

const Paths = Schema.optionalKey(Schema.Array(Schema.String))

const RedactedFields = Schema.Struct({
  /** The paths of the values that were changed. */
  changed: Paths,
  /** The paths under which something was renamed or left out. The empty one is the whole. */
  lostUnder: Paths,
  /** The digest of `phone.party`, if that was hidden. */
  party: Schema.optionalKey(Schema.String)
})

export type RedactedFields = typeof RedactedFields.Type

const decodeRedacted = Schema.decodeUnknownOption(RedactedFields)

export const redactedFieldsOf = ({ metadata }: WithMetadata): RedactedFields | undefined =>
  metadata?.[redactedKey] === undefined ? undefined : Option.getOrUndefined(decodeRedacted(metadata[redactedKey]))

/** What an encrypted call has in place of its metadata. */
export const sealedKey = "~sealed"

/**
 * Whether a search by metadata finds this call whenever an erase has to. That is not so if a redaction of 0.2.0 changed
 * its first record without saying where, or if its `phone.party` is not a plain number from a carrier.
 */
export const hasClearMetadata = (first: WithMetadata & { readonly redacted?: boolean | undefined }): boolean => {
  const { metadata } = first
  if (metadata === undefined) return true
  if (sealedKey in metadata) return valuesAt(metadata[sealedKey], "unclear").length === 0
  const fields = redactedFieldsOf(first)
  if (first.redacted === true && fields === undefined) return false
  const parties = valuesAt(metadata, partyPath)
  if (fields?.party !== undefined || (metadata.phone === undefined && parties.length === 0)) return true
  return parties.length > 0 && parties.every(isNumber) && valuesAt(metadata, "phone.carrierCallId").length > 0
}
