import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { tone } from "effect-duplex/testkit"
import { pass } from "../support/harness.ts"
import { base64 } from "../support/realtime.ts"
import { at, rawClient, say, speech } from "./rawClient.ts"

const plain = "models/gemini-3.8-live"
const extended = {
  model: `${plain}-extended-thinking`,
  ...at("generationConfig.thinkingConfig.thinkingLevel", "LOW")
}
const declare = (fields) => at("tools.0.functionDeclarations.0", { name: "find", ...fields })
const takes = (properties, more) => declare({ parameters: { type: "OBJECT", properties, ...more } })
const generate = (path, value) => at(`generationConfig.${path}`, value)
const detection = (fields) => at("realtimeInputConfig.automaticActivityDetection", fields)
const input = (realtimeInput) => ({ realtimeInput })
const audio = (pcm, rate = 16_000) => input({ audio: { mimeType: `audio/pcm;rate=${rate}`, data: base64(pcm) } })
const content = (text, turnComplete) => ({
  clientContent: { turns: [{ role: "user", parts: [{ text }] }], turnComplete }
})

/** What happened, in words: speech as its text, and the rest by name. */
const told = (frames) =>
  frames
    .flatMap(({ serverContent: { interrupted, outputTranscription, turnComplete } = {}, ...rest }) => [
      outputTranscription?.text,
      interrupted && "interrupted",
      turnComplete && "done",
      ...["toolCall", "toolCallCancellation", "closed"].filter((key) => key in rest)
    ])
    .filter(Boolean)
    .join(" ")

const connect = Effect.fnUntraced(function* (setup, turns, options) {
  const client = yield* rawClient("gemini-live", turns, options)
  const answer = client.send({ setup: { model: plain, outputAudioTranscription: {}, ...setup } })
  /** Sends, waits, and gives every frame of that time. */
  const after = (ms, ...requests) =>
    Effect.suspend(() => {
      const first = client.send(...requests)
      return Effect.map(pass(ms), () => [...first, ...client.take()])
    })
  return { ...client, answer, after }
})

describe("the Gemini simulator", () => {
  for (const [what, setup] of Object.entries({
    "settings from the SDK's types": {
      generationConfig: { topP: 0.9, topK: 40, seed: 1, maxOutputTokens: 99, mediaResolution: "MEDIA_RESOLUTION_LOW" },
      inputAudioTranscription: { languageCodes: ["en-US"], customVocabulary: ["Oslo"] },
      contextWindowCompression: { triggerTokens: "1000", slidingWindow: { targetTokens: "500" } },
      proactivity: { proactiveAudio: true },
      labels: { my_label: "a" },
      tools: [{ urlContext: {} }, { codeExecution: {} }]
    },
    "Google's form of a schema": takes({
      a_b: { type: "ARRAY", maxItems: "2", items: { anyOf: [{ nullable: true }] } }
    }),
    "names in snake case": generate("speech_config.voice_config.prebuilt_voice_config.voice_name", "Achird"),
    "a thinking level for extended thinking": extended
  })) {
    it.effect(`takes ${what}`, () =>
      Effect.map(connect(setup), ({ answer }) => expect(answer).toEqual([{ setupComplete: {} }]))
    )
  }

  for (const [reason, setup, request, url] of [
    ["3d-view", declare({ name: "3d-view" })],
    ["not of type object", declare({ parametersJsonSchema: { type: "string" } })],
    ["not of type object", declare({ parameters: { type: "STRING" } })],
    ["two schemas", declare({ parameters: { type: "OBJECT" }, parametersJsonSchema: { type: "object" } })],
    ["$schema", takes({}, { $schema: "any" })],
    ["my_key.additionalProperties", takes({ my_key: { type: "OBJECT", additionalProperties: false } })],
    ["enum[0]", takes({ a: { enum: [1] } })],
    ["a-b", takes({ "a-b": { type: "STRING" } })],
    ["startOfSpeechSensitivity", detection({ startOfSpeechSensitivity: "START_SENSITIVITY_MEDIUM" })],
    ["temperature", generate("temperature", 3)],
    ["responseModalities", generate("responseModalities", ["TEXT"])],
    ["voiceName", generate("speechConfig.voiceConfig.prebuiltVoiceConfig.voiceName", "alloy")],
    ["enableAffectiveDialog", generate("enableAffectiveDialog", true)],
    ["takes no thinkingLevel", { ...extended, model: plain }],
    ["needs a thinkingLevel", { model: extended.model }],
    ["BLOCKING", { ...extended, ...declare({ behavior: "BLOCKING" }) }],
    ["proactivity", { proactivity: {} }, undefined, "/ws/google.ai.generativelanguage.v1beta.GenerativeService"],
    ["needs a role", {}, at("clientContent.turns.0.parts.0.text", "Hi")],
    ["functionCall", {}, at("clientContent.turns.0", { role: "model", parts: [{ functionCall: {} }] })],
    ["detection disabled", {}, input({ activityStart: {} })],
    ["audioStreamEnd", detection({ disabled: true }), input({ audioStreamEnd: true })]
  ]) {
    it.effect(`closes with 1007, and names ${reason}`, () =>
      Effect.gen(function* () {
        const { answer, send } = yield* connect(setup, [], { url })
        expect(request ? send(request) : answer).toEqual([{ closed: 1007, reason: expect.stringContaining(reason) }])
      })
    )
  }

  const oneAndTwo = [say("caller", "One"), say("caller", "Two")]

  for (const [what, requests] of Object.entries({
    "live text": [input({ text: "Hi" })],
    "audio at 48 kHz": [audio(speech(48_000), 48_000)],
    "content that a later frame completes": [content("Hi", false), { clientContent: { turnComplete: true } }]
  })) {
    it.effect(`answers ${what}`, () =>
      Effect.gen(function* () {
        const { after } = yield* connect({}, oneAndTwo)
        expect(told(yield* after(2000, ...requests))).toBe("One done")
      })
    )
  }

  it.effect("leaves turns to the client's marks when detection is disabled", () =>
    Effect.gen(function* () {
      const { after } = yield* connect(detection({ disabled: true }), [say("caller", "One", 9000)])
      expect(told(yield* after(2000, input({ activityStart: {} }), audio(speech(16_000))))).toBe("")
      expect(told(yield* after(1000, input({ activityEnd: {} })))).toBe("One")
      expect(told(yield* after(1000, input({ activityStart: {} })))).toBe("interrupted done")
    })
  )

  for (const heading of ["", "[From the system, not the caller] ", "[From the system] So far:\n"]) {
    it.effect(`takes the first content as history, with the heading ${JSON.stringify(heading)}`, () =>
      Effect.gen(function* () {
        const { after } = yield* connect(at("historyConfig.initialHistoryInClientContent", true), oneAndTwo)
        expect(told(yield* after(2000, content(`${heading}You: One\nNote: Go on.`, true)))).toBe("")
        expect(told(yield* after(2000, content("Note: the caller typed this", true)))).toBe("Two done")
      })
    )
  }
})

