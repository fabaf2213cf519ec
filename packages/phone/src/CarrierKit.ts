/**
 * The parts that carriers have in common: settings, a REST client, webhooks, secrets and frames. Ours use no others.
 */
import { ByteSize, Config, Effect, Layer, Predicate, Redacted, Result, Schema, type Scope } from "effect"
import * as Base64Url from "effect/encoding/Base64Url"
import { HttpServerRequest, HttpServerResponse } from "effect/http"
import { parseJson } from "#common/json"
import { oneLine } from "#common/text"
import { escapeIn } from "#common/xml"
import { Carrier } from "./Carrier.ts"
import { checkNumber, checkSecret, checkUrl } from "./internal/checks.ts"
import { Phone, type PhoneChannelOptions } from "./Phone.ts"
import { phoneError } from "./PhoneError.ts"

export { checkParameters } from "./internal/checks.ts"
export * from "./internal/restApi.ts"

/** An option's variable in `Config`, and how it is checked. A `secret` is a `Redacted`, and a `url` loses its last slash. */
export interface Setting {
  readonly env: string
  readonly is?: "secret" | "url" | "number"
  readonly optional?: boolean
}

const checks = { secret: checkSecret, url: checkUrl, number: checkNumber }

/** Gives a carrier's four constructors. Those that end in `Config` read what their options leave out from `Config`. */
export const define = <Options extends object, E, R>(
  make: (options: Options) => Effect.Effect<Carrier["Service"], E, R>,
  settings: { readonly [Name in keyof Options]?: Setting }
) => {
  const build = Effect.fnUntraced(function* (given: Partial<Options>, readsConfig: boolean) {
    const options: Record<string, unknown> = { ...given }
    for (const [name, { env, is, optional }] of Object.entries(settings as Record<string, Setting>)) {
      if (readsConfig && options[name] === undefined) {
        const config: Config.Config<unknown> = is === "secret" ? Config.Redacted(env) : Config.String(env)
        options[name] = yield* Effect.mapError(optional ? Config.withDefault(config, undefined) : config, (error) =>
          phoneError("InvalidConfig", `A setting is missing: ${oneLine(error.message)}`)
        )
      }
      if (options[name] !== undefined) options[name] = is ? yield* checks[is](name, options[name]) : options[name]
      else if (!optional) return yield* phoneError("InvalidConfig", `A setting is missing: ${name}`)
    }
    return yield* make(options as Options)
  })
  const layer = (options: Options) => Layer.effect(Carrier, build(options, false))
  const layerConfig = (options: Partial<Options> = {}) => Layer.effect(Carrier, build(options, true))
  return {
    layer,
    layerConfig,
    channel: (options: Options & PhoneChannelOptions) =>
      Phone.channel<Exclude<R, Scope.Scope>>(layer(options), options),
    channelConfig: (options?: Partial<Options> & PhoneChannelOptions) =>
      Phone.channel<Exclude<R, Scope.Scope>>(layerConfig(options), options)
  }
}

/** What a carrier that has a voice says before an unexpected hang-up. */
export const apology = "Sorry, we cannot take your call now. Please try again later."

/** An answer in plain words. */
export const reply = (status: number, why: string) => HttpServerResponse.text(`${why}\n`, { status })

/** Gives a webhook's body to `answer`. One of over 256 KiB gets a 413. */
export const webhook = (
  request: HttpServerRequest.HttpServerRequest,
  answer: (body: string) => Effect.Effect<HttpServerResponse.HttpServerResponse>
) =>
  Effect.matchEffect(Effect.provideService(request.text, HttpServerRequest.MaxBodySize, ByteSize.kibibytes(256)), {
    onFailure: () => Effect.succeed(reply(413, "A webhook may hold 256 KiB")),
    onSuccess: answer
  })

