import { createHash } from "node:crypto"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { G711 } from "effect-duplex/audio"
import { tone } from "effect-duplex/testkit"
import { pass, settle } from "../support/harness.ts"
import { base64 } from "../support/realtime.ts"
import { at, ofType, quiet, rawClient, say, speech } from "./rawClient.ts"

const start = (session) => ({ type: "session.start", session: { model: "gpt-live-1.1", ...session } })
const backend = (responses) => ({ delegation: { type: "responses", responses } })
const append = (audio) => ({ type: "session.input_audio.append", audio: base64(audio) })
const history = (role, ...content) => at("input.0", { role, content })
const soundOf = (frames) =>
  Buffer.concat(ofType(frames, "session.output_audio.delta").map(({ delta }) => Buffer.from(delta, "base64")))
const isHeard = (frames) => ofType(frames, "session.input_transcript.delta").length > 0

const started = Effect.fnUntraced(function* (session, turns) {
  const client = yield* rawClient("openai-live", turns)
  return { ...client, answer: client.send(start(session)) }
})

describe("the Live simulator", () => {
  const prose = "We would like a table for two. ".repeat(516)
  const hashes = Array.from({ length: 250 }, (_, n) => createHash("sha256").update(`${n}`).digest("hex")).join("")

  it.effect("takes the settings in the SDK's types, and 16,000 bytes of English as history", () =>
    Effect.gen(function* () {
      const session = {
        ...history("assistant", { type: "text", text: prose }),
        store: true,
        safety_identifier: "someone",
        delegation: {
          type: "responses",
          acknowledgement_delay_ms: 300,
          responses: {
            model: "any",
            include_input_audio: true,
            max_output_tokens: 16,
            parallel_tool_calls: null,
            reasoning: { effort: "none" },
            service_tier: "flex",
            text: { verbosity: "low" },
            tool_choice: { type: "web_search" }
          }
        }
      }
      expect((yield* started(session)).answer).toMatchObject([{ type: "session.started", session }])
    })
  )

  for (const [what, session, param] of [
    ["100,000 words of history", history("user", { text: "word ".repeat(100_000) }), "input"],
    ["16,000 bytes of ids as history", history("user", { text: hashes }), "input"],
    ["an image in history", history("user", { type: "input_image", text: "" }), "input[0].content[0].type"],
    ["two parts in a message", history("user", { text: "a" }, { text: "b" }), "input[0].content[1]"],
    ["40,000 words of instructions", { instructions: "word ".repeat(40_000) }, "instructions"],
    ["G.711 at 16 kHz", at("audio.format", { type: "audio/pcmu", rate: 16_000 }), "audio.format"],
    ["an unknown field", { temperature: 1 }, "temperature"],
    ["too few tokens", backend({ model: "any", max_output_tokens: 15 }), "delegation.responses.max_output_tokens"]
  ]) {
    it.effect(`refuses ${what}`, () =>
      Effect.gen(function* () {
        expect((yield* started(session)).answer).toMatchObject([{ error: { param: `session.${param}` } }])
      })
    )
  }

  it.effect("objects to a tool's schema only after it has started", () =>
    Effect.gen(function* () {
      const tools = [{ type: "function", name: "book", parameters: { type: "object" } }]
      expect((yield* started(backend({ model: "any", tools }))).answer).toMatchObject([
        { type: "session.started" },
        { error: { code: "responses_validation_failed", message: expect.stringContaining("book") } }
      ])
    })
  )

  it.effect("lets an update change the backend's settings, and nothing else", () =>
    Effect.gen(function* () {
      const { send } = yield* started(backend({ model: "any", instructions: "Old", tool_choice: "none" }))
      const update = (session) => send({ type: "session.update", event_id: "mine", session })
      const session = backend({ model: "any", instructions: "New", tool_choice: "none" })
      expect(update(backend({ instructions: "New" }))).toMatchObject([{ client_event_id: "mine", session }])
      for (const change of [{ instructions: "New" }, { delegation: { type: "client" } }, { delegation: null }]) {
        expect(update(change)).toMatchObject([{ error: { code: "immutable_field_update", client_event_id: "mine" } }])
      }
    })
  )

  it.effect("hears nothing while it is muted, though its clock runs", () =>
    Effect.gen(function* () {
      const { send } = yield* started()
      for (const [verb, hears] of Object.entries({ mute: false, unmute: true })) {
        const frames = send({ type: `session.input_audio.${verb}` }, append(speech()))
        expect([frames[0].type, isHeard(frames)]).toEqual([`session.input_audio.${verb}d`, hears])
        expect(soundOf(frames)).toHaveLength(1300 * 48)
      }
    })
  )

  it.effect("hears and speaks G.711", () =>
    Effect.gen(function* () {
      const { send } = yield* started(at("audio.format", { type: "audio/pcmu", rate: 8000 }), [say("caller", "Hi")])
      const mulaw = (pcm) => G711.encode("mulaw", pcm)
      send(append(mulaw(speech(8000))))
      yield* pass(1000)
      expect(soundOf(send(append(mulaw(quiet(300, 8000))))).equals(mulaw(tone(300, { sampleRate: 8000 })))).toBe(true)
    })
  )

  it.effect("plays a fixed clip, and meanwhile drops speech and refuses appends", () =>
    Effect.gen(function* () {
      const { send } = yield* started()
      const play = { type: "session.output_audio.fixture.play", audio: base64(tone(1300)) }
      const note = { type: "session.thinking.append", content: "Hm", delegation_id: null }
      const types = (frames) => frames.map((frame) => frame.type.split(".").at(-1))
      expect(types(send(play, play, note))).toEqual(["playing", "error", "error"])
      yield* settle
      const frames = send(append(speech()))
      expect([soundOf(frames).equals(tone(1300)), isHeard(frames), types(frames).at(-1)]).toEqual([
        true,
        false,
        "played"
      ])
      expect(send(note)).toEqual([])
    })
  )
})