describe("a call of the simulated Gemini", () => {
  const called = Effect.fnUntraced(function* (setup) {
    const steps = [{ call: "find" }, { say: "Meanwhile", durationMs: 3000 }]
    const turns = [
      { on: "caller", steps },
      say("tool_result", "Found"),
      say("tool_result", "More"),
      say("caller", "Yes")
    ]
    const client = yield* connect(setup, turns)
    const frames = yield* client.after(1000, input({ text: "Find it" }))
    const [{ id, name }] = frames.find((frame) => frame.toolCall).toolCall.functionCalls
    const result = (more) => at("toolResponse.functionResponses.0", { id, name, response: {}, ...more })
    return { ...client, result, soFar: told(frames) }
  })

  for (const [what, setup, blocks] of [
    ["3.8", declare({}), false],
    ["3.8 with BLOCKING", declare({ behavior: "BLOCKING" }), true],
    ["3.1", { model: "models/gemini-3.1-flash-live-preview" }, true],
    ["any model with NON_BLOCKING", { model: "models/any", ...declare({ behavior: "NON_BLOCKING" }) }, false]
  ]) {
    it.effect(`on ${what} ${blocks ? "is withdrawn by" : "outlives"} content`, () =>
      Effect.gen(function* () {
        const { after, result } = yield* called(setup)
        const withdrawal = blocks ? "toolCallCancellation " : ""
        expect(told(yield* after(1000, content("A note", false)))).toBe(`${withdrawal}interrupted done`)
        expect(told(yield* after(1000, result()))).toBe(blocks ? "" : "Found done")
      })
    )
  }

  for (const [scheduling, expected] of [
    [undefined, "done Found done"],
    ["INTERRUPT", "interrupted done Found done"],
    ["SILENT", "done"]
  ]) {
    it.effect(`that does not block is talked past, and answered as ${scheduling ?? "WHEN_IDLE"}`, () =>
      Effect.gen(function* () {
        const { after, result, soFar } = yield* called()
        expect([soFar, told(yield* after(9000, result({ scheduling })))]).toEqual(["toolCall Meanwhile", expected])
      })
    )
  }

  it.effect("is not spoken about while the caller speaks", () =>
    Effect.gen(function* () {
      const { after, result } = yield* called()
      expect(told(yield* after(5000, result(), audio(tone(500, { sampleRate: 16_000 }))))).toBe("interrupted done")
      expect(told(yield* after(5000, audio(speech(16_000))))).toBe("Yes done Found done")
    })
  )

  it.effect("can have more results, and keeps extended thinking in progress and unresumable until the last", () =>
    Effect.gen(function* () {
      const { after, result } = yield* called({ ...extended, sessionResumption: {} })
      const summary = (frames) => [
        told(frames),
        ...frames.flatMap((frame) => frame.serverContent?.interactionStatus ?? []),
        frames.some((frame) => frame.sessionResumptionUpdate)
      ]
      expect(summary(yield* after(5000))).toEqual(["done", "IN_PROGRESS", false])
      expect(summary(yield* after(5000, result({ willContinue: true })))).toEqual(["Found done", "IN_PROGRESS", false])
      expect(summary(yield* after(5000, result()))).toEqual(["More done", "IDLE", true])
      expect(yield* after(5000, result())).toEqual([])
    })
  )
})
