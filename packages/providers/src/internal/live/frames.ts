/**
 * The parts of the server's frames that we use. Whatever else a frame holds is ignored, so that the vendor can add to it.
 */
import { Schema, Struct as Fields } from "effect"
import { Elapsed } from "#protocol/numbers"
import { Item as RealtimeItem, TokenUsage, VendorError } from "../realtime/frames.ts"
import { maybe } from "../wire.ts"

const { String, Struct, Unknown } = Schema

export const Fragment = Struct({ delta: String, start_ms: maybe(Elapsed), end_ms: maybe(Elapsed) })
export const Appended = Struct({ client_event_id: maybe(String) })
export const Billed = Struct({ usage: Struct({ seconds: Elapsed }) })
export const Info = Struct({ code: maybe(String), message: maybe(String) })
export const Failure = Struct({ error: Struct({ ...VendorError.fields, client_event_id: maybe(String) }) })

export const Delegated = Struct({
  offset_ms: maybe(Elapsed),
  delegation: Struct({ id: String, target: String, response_id: maybe(String) })
})

/** An event of the backend's own stream. Its parts are decoded one by one, so that a fault in one loses no other. */
export const Nested = Struct({
  delegation_id: maybe(String),
  event: Struct({ type: String, item: maybe(Unknown), response: maybe(Unknown) })
})

export const Response = Struct({
  id: String,
  model: maybe(String),
  usage: maybe(Unknown),
  error: maybe(Unknown),
  incomplete_details: maybe(Unknown)
})

export const Item = Struct({
  ...Fields.omit(RealtimeItem.fields, ["role", "content"]),
  type: String,
  arguments: maybe(Unknown)
})

export const BackendUsage = TokenUsage.pipe(
  Schema.encodeKeys({ input_token_details: "input_tokens_details", output_token_details: "output_tokens_details" })
)
