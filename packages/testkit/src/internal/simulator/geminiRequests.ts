/**
 * What a Gemini Live server accepts from its client. It refuses fields that it does not know.
 */
import { Predicate, Schema } from "effect"
import { Count, Tools } from "./geminiTools.ts"
import { Between, OneOf, optionals, Settings, Strings } from "./rules.ts"

const { Boolean, Finite, Int, Json, JsonObject, Literal, Literals, Natural, String, Struct, Union, optional } = Schema

const voices = `
  Achernar Achird Algenib Algieba Alnilam Aoede Autonoe Callirrhoe Charon Despina Enceladus Erinome Fenrir Gacrux
  Iapetus Kore Laomedeia Leda Orus Puck Pulcherrima Rasalgethi Sadachbia Sadaltager Schedar Sulafat Umbriel
  Vindemiatrix Zephyr Zubenelgenubi`

/** Fields that are taken whatever they hold. */
const unchecked = (names: string) => Object.fromEntries(names.split(/\s+/).map((name) => [name, optional(Json)]))

const Level = (prefix: string, names: string) => OneOf(`UNSPECIFIED ${names}`.replace(/\w+/g, `${prefix}_$&`))
const Empty = JsonObject.check(Schema.isMaxProperties(0))

/** Calls and their results are refused in content, where they have to be written as text. */
const Part = Struct({
  ...unchecked(`fileData thought thoughtSignature mediaResolution mediaProcessing executableCode codeExecutionResult
    audioTranscription partMetadata videoMetadata audioMetadata speechMetadata documentMetadata spreadsheetMetadata`),
  text: optional(String),
  inlineData: optional(Struct({ mimeType: String, data: String, displayName: optional(String) }))
})

const Instruction = Struct({ role: optional(String), parts: Schema.Array(Struct({ text: String })) })

const Transcription = Settings({
  languageCodes: Strings,
  languageAuto: Empty,
  languageHints: Settings({ languageCodes: Strings }),
  customVocabulary: Strings,
  adaptationPhrases: Strings,
  wordTimestamp: Boolean,
  diarization: Boolean,
  mode: OneOf("MODE_UNSPECIFIED VERBATIM SMART"),
  sourceText: String
})

const Generation = Struct({
  ...unchecked(`candidateCount stopSequences logprobs responseLogprobs responseMimeType responseSchema responseJsonSchema
    responseFormat audioTimestamp audioTranscriptionConfig routingConfig modelSelectionConfig enableEnhancedCivicAnswers`),
  ...optionals({
    // Models that speak refuse to answer in text.
    responseModalities: Schema.Array(Literal("AUDIO")).check(Schema.isMaxLength(1)),
    temperature: Between(0, 2),
    topP: Between(0, 1),
    topK: Finite,
    seed: Int,
    maxOutputTokens: Natural,
    frequencyPenalty: Between(-2, 2),
    presencePenalty: Between(-2, 2),
    mediaResolution: Level("MEDIA_RESOLUTION", "LOW MEDIUM HIGH"),
    enableAffectiveDialog: Boolean,
    translationConfig: Settings({ targetLanguageCode: String, echoTargetLanguage: Boolean }),
    speechConfig: Settings({
      languageCode: String,
      voiceConfig: Settings({
        prebuiltVoiceConfig: Settings({ voiceName: OneOf(voices) }),
        replicatedVoiceConfig: JsonObject,
        voice: String
      })
    }),
    thinkingConfig: Settings({
      includeThoughts: Boolean,
      thinkingBudget: Int.check(Schema.isGreaterThanOrEqualTo(-1)),
      thinkingLevel: OneOf("THINKING_LEVEL_UNSPECIFIED MINIMAL LOW MEDIUM HIGH XHIGH")
    })
  })
})

