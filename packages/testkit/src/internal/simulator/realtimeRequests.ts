/**
 * What an OpenAI Realtime server accepts from its client. It refuses fields that it does not know.
 */
import { Schema } from "effect"
import { parametersProblem, Voice } from "./openAiRules.ts"
import { Between, OneOf, optionals, Settings, Strings, Unchecked } from "./rules.ts"

const { Boolean, Finite, Json, JsonObject, Literal, Literals, Natural, NullOr, String, Struct, Union, optional } =
  Schema

const Format = Union([
  Settings({ type: Literal("audio/pcm"), rate: Literal(24_000) }),
  Struct({ type: Literals(["audio/pcmu", "audio/pcma"]) })
])

const turnTaking = optionals({ create_response: Boolean, interrupt_response: Boolean, model_version: String })

export const ServerVad = Struct({
  type: Literal("server_vad"),
  ...turnTaking,
  ...optionals({
    threshold: Between(0, 1),
    prefix_padding_ms: Natural,
    silence_duration_ms: Natural,
    idle_timeout_ms: NullOr(Natural)
  })
})

const SemanticVad = Struct({
  type: Literal("semantic_vad"),
  ...turnTaking,
  eagerness: optional(OneOf("low medium high auto"))
})

const Effort = OneOf("minimal low medium high xhigh")

const Transcription = Settings({
  model: String,
  language: NullOr(String),
  languages: Strings,
  keywords: Strings,
  prompt: NullOr(String),
  delay: Effort
}).check(
  Schema.makeFilter(
    (given) => given.language == null || given.languages === undefined || "language and languages exclude each other"
  )
)

const Input = Settings({
  format: Format,
  noise_reduction: NullOr(Struct({ type: OneOf("near_field far_field"), strength: optional(Finite) })),
  transcription: NullOr(Transcription),
  turn_detection: NullOr(Union([ServerVad, SemanticVad]))
})

const Tool = Union([
  Struct({
    type: optional(Literal("function")),
    name: String,
    description: optional(String),
    parameters: optional(JsonObject.check(Schema.makeFilter(parametersProblem)))
  }),
  Unchecked(["mcp"]).check(
    Schema.makeFilter((tool) => tool.server_label !== undefined || "an MCP tool needs a server_label")
  )
])

/** What a session sets, and one response can set for itself. */
const generation = {
  instructions: String,
  output_modalities: Schema.Tuple([Literals(["audio", "text"])]),
  max_output_tokens: Union([Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 4096 })), Literal("inf")]),
  parallel_tool_calls: Boolean,
  prompt: NullOr(JsonObject),
  reasoning: Settings({ effort: Effort }),
  tool_choice: Union([OneOf("none auto required"), Unchecked(["function", "mcp"])]),
  tools: Schema.Array(Tool)
}

const output = { format: Format, voice: Voice() }

const Session = Struct({
  type: Literals(["realtime", "transcription"]),
  ...optionals({
    ...generation,
    model: String,
    audio: Settings({ input: Input, output: Settings({ ...output, speed: Between(0.25, 1.5) }) }),
    include: NullOr(Schema.Array(Literal("item.input_audio_transcription.logprobs"))),
    tracing: NullOr(Union([Literal("auto"), Settings({ group_id: String, metadata: Json, workflow_name: String })])),
    truncation: Union([
      OneOf("auto disabled"),
      Struct({
        type: Literal("retention_ratio"),
        retention_ratio: Between(0, 1),
        token_limits: optional(Settings({ post_instructions: Natural }))
      })
    ])
  })
})
export type Session = typeof Session.Type

const itemFields = optionals({
  id: String.check(Schema.isMaxLength(32)),
  object: Literal("realtime.item"),
  status: OneOf("completed incomplete in_progress")
})

export const TextPart = <const Types extends ReadonlyArray<string>>(types: Types) =>
  Struct({ type: Literals(types), text: String.check(Schema.isMaxLength(256_000)) })

export const Message = <const Roles extends ReadonlyArray<string>, Part extends Schema.Top>(roles: Roles, part: Part) =>
  Struct({ ...itemFields, type: Literal("message"), role: Literals(roles), content: Schema.NonEmptyArray(part) })

export const callItems = [
  Struct({ ...itemFields, type: Literal("function_call"), call_id: optional(String), name: String, arguments: String }),
  Struct({ ...itemFields, type: Literal("function_call_output"), call_id: String, output: String })
] as const

const UserPart = Union([
  TextPart(["input_text"]),
  Struct({ type: Literal("input_audio"), ...optionals({ audio: NullOr(String), transcript: NullOr(String) }) }),
  Struct({
    type: Literal("input_image"),
    image_url: String.check(
      Schema.makeFilter((url) => /^data:image\/(png|jpe?g);base64,/i.test(url) || "an image is a PNG or JPEG data URL")
    ),
    detail: optional(OneOf("auto low high"))
  })
])

const Item = Union([
  Message(["user"], UserPart),
  Message(["system"], TextPart(["input_text"])),
  // The agent's audio cannot be put into a conversation.
  Message(["assistant"], TextPart(["output_text"])),
  ...callItems,
  Unchecked(["mcp_approval_response", "mcp_approval_request", "mcp_list_tools", "mcp_call"])
])

const Metadata = Schema.Record(String, String.check(Schema.isMaxLength(512))).check(
  Schema.makeFilter((pairs) => {
    const keys = Object.keys(pairs)
    return (keys.length <= 16 && keys.every((key) => key.length <= 64)) || "up to 16 keys of up to 64 characters fit"
  })
)

const ResponseSettings = Settings({
  ...generation,
  audio: Settings({ output: Settings(output) }),
  conversation: String,
  input: Schema.Array(Union([Item, Struct({ type: Literal("item_reference"), id: String })])),
  metadata: NullOr(Metadata)
})
export type ResponseSettings = typeof ResponseSettings.Type

export const Event = <const Type extends string, Fields extends Schema.Struct.Fields>(type: Type, fields: Fields) =>
  Struct({ type: Literal(type), event_id: optional(String), ...fields })

/** The events that are the same in every dialect. */
export const commonEvents = [
  Event("input_audio_buffer.append", { audio: Schema.Uint8ArrayFromBase64 }),
  Event("input_audio_buffer.commit", {}),
  Event("input_audio_buffer.clear", {}),
  Event("conversation.item.truncate", { item_id: String, content_index: Literal(0), audio_end_ms: Natural }),
  Event("conversation.item.delete", { item_id: String }),
  Event("response.cancel", { response_id: optional(String) })
] as const

export const Request = Union([
  ...commonEvents,
  Event("session.update", { session: Session }),
  Event("conversation.item.create", { item: Item, previous_item_id: optional(NullOr(String)) }),
  Event("conversation.item.retrieve", { item_id: String }),
  Event("response.create", { response: optional(ResponseSettings) })
])
