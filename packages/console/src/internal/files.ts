import { Bytes, Effect, type Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import type { SessionEvent } from "effect-duplex/protocol"
import { Export } from "effect-duplex/replay"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { maxWavBytes, wavHeader } from "#audio/wavHeader"
import { sourceOfEval } from "#evals/fromRecording"
import { stereo } from "#replay/stereo"
import { surveySound, wavOf } from "#replay/wav"

const secondBytes = Pcm.byteLength(1000, stereo)

/** A player asks for the next range when it needs it. */
const secondsPerRange = 30

/** One range of a WAV file that is never made whole. */
export const audioRange = Effect.fnUntraced(function* <E>(
  sound: (fromMs: number, toMs: number) => Effect.Effect<Uint8Array, E>,
  lengthMs: number,
  range: string | undefined
) {
  const header = wavHeader(stereo, Math.min(Pcm.byteLength(lengthMs, stereo), maxWavBytes - 3))
  const size = header.length + new DataView(header.buffer).getUint32(40, true)
  const [, from = "0", to] = /^bytes=(\d+)-(\d+)?$/.exec(range ?? "") ?? []
  const start = Number(from)
  if (start >= size || Number(to ?? size) < start) {
    return HttpServerResponse.empty({ status: 416, headers: { "content-range": `bytes */${size}` } })
  }
  const second = Math.floor(Math.max(0, start - header.length) / secondBytes)
  const pcm = yield* sound(second * 1000, (second + secondsPerRange) * 1000)
  const [bytes, offset] = second === 0 ? [Bytes.concat([header, pcm]), 0] : [pcm, header.length + second * secondBytes]
  const body = bytes.subarray(start - offset, Math.min(size, Number(to ?? size) + 1) - offset)
  return HttpServerResponse.uint8Array(body, {
    status: 206,
    contentType: "audio/wav",
    headers: { "accept-ranges": "bytes", "content-range": `bytes ${start}-${start + body.length - 1}/${size}` }
  })
})

export const downloads = ["wav", "jsonl", "txt", "vtt", "eval.mjs"] as const

/** A call as a file to save. */
export const download = Effect.fnUntraced(function* <E>(
  read: (pcm: boolean) => Stream.Stream<SessionEvent, E>,
  sessionId: string,
  kind: (typeof downloads)[number]
) {
  const events = read(kind === "wav" || kind === "jsonl")
  const headers = { "content-disposition": `attachment; filename="${sessionId}.${kind}"` }
  const contentType = "text/plain; charset=utf-8"
  if (kind === "eval.mjs") return HttpServerResponse.text(yield* sourceOfEval(events), { headers, contentType })
  if (kind === "wav") {
    const bytes = yield* wavOf(events, yield* surveySound(events, read(false)))
    return HttpServerResponse.stream(bytes, { headers, contentType: "audio/wav" })
  }
  if (kind === "jsonl") {
    return HttpServerResponse.stream(Export.jsonl(events), { headers, contentType: "application/jsonl" })
  }
  const lines = yield* Export.transcript(events)
  return HttpServerResponse.text(kind === "vtt" ? Export.webVtt(lines) : Export.text(lines), { headers, contentType })
})