const InputSettings = Settings({
  automaticActivityDetection: Settings({
    disabled: Boolean,
    startOfSpeechSensitivity: Level("START_SENSITIVITY", "HIGH LOW"),
    endOfSpeechSensitivity: Level("END_SENSITIVITY", "HIGH LOW"),
    prefixPaddingMs: Natural,
    silenceDurationMs: Natural
  }),
  activityHandling: OneOf("ACTIVITY_HANDLING_UNSPECIFIED START_OF_ACTIVITY_INTERRUPTS NO_INTERRUPTION"),
  turnCoverage: OneOf(`TURN_COVERAGE_UNSPECIFIED TURN_INCLUDES_ONLY_ACTIVITY TURN_INCLUDES_ALL_INPUT
    TURN_INCLUDES_AUDIO_ACTIVITY_AND_ALL_VIDEO`),
  interimTranscriptTimestampEnabled: Boolean
})

const Setup = Struct({
  model: String.check(Schema.isPattern(/models\//)),
  ...optionals({
    generationConfig: Generation,
    systemInstruction: Instruction,
    tools: Tools,
    realtimeInputConfig: InputSettings,
    inputAudioTranscription: Transcription,
    outputAudioTranscription: Transcription,
    contextWindowCompression: Settings({ triggerTokens: Count, slidingWindow: Settings({ targetTokens: Count }) }),
    sessionResumption: Settings({ handle: String, transparent: Boolean }),
    historyConfig: Settings({ initialHistoryInClientContent: Boolean }),
    proactivity: Settings({ proactiveAudio: Boolean, proactiveVideo: Boolean }),
    explicitVadSignal: Boolean,
    avatarConfig: JsonObject,
    safetySettings: Schema.Array(JsonObject),
    labels: Schema.Record(String, String)
  })
})
export type Setup = typeof Setup.Type

const Audio = Struct({
  mimeType: String.check(Schema.isPattern(/^audio\/pcm(; ?rate=[1-9]\d{3,4})?$/)),
  data: Union([Schema.Uint8ArrayFromBase64, Schema.Uint8ArrayFromBase64Url])
})
const Image = Struct({ mimeType: String.check(Schema.isPattern(/^image\//)), data: String })

const RealtimeInput = Settings({
  audio: Audio,
  video: Image,
  mediaChunks: Schema.Array(Union([Audio, Image])),
  text: String,
  audioStreamEnd: Boolean,
  activityStart: Empty,
  activityEnd: Empty
})
export type RealtimeInput = typeof RealtimeInput.Type

const Content = Settings({
  turns: Schema.Array(Struct({ role: optional(Literals(["user", "model"])), parts: Schema.NonEmptyArray(Part) })),
  turnComplete: Boolean
})
export type Content = typeof Content.Type

const ToolResult = Struct({
  id: String,
  name: String,
  response: JsonObject,
  ...optionals({
    parts: Schema.Array(JsonObject),
    scheduling: Literals(["SCHEDULING_UNSPECIFIED", "SILENT", "WHEN_IDLE", "INTERRUPT"]),
    willContinue: Boolean
  })
})
export type ToolResult = typeof ToolResult.Type

export const Request = Settings({
  setup: Setup,
  realtimeInput: RealtimeInput,
  clientContent: Content,
  toolResponse: Struct({ functionResponses: Schema.NonEmptyArray(ToolResult) }),
  contextUpdate: Settings({ systemInstruction: Instruction, tools: Settings({ tools: Tools }) })
}).check(Schema.makeFilter((request) => Object.keys(request).length === 1 || "a frame holds exactly one message"))
export type Request = typeof Request.Type

/** These hold the client's own data, whose keys mean nothing to the protocol. */
const opaque = new Set(["response", "parametersJsonSchema", "responseJsonSchema", "labels", "default", "example"])

/** Google reads a field's name in snake case too, and a null as a field left out. */
export const normalized = (value: unknown, hasOwnKeys = false): unknown => {
  if (Array.isArray(value)) return value.map((each) => normalized(each))
  if (!Predicate.isObject(value)) return value
  const fields = Object.entries(value).flatMap(([key, inner]) => {
    if (hasOwnKeys) return [[key, normalized(inner)]]
    const name = key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase())
    return inner === null ? [] : [[name, opaque.has(name) ? inner : normalized(inner, name === "properties")]]
  })
  return Object.fromEntries(fields)
}
