/**
 * What an OpenAI Live server accepts from its client. It refuses fields that it does not know.
 */
import { Schema } from "effect"
import { Voice } from "./openAiRules.ts"
import { OneOf, optionals, Settings, Unchecked } from "./rules.ts"
import { tokensIn } from "./tokens.ts"

const { Boolean, JsonObject, Literal, Literals, Natural, NullOr, String, Struct, Union, optional } = Schema

const voices = "beacon bossa cinder delta gleam meridian quartz ripple shida stone tempo vesper willow"

const within = (limit: number, tokens: number) => tokens <= limit || `about ${tokens} tokens, where ${limit} fit`
const Text = (limit: number) => String.check(Schema.makeFilter((text) => within(limit, tokensIn(text))))

const Tool = Union([
  Struct({
    type: Literal("function"),
    name: String,
    ...optionals({ description: NullOr(String), parameters: NullOr(JsonObject), strict: NullOr(Boolean) })
  }),
  JsonObject.check(
    Schema.makeFilter((tool) => (tool.type !== undefined && tool.type !== "function") || "a tool needs a type")
  )
])

const backend = optionals({
  instructions: NullOr(String),
  max_output_tokens: NullOr(Schema.Int.check(Schema.isGreaterThanOrEqualTo(16))),
  parallel_tool_calls: NullOr(Boolean),
  reasoning: NullOr(
    Settings({
      effort: NullOr(OneOf("none minimal low medium high xhigh")),
      summary: NullOr(OneOf("concise detailed auto"))
    })
  ),
  service_tier: NullOr(OneOf("auto default fast_tier_temp_pilot flex priority ultrafast")),
  text: NullOr(Settings({ verbosity: NullOr(OneOf("low medium high")) })),
  tool_choice: Union([OneOf("auto none required"), JsonObject]),
  tools: Schema.Array(Tool)
})

const acknowledgement_delay_ms = optional(Natural)

const Delegation = <Responses extends Schema.Top>(responses: Responses) =>
  NullOr(
    Union([
      Struct({ type: Literal("client"), acknowledgement_delay_ms }),
      Struct({ type: Literal("responses"), acknowledgement_delay_ms, responses }),
      Struct({ type: Literal("decisions"), acknowledgement_delay_ms, decisions: optional(JsonObject) })
    ])
  )

const Earlier = <const Roles extends ReadonlyArray<string>>(roles: Roles, textTypes: string) =>
  Struct({
    role: Literals(roles),
    content: Schema.Tuple([Struct({ type: optional(OneOf(textTypes)), text: String })]),
    ...optionals({ type: Literal("message"), id: NullOr(String), status: NullOr(OneOf("incomplete completed")) })
  })

/** The limit counts history as it is rendered, which adds a few tokens to each message. */
const tokensPerMessage = 3

const History = Schema.Array(
  Union([Earlier(["developer", "user"], "input_text"), Earlier(["assistant"], "output_text text")])
).check(
  Schema.isMaxLength(128),
  Schema.makeFilter((messages) =>
    within(
      8192,
      messages.reduce((sum, { content }) => sum + tokensPerMessage + tokensIn(content[0].text), 0)
    )
  )
)

const Format = Union([
  Struct({ type: Literal("audio/pcm"), rate: Literals([16_000, 24_000]) }),
  Struct({ type: Literals(["audio/pcmu", "audio/pcma"]), rate: Literal(8000) })
])

/** What cannot change once the session has started. */
const fixed = optionals({
  instructions: NullOr(Text(16_384)),
  input: History,
  audio: Settings({ format: Format, output: Settings({ voice: Voice(voices) }) }),
  speech_eagerness: OneOf("low medium high"),
  store: Boolean,
  safety_identifier: NullOr(String),
  client: JsonObject
})

const triggers = optional(Schema.Array(Unchecked(["decisions"])))

const Session = Struct({
  ...fixed,
  model: String,
  triggers,
  delegation: optional(Delegation(Struct({ ...backend, model: String, include_input_audio: optional(Boolean) })))
})
export type Session = typeof Session.Type

const Update = Struct({
  ...fixed,
  model: optional(String),
  triggers,
  delegation: optional(Delegation(optional(Struct({ ...backend, model: optional(String) }))))
})
export type Update = typeof Update.Type

const Content = Union([String, Schema.NonEmptyArray(JsonObject)])
const itemFields = optionals({ id: NullOr(String), status: NullOr(String) })

const Item = Union([
  Struct({ ...itemFields, type: Literal("function_call_output"), call_id: String, output: Content }),
  Struct({
    ...itemFields,
    role: OneOf("developer system user assistant"),
    content: Content,
    ...optionals({ type: Literal("message"), phase: NullOr(String) })
  }),
  // The Responses API has dozens of other kinds.
  JsonObject.check(
    Schema.makeFilter(
      ({ type = "message" }) => (type !== "message" && type !== "function_call_output") || "the item is not valid"
    )
  )
])
export type Item = typeof Item.Type

const Event = <const Types extends ReadonlyArray<string>, Fields extends Schema.Struct.Fields>(
  types: Types,
  fields: Fields
) => Struct({ type: Literals(types), event_id: optional(NullOr(String)), ...fields })

const Audio = Schema.Uint8ArrayFromBase64

export const Request = Union([
  Event(["session.input_audio.append"], { audio: Audio }),
  Event(["session.start"], { session: Session }),
  Event(["session.update"], { session: Update }),
  Event(["session.input_audio.mute", "session.input_audio.unmute"], {}),
  Event(["session.output_audio.fixture.play"], {
    audio: Audio.check(Schema.makeFilter((pcm) => pcm.length <= 30_000 * 48 || "a clip lasts up to 30 seconds"))
  }),
  Event(["session.instructions.append", "session.thinking.append", "session.commentary.append"], {
    delegation_id: NullOr(String),
    content: Text(500).check(Schema.isMinLength(1))
  }),
  Event(["response.item.create"], { item: Item }),
  Event(["response.create"], {}),
  Event(["session.close"], {})
])
export type Request = typeof Request.Type
