import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { VoiceProvider } from "effect-duplex"
import { G711, Pcm } from "effect-duplex/audio"
import { advanceUntilDone, FakeProvider, Simulator, tone, waitForEvent } from "effect-duplex/testkit"
import library from "alawmulaw"
import { logged, rig } from "../support/harness.ts"
import { base64, realtime, server } from "../support/realtime.ts"

const everySample = new Uint8Array(Int16Array.from({ length: 65_536 }, (_, bits) => bits).buffer)
const everyCode = Uint8Array.from({ length: 256 }, (_, code) => code)

describe.each([
  ["mulaw", "audio/pcmu"],
  ["alaw", "audio/pcma"]
])("a line of %s", (g711, type) => {
  it("is coded as the library does", () => {
    expect(base64(G711.encode(g711, everySample))).toBe(
      base64(library[g711].encode(new Int16Array(everySample.buffer)))
    )
    expect(new Int16Array(G711.decode(g711, everyCode).buffer)).toEqual(library[g711].decode(everyCode))
  })

  it.effect("has the same samples as the vendor both ways, and is cut at the right time", () =>
    Effect.gen(function* () {
      const { push, sent, session } = yield* realtime({ g711 })
      const pcm = G711.decode(g711, everyCode)
      expect(sent("session.update")[0].session.audio).toMatchObject({
        input: { format: { type } },
        output: { format: { type } }
      })
      yield* session.sendAudio({ data: pcm, sampleRate: 8000 })
      expect(G711.decode(g711, Buffer.from(sent("input_audio_buffer.append")[0].audio, "base64"))).toEqual(pcm)

      const delta = { type: "response.output_audio.delta", response_id: "r", item_id: "a", delta: base64(everyCode) }
      yield* push(server.created("r"), delta)
      yield* session.reportPlayout({ streamId: "a", playedThroughSample: 160, playing: false })
      yield* push(server.speechStarted("u"))
      const { chunk } = (yield* session.history({ pcm: true })).find((event) => event.type === "audio.output")
      expect([chunk.sampleRate, base64(chunk.data)]).toEqual([8000, base64(pcm)])
      expect(sent("conversation.item.truncate")).toMatchObject([{ audio_end_ms: 20 }])
    })
  )
})

it.effect("a provider with a configure of the user's own keeps PCM", () =>
  Effect.gen(function* () {
    const { sent, session } = yield* realtime({ g711: "mulaw" }, { configure: (frame) => frame })
    yield* session.sendAudio({ data: new Uint8Array(16_000), sampleRate: 8000 })
    expect(sent("session.update")[0].session.audio.input.format).toEqual({ type: "audio/pcm", rate: 24_000 })
    expect(Buffer.from(sent("input_audio_buffer.append")[0].audio, "base64").length).toBeGreaterThan(47_000)
  })
)

const speech = (ms) => ({ data: tone(ms, { sampleRate: 8000 }), sampleRate: 8000 })

it.effect.each([
  ["openai-realtime", 8000],
  ["grok-voice", 8000],
  ["openai-live", 8000],
  ["gemini-live", 24_000]
])("on a G.711 line, %s hears the caller and answers at %d Hz", ([wire, rate]) =>
  Effect.gen(function* () {
    const scenario = { turns: [{ on: "caller", heard: "Hello?", steps: [{ say: "Hello.", durationMs: 1000 }] }] }
    const { services, start } = yield* rig({ provider: Simulator.layerProvider({ wire, scenario }) })
    const session = yield* start({ g711: "mulaw" })
    yield* session.sendAudio(speech(1000))
    yield* session.sendAudio({ data: new Uint8Array(32_000), sampleRate: 8000 })
    yield* waitForEvent(session, "audio.output", { predicate: ({ chunk }) => chunk.audible, timeout: "10 seconds" })
    yield* Effect.sleep("3 seconds")
    const spoken = (yield* logged(session, "audio.output")).map(({ chunk }) => chunk).filter(({ audible }) => audible)
    expect(new Set(spoken.map(({ sampleRate }) => sampleRate))).toEqual(new Set([rate]))
    expect(spoken.reduce((ms, chunk) => ms + Pcm.durationMs(chunk.byteLength, chunk), 0)).toBeCloseTo(1000, -2.5)
    expect(yield* Context.get(services, Simulator).refusals).toEqual([])
  }).pipe(Effect.scoped, advanceUntilDone)
)

it.effect("after a failover to a model that needs PCM, the caller's audio is converted", () =>
  Effect.gen(function* () {
    const fake = yield* Layer.build(FakeProvider.layer())
    const first = yield* Layer.build(Simulator.layerProvider())
    const provider = VoiceProvider.layerFailover(Layer.succeedContext(first), Layer.succeedContext(fake))
    const session = yield* (yield* rig({ provider })).start({ g711: "mulaw" })
    yield* session.ready
    yield* Context.get(first, Simulator).inject("refused_configuration")
    yield* Context.get(first, Simulator).inject("drop")
    yield* waitForEvent(session, "provider.ready", {
      predicate: (ready) => ready.provider === "fake",
      timeout: "1 minute"
    })
    yield* session.sendAudio(speech(1000))
    const { audio } = yield* Context.get(fake, FakeProvider).latest
    expect(audio.reduce((bytes, { length }) => bytes + length, 0)).toBeCloseTo(48_000, -3)
  }).pipe(Effect.scoped, advanceUntilDone)
)

it.effect("a frame of mu-law is logged as audible if its samples are", () =>
  Effect.gen(function* () {
    const { session } = yield* realtime({ g711: "mulaw" })
    const frames = Array.from(everyCode, (code) => new Uint8Array(8).fill(code))
    for (const data of frames) yield* Effect.andThen(session.sendAudio({ data, encoding: "mulaw" }), session.flush)
    expect((yield* session.history()).flatMap(({ chunk }) => chunk?.audible ?? [])).toEqual(
      frames.map((data) => Pcm.rms(G711.decode("mulaw", data)) >= 0.003)
    )
  })
)
