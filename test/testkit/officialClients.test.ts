/**
 * The vendors' own clients each hold a call against the simulator, on a loopback socket. What is checked is what
 * each client reports.
 */
import { expect, it } from "@effect/vitest"
import { Behavior, FunctionResponseScheduling, GoogleGenAI, Modality, Type } from "@google/genai"
import { RealtimeAgent, RealtimeSession, tool } from "@openai/agents-realtime"
import { Effect } from "effect"
import { G711 } from "effect-duplex/audio"
import { SimulatorServer } from "effect-duplex/node"
import { Simulator } from "effect-duplex/testkit"
import OpenAI from "openai"
import { TranscriptGrouper } from "openai/helpers/live"
import { OpenAIRealtimeWS } from "openai/realtime/ws"
import { LiveWS } from "openai/resources/live/ws"
import { vi } from "vitest"
import { z } from "zod"
import { base64 } from "../support/realtime.ts"
import { quiet, speech } from "./rawClient.ts"

const story = "It is clear in Oslo, and there is much more to say."
const turns = [
  { on: "caller", heard: "How is the weather?", steps: [{ call: "weather", arguments: { city: "Oslo" } }] },
  // Far longer than a test may take, so it is certain to be cut off.
  { on: "tool_result", steps: [{ say: story, durationMs: 400_000 }] },
  { on: "caller", heard: "Thanks, that will do.", steps: [{ say: "Goodbye.", durationMs: 300 }] }
]
const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] }
const weather = { type: "function", name: "weather", description: "The weather in a city", parameters }
const apiKey = "not-a-key"

/** Runs `call` against a simulator of its own. `until` gives up as soon as the client reports an error. */
const against = (wire, call) =>
  Effect.gen(function* () {
    const url = yield* SimulatorServer.serve()
    const errors = []
    const until = async (check) => {
      await vi.waitUntil(() => errors.length > 0 || check(), { timeout: 20_000, interval: 5 })
      expect(errors).toEqual([])
    }
    yield* Effect.promise(() => call({ url, errors, until }))
    expect([errors, yield* Simulator.use(({ refusals }) => refusals)]).toEqual([[], []])
  }).pipe(Effect.provide(Simulator.layer({ wire, scenario: { turns, latencyMs: 10 } })))

for (const [model, behavior] of [
  ["gemini-3.8-live", undefined],
  ["gemini-3.8-live", Behavior.BLOCKING],
  ["gemini-2.5-flash-native-audio-latest", undefined]
]) {
  it.live(`@google/genai holds a call with ${model}, and behavior ${behavior ?? "left out"}`, () =>
    against("gemini-live", async ({ errors, until, url }) => {
      const messages = []
      let closed
      const google = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl: url.replace("ws", "http") } })
      const declaration = { name: "weather", behavior, parameters: { ...parameters, type: Type.OBJECT } }
      const session = await google.live.connect({
        model,
        config: {
          responseModalities: [Modality.AUDIO],
          systemInstruction: "Be brief.",
          temperature: 0.4,
          speechConfig: { languageCode: "en-US", voiceConfig: { prebuiltVoiceConfig: { voiceName: "Sulafat" } } },
          tools: [{ googleSearch: {} }, { functionDeclarations: [declaration, { name: "no_schema" }] }],
          inputAudioTranscription: {},
          outputAudioTranscription: {}
        },
        callbacks: {
          onmessage: (message) => messages.push(message),
          onerror: (error) => errors.push(error),
          onclose: (event) => ((closed = event), event.reason && errors.push(event.reason))
        }
      })
      const content = (key) => messages.flatMap((message) => message.serverContent?.[key] ?? [])
      const textOf = (key) => content(key).reduce((text, part) => text + part.text, "")
      const blob = { mimeType: "audio/pcm;rate=16000", data: base64(speech(16_000)) }
      const blocks = behavior !== undefined || !model.includes("3.8")

      session.sendRealtimeInput({ audio: blob })
      await until(() => messages.some((message) => message.toolCall) && (blocks || content("turnComplete").length > 0))
      const [{ args, id, name }] = messages.flatMap((message) => message.toolCall?.functionCalls ?? [])
      expect([name, args]).toEqual(["weather", { city: "Oslo" }])
      const scheduling = FunctionResponseScheduling.WHEN_IDLE
      session.sendToolResponse({ functionResponses: { id, name, response: { output: "clear" }, scheduling } })
      await until(() => messages.some((message) => message.data))
      session.sendRealtimeInput({ media: blob })
      await until(() => content("turnComplete").length === (blocks ? 2 : 3))

      expect(textOf("inputTranscription")).toBe("How is the weather?Thanks, that will do.")
      expect(textOf("outputTranscription")).toMatch(/^It[^.]*Goodbye\.$/)
      expect(content("interrupted")).toEqual([true])
      expect(messages.at(-1).usageMetadata.responseTokenCount).toBeGreaterThan(0)
      session.close()
      await until(() => closed)
    })
  )
}

