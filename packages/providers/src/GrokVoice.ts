/**
 * xAI's Grok Voice API, which speaks a dialect of OpenAI's Realtime protocol.
 */
import { type Duration, Effect, Layer, Redacted, Schema } from "effect"
import { type ConnectOptions, type ProviderSettings, type RealtimeSocket, VoiceProvider } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { type Adapter, makeAdapter } from "./internal/adapter.ts"
import { type EndpointOptions, withEnvironment } from "./internal/endpoint.ts"
import { type Dialect, format, toolsOf } from "./internal/realtime/dialect.ts"
import { realtimeAdapter } from "./internal/realtime/provider.ts"
import {
  between,
  commonSettings,
  type Configure,
  HostedTools,
  type LayerOnly,
  serverDetection,
  Words
} from "./internal/settings.ts"

/** What ends the caller's turn. Settings that are left out are the vendor's. */
export type TurnDetection =
  | {
      readonly type: "server"
      readonly threshold?: number
      readonly prefixPaddingMs?: number
      readonly silenceDurationMs?: number
    }
  /** `session.requestTurn` ends the caller's turn. */
  | { readonly type: "manual" }

export interface Options extends EndpointOptions {
  /** Default `grok-voice-latest`. With `url`, it is added only if it is set and the URL names no model. */
  readonly model?: string | undefined
  /** A name such as `eve`, or the id of a custom voice, for sessions that set none. Default: the vendor's. */
  readonly voice?: string | undefined
  /** Whether the vendor keeps the conversation, so that a new connection can resume it. Default true. */
  readonly resumption?: boolean | undefined
  /** Default `{ type: "server" }`. */
  readonly turnDetection?: TurnDetection | undefined
  /** How the caller's speech is transcribed, or `false` to ask for none. Default model: `grok-transcribe`. */
  readonly transcription?:
    | false
    | { readonly model?: string; readonly language?: string; readonly keyterms?: ReadonlyArray<string> }
    | undefined
  /** The vendor's default is `high`. */
  readonly reasoningEffort?: "none" | "high" | undefined
  /** From 0.7 to 1.5. */
  readonly speed?: number | undefined
  /** Tools that the vendor runs, in its own form, such as `{ type: "web_search" }`. */
  readonly hostedTools?: ReadonlyArray<Schema.JsonObject> | undefined
  /** How long the vendor may take to answer a ping. Default 10 seconds. */
  readonly pingTimeout?: Duration.Input | undefined
  /** Changes the `session.update` frame, for a setting that has no option here. */
  readonly configure?: Configure | undefined
}

const { Boolean, Literal, Literals, String, Struct, Union, optional } = Schema

const settingSchemas = {
  ...commonSettings,
  resumption: optional(Boolean),
  turnDetection: optional(Union([Struct(serverDetection), Struct({ type: Literal("manual") })])),
  transcription: optional(
    Union([Literal(false), Struct({ model: optional(String), language: optional(String), keyterms: optional(Words) })])
  ),
  reasoningEffort: optional(Literals(["none", "high"])),
  speed: optional(between(0.7, 1.5)),
  hostedTools: optional(HostedTools)
}

const detectionOf = (turns: TurnDetection) =>
  turns.type === "manual"
    ? null
    : {
        type: "server_vad",
        threshold: turns.threshold,
        prefix_padding_ms: turns.prefixPaddingMs,
        silence_duration_ms: turns.silenceDurationMs
      }

const dialectOf = (options: Options, session: ConnectOptions): Dialect => {
  const detection = detectionOf(options.turnDetection ?? { type: "server" })
  const { keyterms, language, model = "grok-transcribe" } = options.transcription || {}
  const transcription = options.transcription === false ? undefined : { model, language_hint: language, keyterms }
  return {
    session: {
      instructions: session.instructions ?? "",
      voice: session.voice ?? options.voice,
      // Unless it is asked to, the vendor never ends a turn.
      turn_detection: detection,
      audio: { input: { format, transcription }, output: { format, speed: options.speed } },
      tools: toolsOf(session, options.hostedTools),
      reasoning: options.reasoningEffort && { effort: options.reasoningEffort },
      resumption: options.resumption === false ? undefined : { enabled: true }
    },
    noChange: {},
    transcriptionModel: model,
    manualTurns: detection === null,
    answersSpeech: true,
    speechInterrupts: detection !== null,
    announcesSpeechLate: true,
    revisesTranscripts: true,
    takesImages: false,
    thinksLong: false,
    billsItems: true,
    forcesCalls: false,
    resumes: options.resumption !== false,
    lifetimeMs: 7_200_000
  }
}

const adapter: Adapter<Options> = {
  ...realtimeAdapter("grok-voice-latest", dialectOf),
  id: "grok-voice",
  url: "wss://api.x.ai/v1/realtime",
  keyVariable: "XAI_API_KEY",
  prefix: "GROK_VOICE",
  protocols: (key: string) => [Redacted.make(`xai-client-secret.${key}`)],
  settings: settingSchemas
}

/** Options for one session, to give in its `providerSettings`. Other providers ignore them. */
export const settings = (given: Omit<Options, LayerOnly>): ProviderSettings => ({
  provider: adapter.id,
  settings: given
})

/** Grok Voice, with no setting but `options`. */
export const layer = (options: Options): Layer.Layer<VoiceProvider, ProviderError, RealtimeSocket> =>
  Layer.effect(VoiceProvider, makeAdapter(adapter, options))

/**
 * `layer`, with what `options` leaves out taken from `Config`: `XAI_API_KEY`, `GROK_VOICE_URL`, `GROK_VOICE_MODEL` and
 * `GROK_VOICE_VOICE`.
 */
export const layerConfig = (options: Options = {}): Layer.Layer<VoiceProvider, ProviderError, RealtimeSocket> =>
  Layer.unwrap(Effect.map(withEnvironment(options, adapter), layer))
