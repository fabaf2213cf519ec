import { Effect, Result } from "effect"
import { G711 } from "effect-duplex/audio"
import { makeMarkedPlayout, phoneSampleRate } from "#bridge/markedPlayout"
import type { CallStream, PhoneWire, Port } from "../carrier.ts"
import { readFrame, variablesOf } from "./frames.ts"
import { makePlayer } from "./player.ts"

export const parameterPrefix = "DUPLEX_PARAM_"

/** The dialplan puts what is known of a call in the channel's variables. */
const streamOf = (variables: ReadonlyMap<string, string>): Omit<CallStream, "close"> => {
  const read = (name: string) => variables.get(`DUPLEX_${name}`) ?? ""
  const parameters = [...variables]
    .filter(([name]) => name.startsWith(parameterPrefix))
    .map(([name, value]) => [name.slice(parameterPrefix.length), value])
  const answeredBy = read("ANSWERED_BY")
  return {
    call: {
      carrier: "asterisk",
      carrierCallId: read("CALL"),
      direction: read("DIRECTION") === "outbound" ? "outbound" : "inbound",
      from: read("FROM"),
      to: read("TO"),
      parameters: Object.fromEntries(parameters.slice(0, 64)),
      answeredBy: answeredBy === "human" || answeredBy === "machine" ? answeredBy : undefined
    },
    message: read("MESSAGE") || undefined,
    // The socket's password was checked before it opened.
    isGenuine: Effect.succeed(true)
  }
}

/** `chan_websocket`: bare G.711 in binary frames, and JSON for all else. */
export const makeAsteriskWire = Effect.fnUntraced(function* ({ connection, onKey, open, resampler }: Port) {
  const player = makePlayer(connection.send)
  const playout = yield* makeMarkedPlayout(connection, resampler, player)
  const report = (problem: string) => connection.report(new Error(`Invalid frame from Asterisk: ${problem}`))
  const refuse = (problem: string) => (report(problem), connection.lose("unsupported_format"))

  /** Until it is answered, a caller hears ringing. */
  let isRinging = true

  return {
    receive(data) {
      if (typeof data !== "string") {
        return connection.audio({ data: G711.decode("mulaw", data), sampleRate: phoneSampleRate })
      }
      const read = readFrame(data)
      if (Result.isFailure(read)) return connection.isOpened() ? report(read.failure) : refuse(read.failure)
      const frame = read.success
      switch (frame?.event) {
        case "MEDIA_MARK_PROCESSED":
          player.onMark(frame.correlation_id)
          return playout.onMark(frame.correlation_id)
        case "DTMF_END":
          return onKey(frame.digit)
        case "MEDIA_START": {
          if (frame.format !== "ulaw") return refuse("the audio is not mu-law. Dial with the option c(ulaw)")
          const stream = streamOf(variablesOf(frame))
          if (stream.call.carrierCallId === "") return refuse("it has no DUPLEX_CALL. Send calls through duplex.conf")
          isRinging &&= stream.call.direction === "inbound"
          return void open(stream)
        }
        case undefined:
      }
    },
    started(session) {
      playout.started(session)
      isRinging = false
      connection.send('{"command":"ANSWER"}')
    },
    output: playout.output,
    playUnlogged: (mulaw) => void (isRinging || playout.playUnlogged(mulaw)),
    error() {},
    closed() {}
  } satisfies PhoneWire
})
