/**
 * What a Grok Voice server accepts from its client. xAI publishes no types for it, so unknown fields are let through.
 */
import { Schema } from "effect"
import { callItems, commonEvents, Event, Message, ServerVad, TextPart } from "./realtimeRequests.ts"
import { Between, OneOf, Settings, Strings, Unchecked } from "./rules.ts"

const { Boolean, JsonObject, Literal, Literals, NullOr, String, Struct, Union, optional } = Schema

const Format = Union([
  Struct({
    type: Literal("audio/pcm"),
    // Clients list 21,050, which may be a slip for 22,050.
    rate: optional(Literals([8000, 16_000, 21_050, 22_050, 24_000, 32_000, 44_100, 48_000]))
  }),
  Struct({ type: Literals(["audio/pcmu", "audio/pcma"]) })
])

const Tool = Union([
  Struct({ type: Literal("function"), name: String, parameters: Struct({ type: Literal("object") }) }),
  Unchecked(["web_search", "x_search", "file_search", "mcp"])
])

const Session = Settings({
  resumption: Struct({ enabled: Boolean }),
  instructions: String,
  // It may be a custom one, so any will do.
  voice: String,
  reasoning: Settings({ effort: OneOf("high none") }),
  turn_detection: NullOr(ServerVad),
  audio: Settings({
    input: Settings({
      format: Format,
      transcription: Settings({ model: String, language_hint: String, keyterms: Strings })
    }),
    output: Settings({ format: Format, speed: Between(0.7, 1.5) })
  }),
  tools: Schema.Array(Tool)
})
export type Session = typeof Session.Type

const Text = TextPart(["input_text", "output_text"])

const Item = Union([
  Message(["user", "system", "assistant"], Union([Text, Struct({ type: Literal("input_image"), image_url: String })])),
  Struct({ type: Literal("force_message"), content: Schema.NonEmptyArray(Text) }),
  ...callItems
])

export const Request = Union([
  ...commonEvents,
  Event("session.update", { session: Session }),
  Event("conversation.item.create", { item: Item }),
  Event("response.create", { response: optional(Settings({ metadata: NullOr(JsonObject) })) })
])
