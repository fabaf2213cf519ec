/**
 * One error class per boundary. Each has a tagged `reason`, for `Effect.catchReason`, and a message for people.
 */
import { Schema } from "effect"

type Reason<Tag extends string> = Tag extends string ? { readonly _tag: Tag } : never

const fields = <const Tag extends string>(...tags: ReadonlyArray<Tag>) => ({
  // The same values, typed as a union of structs, which is the shape that `catchReason` narrows.
  reason: Schema.Struct({ _tag: Schema.Literals(tags) }) as unknown as Schema.Codec<Reason<Tag>>,
  message: Schema.String,
  cause: Schema.optional(Schema.Defect())
})

/** Audio that cannot be read or used. */
export class AudioError extends Schema.TaggedError<AudioError>()(
  "AudioError",
  fields("NotWav", "Unsupported", "Empty")
) {}

/** A store could not do what was asked. */
export class StoreError extends Schema.TaggedError<StoreError>()("StoreError", {
  ...fields(
    "InvalidId",
    "AlreadyExists",
    "NotFound",
    "Ended",
    "NotEnded",
    "WriterAlive",
    "TakenOver",
    "OutOfOrder",
    "Damaged",
    "NewerFormat",
    "MissingKey",
    "WrongKey",
    "InvalidKey",
    "Unavailable"
  ),
  /** Set if a disk is full, or nearly. A session then tries again without the audio. */
  outOfRoom: Schema.optional(Schema.Boolean)
}) {}

/** The session's log can take no more. Records that were waiting are unconfirmed: they may or may not be stored. */
export class JournalError extends Schema.TaggedError<JournalError>()("JournalError", {
  code: Schema.Literals([
    "pending_appends_exceeded",
    "pending_audio_bytes_exceeded",
    "persistence_timeout",
    "persistence_failed",
    "taken_over"
  ]),
  message: Schema.String,
  cause: Schema.optional(Schema.Defect())
}) {}

/** A reader asked for events, or their PCM, that neither memory nor the store still has. */
export class EventReplayUnavailable extends Schema.TaggedError<EventReplayUnavailable>()("EventReplayUnavailable", {
  sequence: Schema.Int,
  message: Schema.String
}) {}

/** A WebSocket could not be opened, or was given up. `status` is the HTTP status of a refused handshake. */
export class SocketError extends Schema.TaggedError<SocketError>()("SocketError", {
  ...fields("InvalidRequest", "Unreachable", "Rejected", "HandshakeTimeout", "PeerNotReading", "Broken"),
  status: Schema.optional(Schema.Int),
  /** The start of the body of a refused handshake. */
  body: Schema.optional(Schema.String)
}) {}

/** A voice model could not be reached, refused, or went away. `code` is the vendor's own, if it gave one. */
export class ProviderError extends Schema.TaggedError<ProviderError>()("ProviderError", {
  ...fields("InvalidConfig", "ConnectFailed", "Refused", "Unsupported", "Timeout", "Closed"),
  code: Schema.optional(Schema.String),
  /** The HTTP status of a refused handshake. */
  status: Schema.optional(Schema.Int)
}) {}

/** A session, or the harness, refused an operation. */
export class SessionError extends Schema.TaggedError<SessionError>()(
  "SessionError",
  fields(
    "InvalidInput",
    "LimitExceeded",
    "AtCapacity",
    "Draining",
    "NotFound",
    "Ended",
    "OutputOverflow",
    "OutputTaken",
    "PluginFailed"
  )
) {}

/** A recording cannot be used for what was asked. */
export class RecordingError extends Schema.TaggedError<RecordingError>()(
  "RecordingError",
  fields("Empty", "NoAudio", "TooLong", "InvalidOption")
) {}
