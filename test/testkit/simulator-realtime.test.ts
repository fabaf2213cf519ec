import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { G711, Pcm } from "effect-duplex/audio"
import { tone } from "effect-duplex/testkit"
import { pass } from "../support/harness.ts"
import { base64 } from "../support/realtime.ts"
import { at, ofType, rawClient, say, speech } from "./rawClient.ts"

const wire = "openai-realtime"
const update = (session) => ({ type: "session.update", session: { type: "realtime", ...session } })
const set = (path, value) => update(at(path, value))
const add = (item, more) => ({ type: "conversation.item.create", item, ...more })
const message = (role, part, id) => ({ id, type: "message", role, content: [part] })
const text = (words) => ({ type: "input_text", text: words })
const image = (type) => add(message("user", { type: "input_image", image_url: `data:image/${type};base64,AAAA` }))
const takes = (parameters) => set("tools.0", { type: "function", name: "f", parameters })
const respond = (response) => ({ type: "response.create", response })
const append = (audio) => ({ type: "input_audio_buffer.append", audio: base64(audio) })
const soundOf = (frames) =>
  Buffer.concat(ofType(frames, "response.output_audio.delta").map(({ delta }) => Buffer.from(delta, "base64")))
const saidIn = (frames) => ofType(frames, "response.output_audio_transcript.done").map((frame) => frame.transcript)

describe("the Realtime simulator", () => {
  it.effect("takes the settings in the SDK's types, and keeps what an update leaves out", () =>
    Effect.gen(function* () {
      const { send } = yield* rawClient(wire)
      const session = {
        audio: {
          input: {
            noise_reduction: { type: "far_field", strength: 2 },
            transcription: { model: "gpt-transcribe", languages: ["en"], keywords: ["Oslo"], prompt: "A call" },
            turn_detection: { type: "server_vad", threshold: 0.6, idle_timeout_ms: 6000 }
          },
          output: { voice: { id: "mine" }, speed: 1.5 }
        },
        include: ["item.input_audio_transcription.logprobs"],
        max_output_tokens: 4096,
        parallel_tool_calls: false,
        prompt: { id: "stored" },
        reasoning: { effort: "xhigh" },
        tool_choice: { type: "function", name: "f" },
        tools: [{ type: "function", name: "f" }],
        tracing: { workflow_name: "calls" },
        truncation: { type: "retention_ratio", retention_ratio: 0.8, token_limits: { post_instructions: 5000 } }
      }
      const rest = set("audio", {
        input: { format: { type: "audio/pcma" } },
        output: { format: { type: "audio/pcma" } }
      })
      expect(send(update(session), rest)).toMatchObject([{ session }, { session }])
      expect(ofType(send(image("png"), image("jpeg")), "error")).toEqual([])
    })
  )

  const transcription = "audio.input.transcription"
  for (const [what, frame, param, code = "invalid_value"] of [
    ["an unknown field", set("temperature", 1), "session.temperature", "unknown_parameter"],
    ["a field of the old dialect", respond({ modalities: ["text"] }), "response.modalities", "unknown_parameter"],
    ["a session with no type", { type: "session.update", session: {} }, "session.type", "missing_required_parameter"],
    ["speed 9", set("audio.output.speed", 9), "session.audio.output.speed"],
    ["too many output tokens", set("max_output_tokens", 4097), "session.max_output_tokens"],
    ["16 kHz", set("audio.input.format", { type: "audio/pcm", rate: 16_000 }), "session.audio.input.format.rate"],
    ["both language fields", set(transcription, { language: "en", languages: ["en"] }), `session.${transcription}`],
    ["a WebP image", image("webp"), "item.content[0].image_url"],
    ["a union at the root", takes({ type: "object", properties: {}, anyOf: [] }), "session.tools[0].parameters"],
    ["an object with no properties", takes({ type: "object" }), "session.tools[0].parameters"],
    ["a schema that is no object", takes({ type: "string", properties: {} }), "session.tools[0].parameters"],
    ["input_text from the assistant", add(message("assistant", text("Hi"))), "item.content[0].type"],
    ["an unknown previous item", add(message("user", text("Hi")), { previous_item_id: "x" }), "previous_item_id"]
  ]) {
    it.effect(`refuses ${what}`, () =>
      Effect.gen(function* () {
        const { send } = yield* rawClient(wire)
        const error = { type: "invalid_request_error", code, param, event_id: "mine" }
        expect(send({ ...frame, event_id: "mine" })).toMatchObject([{ type: "error", error }])
      })
    )
  }

  it.effect("fixes the speed during a response, and the voice once it has spoken", () =>
    Effect.gen(function* () {
      const { send } = yield* rawClient(wire)
      const outcome = (key, value) => send(set(`audio.output.${key}`, value)).at(-1).error?.code
      send(respond())
      expect([outcome("voice", { id: "a" }), outcome("speed", 1.2)]).toEqual([undefined, "invalid_value"])
      yield* pass(5000)
      expect([outcome("voice", { id: "a" }), outcome("speed", 1.2)]).toEqual([undefined, undefined])
      expect(outcome("voice", "ash")).toBe("cannot_update_voice")
    })
  )

  it.effect("keeps items in order, until they are deleted", () =>
    Effect.gen(function* () {
      const { send } = yield* rawClient(wire)
      const put = (id, previous_item_id) => send(add(message("user", text(id), id), { previous_item_id }))[0]
      const ask = (verb, item_id) => send({ type: `conversation.item.${verb}`, item_id })[0]
      const before = [put("a"), put("b", "root"), put("c", "b"), put("d")].map((frame) => frame.previous_item_id)
      expect(before).toEqual([null, null, "b", "a"])
      expect(ask("retrieve", "d").item.content).toEqual([text("d")])
      expect(ask("delete", "d")).toMatchObject({ type: "conversation.item.deleted", item_id: "d" })
      expect(ask("retrieve", "d").error.code).toBe("item_retrieve_invalid_item_id")
      expect(ask("delete", "d").error.code).toBe("item_delete_invalid_item_id")
    })
  )

  it.effect("runs a response out of band beside the active one, with its own settings", () =>
    Effect.gen(function* () {
      const { send, take } = yield* rawClient(wire, [say("request", "Aloud.", 3000), say("request", "Aside.")])
      send(respond(), respond({ conversation: "none", metadata: { topic: "x" }, output_modalities: ["text"] }))
      yield* pass(5000)
      const frames = take()
      expect(ofType(frames, "response.done").map((frame) => frame.response)).toMatchObject([
        { metadata: { topic: "x" }, output: [{ content: [{ text: "Aside." }] }] },
        { output: [{ content: [{ transcript: "Aloud." }] }] }
      ])
      expect(ofType(frames, "conversation.item.added")).toHaveLength(1)
    })
  )

  it.live("resamples a clip for a telephone format", () =>
    Effect.gen(function* () {
      const clips = new Map([["Hi", tone(200)]])
      const { frames, send } = yield* rawClient(wire, [{ steps: [{ say: "Hi" }] }], { clips })
      send(set("audio.output.format.type", "audio/pcmu"), respond())
      while (ofType(frames, "response.done").length === 0) yield* Effect.sleep(20)
      expect(soundOf(frames)).toHaveLength(1600)
      expect(Pcm.rms(G711.decode("mulaw", soundOf(frames)))).toBeCloseTo(Pcm.rms(tone(200)), 2)
    })
  )
})