/** An XML element, around a text or a list of elements. Texts and attributes are escaped. */
export const xml = (name: string, attributes: object = {}, content: string | ReadonlyArray<string> = []): string => {
  const written = Object.entries(attributes).map(([key, value]) =>
    value === undefined ? "" : ` ${key}="${escapeIn(String(value), /[&<"]/g)}"`
  )
  const inner = Predicate.isString(content) ? escapeIn(content, /[&<>]/g) : content.join("")
  return `<${name}${written.join("")}${inner === "" ? "/>" : `>${inner}</${name}>`}`
}

/**
 * Gives a reader of JSON frames that are told apart by `event`. It gives nothing for a frame of another event, or for a
 * bad one, which goes to `report` and is not quoted, as it may hold a key.
 */
export const jsonFrames = <const Events extends Record<string, Schema.Struct.Fields>>(events: Events) => {
  type Frame = { [Event in keyof Events]: { event: Event } & Schema.Struct.Type<Events[Event]> }[keyof Events]
  const guards = new Map<unknown, (frame: unknown) => boolean>(
    Object.entries(events).map(([event, fields]) => [event, Schema.is(Schema.Struct(fields))])
  )
  return (data: string | Uint8Array, report: (problem: string) => void): Frame | undefined => {
    const json = Predicate.isString(data) ? parseJson(data) : Result.fail("it is binary")
    if (Result.isFailure(json)) return void report(json.failure)
    const event = Predicate.hasProperty(json.success, "event") ? json.success.event : undefined
    const fits = guards.get(event)?.(json.success)
    if (fits === false) report(`its ${JSON.stringify(event)} has a field that is missing or not valid`)
    return fits ? (json.success as Frame) : undefined
  }
}

const encoder = new TextEncoder()

/** The HMAC-SHA256 of `text`. */
export const hmac = (secret: Redacted.Redacted | Uint8Array, text: string): Effect.Effect<Uint8Array> =>
  Effect.promise(async () => {
    const bytes = Redacted.isRedacted(secret) ? encoder.encode(Redacted.value(secret)) : new Uint8Array(secret)
    const key = await crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign"])
    return new Uint8Array(await crypto.subtle.sign("HMAC", key, encoder.encode(text)))
  })

/** Compares in a time that tells nothing of how much is right. */
export const isSecret = (secret: Redacted.Redacted | string, given = ""): boolean => {
  const right = Predicate.isString(secret) ? secret : Redacted.value(secret)
  let difference = right.length ^ given.length
  for (let at = 0; at < right.length; at++) difference |= right.charCodeAt(at) ^ given.charCodeAt(at)
  return difference === 0
}

const nonceBytes = 12

const sealingKey = async (secret: Redacted.Redacted) => {
  const bytes = await crypto.subtle.digest("SHA-256", encoder.encode(`effect-duplex query ${Redacted.value(secret)}`))
  return crypto.subtle.importKey("raw", bytes, "AES-GCM", false, ["encrypt", "decrypt"])
}

/** Encrypts JSON for a URL, which proxies log. Nobody without the secret can read it, change it or make another. */
export const seal = (secret: Redacted.Redacted, value: object): Effect.Effect<string> =>
  Effect.promise(async () => {
    const [iv, json] = [crypto.getRandomValues(new Uint8Array(nonceBytes)), encoder.encode(JSON.stringify(value))]
    const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await sealingKey(secret), json)
    return Base64Url.encode(new Uint8Array([...iv, ...new Uint8Array(sealed)]))
  })

/** What `seal` was given, on any node. It gives nothing unless `seal` made the text with the same secret. */
export const unseal = <A>(secret: Redacted.Redacted, text: string): Effect.Effect<A | undefined> =>
  Effect.tryPromise(async (): Promise<A> => {
    const bytes = Result.getOrThrow(Base64Url.decode(text))
    const cipher = { name: "AES-GCM", iv: bytes.slice(0, nonceBytes) }
    const json = await crypto.subtle.decrypt(cipher, await sealingKey(secret), bytes.slice(nonceBytes))
    return JSON.parse(new TextDecoder().decode(json))
  }).pipe(Effect.orElseSucceed(() => undefined))
