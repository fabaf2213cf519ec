/**
 * Cartesia's streaming text-to-speech, over a WebSocket.
 */
import { Effect, Layer, Redacted, Stream } from "effect"
import { RealtimeSocket, TextToSpeech } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { type EndpointOptions, resolveEndpoint, withEnvironment } from "#providers/endpoint"
import { apiVersion, makeSpeaker } from "./internal/cartesia.ts"
import { keepConnected } from "./internal/connection.ts"
import { checkSpeed, hasWords } from "./internal/voices.ts"

export interface Options extends EndpointOptions {
  /** Default `sonic-3.5`. */
  readonly model?: string | undefined
  /** A voice's id, for sessions that set none. Default `e07c00bc-4134-4eae-9ea4-1a55fb45746b`. */
  readonly voice?: string | undefined
  /** The language of the text, such as `en` or `de`. Default: the vendor's. */
  readonly language?: string | undefined
  /** From 0.6 to 1.5. Default 1. */
  readonly speed?: number | undefined
}

const vendor = { url: "wss://api.cartesia.ai/tts/websocket", keyVariable: "CARTESIA_API_KEY", prefix: "CARTESIA" }
const defaultVoice = "e07c00bc-4134-4eae-9ea4-1a55fb45746b"

const make = Effect.fnUntraced(function* (options: Options) {
  const sockets = yield* RealtimeSocket
  const { request, url } = yield* resolveEndpoint(options, vendor)
  const { language, model = "sonic-3.5", speed } = options
  yield* checkSpeed(speed, 0.6, 1.5)
  const handshake = Effect.map(request, (given) => ({
    ...given,
    url: Redacted.make(url.href),
    headers: { "cartesia-version": apiVersion, ...given.headers }
  }))

  return TextToSpeech.of({
    model,
    billed: true,
    open: Effect.fnUntraced(function* ({ voice = options.voice ?? defaultVoice }) {
      const take = yield* keepConnected(sockets, handshake, (connection) =>
        Effect.succeed(makeSpeaker(connection, { model, voice, language, speed }))
      )
      return {
        speak: (text: string) =>
          hasWords(text) ? Stream.unwrap(Effect.map(take, ({ speak }) => speak(text))) : Stream.empty
      }
    })
  })
})

/** Cartesia, with no setting but `options`. */
export const layer = (options: Options): Layer.Layer<TextToSpeech, ProviderError, RealtimeSocket> =>
  Layer.effect(TextToSpeech, make(options))

/**
 * `layer`, with what `options` leaves out taken from `Config`: `CARTESIA_API_KEY`, `CARTESIA_URL`, `CARTESIA_MODEL` and
 * `CARTESIA_VOICE`.
 */
export const layerConfig = (options: Options = {}): Layer.Layer<TextToSpeech, ProviderError, RealtimeSocket> =>
  Layer.unwrap(Effect.map(withEnvironment(options, vendor), layer))