for (const [format, audio] of [
  ["pcm16", speech(24_000)],
  ["g711_ulaw", G711.encode("mulaw", speech(8000))]
]) {
  it.live(`@openai/agents-realtime holds a call in ${format}, and edits its history`, () =>
    against("openai-realtime", async ({ errors, until, url }) => {
      const cities = []
      const execute = ({ city }) => (cities.push(city), "clear")
      const tools = [tool({ ...weather, parameters: z.object({ city: z.string() }), execute })]
      const session = new RealtimeSession(new RealtimeAgent({ name: "Agent", instructions: "Be brief.", tools }), {
        transport: "websocket",
        tracingDisabled: true,
        config: { audio: { input: { format }, output: { format } } }
      })
      const seen = { audio: [], audio_interrupted: [] }
      for (const name of Object.keys(seen)) session.on(name, (event) => seen[name].push(event))
      session.on("error", (error) => errors.push(error))
      const speak = () => session.sendAudio(new Uint8Array(audio).buffer)
      const history = () =>
        session.history.map(({ content, name, output, role, status }) =>
          role ? [role, status, content[0]?.transcript ?? content[0]?.text] : [name, status, output]
        )

      await session.connect({ apiKey, url })
      speak()
      await until(() => seen.audio.length > 0)
      expect(seen.audio[0].data.byteLength).toBe(format === "pcm16" ? 4800 : 800)
      speak()
      await until(() => history().at(-1)[2] === "Goodbye.")

      expect([cities, seen.audio_interrupted.length]).toEqual([["Oslo"], 1])
      expect(session.usage.outputTokens).toBeGreaterThan(0)
      const rest = [
        ["weather", "completed", "clear"],
        ["assistant", "incomplete", expect.not.stringContaining("say")],
        ["user", "completed", "Thanks, that will do."],
        ["assistant", "completed", "Goodbye."]
      ]
      expect(history()).toEqual([["user", "completed", "How is the weather?"], ...rest])

      const content = [{ type: "input_text", text: "Hello" }]
      const typed = { itemId: "typed", type: "message", role: "user", status: "completed", content }
      session.updateHistory(([, first, ...others]) => [first, typed, ...others])
      await until(() => history().some(([, , text]) => text === "Hello"))
      expect(history()).toEqual([rest[0], ["user", "completed", "Hello"], ...rest.slice(1)])
      session.close()
    })
  )
}

