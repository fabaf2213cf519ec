import { Schema } from "effect"

/** Why a server did not start. */
export class ServerError extends Schema.TaggedError<ServerError>()("ServerError", {
  /** `StartFailed` is for the agent, the store, the provider or a channel, whose own error is the `cause`. */
  reason: Schema.Struct({ _tag: Schema.Literals(["InvalidConfig", "ListenFailed", "StartFailed"]) }),
  message: Schema.String,
  cause: Schema.optional(Schema.Defect())
}) {}
