/**
 * Google's Gemini Live API.
 */
import { Result, Schema } from "effect"
import type { ConnectOptions } from "effect-duplex"
import { turnBased } from "#protocol/capabilities"
import { type AdapterOptions, exportsOf } from "./internal/adapter.ts"
import { inputRate, makeGeminiWire } from "./internal/gemini/wire.ts"
import { atLeast, between, HostedTools, Words, type Settings } from "./internal/settings.ts"

const { Boolean, Literals, Struct, optional } = Schema

const sensitivity = optional(Literals(["low", "high"]))

const settingSchemas = {
  /** Whether the vendor keeps the conversation, so that a new connection can resume it. Default true. */
  resumption: optional(Boolean),
  /** For 3.1 and the extended-thinking models, where the default is `low`. */
  thinkingLevel: optional(Literals(["minimal", "low", "medium", "high"])),
  /** Settings that are left out are the vendor's. */
  turnDetection: optional(
    Struct({
      // Gemini has only server detection. The field is accepted so that settings can be shared with other adapters.
      type: optional(Schema.Literal("server")),
      startSensitivity: sensitivity,
      endSensitivity: sensitivity,
      prefixPaddingMs: optional(atLeast(0)),
      silenceDurationMs: optional(atLeast(0)),
      /** Whether the caller's speech cuts the agent off. Default true. */
      interruptResponse: optional(Boolean)
    })
  ),
  /** In tokens, for the 2.5 models. 0 turns thinking off. */
  thinkingBudget: optional(atLeast(-1)),
  /** From 0 to 2. */
  temperature: optional(between(0, 2)),
  topP: optional(between(0, 1)),
  maxOutputTokens: optional(atLeast(1)),
  /** The language that the agent speaks, such as `de-DE`. */
  language: optional(Schema.String),
  /** The languages that the caller may speak, and names and terms to listen for. */
  transcription: optional(Struct({ languages: optional(Words), keywords: optional(Words) })),
  /** When the conversation has `triggerTokens`, the vendor cuts it down to `targetTokens`. */
  truncation: optional(Struct({ triggerTokens: optional(atLeast(1)), targetTokens: optional(atLeast(1)) })),
  /** Tools that the vendor runs, in its own form, such as `{ googleSearch: {} }`. */
  hostedTools: optional(HostedTools),
  /** Lets the model ignore speech that is not meant for it. It needs `apiVersion: "v1alpha"`. */
  proactiveAudio: optional(Boolean)
}

export interface Options extends AdapterOptions, Settings<typeof settingSchemas> {
  /** Default `gemini-3.8-live`. A name with a slash, as Vertex AI's have, is sent as it is. */
  readonly model?: string | undefined
  /** The version in the default URL. Default `v1beta`. */
  readonly apiVersion?: "v1" | "v1beta" | "v1alpha" | undefined
}

const modelOf = (options: Options) => options.model ?? "gemini-3.8-live"
const isSecondGeneration = (model: string) => /gemini-(live-)?2\./.test(model)
const thinksAtLength = (model: string) => model.includes("extended-thinking")

const problemWith = (options: Options) => {
  const model = modelOf(options)
  const hasNoLevels = isSecondGeneration(model) || (model.includes("gemini-3.8") && !thinksAtLength(model))
  if (options.thinkingLevel && hasNoLevels) return `does not take thinkingLevel with the model ${model}`
  if (options.thinkingBudget !== undefined && model.includes("gemini-3")) {
    return `does not take thinkingBudget with the model ${model}`
  }
  return options.proactiveAudio === true && options.url === undefined && options.apiVersion !== "v1alpha"
    ? 'takes proactiveAudio only with apiVersion: "v1alpha"'
    : undefined
}

const urlOf = (version: string, method: string) =>
  `wss://generativelanguage.googleapis.com/ws/google.ai.generativelanguage.${version}.GenerativeService.${method}`

const detectionOf = (turns: NonNullable<Options["turnDetection"]>) => ({
  automaticActivityDetection: {
    startOfSpeechSensitivity: turns.startSensitivity && `START_SENSITIVITY_${turns.startSensitivity.toUpperCase()}`,
    endOfSpeechSensitivity: turns.endSensitivity && `END_SENSITIVITY_${turns.endSensitivity.toUpperCase()}`,
    prefixPaddingMs: turns.prefixPaddingMs,
    silenceDurationMs: turns.silenceDurationMs
  },
  activityHandling: turns.interruptResponse === false ? "NO_INTERRUPTION" : undefined
})

