import { Effect, Latch, Result, Schema, type Scope } from "effect"
import { type AudioChunk, ClientFrame, type ServerFrame, type SessionEvent } from "effect-duplex/protocol"
import { stopwatch } from "#audio/time"
import { allocate } from "#common/bytes"
import { parseJson } from "#common/json"
import { excerpt, oneLine, utf8Length } from "#common/text"
import * as Visibility from "../Visibility.ts"
import { Unplayed } from "./unplayed.ts"
import type { Connection, Opening, Wire } from "./wire.ts"

/** What a client would like. It counts only as far as the host's `start` uses it. */
export type StartRequest = Omit<Extract<ClientFrame, { readonly type: "start" }>, "type" | "resumable">

export interface WireOptions {
  /** Of the client's audio. Default 24,000. */
  readonly inputSampleRate?: number | undefined
  /** Default `Visibility.conversation`. */
  readonly visibility?: Visibility.Visibility | undefined
  /** Whether `start` gets to see a client's instructions. Default false. */
  readonly allowInstructions?: boolean | undefined
}

export const defaultInputSampleRate = 24_000

/** Eleven minutes of speech at 24 kHz. */
const maxUnplayedBytes = 32 * 1024 * 1024

const pongEveryMs = 3000

const decode = Schema.decodeUnknownResult(ClientFrame)
const encoder = new TextEncoder()

const audioFrame = ({ channels, data, sampleRate, sequence, startSample, streamId }: AudioChunk) => {
  const json = JSON.stringify({ streamId, sequence, startSample, sampleRate, channels })
  const size = utf8Length(json)
  // A space keeps the samples aligned, so that a client can view them in place.
  const length = size + (size % 2)
  const frame = allocate(4 + length + data.length)
  for (let byte = 0; byte < 4; byte++) frame[byte] = length >>> (8 * byte)
  frame[3 + length] = 32
  encoder.encodeInto(json, frame.subarray(4))
  frame.set(data, 4 + length)
  return frame
}

export const makeNativeWire = Effect.fnUntraced(function* (
  connection: Connection<StartRequest>,
  options: WireOptions
): Effect.fn.Return<Wire, never, Scope.Scope> {
  const { inputSampleRate: sampleRate = defaultInputSampleRate, visibility = Visibility.conversation } = options
  const send = (frame: ServerFrame) => connection.send(JSON.stringify(frame))
  const error = (message: string, id?: number) => send({ type: "error", message, id })
  const unplayed = connection.playsAudio ? new Unplayed() : undefined
  const open = (opening: Opening<StartRequest>) =>
    void (connection.open(opening) || error("This connection already has a session"))

  const now = yield* stopwatch
  let pongedAtMs = 0
  const pong = () => {
    pongedAtMs = now()
    send({ type: "pong", maxFrameBytes: connection.maxFrameBytes })
  }
  // A client's pings may be stuck behind a long message of its own, so one that has pinged also hears from us unasked.
  const hasPinged = Latch.makeUnsafe()
  const pongWhenDue = Effect.suspend(() => {
    if (now() >= pongedAtMs + pongEveryMs) pong()
    return Effect.sleep(pongedAtMs + pongEveryMs - now())
  })
  yield* Effect.forkScoped(Effect.andThen(hasPinged.await, Effect.forever(pongWhenDue, { disableYield: true })))

  const perform = (frame: ClientFrame) => {
    if (frame.type === "ping") {
      unplayed?.ping()
      pong()
      return void hasPinged.openUnsafe()
    }
    if (frame.type === "resume") return open(frame)
    if (frame.type === "start") {
      const { resumable = false, type, ...asked } = frame
      const request = options.allowInstructions === true ? asked : { ...asked, instructions: undefined }
      return open({ type, resumable, request })
    }
    if (frame.type === "stop") return connection.stop(frame.reason)
    const id = frame.type === "text" ? frame.id : undefined
    if (!connection.isOpened()) return error(`Send start before ${frame.type}`, id)
    if (frame.type === "text") return connection.text(frame.text, id)
    if (frame.type === "playout") unplayed?.report(frame)
    return connection.played(frame)
  }

  const isBuiltIn = visibility === Visibility.conversation || visibility === Visibility.all

  const show = (event: SessionEvent) => {
    // A record is read only once it is durable, and one that a client missed is read again when it resumes.
    if (event.type === "message.input" && event.messageId !== undefined) send({ type: "receipt", id: event.messageId })
    // The record itself is shared with other readers.
    const visible = visibility(isBuiltIn ? event : structuredClone(event))
    if (event.type === "provider.ready") {
      const { capabilities, sequence, type } = event
      send({ type: "event", event: { ...(visible?.type === type && visible), type, sequence, capabilities } })
    } else if (visible !== undefined) send({ type: "event", event: visible })
  }

  return {
    error,
    events: { audio: visibility !== Visibility.conversation, send: show },
    unplayed,
    started({ capabilities, id, provider }, resumeToken) {
      const continuous = capabilities.outputLifecycle === "continuous" || undefined
      send({ type: "started", sessionId: id, provider, resumeToken, continuous })
    },
    output(item) {
      unplayed?.add(item)
      if ((unplayed?.bytes ?? 0) > maxUnplayedBytes) {
        connection.lose("client_too_slow", `At most ${maxUnplayedBytes} bytes of speech may wait to be played`)
      } else if (item.type === "audio") connection.send(audioFrame(item.chunk))
      else send({ type: "interrupt", streamId: item.streamId })
    },
    closed: (reason) => send({ type: "closed", reason }),
    receive(data) {
      if (typeof data !== "string") return connection.audio({ data, sampleRate })
      const frame = Result.flatMap(parseJson(data), (json) =>
        Result.mapError(decode(json), ({ message }) => oneLine(message))
      )
      if (Result.isSuccess(frame)) perform(frame.success)
      else error(`Invalid frame: ${excerpt(frame.failure, 500)}`)
    }
  }
})
