import { Config, Duration, Effect, Option, Redacted } from "effect"
import type { SocketRequest } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { oneLine } from "#common/text"

/** How to reach a vendor. */
export interface EndpointOptions {
  /** Needed unless `url` is set. */
  readonly apiKey?: Redacted.Redacted | undefined
  /** The whole WebSocket endpoint, for a gateway, a simulator or another cloud. */
  readonly url?: string | Redacted.Redacted | undefined
  readonly headers?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
  /** Default 10 seconds. */
  readonly handshakeTimeout?: Duration.Input | undefined
}

export const invalidConfig = (message: string) => new ProviderError({ reason: { _tag: "InvalidConfig" }, message })

/** Checks the options. No message quotes the URL or the key. */
export const resolveEndpoint = Effect.fnUntraced(function* (
  options: EndpointOptions,
  vendor: {
    /** The default. A URL in the options must be of the same kind: WebSocket or HTTP. */
    readonly url: string
    readonly keyVariable: string
    /** The subprotocols that carry a key, if the vendor takes it that way too. */
    readonly protocols?: (key: string) => SocketRequest["protocols"]
  }
) {
  // A key read from a file often ends in a line break, which no header may hold.
  const key = options.apiKey === undefined ? "" : Redacted.value(options.apiKey).trim()
  if (key === "" && options.url === undefined) return yield* invalidConfig(`No API key: set ${vendor.keyVariable}`)
  const given = Redacted.isRedacted(options.url) ? Redacted.value(options.url) : (options.url ?? vendor.url)
  const url = URL.canParse(given) ? new URL(given) : undefined
  const scheme = vendor.url.startsWith("http") ? "http" : "ws"
  if (url === undefined || ![`${scheme}:`, `${scheme}s:`].includes(url.protocol)) {
    return yield* invalidConfig(`The URL must start with ${scheme}:// or ${scheme}s://`)
  }
  const handshakeTimeout = Option.filter(
    Duration.fromInput(options.handshakeTimeout ?? "10 seconds"),
    Duration.isPositive
  )
  if (Option.isNone(handshakeTimeout)) return yield* invalidConfig("handshakeTimeout must be a duration above zero")
  const request: Omit<SocketRequest, "url"> = {
    apiKey: key === "" ? undefined : Redacted.make(key),
    headers: options.headers,
    protocols: key === "" ? undefined : vendor.protocols?.(key),
    handshakeTimeout: handshakeTimeout.value
  }
  return { url, request }
})

const optional = <A>(config: Config.Config<A>) => Config.withDefault(config, undefined)

/** `options`, with the key, URL, model and voice that it leaves out taken from `Config`. */
export const withEnvironment = Effect.fnUntraced(function* <Options extends EndpointOptions>(
  options: Options,
  names: { readonly keyVariable: string; readonly prefix: string }
) {
  const found = yield* Config.all({
    apiKey: optional(Config.Redacted(names.keyVariable)),
    url: optional(Config.Redacted(`${names.prefix}_URL`)),
    model: optional(Config.String(`${names.prefix}_MODEL`)),
    voice: optional(Config.String(`${names.prefix}_VOICE`))
  }).pipe(Effect.mapError((error) => invalidConfig(oneLine(error.message))))
  const given = Object.entries(options).filter(([, value]) => value !== undefined)
  return { ...options, ...found, ...Object.fromEntries(given) } as Options
})
