import { describe, expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { Tool } from "effect-duplex"
import { tone } from "effect-duplex/testkit"
import { gemini, google } from "../support/gemini.ts"
import { logged, pass } from "../support/harness.ts"
import { conversation } from "../support/realtime.ts"

const tool = (name, effect) => Tool.make(name, { description: name, handler: () => effect })
const sent = (call, key) => call.frames().flatMap((frame) => frame[key] ?? [])
const key = "AIza-not-a-real-key"

describe("connecting", () => {
  it.effect.each([
    [key, /v1beta\.GenerativeService\.BidiGenerateContent\?key=AIza/],
    ["auth_tokens/abcdefgh", /v1alpha\.GenerativeService\.BidiGenerateContentConstrained\?access_token=auth_tokens/]
  ])("the key %s goes in the query, and in no header", ([given, url]) =>
    Effect.gen(function* () {
      const call = yield* gemini({}, { url: undefined, apiKey: Redacted.make(given) })
      expect(Redacted.value(call.peer.request.url)).toMatch(url)
      expect(call.peer.request.apiKey).toBeUndefined()
      expect(sent(call, "setup")).toMatchObject([{ model: "models/gemini-3.8-live" }])
    })
  )

  it.effect("a refusal comes as a close, is fatal, and never shows the key", () =>
    Effect.gen(function* () {
      const call = yield* gemini({}, { apiKey: Redacted.make(key) }, [])
      yield* call.peer.close(1007, `Bad request to /?key=${key}`)
      const end = yield* call.session.awaitEnd
      expect(end).toMatchObject({ reason: "provider_error", error: { code: "close_1007" } })
      expect(end.error.message).toBe("Bad request to /?key=<redacted>")
      expect(JSON.stringify(yield* call.session.history())).not.toContain(key)
    })
  )

  it.effect("audio goes in at 16 kHz, and the vendor is told when the microphone stops", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      yield* call.session.sendAudio(tone(1000))
      yield* pass(1000)
      const [{ audio }, end] = sent(call, "realtimeInput")
      expect(audio.mimeType).toBe("audio/pcm;rate=16000")
      expect(Buffer.from(audio.data, "base64").length / 32).toBeCloseTo(1000, -1)
      expect(end).toEqual({ audioStreamEnd: true })
    })
  )
})

