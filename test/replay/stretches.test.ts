// Replays and exports of logs whose audio is in stretches, some of it lost.
import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { Wav } from "effect-duplex/audio"
import { Export, Replay, Shadow } from "effect-duplex/replay"
import { tone } from "effect-duplex/testkit"
import { callOf, framesOf, soundsIn } from "../support/callerFrames.ts"
import { reasonOf } from "../support/harness.ts"
import { reportOf, simulated } from "../support/recordings.ts"
import { output, said } from "../support/records.ts"

const answer = (streamId, sampleRate = 8000) => {
  const data = tone(1000, { sampleRate })
  return output(streamId, 0, 0, { sampleRate, data, byteLength: data.length, audible: true })
}

const speech = [
  [500, 2300],
  [3500, 4600]
]
const callWith = (rate) =>
  callOf("stretches", framesOf(7000, speech), [
    [2900, answer("a")],
    [2900, said("assistant", "One", "a")],
    [5400, answer("b", rate)]
  ])
const events = callWith(8000)

const losing = (isLost) =>
  events.map((event) =>
    "chunk" in event && isLost(event)
      ? { ...event, chunk: { ...event.chunk, data: undefined, lost: "missing" } }
      : event
  )

const wavOf = (...args) => Export.wav(...args).pipe(Effect.flatMap(Stream.mkUint8Array), Effect.flatMap(Wav.decode))

it.effect("a replay spreads each stretch over its span, so it has the latencies and the overlap of the call", () =>
  Effect.gen(function* () {
    const { latenciesMs, overlapMs } = reportOf(events)
    expect([latenciesMs, overlapMs]).toEqual([[620, 820], 400])
    expect(yield* simulated(Replay.run(events))).toMatchObject({ latenciesMs, overlapMs })
  })
)

it.effect("lost audio is silence of the same length in an export, a replay and a shadow run", () =>
  Effect.gen(function* () {
    const holed = losing(({ sessionTimeMs }) => sessionTimeMs === 1500 || sessionTimeMs === 2900)
    const sides = (clip) => [soundsIn(clip, 0), soundsIn(clip, 1)]
    const expected = [
      [500, 1500, 3500, 4600],
      [5400, 6400]
    ]
    expect(sides(yield* wavOf(holed))).toEqual(expected)
    const copyBy = (run) =>
      simulated(
        Effect.flatMap(Effect.zip(run(holed), EventStore), ([{ sessionId }, store]) => wavOf(store.read(sessionId)))
      )
    const fromFirst = (edges) => edges.map((ms) => ms - edges[0])
    expect(fromFirst(sides(yield* copyBy(Replay.run)).flat())).toEqual(fromFirst(expected.flat()))
    expect(fromFirst(soundsIn(yield* copyBy(Shadow.run)))).toEqual(fromFirst(expected[0]))
  })
)

it.effect(
  "a recording that has lost all its audio still replays, and only a WAV or a shadow run of nothing is refused",
  () =>
    Effect.gen(function* () {
      const [noCaller, nothing] = [losing(({ type }) => type === "audio.input"), losing(() => true)]
      expect(soundsIn(yield* wavOf(noCaller), 1)).toEqual([2900, 3900, 5400, 6400])
      for (const use of [Export.wav(nothing), Shadow.run(noCaller)]) {
        expect(yield* reasonOf(simulated(use))).toBe("NoAudio")
      }
      expect((yield* simulated(Replay.run(nothing))).messages).toMatchObject([{ text: "One" }])
      expect(yield* Export.transcript(nothing)).toMatchObject([{ text: "One" }])
    })
)

it.effect("a WAV is at 8 kHz if all the audio is, else at 24 kHz, or at the rate that is asked for", () =>
  Effect.gen(function* () {
    for (const [recording, options, sampleRate] of [
      [events, undefined, 8000],
      [callWith(16_000), undefined, 24_000],
      [events, { sampleRate: 44_100 }, 44_100]
    ]) {
      const clip = yield* wavOf(recording, options)
      expect([clip.sampleRate, soundsIn(clip)]).toEqual([sampleRate, speech.flat()])
    }
    expect(yield* reasonOf(Export.wav(events, { sampleRate: 0 }))).toBe("InvalidOption")
  })
)
