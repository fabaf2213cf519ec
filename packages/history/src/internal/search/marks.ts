/**
 * The fields of a call's metadata that are ours.
 */
import { Option, Predicate, Schema } from "effect"
import type { SessionSummary } from "./model.ts"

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
