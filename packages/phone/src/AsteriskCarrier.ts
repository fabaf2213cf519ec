/**
 * Phone calls through an Asterisk of your own, and so through any SIP trunk. It needs `examples/asterisk/duplex.conf`.
 */
import { Effect, Option, Redacted } from "effect"
import { TextToSpeech } from "effect-duplex"
import { Resampler } from "effect-duplex/audio"
import type { ClientSocket } from "effect-duplex/bridge"
import { Carrier } from "./Carrier.ts"
import { type ApiOptions, define, isSecret, reply, restApi } from "./CarrierKit.ts"
import { makeControl } from "./internal/carriers/asterisk/control.ts"
import { asteriskProtocol } from "./internal/carriers/asterisk/stream.ts"
import { peek, speakSummary } from "./internal/carriers/asterisk/summary.ts"
import { phoneError } from "./PhoneError.ts"

export interface Options extends ApiOptions {
  /** ARI, such as `http://127.0.0.1:8088/ari`. */
  readonly url: string
  /** Of the ARI user, and of Asterisk's sockets to us. Default `duplex`. */
  readonly username?: string | undefined
  readonly password: Redacted.Redacted
  /** The PJSIP endpoint that dials and transfers go through. Default `trunk`. */
  readonly trunk?: string | undefined
  /** The number that a dial shows. */
  readonly from?: string | undefined
}

const make = Effect.fnUntraced(function* (options: Options) {
  const { from, password, timeout, trunk = "trunk", url, username = "duplex" } = options
  if (![trunk, username].every((name) => /^[\w.-]{1,80}$/.test(name))) {
    return yield* phoneError("InvalidConfig", "A trunk's or a user's name has letters, digits, dots, hyphens or _")
  }
  const api = yield* restApi({ name: "Asterisk", url, username, secret: password, timeout })
  const authorization = `Basic ${btoa(`${username}:${Redacted.value(password)}`)}`
  const voice = Option.getOrUndefined(yield* Effect.serviceOption(TextToSpeech))
  const resampler = yield* Effect.catch(Effect.flatMap(Effect.serviceOption(Resampler), Effect.fromOption), () =>
    Effect.provide(Effect.service(Resampler), Resampler.layer)
  )

  const serve = Effect.fnUntraced(function* (host: Carrier.Host, opened: ClientSocket) {
    const { reference, socket } = yield* peek(opened)
    if (reference === undefined) return yield* host.serve(socket, asteriskProtocol)
    const summary = yield* host.summaryOf(reference)
    if (summary === undefined || voice === undefined) return socket.close(1000, "There is no such summary")
    return yield* speakSummary(socket, summary, voice, resampler)
  })

  return Carrier.of({
    id: "asterisk",
    route: (host) => (request, upgrade) =>
      isSecret(authorization, request.headers.authorization)
        ? upgrade((socket) => serve(host, socket))
        : Effect.succeed(reply(401, "Not authorised")),
    ...makeControl(api, { trunk, from, hasVoice: voice !== undefined })
  })
})

/**
 * `channel` is for `Server.layer`, and `layer` for `Phone.layer`. With `Config`, the options default to these variables.
 * If there is a `TextToSpeech` service, it speaks the summaries of transfers.
 */
export const { channel, channelConfig, layer, layerConfig } = define(make, {
  url: { env: "ASTERISK_URL", is: "url" },
  username: { env: "ASTERISK_USERNAME", optional: true },
  password: { env: "ASTERISK_PASSWORD", is: "secret" },
  trunk: { env: "ASTERISK_TRUNK", optional: true },
  from: { env: "ASTERISK_FROM", is: "number", optional: true }
})