for (const [each, format, sampleRate, encode] of [
  [wire, { type: "audio/pcma" }, 8000, (pcm) => G711.encode("alaw", pcm)],
  ["grok-voice", { type: "audio/pcmu" }, 8000, (pcm) => G711.encode("mulaw", pcm)],
  ["grok-voice", { type: "audio/pcm", rate: 44_100 }, 44_100, (pcm) => pcm]
]) {
  it.effect(`the ${each} simulator hears and speaks ${format.type} at ${sampleRate} Hz`, () =>
    Effect.gen(function* () {
      const { send, take } = yield* rawClient(each, [say("caller", "Hi")])
      const turns = each === wire ? {} : { turn_detection: { type: "server_vad" } }
      send(update({ ...turns, audio: { input: { format }, output: { format } } }))
      const [stopped] = ofType(send(append(encode(speech(sampleRate)))), "input_audio_buffer.speech_stopped")
      expect(stopped.audio_end_ms).toBe(each === wire ? 800 : 1100)
      yield* pass(1000)
      expect(soundOf(take()).equals(encode(tone(300, { sampleRate })))).toBe(true)
    })
  )
}

describe("the Grok simulator", () => {
  it.effect("takes hosted tools and its own settings, within their ranges", () =>
    Effect.gen(function* () {
      const { send } = yield* rawClient("grok-voice")
      const tools = [{ type: "x_search" }, { type: "mcp", server_url: "https://docs.invalid/" }]
      const session = { tools, reasoning: { effort: "none" }, audio: { output: { speed: 0.7 } } }
      expect(send(update(session)).at(-1)).toMatchObject({ session })
      const refused = send(set("audio.output.speed", 0.5), set("reasoning.effort", "low"))
      expect(refused.map(({ error }) => error.param)).toEqual([
        "session.audio.output.speed",
        "session.reasoning.effort"
      ])
    })
  )

  it.effect("speaks a forced message without using up a turn", () =>
    Effect.gen(function* () {
      const { send, take } = yield* rawClient("grok-voice", [say(undefined, "Mine.")])
      for (const [frame, said] of [
        [
          add({ type: "force_message", role: "assistant", content: [{ type: "output_text", text: "Yours." }] }),
          "Yours."
        ],
        [respond(), "Mine."]
      ]) {
        send(frame)
        yield* pass(2000)
        expect(saidIn(take())).toEqual([said])
      }
    })
  )

  for (const role of ["user", "system"]) {
    it.effect(`passes over the turns in a history that is joined into one ${role} item`, () =>
      Effect.gen(function* () {
        const turns = [
          say("caller", "One,\ntwo."),
          { on: "caller", steps: [{ call: "find" }] },
          say("caller", "Three.")
        ]
        const { send, take } = yield* rawClient("grok-voice", turns)
        const lines = "So far:\nCaller: a\nYou: One, two.\nNote: You called the tool find (1).\nCaller: b\nNote: Go on."
        send(add(message(role, text(lines), "history")), respond())
        yield* pass(2000)
        expect(saidIn(take())).toEqual(["Three."])
      })
    )
  }
})
