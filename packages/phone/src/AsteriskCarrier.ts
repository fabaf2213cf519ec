/**
 * Phone calls through an Asterisk of your own, and so through any SIP trunk. It needs `examples/asterisk/duplex.conf`.
 */
import { Config, type Duration, Effect, Layer, Option, type Redacted } from "effect"
import { TextToSpeech } from "effect-duplex"
import type { ClientSocket } from "effect-duplex/bridge"
import type { HttpClient } from "effect/http"
import { givenResampler } from "#audio/converter"
import { Carrier } from "./Carrier.ts"
import { makeControl } from "./internal/asterisk/control.ts"
import { peek } from "./internal/asterisk/sockets.ts"
import { speakSummary } from "./internal/asterisk/summary.ts"
import { makeAsteriskWire } from "./internal/asterisk/wire.ts"
import type { CarrierParts } from "./internal/carrier.ts"
import { fromConfig, optional } from "./internal/config.ts"
import { checkNumber } from "./internal/destinations.ts"
import { phoneError } from "./internal/errors.ts"
import { refuse } from "./internal/responses.ts"
import { basic, checkSecret, makeRestApi } from "./internal/restApi.ts"
import { isSecret } from "./internal/secrets.ts"
import type { PhoneError } from "./PhoneError.ts"

export interface Options {
  /** ARI, such as `http://127.0.0.1:8088/ari`. */
  readonly url: string
  /** Of the ARI user, and of Asterisk's sockets to us. Default `duplex`. */
  readonly username?: string | undefined
  readonly password: Redacted.Redacted
  /** The PJSIP endpoint that dials and transfers go through. Default `trunk`. */
  readonly trunk?: string | undefined
  /** The number that a dial shows. */
  readonly from?: string | undefined
  /** For each request to ARI. Default 5 seconds. */
  readonly timeout?: Duration.Input | undefined
}

const make = Effect.fnUntraced(function* (options: Options) {
  const { password, timeout, trunk = "trunk", url, username = "duplex" } = options
  if (![trunk, username].every((name) => /^[\w.-]{1,80}$/.test(name))) {
    return yield* phoneError("InvalidConfig", "A trunk's or a user's name has letters, digits, dots, hyphens or _")
  }
  yield* checkSecret("password", password)
  const from = options.from === undefined ? undefined : yield* checkNumber("from", options.from)
  const authorization = basic(username, password)
  const api = yield* makeRestApi({ name: "Asterisk", url, authorization, secrets: [password], timeout })
  const voice = Option.getOrUndefined(yield* Effect.serviceOption(TextToSpeech))
  const resampler = yield* givenResampler

  const connect: CarrierParts["connect"] = (exchange) => {
    const serve = Effect.fnUntraced(function* (opened: ClientSocket) {
      const { socket, summary: reference } = yield* peek(opened)
      if (reference === undefined) return void (yield* exchange.serve(socket))
      const summary = yield* exchange.summaryOf(reference)
      if (summary === undefined || voice === undefined) return socket.close(1000, "There is no such summary")
      return yield* speakSummary(socket, summary, voice, resampler)
    })
    return (request, upgrade) =>
      Effect.flatMap(isSecret(authorization, request.headers.authorization), (isKnown) =>
        isKnown ? upgrade(serve) : Effect.succeed(refuse(401, "Not authorised"))
      )
  }

  const control = makeControl(api, { trunk, from, hasVoice: voice !== undefined })
  return Carrier.of({ id: "asterisk", "~parts": { ...control, connect, makeWire: makeAsteriskWire } })
})

/** If it is given a `TextToSpeech` service, that speaks the summaries of transfers. */
export const layer = (options: Options): Layer.Layer<Carrier, PhoneError, HttpClient.HttpClient> =>
  Layer.effect(Carrier, make(options))

/**
 * `layer`, with what `options` leaves out taken from `Config`: `ASTERISK_URL`, `ASTERISK_USERNAME`,
 * `ASTERISK_PASSWORD`, `ASTERISK_TRUNK` and `ASTERISK_FROM`.
 */
export const layerConfig = (options: Partial<Options> = {}): Layer.Layer<Carrier, PhoneError, HttpClient.HttpClient> =>
  Layer.unwrap(
    Effect.map(
      fromConfig(options, {
        url: Config.String("ASTERISK_URL"),
        username: optional(Config.String("ASTERISK_USERNAME")),
        password: Config.Redacted("ASTERISK_PASSWORD"),
        trunk: optional(Config.String("ASTERISK_TRUNK")),
        from: optional(Config.String("ASTERISK_FROM"))
      }),
      layer
    )
  )