const setupOf = (options: Options, model: string, session: ConnectOptions) => {
  const { language: languageCode, thinkingBudget, transcription, truncation } = options
  const voiceName = session.voice ?? options.voice
  const voiceConfig = voiceName && { prebuiltVoiceConfig: { voiceName } }
  const thinkingLevel = (options.thinkingLevel ?? (thinksAtLength(model) ? "low" : undefined))?.toUpperCase()
  const functionDeclarations = session.tools.map(({ description, name, parameters }) => ({
    name,
    description,
    // The default differs between the models, and those that think at length cannot block.
    behavior: thinksAtLength(model) ? "NON_BLOCKING" : "BLOCKING",
    // The 2.x models do not read a JSON Schema, and may refuse an object of their own form that has no properties.
    ...(isSecondGeneration(model)
      ? Object.keys(parameters.properties ?? {}).length > 0 && { parameters }
      : { parametersJsonSchema: parameters })
  }))
  const tools = [...(functionDeclarations.length > 0 ? [{ functionDeclarations }] : []), ...(options.hostedTools ?? [])]
  return {
    model: model.includes("/") ? model : `models/${model}`,
    generationConfig: {
      // These models refuse to answer in text. For a text-only session the harness drops their audio.
      responseModalities: ["AUDIO"],
      speechConfig: voiceConfig || languageCode ? { voiceConfig, languageCode } : undefined,
      thinkingConfig: (thinkingLevel ?? thinkingBudget) === undefined ? undefined : { thinkingLevel, thinkingBudget },
      temperature: options.temperature,
      topP: options.topP,
      maxOutputTokens: options.maxOutputTokens
    },
    systemInstruction: session.instructions ? { parts: [{ text: session.instructions }] } : undefined,
    tools: tools.length > 0 ? tools : undefined,
    realtimeInputConfig: options.turnDetection && detectionOf(options.turnDetection),
    inputAudioTranscription: { languageCodes: transcription?.languages, customVocabulary: transcription?.keywords },
    outputAudioTranscription: {},
    proactivity: options.proactiveAudio === true ? { proactiveAudio: true } : undefined,
    sessionResumption: options.resumption === false ? undefined : { handle: session.resumeHandle },
    // Without it a conversation ends after about 15 minutes.
    contextWindowCompression: {
      triggerTokens: truncation?.triggerTokens?.toString(),
      slidingWindow: { targetTokens: truncation?.targetTokens?.toString() }
    }
  }
}

const adapter = exportsOf<Options>({
  id: "gemini-live",
  url: urlOf("v1beta", "BidiGenerateContent"),
  keyVariable: "GEMINI_API_KEY",
  prefix: "GEMINI_LIVE",
  capabilities: { ...turnBased, supportsPlayoutAcknowledgements: false, reportsSpeechLate: true },
  inputSampleRate: inputRate,
  // Its pongs have been seen to take 30 seconds.
  pongMs: 35_000,
  settings: settingSchemas,
  layerOnly: { apiVersion: optional(Literals(["v1", "v1beta", "v1alpha"])) },
  problemWith,
  toolForm: (options) => (isSecondGeneration(modelOf(options)) ? "gemini-openapi" : "gemini"),
  plan(options, session, url, key) {
    const isEphemeral = key?.startsWith("auth_tokens/") === true
    if (options.url === undefined) {
      const version = options.apiVersion ?? "v1beta"
      url.href = isEphemeral
        ? urlOf("v1alpha", "BidiGenerateContentConstrained")
        : urlOf(version, "BidiGenerateContent")
    }
    const hasOwnKey = url.searchParams.has("key") || url.searchParams.has("access_token")
    if (key !== undefined && !hasOwnKey) url.searchParams.set(isEphemeral ? "access_token" : "key", key)
    const model = modelOf(options)
    const about = { model, session, resumes: options.resumption !== false, blocks: !thinksAtLength(model) }
    return Result.succeed({
      frame: { setup: setupOf(options, model, session) },
      makeWire: (frame, out) => makeGeminiWire({ ...about, frame }, out),
      isKeyInUrl: true
    })
  }
})

/** Options for one session, to give in its `providerSettings`. Other providers ignore them. */
export const settings = adapter.settings

/** Gemini Live, with no setting but `options`. */
export const layer = adapter.layer

/**
 * `layer`, with what `options` leaves out taken from `Config`: `GEMINI_API_KEY`, `GEMINI_LIVE_URL`, `GEMINI_LIVE_MODEL`
 * and `GEMINI_LIVE_VOICE`.
 */
export const layerConfig = adapter.layerConfig
