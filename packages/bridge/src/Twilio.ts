/**
 * The signature of Twilio's webhooks and sockets. `TwilioCarrier` takes its calls.
 */
import { Effect, Redacted } from "effect"
import { decodeBase64 } from "#common/base64"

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
