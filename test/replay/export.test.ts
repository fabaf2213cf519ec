import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Wav } from "effect-duplex/audio"
import { Export } from "effect-duplex/replay"
import { tone } from "effect-duplex/testkit"
import { reasonOf } from "../support/harness.ts"
import { chunk, cut, ended, log, said, started } from "../support/records.ts"

const spoken = (type, streamId, ms, fromMs, sampleRate = 24_000) => {
  const data = tone(ms, { sampleRate })
  return { type, chunk: chunk(streamId, ms, fromMs, { data, sampleRate, byteLength: data.length }) }
}

const events = log(
  started,
  500,
  { type: "speech.started", streamId: "u" },
  spoken("audio.input", "mic", 1000, 0, 16_000),
  1500,
  { type: "speech.stopped", streamId: "u" },
  said("user", "<b>Hi</b> & -->\n\nthere", "u"),
  2000,
  spoken("audio.output", "a", 2000, 0),
  2100,
  spoken("audio.output", "a", 2000, 2000),
  said("assistant", "one two three four five six", "a"),
  4500,
  cut("a", 2500),
  5000,
  spoken("audio.output", "b", 1000, 0),
  said("assistant", "Bye", "b"),
  { type: "playout.range", streamId: "b", startSample: 0, endSample: 12_000, status: "discarded" },
  { type: "playout.progress", streamId: "b", playedThroughSample: 24_000 },
  6250,
  ended
)

const edges = (samples, channel) => {
  const loud = Array.from(
    { length: samples.length / 480 },
    (_, i) =>
      samples.subarray(i * 480, (i + 1) * 480).filter((sample, at) => at % 2 === channel && Math.abs(sample) > 3000)
        .length > 60
  )
  return loud.flatMap((on, i) => (on === (loud[i - 1] ?? false) ? [] : [i * 10]))
}

it.effect(
  "the WAV has the caller left and the agent right, each when it sounded, and no speech that was not heard",
  () =>
    Effect.gen(function* () {
      const clip = yield* Wav.decode(yield* Stream.mkUint8Array(yield* Export.wav(events)))
      const samples = new Int16Array(Uint8Array.from(clip.data).buffer)
      expect([clip.channels, clip.sampleRate, samples.length / 48]).toEqual([2, 24_000, 6250])
      expect([edges(samples, 0), edges(samples, 1)]).toEqual([
        [500, 1500],
        [2000, 4500, 5000, 5500]
      ])
    })
)

it.effect("a recording that no WAV file can hold is refused", () =>
  Effect.gen(function* () {
    expect(yield* reasonOf(Export.wav(log(started, 13 * 3_600_000, ended)))).toBe("TooLong")
  })
)

it.effect("the transcript is on the same timeline, says what was heard, and keeps markup as text", () =>
  Effect.gen(function* () {
    const lines = yield* Export.transcript(events)
    expect(Export.text(lines)).toBe(
      "[00:00:00.500] caller: <b>Hi</b> & --> there\n[00:00:02.000] agent: one two three [cut off]\n[00:00:05.000] agent: Bye\n"
    )
    expect(Export.webVtt(lines).split("\n\n")).toEqual([
      "WEBVTT",
      "00:00:00.500 --> 00:00:01.500\n<v caller>&lt;b&gt;Hi&lt;/b&gt; &amp; --&gt; there",
      "00:00:02.000 --> 00:00:04.500\n<v agent>one two three [cut off]",
      "00:00:05.000 --> 00:00:05.500\n<v agent>Bye\n"
    ])
  })
)

it.effect("a side that runs too far ahead of the other to be held in memory comes out whole and in its place", () =>
  Effect.gen(function* () {
    const second = (type, at) => {
      const data = new Uint8Array(new Int16Array(96_000).fill(at + 1).buffer)
      return {
        type,
        chunk: chunk(type, 0, 0, { sampleRate: 96_000, startSample: at * 96_000, byteLength: 192_000, data })
      }
    }
    const upload = Array.from({ length: 200 }, (_, at) => second("audio.input", at))
    const recording = log(
      started,
      ...upload,
      1000,
      second("audio.output", 0),
      190_000,
      second("audio.output", 1),
      200_000,
      ended
    )
    const bytes = yield* Stream.mkUint8Array(yield* Export.wav(recording, { sampleRate: 96_000 }))
    const samples = new Int16Array(bytes.buffer, bytes.byteOffset + 44, (bytes.length - 44) / 2)
    const expected = (at, channel) => (channel === 0 ? at + 1 : at === 1 ? 1 : at === 190 ? 2 : 0)
    const wrong = samples.findIndex((sample, at) => sample !== expected(Math.floor(at / 192_000), at % 2))
    expect([samples.length, wrong]).toEqual([200 * 192_000, -1])
  })
)
