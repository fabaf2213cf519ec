/**
 * Phone calls through Telnyx's media stream. The host answers or dials with Telnyx's own API, and starts the stream.
 */
import { Effect, type Redacted, Schema } from "effect"
import { Carrier } from "./Carrier.ts"
import { type ApiOptions, apology, define, isSecret, jsonFrames, orOnStatus, reply, restApi } from "./CarrierKit.ts"
import { makeOrder } from "./internal/carriers/inOrder.ts"
import { events, Id, playerOn, wrongFormat } from "./internal/carriers/twilioFrames.ts"

export interface Options extends ApiOptions {
  /** For apologising, hanging up and sending keys. */
  readonly apiKey: Redacted.Redacted
  /** A secret of your own, which you give Telnyx as `stream_auth_token`. */
  readonly streamToken: Redacted.Redacted
}

const { String, Struct, optional } = Schema

const tokenField = "x-telnyx-streaming-auth-token"
const Token = { [tokenField]: optional(String) }

const readFrame = jsonFrames({
  ...events,
  // Sources differ on where the token is.
  connected: { ...Token, connected: optional(Struct(Token)) },
  error: {},
  start: {
    start: Struct({
      call_control_id: Id,
      from: optional(Id),
      to: optional(Id),
      client_state: optional(Schema.NullOr(String.check(Schema.isMaxLength(4000)))),
      media_format: optional(Struct({ encoding: String, sample_rate: Schema.Finite }))
    })
  }
})

const Status = Struct({ data: Struct({ is_alive: Schema.Boolean }) })

/** Telnyx tells only a webhook of the host's when it has finished speaking. */
const apologyMs = 5000

/** What Telnyx answers for a call that has ended. */
const gone = [404, 422]

const make = Effect.fnUntraced(function* (options: Options) {
  const { apiKey, streamToken, timeout, url = "https://api.telnyx.com/v2" } = options
  const api = yield* restApi({ name: "Telnyx", url, secret: apiKey, otherSecret: streamToken, timeout })
  const pathOf = (id: string) => `/calls/${encodeURIComponent(id).replaceAll("%3A", ":")}`
  const act = (id: string, action: string, json: object) =>
    api("POST", `${pathOf(id)}/actions/${action}`, { json, isSecret: "digits" in json, retry: action === "hangup" })

  const protocol = (stream: Carrier.Stream): Carrier.Protocol => {
    const inOrder = makeOrder()
    let token: string | undefined
    return {
      ...playerOn(stream),
      receive(data) {
        const frame = readFrame(data, stream.report)
        if (frame?.event === "media" && frame.media.track !== "outbound") {
          return inOrder(Number(frame.media.chunk), () => stream.audio(frame.media.payload))
        }
        if (frame?.event === "mark") return stream.played(frame.mark.name)
        if (frame?.event === "dtmf") return stream.key(frame.dtmf.digit)
        if (frame?.event === "stop") return stream.stop()
        if (frame?.event === "error") return stream.report(`it tells of an error: ${JSON.stringify(frame)}`)
        if (frame?.event === "connected") token = (frame.connected ?? frame)[tokenField]
        if (frame?.event !== "start") return
        const { call_control_id: carrierCallId, client_state, from = "", media_format: format, to = "" } = frame.start
        if (format && (format.encoding !== "PCMU" || format.sample_rate !== 8000)) return stream.refuse(wrongFormat)
        const parameters: Record<string, string> = client_state ? { client_state } : {}
        const call = { carrier: "telnyx", carrierCallId, direction: "inbound", from, to, parameters } as const
        stream.start(call, isSecret(streamToken, token))
      }
    }
  }

  return Carrier.of({
    id: "telnyx",
    route: (host) => (request, upgrade) =>
      request.method === "GET"
        ? upgrade((socket) => host.serve(socket, protocol))
        : Effect.succeed(reply(405, "Connect with a WebSocket")),
    reconnectsWithinMs: 5000,
    connectsOnce: true,
    isLive: (id) =>
      api("GET", pathOf(id), { schema: Status }).pipe(
        Effect.map(({ data }) => data.is_alive),
        orOnStatus(gone, false)
      ),
    hangUp: Effect.fnUntraced(function* (id, apologises) {
      const speak = act(id, "speak", { payload: apology, voice: "female", language: "en-US" })
      if (apologises) yield* Effect.ignore(Effect.andThen(speak, Effect.sleep(apologyMs)))
      yield* act(id, "hangup", {}).pipe(orOnStatus(gone, null))
    }),
    keys: { send: ({ carrierCallId }, digits) => act(carrierCallId, "send_dtmf", { digits }) }
  })
})

/** `channel` is for `Server.layer`, and `layer` for `Phone.layer`. With `Config`, the options default to these variables. */
export const { channel, channelConfig, layer, layerConfig } = define(make, {
  apiKey: { env: "TELNYX_API_KEY", is: "secret" },
  streamToken: { env: "TELNYX_STREAM_TOKEN", is: "secret" },
  url: { env: "TELNYX_URL", is: "url", optional: true }
})
