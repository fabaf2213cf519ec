import { Effect, Redacted } from "effect"
import * as Base64Url from "effect/encoding/Base64Url"

const nonceBytes = 12

/** Encrypts the fields that have to travel in a webhook's URL, which proxies log. Any node on the account can read them. */
export const makeSealer = Effect.fnUntraced(function* (secret: Redacted.Redacted) {
  const encoder = new TextEncoder()
  const key = yield* Effect.promise(async () => {
    const bytes = await crypto.subtle.digest("SHA-256", encoder.encode(`effect-duplex query ${Redacted.value(secret)}`))
    return crypto.subtle.importKey("raw", bytes, "AES-GCM", false, ["encrypt", "decrypt"])
  })

  return {
    /** Gives nothing if no field has a value. */
    seal: (fields: Readonly<Record<string, string | undefined>>): Effect.Effect<string | undefined> =>
      Effect.promise(async () => {
        const json = JSON.stringify(fields)
        if (json === "{}") return undefined
        const iv = crypto.getRandomValues(new Uint8Array(nonceBytes))
        const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, encoder.encode(json))
        return Base64Url.encode(new Uint8Array([...iv, ...new Uint8Array(sealed)]))
      }),

    /** Fails if `seal` did not make the text with the same secret. */
    open: (text: string) =>
      Effect.flatMap(Effect.fromResult(Base64Url.decode(text)), (bytes) =>
        Effect.tryPromise(async () => {
          const iv = bytes.slice(0, nonceBytes)
          const json = await crypto.subtle.decrypt({ name: "AES-GCM", iv }, key, bytes.slice(nonceBytes))
          return JSON.parse(new TextDecoder().decode(json)) as Readonly<Record<string, string>>
        })
      )
  }
})

export type Sealer = Effect.Success<ReturnType<typeof makeSealer>>
