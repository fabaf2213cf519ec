/**
 * Deepgram's streaming speech-to-text, `/v1/listen`.
 */
import { Effect, Layer, Redacted, Stream } from "effect"
import { RealtimeSocket, SpeechToText } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { type EndpointOptions, resolveEndpoint, withEnvironment } from "#providers/endpoint"
import { keepConnected } from "./internal/connection.ts"
import { format, makeRecognizer } from "./internal/deepgram.ts"

export interface Options extends EndpointOptions {
  /** Default `nova-3`. A model that `url` names is used instead. */
  readonly model?: string | undefined
  /** A code such as `en` or `de`, or `multi`. Default: the vendor's, which is English. */
  readonly language?: string | undefined
  /** Names and terms to expect. They are key terms for Nova-3, and keywords for other models. */
  readonly keywords?: ReadonlyArray<string> | undefined
}

const vendor = { url: "wss://api.deepgram.com/v1/listen", keyVariable: "DEEPGRAM_API_KEY", prefix: "DEEPGRAM" }

const make = Effect.fnUntraced(function* (options: Options) {
  const sockets = yield* RealtimeSocket
  const { request, url } = yield* resolveEndpoint(options, vendor)
  const query = url.searchParams
  const model = query.get("model") ?? options.model ?? "nova-3"
  // Pieces end where our own voice activity detection says, so the vendor's is turned off.
  const defaults = { model, language: options.language, interim_results: true, smart_format: true, endpointing: false }
  for (const [name, value] of Object.entries(defaults)) {
    if (value !== undefined && !query.has(name)) query.set(name, String(value))
  }
  query.set("encoding", "linear16")
  query.set("sample_rate", String(format.sampleRate))
  query.set("channels", String(format.channels))
  for (const term of options.keywords ?? []) query.append(model.startsWith("nova-3") ? "keyterm" : "keywords", term)

  // Deepgram takes a bearer token only for its short-lived access tokens, and not for a key.
  const handshake = Effect.map(request, ({ apiKey, handshakeTimeout, headers }) => {
    const auth = apiKey && { Authorization: Redacted.make(`Token ${Redacted.value(apiKey)}`) }
    return { url: Redacted.make(url.href), headers: { ...auth, ...headers }, handshakeTimeout }
  })

  return SpeechToText.of({
    model,
    billed: true,
    open: Effect.map(keepConnected(sockets, handshake, makeRecognizer), (take) => ({
      recognize: (audio) => Stream.unwrap(Effect.map(take, ({ recognize }) => recognize(audio)))
    }))
  })
})

/** Deepgram, with no setting but `options`. The socket must be able to send binary frames. */
export const layer = (options: Options): Layer.Layer<SpeechToText, ProviderError, RealtimeSocket> =>
  Layer.effect(SpeechToText, make(options))

/**
 * `layer`, with what `options` leaves out taken from `Config`: `DEEPGRAM_API_KEY`, `DEEPGRAM_URL` and `DEEPGRAM_MODEL`.
 */
export const layerConfig = (options: Options = {}): Layer.Layer<SpeechToText, ProviderError, RealtimeSocket> =>
  Layer.unwrap(Effect.map(withEnvironment(options, vendor), layer))
