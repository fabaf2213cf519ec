/**
 * OpenAI's Realtime API, and servers that speak its protocol, such as Azure OpenAI and the simulator.
 */
import { Predicate, Redacted, Schema } from "effect"
import type { ConnectOptions } from "effect-duplex"
import { turnBased } from "#protocol/capabilities"
import { type AdapterOptions, exportsOf } from "./internal/adapter.ts"
import { type Dialect, formatOf, serverVadOf, toolsOf } from "./internal/realtime/dialect.ts"
import { modelOf, realtimeAdapter } from "./internal/realtime/provider.ts"
import {
  atLeast,
  between,
  choiceOf,
  HostedTools,
  serverDetection,
  ToolChoice,
  Words,
  type Settings
} from "./internal/settings.ts"

const { Boolean, Literal, Literals, String, Struct, Union, optional } = Schema

const detection = {
  /** Whether the model answers by itself when the caller stops. Default true. */
  createResponse: optional(Boolean),
  /** Whether the caller's speech cuts the agent off. Default true. */
  interruptResponse: optional(Boolean)
}

const turnDetection = Union([
  Struct({ ...serverDetection, ...detection }),
  Struct({ type: Literal("semantic"), eagerness: optional(Literals(["low", "medium", "high", "auto"])), ...detection }),
  Struct({ type: Literal("manual") })
])

/** What ends the caller's turn: silence (500 ms by default), its meaning or, with `manual`, `session.requestTurn`. */
export type TurnDetection = typeof turnDetection.Type

const settingSchemas = {
  /** Default `{ type: "server" }`. */
  turnDetection: optional(turnDetection),
  /** How the caller's speech is transcribed, or `false` for not at all. Default model: `gpt-transcribe`. */
  transcription: optional(
    Union([
      Literal(false),
      Struct({
        model: optional(String),
        language: optional(String),
        prompt: optional(String),
        /** In place of `language`, if the caller may speak one of several. */
        languages: optional(Words),
        /** Names and terms to listen for. */
        keywords: optional(Words)
      })
    ])
  ),
  /** For the reasoning models, from `gpt-realtime-2`. */
  reasoningEffort: optional(Literals(["minimal", "low", "medium", "high", "xhigh"])),
  /** `near_field` suits a phone or a headset, and `far_field` a laptop or a room. */
  noiseReduction: optional(Literals(["near_field", "far_field"])),
  /** From 0.25 to 1.5. */
  speed: optional(between(0.25, 1.5)),
  /** Whether the model must call a tool. A forced call is not forced again in the response to its result. */
  toolChoice: optional(ToolChoice),
  /** For the reasoning models. */
  parallelToolCalls: optional(Boolean),
  /** For one response, up to 4,096. */
  maxOutputTokens: optional(atLeast(1).check(Schema.isLessThanOrEqualTo(4096))),
  /** What the vendor does with a conversation that outgrows the model, or `maxTokens`. */
  truncation: optional(
    Union([Literals(["auto", "disabled"]), Struct({ retentionRatio: between(0, 1), maxTokens: optional(atLeast(1)) })])
  ),
  /** MCP servers that the vendor calls, in its own form. Each needs `require_approval: "never"`. */
  hostedTools: optional(HostedTools)
}

export interface Options extends AdapterOptions, Settings<typeof settingSchemas> {
  /** Default `gpt-realtime-2.1`. With `url`, it is added only if it is set and the URL names no model or deployment. */
  readonly model?: string | undefined
}

const defaultModel = "gpt-realtime-2.1"

/**
 * Models that are known to lack a feature, or to have one. An unknown name, such as a deployment's, is never refused.
 */
const withoutReasoning = /^gpt-(4o|audio|realtime($|-1|-mini|-2025))/
const takesLists = /^gpt-(live-)?transcribe/
const takesNoLists = /^(whisper|gpt-4o|gpt-realtime-whisper)/

const problemWith = (options: Options, url: URL) => {
  const model = modelOf(options, url, defaultModel) ?? ""
  const { keywords, language, languages, model: transcriber = "" } = options.transcription || {}
  const reasoning = (["reasoningEffort", "parallelToolCalls"] as const).find((name) => options[name] !== undefined)
  if (reasoning && withoutReasoning.test(model)) return `does not take ${reasoning} with the model ${model}`
  if (language !== undefined && languages !== undefined) return "takes transcription.language or languages, not both"
  if ((keywords ?? languages) && takesNoLists.test(transcriber)) {
    return `does not take transcription.${keywords ? "keywords" : "languages"} with the model ${transcriber}`
  }
  // Nothing here could answer the vendor's request for an approval.
  return options.hostedTools?.some((tool) => tool.type !== "mcp" || tool.require_approval !== "never")
    ? 'takes only hostedTools of the type "mcp", with require_approval: "never"'
    : undefined
}

