import { Effect, Predicate, Result, Schema } from "effect"
import { G711, type Resampler } from "effect-duplex/audio"
import * as Base64 from "effect/encoding/Base64"
import { decodeBase64 } from "#common/base64"
import { parseJson } from "#common/json"
import { excerpt, oneLine } from "#common/text"
import { makeMarkedPlayout, phoneSampleRate } from "./markedPlayout.ts"
import type { Connection, Wire } from "./wire.ts"

const { Literal, String, Struct, optional } = Schema

export const Id = String.check(Schema.isMaxLength(256))

const decodeCommon = Schema.decodeUnknownResult(
  Schema.Union([
    Struct({
      event: Literal("media"),
      media: Struct({ payload: String, track: optional(String), chunk: optional(Schema.Unknown) })
    }),
    Struct({ event: Literal("mark"), mark: Struct({ name: String }) }),
    Struct({ event: Literal("dtmf"), dtmf: Struct({ digit: Id }) }),
    Struct({ event: Literal("stop") })
  ])
)

const commonEvents = new Set<unknown>(["media", "mark", "dtmf", "stop"])

/** Where carriers that speak Twilio's kind of stream differ. */
export interface Dialect {
  readonly name: string
  /** What every frame of ours has to carry. */
  readonly address: () => object | undefined
  /** Takes the frames that they do not have in common, such as `start`. The result is what is wrong with one. */
  readonly onOther: (event: unknown, frame: object) => string | undefined
  /** Puts the caller's audio in order, if it may not be. */
  readonly order?: (chunk: number, deliver: () => void) => void
  readonly onKey: (key: string) => void
  readonly onStop: () => void
}

/** A stream of JSON frames with G.711 audio, marks and keys. */
export const makeMediaStream = Effect.fnUntraced(function* (
  connection: Omit<Connection<never>, "open">,
  resampler: Resampler["Service"],
  dialect: Dialect
) {
  const send = (event: string, fields?: object) =>
    connection.send(JSON.stringify({ event, ...dialect.address(), ...fields }))
  const { onMark, ...playout } = yield* makeMarkedPlayout(connection, resampler, {
    play: (mulaw) => send("media", { media: { payload: Base64.encode(mulaw) } }),
    mark: (name) => send("mark", { mark: { name } }),
    clear: () => send("clear")
  })

  const problemWith = (data: string | Uint8Array): string | void => {
    const json = typeof data === "string" ? parseJson(data) : Result.fail("it is binary")
    if (Result.isFailure(json)) return json.failure
    if (!Predicate.hasProperty(json.success, "event")) return
    if (!commonEvents.has(json.success.event)) return dialect.onOther(json.success.event, json.success)
    const decoded = decodeCommon(json.success)
    // The details would quote the key.
    if (Result.isFailure(decoded)) return json.success.event === "dtmf" ? "it has no key" : decoded.failure.message
    const frame = decoded.success
    switch (frame.event) {
      case "media": {
        const bytes = decodeBase64(frame.media.payload)
        if (bytes === undefined) return "its audio is not base64"
        if (frame.media.track === "outbound") return
        const audio = { data: G711.decode("mulaw", bytes), sampleRate: phoneSampleRate }
        return dialect.order
          ? dialect.order(Number(frame.media.chunk), () => connection.audio(audio))
          : connection.audio(audio)
      }
      case "mark":
        return onMark(frame.mark.name)
      case "dtmf":
        return dialect.onKey(frame.dtmf.digit)
      case "stop":
        return dialect.onStop()
    }
  }

  const wire: Wire = {
    ...playout,
    receive(data) {
      const problem = problemWith(data)
      // The protocol cannot carry an error, so only the host learns of one.
      if (problem) connection.report(new Error(`Invalid frame from ${dialect.name}: ${excerpt(oneLine(problem), 500)}`))
    },
    error() {},
    closed() {}
  }
  return { ...wire, playUnlogged: playout.playUnlogged }
})

/** Ends a stream whose audio is not what the wire takes, and gives the problem. */
export const refuseFormat = (connection: Pick<Connection<never>, "lose">): string => {
  connection.lose("unsupported_format")
  return "the audio is not mono mu-law at 8000 Hz"
}
