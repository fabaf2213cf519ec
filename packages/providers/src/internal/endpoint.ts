import { Cause, Config, Duration, Effect, Option, Predicate, Redacted } from "effect"
import type { SocketRequest } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { oneLine, reveal } from "#common/text"

type Headers = Readonly<Record<string, string | Redacted.Redacted>>

/** How to reach a vendor. */
export interface EndpointOptions {
  /** Needed unless `url` is set. An Effect is run for each connection, as a key that expires needs. */
  readonly apiKey?: Redacted.Redacted | Effect.Effect<Redacted.Redacted, unknown> | undefined
  /** The whole WebSocket endpoint, for a gateway, a simulator or another cloud. */
  readonly url?: string | Redacted.Redacted | undefined
  /** An Effect is run for each connection. */
  readonly headers?: Headers | Effect.Effect<Headers, unknown> | undefined
  /** Default 10 seconds. */
  readonly handshakeTimeout?: Duration.Input | undefined
}

export interface Vendor {
  /** The default. A URL in the options must be of the same kind: WebSocket or HTTP. */
  readonly url: string
  readonly keyVariable: string
  /** The subprotocols that carry a key, if the vendor takes it that way too. */
  readonly protocols?: (key: string) => SocketRequest["protocols"]
}

export const invalidConfig = (message: string, code?: string) =>
  new ProviderError({ reason: { _tag: "InvalidConfig" }, message, ...(code !== undefined && { code }) })

export const checkMillis = (name: string, given: Duration.Input): Effect.Effect<number, ProviderError> =>
  Option.match(Option.filter(Duration.fromInput(given), Duration.isPositive), {
    onNone: () => Effect.fail(invalidConfig(`${name} must be a duration above zero`)),
    onSome: (duration) => Effect.succeed(Duration.toMillis(duration))
  })

/**
 * Resolves an option that may be an Effect. Its failure counts as temporary, and only the error's kind is kept, since a
 * token service's message may quote a secret.
 */
const fetched = <A>(name: string, given: A | Effect.Effect<A, unknown>): Effect.Effect<A, ProviderError> => {
  if (!Effect.isEffect(given)) return Effect.succeed(given)
  return Effect.catchCauseIf(
    given as Effect.Effect<A>,
    (cause) => !Cause.hasInterruptsOnly(cause),
    (cause) => {
      const error = Cause.squash(cause)
      const kind = Predicate.hasProperty(error, "_tag") ? error._tag : error instanceof Error ? error.name : "an error"
      const message = `The Effect for ${name} failed with ${String(kind)}`
      return Effect.fail(new ProviderError({ reason: { _tag: "ConnectFailed" }, code: "credentials_failed", message }))
    }
  )
}

/** Checks the options, and gives the URL and what to run for each connection. No message quotes the URL or the key. */
export const resolveEndpoint = Effect.fnUntraced(function* (options: EndpointOptions, vendor: Vendor) {
  const checkKey = (given: unknown): Effect.Effect<string, ProviderError> => {
    const value = Redacted.isRedacted(given) ? Redacted.value(given) : undefined
    if (given !== undefined && !Predicate.isString(value)) {
      return Effect.fail(invalidConfig("apiKey must be a Redacted string"))
    }
    // A key read from a file often ends in a line break, which no header may hold.
    const key = Predicate.isString(value) ? value.trim() : ""
    return key === "" && options.url === undefined
      ? Effect.fail(invalidConfig(`No API key: set ${vendor.keyVariable}`))
      : Effect.succeed(key)
  }
  if (!Effect.isEffect(options.apiKey)) yield* checkKey(options.apiKey)
  const given = reveal(options.url ?? vendor.url)
  const url = URL.canParse(given) ? new URL(given) : undefined
  const scheme = vendor.url.startsWith("http") ? "http" : "ws"
  if (url === undefined || ![`${scheme}:`, `${scheme}s:`].includes(url.protocol)) {
    return yield* invalidConfig(`The URL must start with ${scheme}:// or ${scheme}s://`)
  }
  const handshakeTimeout = Duration.millis(yield* checkMillis("handshakeTimeout", options.handshakeTimeout ?? 10_000))
  const request: Effect.Effect<Omit<SocketRequest, "url">, ProviderError> = Effect.gen(function* () {
    const key = yield* Effect.flatMap(fetched("apiKey", options.apiKey), checkKey)
    return {
      apiKey: key === "" ? undefined : Redacted.make(key),
      headers: yield* fetched("headers", options.headers),
      protocols: key === "" ? undefined : vendor.protocols?.(key),
      handshakeTimeout
    }
  })
  return { url, request }
})

export const withoutUnset = (options: object) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined))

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
  return { ...options, ...found, ...withoutUnset(options) } as Options
})