const transcriptionOf = ({
  language,
  model = "gpt-transcribe",
  ...rest
}: Exclude<Options["transcription"], false | undefined>) =>
  language !== undefined && takesLists.test(model)
    ? { ...rest, model, languages: [language] }
    : { ...rest, model, language }

const truncationOf = (given: Options["truncation"]) =>
  Predicate.isObject(given)
    ? {
        type: "retention_ratio",
        retention_ratio: given.retentionRatio,
        token_limits: given.maxTokens && { post_instructions: given.maxTokens }
      }
    : given

const detectionOf = (turns: TurnDetection, isAttached: boolean) => {
  if (turns.type === "manual") return null
  const shared = { create_response: turns.createResponse ?? true, interrupt_response: turns.interruptResponse ?? true }
  if (turns.type === "semantic") return { type: "semantic_vad", eagerness: turns.eagerness, ...shared }
  // A SIP call refuses the detector's own settings, and a call's id does not tell SIP from WebRTC.
  if (isAttached) return { type: "server_vad", ...shared }
  // The vendor's documented and actual defaults for the silence differ, so it is always sent.
  return { ...serverVadOf({ ...turns, silenceDurationMs: turns.silenceDurationMs ?? 500 }), ...shared }
}

const dialectOf = (options: Options, session: ConnectOptions): Dialect => {
  const isAttached = session.vendorCallId !== undefined
  const detection = detectionOf(options.turnDetection ?? { type: "server" }, isAttached)
  // A call has agreed on its own formats, and its voice is fixed once it has spoken.
  const format = isAttached ? undefined : formatOf(session)
  const isUnderWay = isAttached && session.connection > 1
  const transcription = transcriptionOf(options.transcription || {})
  const { toolChoice } = options
  return {
    session: {
      type: "realtime",
      // An empty string clears the vendor's own default instructions.
      instructions: session.instructions ?? "",
      output_modalities: session.outputModalities?.includes("audio") === false ? ["text"] : ["audio"],
      audio: {
        input: {
          format,
          noise_reduction: options.noiseReduction && { type: options.noiseReduction },
          turn_detection: detection,
          transcription: options.transcription === false ? undefined : transcription
        },
        output: isUnderWay ? undefined : { format, voice: session.voice ?? options.voice, speed: options.speed }
      },
      tools: toolsOf(session, options.hostedTools),
      tool_choice: choiceOf(toolChoice, session.tools),
      parallel_tool_calls: options.parallelToolCalls,
      reasoning: options.reasoningEffort && { effort: options.reasoningEffort },
      max_output_tokens: options.maxOutputTokens,
      truncation: truncationOf(options.truncation)
    },
    noChange: { type: "realtime" },
    transcriptionModel: transcription.model,
    manualTurns: detection === null,
    answersSpeech: detection?.create_response === true,
    speechInterrupts: detection?.interrupt_response === true,
    takesImages: true,
    thinksLong: options.reasoningEffort === "high" || options.reasoningEffort === "xhigh",
    forcesCalls: toolChoice === "required" || Predicate.isObject(toolChoice),
    lifetimeMs: 3_600_000
  }
}

const adapter = exportsOf<Options>({
  ...realtimeAdapter(defaultModel, dialectOf),
  id: "openai-realtime",
  capabilities: { ...turnBased, reconfigures: true, attaches: true },
  url: "wss://api.openai.com/v1/realtime",
  keyVariable: "OPENAI_API_KEY",
  prefix: "OPENAI_REALTIME",
  protocols: (key: string) => ["realtime", Redacted.make(`openai-insecure-api-key.${key}`)],
  settings: settingSchemas,
  problemWith
})

/** Options for one session, to give in its `providerSettings`. Other providers ignore them. */
export const settings = adapter.settings

export const layer = adapter.layer

/**
 * `layer`, with what `options` leaves out taken from `Config`: `OPENAI_API_KEY`, `OPENAI_REALTIME_URL`,
 * `OPENAI_REALTIME_MODEL` and `OPENAI_REALTIME_VOICE`.
 */
export const layerConfig = adapter.layerConfig
