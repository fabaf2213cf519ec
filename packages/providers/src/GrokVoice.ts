/**
 * xAI's Grok Voice API, which speaks a dialect of OpenAI's Realtime protocol.
 */
import { Redacted, Schema } from "effect"
import type { ConnectOptions } from "effect-duplex"
import { type AdapterOptions, exportsOf } from "./internal/adapter.ts"
import { type Dialect, formatOf, serverVadOf, toolsOf } from "./internal/realtime/dialect.ts"
import { realtimeAdapter } from "./internal/realtime/provider.ts"
import { between, HostedTools, serverDetection, Words, type Settings } from "./internal/settings.ts"

const { Boolean, Literal, Literals, String, Struct, Union, optional } = Schema

const turnDetection = Union([Struct(serverDetection), Struct({ type: Literal("manual") })])

/** What ends the caller's turn: silence or, with `manual`, `session.requestTurn`. Other settings are the vendor's. */
export type TurnDetection = typeof turnDetection.Type

const settingSchemas = {
  /** Whether the vendor keeps the conversation, so that a new connection can resume it. Default true. */
  resumption: optional(Boolean),
  /** Default `{ type: "server" }`. */
  turnDetection: optional(turnDetection),
  /** How the caller's speech is transcribed, or `false` to ask for none. Default model: `grok-transcribe`. */
  transcription: optional(
    Union([Literal(false), Struct({ model: optional(String), language: optional(String), keyterms: optional(Words) })])
  ),
  /** The vendor's default is `high`. */
  reasoningEffort: optional(Literals(["none", "high"])),
  /** From 0.7 to 1.5. */
  speed: optional(between(0.7, 1.5)),
  /** Tools that the vendor runs, in its own form, such as `{ type: "web_search" }`. */
  hostedTools: optional(HostedTools)
}

export interface Options extends AdapterOptions, Settings<typeof settingSchemas> {
  /** Default `grok-voice-latest`. With `url`, it is added only if it is set and the URL names no model. */
  readonly model?: string | undefined
  /** A name such as `eve`, or the id of a custom voice, for sessions that set none. Default: the vendor's. */
  readonly voice?: string | undefined
}

const dialectOf = (options: Options, session: ConnectOptions): Dialect => {
  const detection = options.turnDetection?.type === "manual" ? null : serverVadOf(options.turnDetection)
  const { keyterms, language, model = "grok-transcribe" } = options.transcription || {}
  const transcription = options.transcription === false ? undefined : { model, language_hint: language, keyterms }
  return {
    session: {
      instructions: session.instructions ?? "",
      voice: session.voice ?? options.voice,
      // Unless it is asked to, the vendor never ends a turn.
      turn_detection: detection,
      audio: {
        input: { format: formatOf(session), transcription },
        output: { format: formatOf(session), speed: options.speed }
      },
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
    billsItems: true,
    resumes: options.resumption !== false,
    lifetimeMs: 7_200_000
  }
}

const adapter = exportsOf<Options>({
  ...realtimeAdapter("grok-voice-latest", dialectOf),
  id: "grok-voice",
  url: "wss://api.x.ai/v1/realtime",
  keyVariable: "XAI_API_KEY",
  prefix: "GROK_VOICE",
  protocols: (key: string) => [Redacted.make(`xai-client-secret.${key}`)],
  settings: settingSchemas
})

/** Options for one session, to give in its `providerSettings`. Other providers ignore them. */
export const settings = adapter.settings

/** Grok Voice, with no setting but `options`. */
export const layer = adapter.layer

/**
 * `layer`, with what `options` leaves out taken from `Config`: `XAI_API_KEY`, `GROK_VOICE_URL`, `GROK_VOICE_MODEL` and
 * `GROK_VOICE_VOICE`.
 */
export const layerConfig = adapter.layerConfig
