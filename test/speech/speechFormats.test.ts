import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { Wav } from "effect-duplex/audio"
import { OpenAiSpeech } from "effect-duplex/speech"
import { HttpClient, HttpClientResponse } from "effect/http"
import { bytesOf, failure, open } from "./engines.ts"

/** Speaks against a client that gives the body in exactly these parts, which a real connection would not promise. */
const speech = (parts, type, { text = "Hello.", ...options } = {}) => {
  const client = HttpClient.make((request) => {
    const body = Stream.toReadableStream(Stream.isStream(parts) ? parts : Stream.fromIterable(parts))
    return Effect.succeed(
      HttpClientResponse.fromWeb(request, new Response(body, { headers: { "content-type": type } }))
    )
  })
  const layer = OpenAiSpeech.layer({ url: "http://speech.invalid/v1", ...options })
  return Stream.unwrap(
    Effect.map(open(layer, Layer.succeed(HttpClient.HttpClient, client)), ({ speak }) => speak(text))
  )
}

const cut = (bytes, size) =>
  Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size))

const samples = Uint8Array.from({ length: 96 }, (_, at) => (at < 4 ? 255 : at % 7))

const wav = ({ channels = 1, data = samples, sampleRate = 22_050, size = data.length } = {}) => {
  const file = Buffer.from(Wav.encode({ sampleRate, channels, data }))
  file.writeUInt32LE(size, 40)
  if (size !== data.length) file.writeUInt32LE(size, 4)
  return file
}

const floatWav = (size) => {
  const file = wav({ data: new Uint8Array(Float32Array.of(0.5, -0.5).buffer), size })
  file.writeUInt16LE(3, 20)
  file.writeUInt16LE(4, 32)
  file.writeUInt16LE(32, 34)
  return file
}

const tag = Buffer.from("LIST\x05\0\0\0INFOx\0", "latin1")
const tagged = Buffer.concat([wav().subarray(0, 36), tag, wav().subarray(36), tag])
const halves = [0, 48].map((at) => wav({ data: samples.subarray(at, at + 48) }))

describe("speech comes out in whole samples, however the body is cut", () => {
  for (const [name, body, type, expected, options] of [
    ["raw PCM", samples, "audio/pcm", { sampleRate: 24_000 }],
    [
      "raw PCM at the rate in the options",
      samples,
      "application/octet-stream",
      { sampleRate: 8000 },
      { sampleRate: 8000 }
    ],
    [
      "raw PCM in the format of its content type",
      samples,
      "audio/pcm;rate=16000;channels=2",
      { sampleRate: 16_000, channels: 2 }
    ],
    ["WAV", wav(), "audio/wav"],
    [
      "stereo WAV labelled as PCM",
      wav({ sampleRate: 48_000, channels: 2 }),
      "audio/pcm",
      { sampleRate: 48_000, channels: 2 }
    ],
    ["WAV with a size of zero", wav({ size: 0 }), "audio/wav"],
    ["WAV with the largest size", wav({ size: 0xffffffff }), "audio/wav"],
    ["WAV with the size of its first part", wav({ size: 16 }), "audio/wav"],
    ["WAV with tags before and after the samples", tagged, "audio/wav"],
    ["a WAV file for each part", Buffer.concat(halves), "audio/wav"],
    ["WAV of floats", floatWav(), "audio/wav", { data: [0, 64, 0, 192] }],
    ["WAV of floats with a size of zero", floatWav(0), "audio/wav", { data: [0, 64, 0, 192] }],
    ["WAV of floats with the largest size", floatWav(0xffffffff), "audio/wav", { data: [0, 64, 0, 192] }]
  ]) {
    it.effect(`from ${name}`, () =>
      Effect.gen(function* () {
        const { channels = 1, data = [...samples], sampleRate = 22_050 } = expected ?? {}
        for (const size of [1, 3, 13, 45, 1000]) {
          const clips = yield* Stream.runCollect(speech(cut(body, size), type, options))
          expect(bytesOf(clips)).toEqual(data)
          for (const clip of clips) {
            expect([clip.sampleRate, clip.channels, clip.data.length % (channels * 2)]).toEqual([
              sampleRate,
              channels,
              0
            ])
          }
        }
      })
    )
  }
})

it.effect("WAV plays before its body has ended", () =>
  Effect.gen(function* () {
    const parts = Stream.concat(Stream.make(wav({ size: 0xffffffff })), Stream.never)
    expect(bytesOf(yield* Stream.runCollect(Stream.take(speech(parts, "audio/wav"), 1)))).toEqual([...samples])
  })
)

describe("what cannot be played is Unsupported, and the message names it", () => {
  const starting = (text) => Buffer.concat([Buffer.from(text, "latin1"), samples])
  for (const [body, type, cause] of [
    [starting("ID3\x04"), "audio/pcm", "it is MP3"],
    [starting("\xff\xfb\x90\x64"), "audio/wav", "it is MP3"],
    [starting("OggS"), "audio/ogg", "it is Ogg"],
    [Buffer.from("<!doctype html>"), "text/html", "it is text"],
    [samples, "audio/mpeg", "labelled as audio/mpeg"],
    [samples, "audio/pcm;rate=5", "at 5 Hz"],
    [wav({ sampleRate: 100 }), "audio/wav", "(100 Hz)"]
  ]) {
    it.effect(`${type}: ${cause}`, () =>
      Effect.gen(function* () {
        const expected = { reason: "Unsupported", code: "unsupported_audio", message: expect.stringContaining(cause) }
        expect(yield* failure(speech(cut(body, 3), type))).toEqual(expected)
      })
    )
  }
})

it.effect("a body with no audio is a passing failure", () =>
  Effect.gen(function* () {
    for (const parts of [[], [wav().subarray(0, 44)]]) {
      expect(yield* failure(speech(parts, "audio/wav"))).toMatchObject({ reason: "Closed", code: "no_audio" })
    }
  })
)

it.effect("speech fails past 16 MiB", () =>
  Effect.gen(function* () {
    const parts = Array(16).fill(new Uint8Array(1024 * 1024))
    yield* Stream.runDrain(speech(parts, "audio/pcm"))
    expect((yield* failure(speech([...parts, samples], "audio/pcm"))).code).toBe("response_too_large")
  })
)

it.effect("a text with no words is not sent", () =>
  Effect.gen(function* () {
    expect(yield* Stream.runCollect(speech([samples], "audio/pcm", { text: " … " }))).toEqual([])
  })
)
