/**
 * Phone calls through Telnyx's media stream. The host answers or dials with Telnyx's own API, and starts the stream.
 */
import { Config, type Duration, Effect, Layer, Predicate, Redacted, Result, Schema } from "effect"
import { HttpBody, type HttpClient } from "effect/http"
import { phoneSampleRate } from "#bridge/markedPlayout"
import { Id, makeMediaStream, refuseFormat } from "#bridge/mediaStream"
import { Carrier } from "./Carrier.ts"
import { sorry } from "./internal/apology.ts"
import type { CarrierParts, Port } from "./internal/carrier.ts"
import { fromConfig, optional } from "./internal/config.ts"
import { makeOrder } from "./internal/inOrder.ts"
import { refuse } from "./internal/responses.ts"
import { checkSecret, makeRestApi, orOnStatus, reader, retried } from "./internal/restApi.ts"
import { isSecret } from "./internal/secrets.ts"
import type { PhoneError } from "./PhoneError.ts"

export interface Options {
  /** For apologising, hanging up and sending keys. */
  readonly apiKey: Redacted.Redacted
  /** A secret of your own, which you give Telnyx as `stream_auth_token`. */
  readonly streamToken: Redacted.Redacted
  /** The REST API. Default `https://api.telnyx.com/v2`. */
  readonly url?: string | undefined
  /** For each request to it. Default 5 seconds. */
  readonly timeout?: Duration.Input | undefined
}

const { Struct } = Schema

const decodeStart = Schema.decodeUnknownResult(
  Struct({
    start: Struct({
      call_control_id: Id,
      from: Schema.optional(Id),
      to: Schema.optional(Id),
      client_state: Schema.optional(Schema.NullOr(Schema.String.check(Schema.isMaxLength(4000)))),
      media_format: Schema.optional(Struct({ encoding: Schema.String, sample_rate: Schema.Finite }))
    })
  })
)
const readCall = reader("Telnyx", Struct({ data: Struct({ is_alive: Schema.Boolean }) }))

/** Telnyx tells only a webhook of the host's when it has finished speaking. */
const apologyMs = 5000

const tokenField = "x-telnyx-streaming-auth-token"

/** Finds the stream token. Sources differ on whether it is a field of the frame, or of its `connected` object. */
const tokenIn = (frame: object) => {
  const holder = Predicate.hasProperty(frame, "connected") ? frame.connected : frame
  return Predicate.hasProperty(holder, tokenField) ? String(holder[tokenField]) : undefined
}

const make = Effect.fnUntraced(function* ({ apiKey, streamToken, timeout, url }: Options) {
  yield* Effect.andThen(checkSecret("apiKey", apiKey), checkSecret("streamToken", streamToken))
  const api = yield* makeRestApi({
    name: "Telnyx",
    url: url ?? "https://api.telnyx.com/v2",
    authorization: Redacted.make(`Bearer ${Redacted.value(apiKey)}`),
    secrets: [streamToken],
    timeout
  })
  const pathOf = (id: string) => `/calls/${encodeURIComponent(id).replaceAll("%3A", ":")}`
  const act = (id: string, action: string, fields: object = {}) =>
    Effect.asVoid(
      api("POST", `${pathOf(id)}/actions/${action}`, {
        body: HttpBody.jsonUnsafe(fields),
        isSecret: "digits" in fields
      })
    )

  const makeWire = ({ connection, onKey, onStop, open, resampler }: Port) => {
    let token: string | undefined
    const onStart = (frame: object) => {
      const decoded = decodeStart(frame)
      if (Result.isFailure(decoded)) return decoded.failure.message
      const { call_control_id: carrierCallId, client_state: state, from = "", to = "" } = decoded.success.start
      const { encoding = "PCMU", sample_rate: rate = phoneSampleRate } = decoded.success.start.media_format ?? {}
      if (encoding !== "PCMU" || rate !== phoneSampleRate) return refuseFormat(connection)
      const parameters: Record<string, string> = state ? { client_state: state } : {}
      const call = { carrier: "telnyx", carrierCallId, direction: "inbound", from, to, parameters } as const
      return void open({ call, isGenuine: isSecret(streamToken, token) })
    }
    return makeMediaStream(connection, resampler, {
      name: "Telnyx",
      address: () => undefined,
      order: makeOrder(),
      onKey,
      onStop,
      onOther(event, frame) {
        if (event === "connected") token = tokenIn(frame)
        if (event === "error") return `it tells of an error: ${JSON.stringify(frame)}`
        return event === "start" ? onStart(frame) : undefined
      }
    })
  }

  const parts: CarrierParts = {
    makeWire,
    connect: (exchange) => (request, upgrade) =>
      request.method === "GET" ? upgrade(exchange.serve) : Effect.succeed(refuse(405, "Connect with a WebSocket")),
    returnsWithinMs: 5000,
    connectsOnce: true,
    isLive: (id) =>
      orOnStatus(
        Effect.map(Effect.flatMap(api("GET", pathOf(id)), readCall), ({ data }) => data.is_alive),
        [404, 422],
        false
      ),
    hangUp: Effect.fnUntraced(function* (id, apologises) {
      const apology = act(id, "speak", { payload: sorry, voice: "female", language: "en-US" })
      if (apologises) yield* Effect.ignore(Effect.andThen(apology, Effect.sleep(apologyMs)))
      // Telnyx answers 422 for a call that has ended.
      yield* orOnStatus(retried(act(id, "hangup")), [404, 422], undefined)
    }),
    keys: { leaveStream: false, send: ({ call }, digits) => act(call.carrierCallId, "send_dtmf", { digits }) }
  }
  return Carrier.of({ id: "telnyx", "~parts": parts })
})

export const layer = (options: Options): Layer.Layer<Carrier, PhoneError, HttpClient.HttpClient> =>
  Layer.effect(Carrier, make(options))

/** `layer`, with what `options` leaves out taken from `Config`: `TELNYX_API_KEY`, `TELNYX_STREAM_TOKEN` and `TELNYX_URL`. */
export const layerConfig = (options: Partial<Options> = {}): Layer.Layer<Carrier, PhoneError, HttpClient.HttpClient> =>
  Layer.unwrap(
    Effect.map(
      fromConfig(options, {
        apiKey: Config.Redacted("TELNYX_API_KEY"),
        streamToken: Config.Redacted("TELNYX_STREAM_TOKEN"),
        url: optional(Config.String("TELNYX_URL"))
      }),
      layer
    )
  )