describe("turns", () => {
  it.effect("the caller's words come before the reply, also when they arrive after it", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      yield* call.push(
        google.said("Hello."),
        google.audio(100),
        google.heard(" Hi"),
        google.heard(" there"),
        google.done
      )
      expect(conversation(yield* call.report)).toEqual([
        ["user", "Hi there"],
        ["assistant", "Hello."]
      ])
      expect(yield* logged(call.session, "transcript$")).toHaveLength(2)
    })
  )

  it.effect("speech whose start and end are told holds text back, and is one utterance however long it pauses", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      yield* call.push({ voiceActivity: { type: "ACTIVITY_START" } }, google.heard("One"), {})
      yield* call.session.appendContext({ kind: "say", text: "News" })
      yield* pass(10_000)
      yield* call.push(google.heard(" two"), { voiceActivity: { type: "ACTIVITY_END" } }, google.said("Three."))
      expect(sent(call, "clientContent")).toEqual([])
      yield* call.push(google.done)
      expect(sent(call, "clientContent")).toHaveLength(1)
      expect((yield* logged(call.session, "speech|transcript$")).map((event) => event.text ?? event.type)).toEqual([
        "speech.started",
        "speech.stopped",
        "One two",
        "Three."
      ])
    })
  )

  it.effect("a barge-in cuts the reply, and words heard on both sides of it are one utterance", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      yield* call.push(google.heard("One"), google.said("A long answer."), google.audio(5000), google.generated)
      yield* pass(2000)
      yield* call.push(google.heard("Wait"), google.interrupted, google.done, google.heard(" a moment"))
      yield* call.push(google.said("Yes?"), google.done)
      const report = yield* call.report
      expect(report.messages.map((message) => message.text)).toEqual(["One", "A long answer.", "Wait a moment", "Yes?"])
      expect(report.interruptions).toMatchObject([{ heardMs: 2000 }])
    })
  )

  it.effect("what is sent during a reply waits for its end, and goes as one request", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      yield* call.push(google.audio(100), google.generated)
      yield* call.session.appendContext({ kind: "background", text: "A fact" })
      yield* call.session.sendText("And then?")
      yield* call.session.requestTurn({ guidance: "Be brief" })
      expect(sent(call, "clientContent")).toEqual([])
      yield* call.push(google.done)
      const [request, ...others] = sent(call, "clientContent")
      expect(JSON.stringify(request)).toMatch(/A fact.*And then\?.*Be brief.*"turnComplete":true/)
      expect(others).toEqual([])
      expect(yield* logged(call.session, "context.delivery")).toMatchObject([{ status: "acknowledged" }])
    })
  )

  it.effect("a turn that is still in progress keeps the floor", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      yield* call.push(
        google.said("Thinking."),
        google.content({ turnComplete: true, interactionStatus: "IN_PROGRESS" })
      )
      yield* call.session.sendText("Hello?")
      expect(sent(call, "clientContent")).toEqual([])
      yield* call.push(google.content({ turnComplete: true, interactionStatus: "IDLE" }))
      expect(sent(call, "clientContent")).toHaveLength(1)
    })
  )

  it.effect("a rejected reply, one that never starts and one that stalls are errors, and the call goes on", () =>
    Effect.gen(function* () {
      const call = yield* gemini({ limits: { answerTimeout: Infinity } })
      yield* call.push(google.content({ turnComplete: true, turnCompleteReason: "RESPONSE_REJECTED" }))
      yield* call.session.sendText("Hello?")
      yield* pass(30_000)
      yield* call.push(google.audio(100))
      yield* call.session.sendText("Still there?")
      yield* pass(60_000)
      const { errors } = yield* call.report
      expect(errors.map((error) => error.code)).toEqual([
        "response_rejected",
        "response_not_started",
        "response_stalled"
      ])
      expect(sent(call, "clientContent")).toHaveLength(2)
    })
  )

  it.effect("audio keeps the rate that it names, and Vertex AI's usage counts", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      const usageMetadata = {
        promptTokenCount: 10,
        candidatesTokenCount: 7,
        candidatesTokensDetails: [{ modality: "TEXT" }, { modality: "AUDIO", tokenCount: 7 }]
      }
      yield* call.push(google.audio(100, 48_000), { ...google.done, usageMetadata })
      expect(yield* call.report).toMatchObject({
        audio: { outputMs: 50 },
        usage: [{ tokens: { inputText: 10, outputAudio: 7, outputText: 0 } }]
      })
    })
  )
})

describe("calls", () => {
  it.effect("a result is an object, a failure is an error, and a call with no id is answered with none", () =>
    Effect.gen(function* () {
      const call = yield* gemini({ tools: [tool("good", Effect.succeed("yes")), tool("bad", Effect.fail("no"))] })
      yield* call.push(google.call("c1", "good"))
      yield* call.push(google.call(undefined, "bad"))
      expect(sent(call, "toolResponse").flatMap((frame) => frame.functionResponses)).toEqual([
        { id: "c1", name: "good", response: { output: "yes" } },
        { name: "bad", response: { error: { status: "failed", code: "failed", error: "no" } } }
      ])
      expect(sent(call, "clientContent")).toEqual([])
    })
  )

  it.effect("a withdrawn call is stopped, and gets no answer", () =>
    Effect.gen(function* () {
      let stopped = false
      const slow = tool(
        "slow",
        Effect.onInterrupt(Effect.never, () => Effect.sync(() => (stopped = true)))
      )
      const call = yield* gemini({ tools: [slow] })
      yield* call.push(google.call("c1", "slow"))
      yield* call.push({ toolCallCancellation: { ids: ["c1"] } })
      expect((yield* call.report).calls).toMatchObject([{ status: "cancelled", error: "withdrawn" }])
      expect([stopped, sent(call, "toolResponse")]).toEqual([true, []])
    })
  )

  it.effect("a slow call holds typed text back for only a while, and an interruption leaves it alone", () =>
    Effect.gen(function* () {
      const call = yield* gemini({ tools: [tool("slow", Effect.never)] })
      yield* call.push(google.call("c1", "slow"))
      yield* call.session.interrupt
      yield* call.session.sendText("Hello?")
      expect(sent(call, "clientContent")).toEqual([])
      yield* pass(5000)
      expect(sent(call, "clientContent")).toMatchObject([{ turnComplete: true }])
    })
  )
})
