import { Predicate, Schema } from "effect"
import type { Carrier } from "../../../Carrier.ts"
import { jsonFrames } from "../../../CarrierKit.ts"
import { makePlayer } from "./player.ts"

const { String } = Schema

export const parameterPrefix = "DUPLEX_PARAM_"

export const readFrame = jsonFrames({
  MEDIA_MARK_PROCESSED: { correlation_id: String },
  DTMF_END: { digit: String },
  MEDIA_START: { format: String, channel_variables: Schema.optional(Schema.Record(String, Schema.Unknown)) }
})

/** A channel's variables. Asterisk gives their names with the underscores that pass them on. */
export const variablesOf = (start: { readonly channel_variables?: object | undefined }): ReadonlyMap<string, string> =>
  new Map(
    Object.entries(start.channel_variables ?? {}).flatMap(([name, value]) =>
      Predicate.isString(value)
        ? [[name.replace(/^__?/, ""), value.slice(0, 1600).replace(/\p{Cs}/u, "")] as const]
        : []
    )
  )

/** `chan_websocket`: bare G.711 in binary frames, and JSON for all else. The dialplan describes a call in variables. */
export const asteriskProtocol = (stream: Carrier.Stream): Carrier.Protocol => {
  const player = makePlayer(stream.send)
  let hasStarted = false
  /** Until it is answered, a caller hears ringing. */
  let isRinging = true
  const report = (problem: string) =>
    hasStarted ? stream.report(problem) : stream.refuse(`${problem}. Dial the WebSocket with the option f(json)`)

  const start = (variables: ReadonlyMap<string, string>) => {
    const read = (name: string) => variables.get(`DUPLEX_${name}`) ?? ""
    if (read("CALL") === "") return stream.refuse("it has no DUPLEX_CALL. Send calls through duplex.conf")
    const parameters = [...variables]
      .filter(([name]) => name.startsWith(parameterPrefix))
      .map(([name, value]) => [name.slice(parameterPrefix.length), value])
    const call = {
      carrier: "asterisk",
      carrierCallId: read("CALL"),
      direction: read("DIRECTION") === "outbound" ? "outbound" : "inbound",
      from: read("FROM"),
      to: read("TO"),
      parameters: Object.fromEntries(parameters.slice(0, 64)),
      answeredBy: (["human", "machine"] as const).find((each) => each === read("ANSWERED_BY"))
    } as const
    hasStarted = true
    isRinging &&= call.direction === "inbound"
    // The socket's password was checked before it opened.
    stream.start(call, true, read("MESSAGE") || undefined)
  }

  return {
    ...player,
    play: (mulaw, utterance) => void (isRinging || player.play(mulaw, utterance)),
    receive(data) {
      if (typeof data !== "string") return stream.audio(data)
      const frame = readFrame(data, report)
      if (frame?.event === "DTMF_END") return stream.key(frame.digit)
      if (frame?.event === "MEDIA_MARK_PROCESSED") {
        player.onMark(frame.correlation_id)
        return stream.played(frame.correlation_id)
      }
      if (frame?.event !== "MEDIA_START") return
      if (frame.format === "ulaw") start(variablesOf(frame))
      else stream.refuse("the audio is not mu-law. Dial with the option c(ulaw)")
    },
    onSession() {
      isRinging = false
      stream.send('{"command":"ANSWER"}')
    }
  }
}
