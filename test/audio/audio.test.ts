import { describe, expect, it } from "@effect/vitest"
import { Bytes, Effect } from "effect"
import { Chunker, G711, Pcm, Resampler, Wav } from "effect-duplex/audio"
import { tone } from "effect-duplex/testkit"
import { reasonOf } from "../support/harness.ts"

const samples = (bytes) => Array.from(new Int16Array(new Uint8Array(bytes).buffer))
const pcm = (...values) => new Uint8Array(Int16Array.from(values).buffer)
const risingCrossings = (bytes) => samples(bytes).filter((value, i, all) => all[i - 1] < 0 && value >= 0).length

describe("chunks", () => {
  it("count from 0, and a split in the middle of a sample loses nothing", () => {
    const bytes = Uint8Array.from({ length: 24 }, (_, i) => i)
    const stream = new Chunker("s", { sampleRate: 8000, channels: 2 })
    const chunks = [
      [0, 3],
      [3, 9],
      [9, 10],
      [10, 24]
    ]
      .map(([from, to]) => stream.push(bytes.subarray(from, to)))
      .filter(Boolean)
    expect(chunks.map((chunk) => [chunk.sequence, chunk.startSample, chunk.data.length])).toEqual([
      [0, 0, 8],
      [1, 2, 16]
    ])
    expect(Bytes.concat(chunks.map((chunk) => chunk.data))).toEqual(bytes)
  })

  it("are audible from an RMS of 0.003 of full scale", () => {
    expect([pcm(98, -98), pcm(99, -99), pcm()].map(Pcm.isAudible)).toEqual([false, true, false])
    expect(Pcm.rms(pcm(16_384, -16_384))).toBe(0.5)
  })

  it("are judged by that alone, wherever they lie in memory", () => {
    const levels = [-32_768, -197, -139, -129, -65, -64, -1, 0, 63, 64, 128, 139, 197, 32_767]
    for (const [a, b, shift] of levels.flatMap((x) => levels.flatMap((y) => [0, 1, 2].map((by) => [x, y, by])))) {
      const bytes = Uint8Array.of(...Array(shift).fill(0), ...pcm(a, b)).subarray(shift)
      expect([a, b, Pcm.isAudible(bytes)]).toEqual([a, b, Pcm.rms(bytes) >= 0.003])
    }
  })

  it.each(["mulaw", "alaw"])("survive %s to within its precision", (law) => {
    const original = tone(20)
    const back = samples(G711.decode(law, G711.encode(law, original)))
    expect(Math.max(...samples(original).map((value, i) => Math.abs(value - back[i])))).toBeLessThanOrEqual(256)
  })
})

it.layer(Resampler.layer)("resampling", (it) => {
  const convert = (input, from, to, pieceBytes) =>
    Resampler.useSync((resampler) => {
      const stream = resampler.open(from, to)
      const pieces = []
      for (let at = 0; at < input.length; at += pieceBytes) {
        pieces.push(stream.push(input.subarray(at, at + pieceBytes)))
      }
      stream.close()
      return Bytes.concat(pieces)
    })

  it.effect.each([16_000, 8000, 44_100, 96_000])(
    "from %i Hz does not depend on the split, and holds level, pitch and length",
    (rate) =>
      Effect.gen(function* () {
        const input = tone(5000, { sampleRate: rate, hertz: 440 })
        const whole = yield* convert(input, rate, 24_000, input.length)
        for (const pieceBytes of [320, 14]) {
          expect(Buffer.compare(yield* convert(input, rate, 24_000, pieceBytes), whole)).toBe(0)
        }
        expect(Pcm.rms(whole) / Pcm.rms(input)).toBeCloseTo(1, 2)
        expect(Math.abs(risingCrossings(whole) - 2200)).toBeLessThanOrEqual(4)
        expect(Math.abs(whole.length / 48 - 5000)).toBeLessThan(6)
      })
  )

  it.effect("does not fold high frequencies down", () =>
    Effect.gen(function* () {
      expect(
        Pcm.rms(yield* convert(tone(1000, { sampleRate: 48_000, hertz: 15_000 }), 48_000, 24_000, 960))
      ).toBeLessThan(0.001)
    })
  )
})

describe("WAV files", () => {
  const file = ({ code, bits, data, channels = 1, rate = 8000, extensible = false }) => {
    const fmt = Buffer.alloc(extensible ? 40 : 16)
    fmt.writeUInt16LE(extensible ? 0xfffe : code, 0)
    fmt.writeUInt16LE(channels, 2)
    fmt.writeUInt32LE(rate, 4)
    fmt.writeUInt16LE((bits / 8) * channels, 12)
    fmt.writeUInt16LE(bits, 14)
    if (extensible) {
      fmt.writeUInt16LE(22, 16)
      fmt.writeUInt16LE(code, 24)
    }
    const chunk = (id, body) =>
      Buffer.concat([Buffer.from(id), new Uint8Array(Uint32Array.of(body.length).buffer), body])
    return chunk(
      "RIFF",
      Buffer.concat([Buffer.from("WAVE"), chunk("fmt ", fmt), chunk("data", new Uint8Array(data.buffer))])
    )
  }

  it.effect.each([
    { name: "8-bit", code: 1, bits: 8, data: Uint8Array.of(192, 96) },
    { name: "24-bit", code: 1, bits: 24, data: Uint8Array.of(0, 0, 0x40, 0, 0, 0xe0) },
    { name: "64-bit integers", code: 1, bits: 64, data: BigInt64Array.of(1n << 62n, -(1n << 61n)) },
    { name: "floats", code: 3, bits: 32, data: Float32Array.of(0.5, -0.25) },
    { name: "floats in an extensible header", code: 3, bits: 32, data: Float32Array.of(0.5, -0.25), extensible: true },
    { name: "doubles", code: 3, bits: 64, data: Float64Array.of(0.5, -0.25) },
    {
      name: "three channels",
      code: 1,
      bits: 16,
      channels: 3,
      data: Int16Array.of(16_383, 16_384, 16_385, 0, -8192, -16_384)
    }
  ])("of $name give the same samples", (spec) =>
    Effect.gen(function* () {
      expect(samples((yield* Wav.decode(file(spec))).data)).toEqual([16_384, -8192])
    })
  )

  it.effect("come back as they were written", () =>
    Effect.gen(function* () {
      const clip = { sampleRate: 44_100, channels: 2, data: tone(10) }
      expect(yield* Wav.decode(Wav.encode(clip))).toEqual(clip)
    })
  )

  it.effect("that cannot be used name the cause", () =>
    Effect.gen(function* () {
      const data = Int16Array.of(1, 2)
      expect(yield* reasonOf(Wav.decode(Buffer.from("not audio at all")))).toBe("NotWav")
      expect(yield* reasonOf(Wav.decode(new Uint8Array()))).toBe("NotWav")
      expect(yield* reasonOf(Wav.decode(file({ code: 1, bits: 16, data: Int16Array.of() })))).toBe("Empty")
      expect((yield* Effect.flip(Wav.decode(file({ code: 85, bits: 16, data })))).message).toMatch(/MP3/)
      expect((yield* Effect.flip(Wav.decode(file({ code: 1, bits: 16, data, rate: 192_000 })))).message).toMatch(
        /192000 Hz/
      )
    })
  )
})
