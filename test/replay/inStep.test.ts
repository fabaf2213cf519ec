// The caller's audio is where it was spoken, however it arrived.
import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Wav } from "effect-duplex/audio"
import { Export, Shadow } from "effect-duplex/replay"
import { tone } from "effect-duplex/testkit"
import { callOf, framesOf, shapes, soundsIn, stall } from "../support/callerFrames.ts"
import { call, pass, rig } from "../support/harness.ts"
import { said } from "../support/records.ts"

const callerIn = (events) =>
  Export.wav(events).pipe(Effect.flatMap(Stream.mkUint8Array), Effect.flatMap(Wav.decode), Effect.map(soundsIn))

const speech = [
  [1000, 1500],
  [2500, 4500],
  [9000, 9500]
]

const expectNear = (found, expected, withinMs) =>
  expect(found.map((ms, at) => (Math.abs(ms - expected[at]) <= withinMs ? expected[at] : ms))).toEqual(expected)

describe.each(shapes)("in a log of %s", (shape) => {
  it.effect.each([
    ["a stall", stall(3000, 6000)],
    ["a short stall", stall(3000, 3400)],
    ["a stall from the start", stall(0, 2000)],
    ["a stall that ends just before the call does", stall(3000, 9600)],
    ["two stalls in a row", (ms) => stall(5100, 7000)(stall(3000, 5000)(ms))],
    ["a backlog that drains slowly", (ms) => (ms < 3000 ? ms : Math.max(ms, 5000 + (ms - 3000) / 2))],
    ["a stall on a line that delivers in bursts", (ms) => stall(3000, 6000)(Math.floor(ms / 200) * 200), 100],
    ["a pause in capture", (ms) => (ms >= 5000 && ms < 8000 ? undefined : ms)],
    ["a pause, and later a stall", (ms) => (ms >= 1600 && ms < 2400 ? undefined : stall(4000, 7000)(ms))],
    ["a stall that loses its last part", (ms) => (ms >= 5000 && ms < 6000 ? undefined : stall(5000, 8000)(ms))],
    ["clips that are each sent at once", (ms) => speech.find(([from, to]) => ms >= from && ms < to)?.[0]]
  ])("the WAV is in step after %s", ([, arrival, withinMs = 20]) =>
    Effect.gen(function* () {
      expectNear(yield* callerIn(callOf(shape, framesOf(10_000, speech, arrival))), speech.flat(), withinMs)
    })
  )

  it.effect("a clip that is sent at once stays whole and in its place, and the quiet after it gives way", () =>
    Effect.gen(function* () {
      const spoken = [
        [1000, 4000],
        [12_000, 12_500]
      ]
      const frames = framesOf(14_000, spoken, (ms) => (ms < 1000 ? undefined : Math.max(1000, ms - 3000)))
      expectNear(yield* callerIn(callOf(shape, frames)), [1000, 4000, 9000, 9500], 20)
    })
  )

  it.effect.each([0.995, 1.005])("a caller's clock that takes %f s for a second stays in step", (rate) =>
    Effect.gen(function* () {
      const spoken = [20_000, 45_000, 70_000, 95_000].map((ms) => [ms, ms + 1000])
      const found = yield* callerIn(
        callOf(
          shape,
          framesOf(100_000, spoken, (ms) => ms * rate)
        )
      )
      expectNear(
        found,
        spoken.flat().map((ms) => ms * rate),
        70
      )
    })
  )

  it.effect("so does a fast one on a line that is never quiet", () =>
    Effect.gen(function* () {
      const spoken = [
        [0, 120_000],
        [120_200, 121_000]
      ]
      const found = yield* callerIn(
        callOf(
          shape,
          framesOf(121_000, spoken, (ms) => ms * 0.997)
        )
      )
      expectNear(
        found,
        spoken.flat().map((ms) => ms * 0.997),
        70
      )
    })
  )

  it.effect("the transcript has speech from within a stall, and from after it, when it was spoken", () =>
    Effect.gen(function* () {
      const spoken = [
        [2500, 4500],
        [9000, 9500]
      ]
      const words = [6100, 9900].map((ms) => [ms, said("user", "Words")])
      for (const wordsAtMs of [6100, 7500]) {
        words[0][0] = wordsAtMs
        const lines = yield* Export.transcript(callOf(shape, framesOf(10_000, spoken, stall(2400, 6000)), words))
        expect(lines.map(({ endMs, startMs }) => [startMs, endMs])).toEqual(spoken)
      }
      const cut = yield* Export.transcript(callOf(shape, framesOf(10_000, spoken, stall(3000, 6000)), words))
      expect(cut.map(({ endMs, startMs }) => [startMs, endMs])).toEqual(spoken)
    })
  )

  it.effect("a shadow run hears no stall, and gets typed text when it came", () =>
    Effect.gen(function* () {
      const typed = { type: "message.input", parts: [{ type: "text", text: "Hi" }], text: "Hi" }
      const events = callOf(shape, framesOf(10_000, speech, stall(3000, 6000)), [[7200, typed]])
      const { fake, services, store } = yield* rig({ fake: { inputSampleRate: 8000 } })
      yield* Effect.forkChild(Effect.provideContext(Shadow.run(events), services))
      yield* Effect.replicateEffect(pass(100), 115)
      const heard = soundsIn({ sampleRate: 8000, channels: 1, data: Buffer.concat((yield* fake.latest).audio) })
      expectNear(heard, speech.flat(), 40)
      expectNear([store.batches.flat().find(({ type }) => type === "message.input").sessionTimeMs], [7200], 60)
    })
  )
})

it.effect("in a session's own log, the caller after a stall is in step with the agent", () =>
  Effect.gen(function* () {
    const { model, session, stored } = yield* call()
    const [loud, quiet] = [tone(20), new Uint8Array(960)]
    let nowMs = 0
    for (const { atMs, audible } of framesOf(10_000, speech, stall(3000, 6000))) {
      if (atMs > nowMs) yield* pass(atMs - nowMs)
      nowMs = atMs
      yield* session.sendAudio(audible ? loud : quiet)
      if (atMs === 9000) yield* model.speak("a", 500)
    }
    yield* session.close()
    const clip = yield* Wav.decode(yield* Stream.mkUint8Array(yield* Export.wav(yield* stored(session.id))))
    expect([soundsIn(clip, 0), soundsIn(clip, 1)]).toEqual([speech.flat(), [9000, 9500]])
  })
)

it.effect("silence that was gathered, and came late by turns, is no pause", () =>
  Effect.gen(function* () {
    const { session, stored } = yield* call()
    const spoken = (frames) => Effect.replicateEffect(Effect.andThen(session.sendAudio(tone(20)), pass(20)), frames)
    const gathered = (afterMs) => Effect.andThen(pass(afterMs), session.sendAudio(new Uint8Array(400 * 48)))
    yield* Effect.all([spoken(25), gathered(380), pass(20), spoken(5)])
    yield* Effect.all([gathered(440), gathered(340), pass(20), spoken(5), session.close()])
    const clip = yield* Wav.decode(yield* Stream.mkUint8Array(yield* Export.wav(yield* stored(session.id))))
    expect(soundsIn(clip, 0)).toEqual([0, 500, 900, 1000, 1800, 1900])
  })
)
