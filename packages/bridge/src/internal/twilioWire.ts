import { Effect, Result, Schema } from "effect"
import { G711, Pcm, type Resampler } from "effect-duplex/audio"
import type { AudioChunk } from "effect-duplex/protocol"
import * as Base64 from "effect/encoding/Base64"
import { Converter } from "#audio/converter"
import { decodeBase64 } from "#common/base64"
import { parseJson } from "#common/json"
import { excerpt, oneLine } from "#common/text"
import type { Line, Wire } from "./wire.ts"

const { Literal, String, Struct, optional } = Schema

const Id = String.check(Schema.isMaxLength(256))

const decode = Schema.decodeUnknownResult(
  Schema.Union([
    Struct({ event: Literal("media"), media: Struct({ payload: String, track: optional(String) }) }),
    Struct({ event: Literal("mark"), mark: Struct({ name: String }) }),
    Struct({ event: Literal("dtmf"), dtmf: Struct({ digit: Id }) }),
    Struct({ event: Literal("stop") }),
    Struct({
      event: Literal("start"),
      start: Struct({
        streamSid: Id,
        callSid: optional(Id),
        accountSid: optional(Id),
        customParameters: optional(Schema.Record(String, String)),
        mediaFormat: optional(Struct({ encoding: String, sampleRate: Schema.Finite, channels: Schema.Finite }))
      })
    })
  ])
)

const isKnown = Schema.is(Struct({ event: Schema.Literals(["media", "mark", "dtmf", "stop", "start"]) }))

/** A phone call that asks for a session. */
export interface Call {
  readonly streamSid: string
  readonly callSid?: string | undefined
  readonly accountSid?: string | undefined
  /** Those of the TwiML. */
  readonly parameters: Readonly<Record<string, string>>
}

const sampleRate = 8000

/** Marks are the only news of playback, so this is how exactly a barge-in is placed. */
const markEveryMs = 100

/** A continuous model never says stop, so its silence is skipped when more than this is queued. */
const shortQueueMs = 500

/** At least eight minutes of speech that Twilio has not played. */
const maxMarks = 25_000

interface Piece {
  readonly streamId: string
  readonly startSample: number
  readonly endSample: number
  readonly ms: number
}

export const makeTwilioWire = Effect.fnUntraced(function* (line: Line<Call>, resampler: Resampler["Service"]) {
  const converter = yield* Converter.make(resampler, sampleRate)
  /** What Twilio has queued, by the mark that follows it. No name is used twice. */
  const queued = new Map<string, Piece>()
  /** What has been sent since the last mark. */
  let unmarked: Piece | undefined
  let queuedMs = 0
  let marks = 0
  let streamSid = ""
  let continuous = false
  let latestStream: string | undefined

  const send = (event: string, fields?: object) => line.send(JSON.stringify({ event, streamSid, ...fields }))
  const played = (streamId: string, playedThroughSample: number) =>
    line.command((session) => session.reportPlayout({ streamId, playedThroughSample }))
  const discarded = ({ endSample, startSample, streamId }: Piece) =>
    line.command((session) => session.reportPlayout({ streamId, startSample, endSample, status: "discarded" }))

  const mark = () => {
    if (unmarked === undefined) return
    const name = `${++marks}`
    queued.set(name, unmarked)
    unmarked = undefined
    send("mark", { mark: { name } })
  }

  /** Small pieces share a mark. The last of them gets its own when no other is left to come back. */
  const account = (piece: Piece) => {
    if (unmarked?.streamId !== piece.streamId || unmarked.endSample !== piece.startSample) mark()
    unmarked = { ...piece, startSample: (unmarked ?? piece).startSample, ms: (unmarked?.ms ?? 0) + piece.ms }
    queuedMs += piece.ms
    if (unmarked.ms >= markEveryMs || queued.size === 0) mark()
  }

  const play = (chunk: AudioChunk) => {
    const { channels, streamId } = chunk
    // From here on only marks count, and not the session's clock.
    if (streamId !== latestStream && chunk.startSample === 0) played(streamId, 0)
    latestStream = streamId
    const size = Pcm.byteLength(markEveryMs, chunk)
    for (let at = 0; at < chunk.data.length; at += size) {
      const data = chunk.data.subarray(at, at + size)
      const startSample = chunk.startSample + at / (2 * channels)
      const piece = {
        streamId,
        startSample,
        endSample: startSample + data.length / (2 * channels),
        ms: Pcm.durationMs(data.length, chunk)
      }
      if (continuous && queuedMs > shortQueueMs && !Pcm.isAudible(data)) {
        discarded(piece)
        continue
      }
      if (queued.size >= maxMarks) return line.lose("client_too_slow")
      const pcm = converter.push({ channels, sampleRate: chunk.sampleRate, data })
      if (pcm.length > 0) send("media", { media: { payload: Base64.encode(G711.encode("mulaw", pcm)) } })
      account(piece)
    }
  }

  /** A clear returns every mark as if it had played, so they are written off first. */
  const clear = (streamId: string) => {
    const pieces = [...queued.values(), ...(unmarked === undefined ? [] : [unmarked])]
    if (!pieces.some((piece) => piece.streamId === streamId)) return
    queued.clear()
    unmarked = undefined
    queuedMs = 0
    send("clear")
    const byStream = new Map<string, Piece>()
    for (const piece of pieces) {
      byStream.set(piece.streamId, { ...piece, startSample: (byStream.get(piece.streamId) ?? piece).startSample })
    }
    byStream.forEach(discarded)
  }

  const onMark = (name: string) => {
    const piece = queued.get(name)
    if (piece === undefined) return
    queued.delete(name)
    queuedMs -= piece.ms
    played(piece.streamId, piece.endSample)
    if (queued.size === 0) mark()
  }

  // The protocol cannot carry an error, so only the host learns of one.
  const invalid = (problem: string) => line.report(new Error(`Invalid frame from Twilio: ${excerpt(problem, 500)}`))

  const receive = (data: string | Uint8Array) => {
    const json = typeof data === "string" ? parseJson(data) : Result.fail("it is binary")
    if (Result.isFailure(json)) return invalid(json.failure)
    if (!isKnown(json.success)) return
    const decoded = decode(json.success)
    if (Result.isFailure(decoded)) return invalid(oneLine(decoded.failure.message))
    const frame = decoded.success
    switch (frame.event) {
      case "media": {
        const bytes = decodeBase64(frame.media.payload)
        if (bytes === undefined) return invalid("its audio is not base64")
        return frame.media.track === "outbound"
          ? undefined
          : line.audio({ data: G711.decode("mulaw", bytes), sampleRate })
      }
      case "mark":
        return onMark(frame.mark.name)
      case "dtmf":
        return line.command((session) => session.record({ type: "key.pressed", key: frame.dtmf.digit }))
      case "stop":
        return line.stop()
      case "start": {
        const { customParameters: parameters = {}, mediaFormat: format, ...ids } = frame.start
        if (
          format !== undefined &&
          !(format.encoding === "audio/x-mulaw" && format.sampleRate === sampleRate && format.channels === 1)
        ) {
          invalid("the audio is not mono mu-law at 8000 Hz")
          return line.lose("unsupported_format")
        }
        if (line.open({ type: "start", resumable: false, request: { ...ids, parameters } })) streamSid = ids.streamSid
      }
    }
  }

  return {
    receive,
    started: ({ capabilities }) => void (continuous = capabilities.outputLifecycle === "continuous"),
    output: (item) => (item.type === "audio" ? play(item.chunk) : clear(item.streamId)),
    error() {},
    closed() {}
  } satisfies Wire
})
