import { Effect, Option } from "effect"
import { keepPrivate, withPrivateSpans } from "#common/spans"

/**
 * Runs a route. A request's URL may hold a token or a phone number, so it is kept out of the span that the HTTP server
 * has started for it, and out of those below.
 */
export const asPrivateRequest = <A, E, R>(route: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.flatMap(Effect.option(Effect.currentSpan), (current) => {
    let span = Option.getOrUndefined(current)
    // Middleware may have put spans of its own in between.
    while (span !== undefined && span.kind !== "server") {
      span = Option.getOrUndefined(Option.filter(span.parent, (parent) => parent._tag === "Span"))
    }
    if (span !== undefined) keepPrivate(span)
    return withPrivateSpans(route)
  })
