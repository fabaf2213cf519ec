/**
 * OpenAI Live: a voice model that listens and speaks at once, and delegates its work to a backend.
 */
import { type Duration, Effect, Result, Schema, type Scope } from "effect"
import { type ConnectOptions, Tool } from "effect-duplex"
import { type Capabilities, ProviderError } from "effect-duplex/protocol"
import { type AdapterOptions, exportsOf } from "./internal/adapter.ts"
import { delegateName } from "./internal/live/clientDelegation.ts"
import { inputOf, voiceInstructions } from "./internal/live/startingText.ts"
import { formatTypeOf, rateOf } from "./internal/wire.ts"
import { makeLiveWire } from "./internal/live/wire.ts"
import { atLeast, choiceOf, HostedTools, ToolChoice, type Settings } from "./internal/settings.ts"

const { Boolean, Literals, String, Struct, optional } = Schema

const level = optional(Literals(["low", "medium", "high"]))

const settingSchemas = {
  /** How readily the model takes the floor. Default: the vendor's. */
  speechEagerness: level,
  /** A stable id of the end user, for the vendor's abuse detection. */
  safetyIdentifier: optional(String),
  /** The Responses model that calls the session's tools. */
  backend: optional(
    Struct({
      /** Default `gpt-5.6-sol`. */
      model: optional(String),
      /** Default: the session's. */
      instructions: optional(String),
      reasoningEffort: optional(String),
      /** Tools that the vendor runs, in its own form, such as `{ type: "web_search" }`. */
      hostedTools: optional(HostedTools),
      /** Applies to every response, so a forced tool call is forced again after its own result. */
      toolChoice: optional(ToolChoice),
      parallelToolCalls: optional(Boolean),
      maxOutputTokens: optional(atLeast(1)),
      serviceTier: optional(Literals(["auto", "default", "flex", "priority"])),
      verbosity: level
    })
  )
}

export interface Options extends AdapterOptions, Settings<typeof settingSchemas> {
  /** Default `gpt-live-1.1`. */
  readonly model?: string | undefined
}

const capabilities: Capabilities = {
  continuousInputDuringOutput: true,
  modelManagedFloor: true,
  reportsSpeechLate: true,
  supportsToolCalls: true,
  supportsAsyncContext: true,
  supportsPlayoutAcknowledgements: false,
  inputCadence: "continuous",
  outputLifecycle: "continuous"
}

const Delegation = Schema.Struct({
  request: Schema.String.annotate({ description: "What the caller asked for, in their own words" }),
  conversation: Schema.optional(
    Schema.Array(Schema.Struct({ role: Schema.Literals(["user", "assistant"]), text: Schema.String }))
  )
})

/**
 * The tool of a session that does the model's delegated work itself, in place of the vendor's backend. The handler
 * gets the caller's latest words and the conversation before them, and the model is asked to say its result. The
 * delegation's id is the call's id. On other providers it is an ordinary tool.
 */
export const delegate = <R = never>(definition: {
  /** What work the model should hand over. */
  readonly description: string
  readonly handler: (delegation: typeof Delegation.Type) => Effect.Effect<unknown, unknown, R>
  readonly timeout?: Duration.Input
}): Tool.Tool<Exclude<R, Tool.Call | Scope.Scope>> => Tool.make(delegateName, { ...definition, parameters: Delegation })

const responsesOf = ({ backend = {} }: Options, session: ConnectOptions) => ({
  model: backend.model ?? "gpt-5.6-sol",
  instructions: backend.instructions ?? session.instructions,
  reasoning: backend.reasoningEffort && { effort: backend.reasoningEffort },
  // Strict mode takes only a part of JSON Schema, and the harness checks arguments anyway.
  tools: [
    ...session.tools.map((tool) => ({ type: "function", ...tool, strict: false })),
    ...(backend.hostedTools ?? [])
  ],
  tool_choice: choiceOf(backend.toolChoice, session.tools),
  parallel_tool_calls: backend.parallelToolCalls,
  max_output_tokens: backend.maxOutputTokens,
  service_tier: backend.serviceTier,
  text: backend.verbosity && { verbosity: backend.verbosity }
})

const adapter = exportsOf<Options>({
  id: "openai-live",
  url: "wss://api.openai.com/v1/live/sessions",
  keyVariable: "OPENAI_API_KEY",
  prefix: "OPENAI_LIVE",
  capabilities,
  inputSampleRate: rateOf(undefined),
  takesG711: true,
  settings: settingSchemas,
  plan(options, session) {
    const { model = "gpt-live-1.1" } = options
    const delegatesToClient = session.tools.some((tool) => tool.name === delegateName)
    if (delegatesToClient && session.tools.length > 1) {
      const message = "With OpenAiLive.delegate there is no backend to call other tools: use it alone, or not at all"
      return Result.fail(new ProviderError({ reason: { _tag: "Unsupported" }, message }))
    }
    const { connection, g711 } = session
    const voice = session.voice ?? options.voice
    const settings = {
      model,
      instructions: voiceInstructions(session) || undefined,
      audio: { format: { type: formatTypeOf(g711), rate: rateOf(g711) }, output: voice && { voice } },
      speech_eagerness: options.speechEagerness,
      safety_identifier: options.safetyIdentifier,
      input: inputOf(session.history),
      delegation: delegatesToClient
        ? { type: "client" }
        : { type: "responses", responses: responsesOf(options, session) }
    }
    return Result.succeed({
      frame: { type: "session.start", session: settings },
      makeWire: (frame, out) => makeLiveWire({ frame, model, connection, g711, delegatesToClient }, out)
    })
  }
})

/** Options for one session, to give in its `providerSettings`. Other providers ignore them. */
export const settings = adapter.settings

export const layer = adapter.layer

/**
 * `layer`, with what `options` leaves out taken from `Config`: `OPENAI_API_KEY`, `OPENAI_LIVE_URL`, `OPENAI_LIVE_MODEL`
 * and `OPENAI_LIVE_VOICE`.
 */
export const layerConfig = adapter.layerConfig
