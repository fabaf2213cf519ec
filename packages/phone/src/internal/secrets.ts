import { Effect, Redacted } from "effect"
import * as Base64Url from "effect/encoding/Base64Url"

const encoder = new TextEncoder()

/** The HMAC-SHA256 of `text`. */
export const sign = (secret: Redacted.Redacted, text: string): Effect.Effect<string> =>
  Effect.promise(async () => {
    const bytes = encoder.encode(Redacted.value(secret))
    const key = await crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign"])
    return Base64Url.encode(new Uint8Array(await crypto.subtle.sign("HMAC", key, encoder.encode(text))))
  })

/** Compares digests, so that the time it takes tells nothing of the secret. */
export const isSecret = (secret: Redacted.Redacted, given: string | undefined): Effect.Effect<boolean> =>
  Effect.zipWith(sign(secret, Redacted.value(secret)), sign(secret, given ?? ""), (right, other) => right === other)