it.live("openai's Realtime client holds a call", () =>
  against("openai-realtime", async ({ errors, until, url }) => {
    const client = new OpenAIRealtimeWS({ model: "gpt-realtime-2.1" }, new OpenAI({ apiKey, baseURL: url }))
    const events = []
    client.on("event", (event) => events.push(event)).on("error", (error) => errors.push(error))
    const all = (type) => events.filter((event) => event.type === type)
    const nth = async (type, count = 1) => (await until(() => all(type).length >= count), all(type)[count - 1])
    const speak = () => client.send({ type: "input_audio_buffer.append", audio: base64(speech(24_000)) })

    await nth("session.created")
    const input = { transcription: { model: "gpt-transcribe", languages: ["en"] } }
    const tools = [weather, { type: "mcp", server_label: "docs", server_url: "https://docs.invalid/" }]
    client.send({ type: "session.update", session: { type: "realtime", audio: { input }, tools } })
    expect((await nth("session.updated")).session).toMatchObject({ audio: { input }, tools })
    speak()
    const [call] = (await nth("response.done")).response.output
    expect(call).toMatchObject({ name: "weather", arguments: '{"city":"Oslo"}' })
    const item = { type: "function_call_output", call_id: call.call_id, output: "clear" }
    client.send({ type: "conversation.item.create", item })
    client.send({ type: "response.create" })
    const { item_id } = await nth("response.output_audio.delta")
    speak()
    await nth("input_audio_buffer.speech_started", 2)
    client.send({ type: "conversation.item.truncate", item_id, content_index: 0, audio_end_ms: 50 })
    client.send({ type: "conversation.item.retrieve", item_id })
    const cut = { id: item_id, status: "incomplete", content: [{ transcript: "" }] }
    expect((await nth("conversation.item.retrieved")).item).toMatchObject(cut)
    await nth("response.done", 3)

    expect(all("response.done").map(({ response }) => response)).toMatchObject([
      { status: "completed" },
      { status: "cancelled", status_details: { reason: "turn_detected" } },
      { status: "completed", output: [{ content: [{ transcript: "Goodbye." }] }] }
    ])
    const heard = all("conversation.item.input_audio_transcription.completed").map((event) => event.transcript)
    expect(heard).toEqual(["How is the weather?", "Thanks, that will do."])
    client.close()
  })
)

it.live("openai's Live client holds a call, and its helper groups the transcript into turns", () =>
  against("openai-live", async ({ errors, until, url }) => {
    const client = new LiveWS(new OpenAI({ apiKey, baseURL: url }))
    const grouper = new TranscriptGrouper()
    const [events, segments] = [[], new Map()]
    grouper.on("segment.updated", ({ id, speaker, text }) => segments.set(id, [speaker, text]))
    client.on("event", (event) => (events.push(event), grouper.push(event))).on("error", (error) => errors.push(error))
    const all = (type) => events.filter((event) => (event.event ?? event).type === type)
    const append = (pcm) => client.send({ type: "session.input_audio.append", audio: base64(pcm) })
    /** The caller's audio is this protocol's clock. */
    const listenUntil = (check) => until(() => check() || void append(quiet(100, 16_000)))
    const said = () => all("session.output_transcript.delta").reduce((text, { delta }) => text + delta, "")

    const responses = { model: "any", tools: [weather, { type: "web_search" }], tool_choice: "auto" }
    const audio = { format: { type: "audio/pcm", rate: 16_000 }, output: { voice: "quartz" } }
    const session = { model: "gpt-live-1.1", audio, store: false, delegation: { type: "responses", responses } }
    client.send({ type: "session.start", session })
    await until(() => all("session.started").length > 0)
    append(speech(16_000))
    await listenUntil(() => all("response.completed").length > 0)
    const call = all("response.output_item.done")[0].event.item
    expect(call).toMatchObject({ name: "weather", arguments: '{"city":"Oslo"}' })
    const item = { type: "function_call_output", call_id: call.call_id, output: "clear" }
    client.send({ type: "response.item.create", item })
    client.send({ type: "response.create" })
    await listenUntil(() => said() !== "")
    append(speech(16_000))
    await listenUntil(() => said().endsWith("Goodbye."))
    client.send({ type: "session.close" })
    await until(() => all("session.closed").length > 0)

    expect([...segments.values()]).toEqual([
      ["user", "How is the weather?"],
      ["assistant", expect.stringMatching(/^It[^.]*$/)],
      ["user", "Thanks, that will do."],
      ["assistant", "Goodbye."]
    ])
    expect(Buffer.from(all("session.output_audio.delta")[0].delta, "base64")).toHaveLength(3200)
    expect(all("session.closed")).toMatchObject([{ reason: "close_requested", session }])
    client.close()
  })
)
