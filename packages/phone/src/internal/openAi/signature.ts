import { Clock, Effect, Redacted } from "effect"
import { decodeBase64 } from "#common/base64"
import { phoneError } from "../errors.ts"
import { checkSecret } from "../restApi.ts"

/** How far a webhook's timestamp may be from our clock, either way. */
const toleranceSeconds = 300

/** The most signatures that are checked in one webhook. It has two while the secret is being rotated. */
const maxSignatures = 32

const prefix = "whsec_"
const encoder = new TextEncoder()

export type SignatureCheck = (headers: Readonly<Record<string, string>>, body: string) => Effect.Effect<boolean>

/** Gives what says whether OpenAI sent a webhook, and did so lately. */
export const makeSignatureCheck = Effect.fnUntraced(function* (secret: Redacted.Redacted | undefined) {
  if (secret === undefined) return (() => Effect.succeed(false)) satisfies SignatureCheck
  yield* checkSecret("webhookSecret", secret)
  const text = Redacted.value(secret)
  const bytes = text.startsWith(prefix) ? decodeBase64(text.slice(prefix.length)) : encoder.encode(text)
  if (bytes === undefined || bytes.length === 0) {
    return yield* phoneError("InvalidConfig", `webhookSecret must be base64 after ${prefix}`)
  }
  const key = yield* Effect.promise(() =>
    crypto.subtle.importKey("raw", new Uint8Array(bytes), { name: "HMAC", hash: "SHA-256" }, false, ["verify"])
  )

  const isSigned: SignatureCheck = Effect.fnUntraced(function* (headers, body) {
    const { "webhook-id": id = "", "webhook-signature": signatures = "", "webhook-timestamp": timestamp = "" } = headers
    const ageSeconds = Math.floor((yield* Clock.currentTimeMillis) / 1000) - Number(timestamp)
    if (id === "" || !/^\d+$/.test(timestamp) || Math.abs(ageSeconds) > toleranceSeconds) return false
    const signed = encoder.encode(`${id}.${timestamp}.${body}`)
    for (const signature of signatures.split(" ", maxSignatures)) {
      const given = new Uint8Array(decodeBase64(signature.replace(/^v1,/, "")) ?? [])
      if (yield* Effect.promise(() => crypto.subtle.verify("HMAC", key, given, signed))) return true
    }
    return false
  })
  return isSigned
})
