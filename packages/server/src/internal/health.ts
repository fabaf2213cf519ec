import { Effect } from "effect"
import type { Harness } from "effect-duplex"
import * as HttpServerResponse from "effect/http/HttpServerResponse"

/** Anyone may ask, so the store is checked at most once a second. The cause goes to the server's log, and not to them. */
export const makeHealth = Effect.fnUntraced(function* ({ isDraining, isOverloaded, store }: Harness["Service"]) {
  const storeStatus = yield* store.check.pipe(
    Effect.timeout("5 seconds"),
    Effect.as("ok"),
    Effect.catch(({ message }) =>
      Effect.as(
        Effect.annotateLogs(Effect.logWarning("The store cannot take a call"), { cause: message }),
        "store_unavailable"
      )
    ),
    // A client that leaves must not cut short a check that others wait for.
    Effect.uninterruptible,
    Effect.cachedWithTTL("1 second")
  )
  return Effect.gen(function* () {
    if (yield* isDraining) return "draining"
    const status = yield* storeStatus
    return status === "ok" && (yield* isOverloaded) ? "overloaded" : status
  })
})

export const healthResponse = (status: string) =>
  HttpServerResponse.jsonUnsafe({ status }, { status: status === "ok" ? 200 : 503 })
