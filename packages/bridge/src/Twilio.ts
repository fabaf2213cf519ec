/**
 * Phone calls, through Twilio Media Streams.
 */
import { Effect, Redacted, type Scope } from "effect"
import type { Harness } from "effect-duplex"
import type { SessionError } from "effect-duplex/protocol"
import { givenResampler } from "#audio/converter"
import { decodeBase64 } from "#common/base64"
import type { HostOptions } from "./internal/host.ts"
import { makeServer, type Server } from "./internal/server.ts"
import { type Call, makeTwilioWire } from "./internal/twilioWire.ts"

export type { Call }

export type Options<Client, R, R2 = R, R3 = R> = HostOptions<Call, Client, R, R2, R3>

/** A bridge for Twilio's sockets. Check each upgrade request with `isSigned` before you serve its socket. */
export const make = <Client = void, R = never, R2 = R, R3 = R>(
  options: Options<Client, R, R2, R3>
): Effect.Effect<Server<Client>, SessionError, Harness | Scope.Scope | Exclude<R | R2 | R3, Scope.Scope>> =>
  Effect.flatMap(givenResampler, (resampler) =>
    makeServer<Call, Client, R | R2 | R3>(options, (line) =>
      makeTwilioWire(line, resampler, {
        onStart: (request) => line.open({ type: "start", resumable: false, request }),
        onKey: (key) => line.command((session) => session.record({ type: "key.pressed", key })),
        onStop: () => line.stop()
      })
    )
  )

const attribute = (text: string) =>
  `"${text.replace(/[&<>"'\r\n\t]/g, (character) => `&#${character.charCodeAt(0)};`)}"`

/** The answer to a call's webhook that connects it to a `wss:` URL, which may have no query. */
export const twiml = (url: string, parameters: Readonly<Record<string, string>> = {}): string => {
  const children = Object.entries(parameters).map(
    ([name, value]) => `<Parameter name=${attribute(name)} value=${attribute(value)}/>`
  )
  return `<?xml version="1.0" encoding="UTF-8"?><Response><Connect><Stream url=${attribute(url)}>${children.join("")}</Stream></Connect></Response>`
}

/** Twilio may sign a URL with or without its default port, and a socket's with a slash at its end. */
const spellings = (url: string) =>
  [url, url.replace(/^(\w+:\/\/[^/:?]+)(?=[/?]|$)/, "$1:443"), url.replace(/^(\w+:\/\/[^/:?]+):\d+/, "$1")].flatMap(
    (each) => [each, `${each}/`]
  )

const hashes = new Map([
  ["HMAC_SHA1", "SHA-1"],
  ["HMAC_SHA256", "SHA-256"]
])

/** The hash that settings such as `key=…,algorithm=HMAC_SHA256` name, if it is one that Twilio uses. */
const hashOf = (settings: string) =>
  hashes.get(/(?:^|,)\s*algorithm\s*=\s*([^,\s]+)/.exec(settings)?.[1]?.toUpperCase() ?? "HMAC_SHA1")

/** Whether `X-Twilio-Signature` is right. `url` is the public one, and `parameters` are those of a POST's form. */
export const isSigned = (request: {
  readonly authToken: Redacted.Redacted
  /** The secret of the SharedKey, if Twilio signs with one. */
  readonly sharedKeySecret?: Redacted.Redacted | undefined
  /** `X-Twilio-Webhooks-Signature-Settings`. A request that has it is checked with `sharedKeySecret` alone. */
  readonly signatureSettings?: string | undefined
  readonly signature: string | undefined
  readonly url: string
  readonly parameters?: Iterable<readonly [string, string]> | undefined
}): Effect.Effect<boolean> =>
  Effect.promise(async () => {
    const encoder = new TextEncoder()
    const settings = request.signatureSettings ?? ""
    const signedWith = settings === "" ? request.authToken : request.sharedKeySecret
    const secret = encoder.encode(signedWith === undefined ? "" : Redacted.value(signedWith))
    const hash = hashOf(settings)
    const signature = decodeBase64(request.signature ?? "")
    if (signature === undefined || hash === undefined || secret.length === 0) return false
    const key = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash }, false, ["verify"])
    const form = [...(request.parameters ?? [])]
      .map(([name, value]) => `${name}\0${value}`)
      .sort()
      .map((pair) => pair.replace("\0", ""))
      .join("")
    const checks = spellings(request.url).map((url) =>
      crypto.subtle.verify("HMAC", key, new Uint8Array(signature), encoder.encode(url + form))
    )
    return (await Promise.all(checks)).includes(true)
  })
