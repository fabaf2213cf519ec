import { Effect, Predicate, Stream } from "effect"
import type { HttpClientError } from "effect/http"
import { messageOf } from "./text.ts"

/** Reads a body as text, and stops after the chunk that takes it past `maxBytes`. */
export const readText = <E>(body: Stream.Stream<Uint8Array, E>, maxBytes: number): Effect.Effect<string, E> =>
  Effect.suspend(() => {
    let size = 0
    return body.pipe(
      Stream.takeUntil((bytes) => (size += bytes.length) > maxBytes),
      Stream.decodeText(),
      Stream.mkString
    )
  })

/** `fetch` says only that it failed, and gives the reason as the cause of that. */
export const reasonOf = ({ reason }: HttpClientError.HttpClientError): string => {
  const cause = Predicate.hasProperty(reason, "cause") ? reason.cause : undefined
  return messageOf((Predicate.hasProperty(cause, "cause") ? cause.cause : undefined) ?? cause ?? reason._tag)
}
